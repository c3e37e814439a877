"""Tables of the codes in each cluster and each group, over the whole cohort."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from cohortatlas.describe.findings import Estimate, Table
from cohortatlas.describe.labels import Labels
from cohortatlas.describe.marks import named
from cohortatlas.describe.rates import rate_counts
from cohortatlas.methods.code_clusters.fit.naming import code_counts
from cohortatlas.methods.code_clusters.model import Model
from cohortatlas.stats.counting import people_in, people_with, shares

TOP_CODES = 5
STRATA = "No clusters were confirmed, so these are strata of a continuum."


@dataclass(frozen=True)
class Partition:
    """A cohort's rows, divided by cluster or by group."""

    column: str
    values: list[int] | list[str]
    """Each part's number, or its marked name."""
    holders: np.ndarray
    """The different people on whom each part's value rests."""
    labels: np.ndarray
    """Each row's part, from 0."""
    codes: sparse.csr_array
    people: np.ndarray
    """Each row's person, from 0."""

    @property
    def members(self) -> np.ndarray:
        """A mask of shape (n_parts, n_rows)."""
        return self.labels == np.arange(len(self.values))[:, None]

    @cached_property
    def counts(self) -> np.ndarray:
        """The rows with each code, of shape (n_parts, n_codes)."""
        return code_counts(self.codes, self.labels, len(self.values))

    @cached_property
    def people_with_code(self) -> np.ndarray:
        """The different people with each code, of shape (n_parts, n_codes)."""
        return np.array([people_with(self.codes[rows], self.people[rows]) for rows in self.members])

    def people_without_code(self, inside: np.ndarray) -> np.ndarray:
        """Count, for each code, the different people who lack it in at least one of these rows."""
        _, person, visits = np.unique(self.people[inside], return_inverse=True, return_counts=True)
        cells = (person, np.arange(len(person)))
        by_person = sparse.csr_array((np.ones(len(person)), cells), (len(visits), len(person)))
        held = (by_person @ self.codes[inside]).tocoo()
        always = held.col[held.data == visits[held.row]]
        return len(visits) - np.bincount(always, minlength=self.codes.shape[1])


def profile_table(parts: Partition, model: Model, labels: Labels, paper: str) -> Table:
    """Tabulate the patients with each code that the model reads, in each part."""
    codes = _codes_in_order(model)
    columns, holders = codes.index, labels.holders_of_codes(codes["code"].tolist())
    marked = {name: list(map(named, codes[name], holders)) for name in ("code", "system", "label")}
    frames = []
    for part, inside in enumerate(parts.members):
        counts = parts.counts[part, columns]
        frames.append(
            pd.DataFrame({parts.column: parts.values[part], **marked}).assign(
                n=inside.sum(),
                count=counts,
                rate=shares(counts, inside.sum()),
                _people=people_in(inside, parts.people),
                _people_with=parts.people_with_code[part, columns],
                _people_without=parts.people_without_code(inside)[columns],
                _holders=np.minimum(holders, parts.holders[part]),
            )
        )
    return Table(
        f"{parts.column}_profiles",
        f"Patients with each code, by {parts.column}.",
        pd.concat(frames, ignore_index=True),
        rate_counts("count", rates=("rate",)),
        rows_rest_on="_holders",
        paper=paper,
        on_page=False,
    )


def synthetic_patient_table(clusters: Partition, model: Model, labels: Labels) -> Table:
    """Place invented patients who have each cluster's commonest codes.

    Codes are ranked by their different people, so that one person's many visits cannot lead.
    """
    rows, patients, codes = [], [], _codes_in_order(model)
    for cluster, people in zip(clusters.values, clusters.people_with_code, strict=True):
        held = codes.assign(people=people[codes.index]).query("people > 0")
        held = held.sort_values("people", ascending=False, kind="stable")
        held["people"] = np.minimum(held["people"], labels.holders_of_codes(held["code"].tolist()))
        for system, ranked in held.groupby("system").head(TOP_CODES).groupby("system"):
            keys = ranked["code"].tolist()
            for step, (label, n) in enumerate(ranked[["label", "people"]].to_numpy(), start=1):
                for kind, first in (("simple", step - 1), ("complex", 0)):
                    rows.append((cluster, named(str(system), n), kind, step, named(label, n), n))
                    patients.append(keys[first:step])
    table = pd.DataFrame(rows, columns=["cluster", "system", "kind", "step", "label", "_people"])
    placed = model.place(patients)
    return Table(
        "synthetic_patients",
        "Invented patients with one of a cluster's commonest codes (simple), or with that code and "
        "all commoner ones (complex), and where they fall.",
        table.assign(x=placed["x"], y=placed["y"], falls_in=placed["division"]),
        estimates=(Estimate(("x", "y"), "_people"),),
        rows_rest_on="_people",
        paper="Figure 8",
        on_page=False,
    )


def correlation_table(clusters: Partition, groups: Partition, model: Model) -> Table | None:
    """Tabulate Pearson's r between each cluster's and each group's profile, by code system.

    A system needs three codes, and without any such system there is no table.
    """
    frames, k = [], len(clusters.values)
    cells = pd.MultiIndex.from_product([clusters.values, groups.values], names=["cluster", "group"])
    systems = model.vocabulary["system"].iloc[: model.n_read]
    for system in systems.unique():
        if np.count_nonzero(columns := (systems == system).to_numpy()) <= 2:
            continue
        with np.errstate(invalid="ignore", divide="ignore"):
            r = np.corrcoef(clusters.counts[:, columns], groups.counts[:, columns])[:k, k:]
        is_coded = clusters.codes @ columns > 0
        in_clusters, in_groups = (
            [people_in(inside & is_coded, parts.people) for inside in parts.members]
            for parts in (clusters, groups)
        )
        holders = people_in(is_coded, clusters.people)
        values = {
            "system": named(system, holders),
            "r": r.ravel(),
            "_people": np.minimum.outer(in_clusters, in_groups).ravel(),
            "_holders": np.tile(np.minimum(groups.holders, holders), k),
        }
        frames.append(pd.DataFrame(values, cells).reset_index())
    if not frames:
        return None
    return Table(
        "profile_correlations",
        "Pearson correlation between each cluster's and each group's code profile.",
        pd.concat(frames, ignore_index=True),
        estimates=(Estimate(("r",), "_people"),),
        rows_rest_on="_holders",
        paper="Tables 2 and 4",
        on_page=False,
    )


def _codes_in_order(model: Model) -> pd.DataFrame:
    """Return `code`, `system` and `label` in order of code, indexed by the matrix's column."""
    return (
        model.vocabulary.iloc[: model.n_read].rename_axis("code").reset_index().sort_values("code")
    )
