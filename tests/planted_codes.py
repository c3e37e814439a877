"""Cohorts of codes with planted subtypes, built without files."""

import numpy as np
import pandas as pd
from scipy import sparse

from cohortatlas.cohort.codes import Codes
from cohortatlas.cohort.cohort import Cohort, measurement_index
from cohortatlas.cohort.spec import CohortSpec


def cohort_from(matrix, **columns):
    """Column j of the matrix becomes the code `local:Cj`, with four digits."""
    matrix = sparse.csr_array(matrix, dtype=np.float32)
    codes = [f"C{j:04}" for j in range(matrix.shape[1])]
    vocabulary = pd.DataFrame(
        {"system": "local", "code": codes, "title": ""}, index=[f"local:{c}" for c in codes]
    )
    ids = pd.array(np.arange(matrix.shape[0]).astype(str), "str")
    return Cohort(
        CohortSpec(events=[{"path": "events.csv", "id": "id", "code": "code", "system": "local"}]),
        pd.DataFrame({"id": ids, "person": ids}),
        pd.DataFrame(columns, index=range(len(ids))),
        Codes.from_matrix(vocabulary, matrix),
        pd.DataFrame(index=measurement_index(np.zeros(0, int), np.zeros(0))),
        [],
    )


def planted(
    n, n_codes, k, seed, *, signature=8, chance=(0.4, 0.9), background=6, use=0.6, shared=2,
    use_everywhere=False, healthy=False, pairs=0,
):  # fmt: skip
    """The last subtype holds 4% of patients, and each borrows `shared` codes from the one before.

    `use` is the log-normal spread of health-care use, which scales the Zipf background and, if
    `use_everywhere`, the signatures too. The first subtype may be `healthy`, with no signature.
    `pairs` of codes go together whatever the subtype. `status` joins the subtypes in twos.
    """
    rng = np.random.default_rng(seed)
    shares = np.r_[0.96 * rng.dirichlet(np.full(k - 1, 6)), 0.04] if k > 1 else [1]
    subtype = rng.choice(k, n, p=shares)
    level = rng.lognormal(-(use**2) / 2, use, n)
    zipf = rng.permutation(1 / (np.arange(n_codes) + 3))
    rows = [np.repeat(np.arange(n), rng.poisson(background * level))]
    columns = [rng.choice(n_codes, len(rows[0]), p=zipf / zipf.sum())]

    def record(members, code, p):
        rows.append(members[rng.random(len(members)) < p])
        columns.append(np.full(len(rows[-1]), code))

    for c in range(healthy, k):
        members = np.flatnonzero(subtype == c)
        for code in range(c * (signature - shared), c * (signature - shared) + signature):
            exposure = level[members] if use_everywhere else 1
            record(members, code, 1 - (1 - rng.uniform(*chance)) ** exposure)
    for pair in range(pairs):
        members = np.flatnonzero(rng.random(n) < 0.15)
        for code in (n_codes - 2 * pair - 1, n_codes - 2 * pair - 2):
            record(members, code, 0.85)
    cells = (np.concatenate(rows), np.concatenate(columns))
    matrix = sparse.csr_array((np.ones(len(cells[0])), cells), shape=(n, n_codes))
    return cohort_from(matrix > 0, subtype=subtype.astype(str), status=(subtype // 2).astype(str))
