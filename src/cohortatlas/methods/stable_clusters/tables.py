"""The method's tables, all from test rows but the grid."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from cohortatlas.cohort.features import Coding
from cohortatlas.cohort.values import holds_numbers
from cohortatlas.methods.stable_clusters.characteristics import characteristics, described
from cohortatlas.methods.stable_clusters.evaluation import Evaluation
from cohortatlas.results.binned import binned_map
from cohortatlas.results.disclosure import is_small
from cohortatlas.results.findings import Count, Table
from cohortatlas.results.intervals import RATE_COLUMNS, wilson

SHARE_COLUMNS = ["share", "share_low", "share_high"]
CELL_ROUNDING = 10


def tables(evaluation: Evaluation, outcomes: list[str]) -> Iterator[Table]:
    levels = {name: _levels(evaluation, name) for name in outcomes}
    values = described(Coding(levels, {}), evaluation.test)
    is_rate = (values.isin([0, 1]) | values.isna()).all().to_numpy(bool)
    features = [described(evaluation.coding, evaluation.test), values.loc[:, ~is_rate]]

    yield _clusters(evaluation)
    if is_rate.any():
        yield _outcome_rates(evaluation, values.loc[:, is_rate])
    yield from characteristics(pd.concat(features, axis=1), evaluation.labels, evaluation.k)
    yield _grid(evaluation)
    yield _maps(evaluation)


def _levels(evaluation: Evaluation, outcome: str) -> list[str] | None:
    if holds_numbers(evaluation.study.cohort.column(outcome)):
        return None
    return list(evaluation.test.labels(outcome).categories)


def proportion(events: np.ndarray, people: np.ndarray) -> tuple[float, float, float]:
    """The share of rows with the event, and Wilson's interval on the effective number of rows.

    That number is smaller where a person's visits are alike (Kish's design effect).
    """
    if not len(events):
        return np.nan, np.nan, np.nan
    share = events.mean()
    if 0 < share < 1:
        residuals = events - share
        design_effect = np.square(np.bincount(people, residuals)).sum() / np.square(residuals).sum()
        n = len(events) / max(design_effect, 1)
    else:
        n = len(np.unique(people))
    low, high = wilson(share * n, n)
    return share, float(low), float(high)


def _clusters(evaluation: Evaluation) -> Table:
    members = evaluation.labels == np.arange(evaluation.k)[:, None]
    shares = pd.DataFrame(
        [proportion(inside, evaluation.people) for inside in members], columns=SHARE_COLUMNS
    )
    rows = evaluation.clusters
    sizes = rows[["cluster"]].assign(n=members.sum(axis=1))
    derived = (*SHARE_COLUMNS, *rows.filter(["mean_probability", "jaccard"]))
    return Table(
        "clusters",
        "Clusters among the test patients, with 95% intervals. Jaccard is the mean overlap with the "
        "matching cluster of other folds; gap p tests for a gap to the least distinct other cluster.",
        pd.concat([sizes, shares, rows.drop(columns="cluster")], axis=1),
        (Count("n", derived=derived, adds_up_within=((),)),),
        paper="Section 4.2",
    )


def _outcome_rates(evaluation: Evaluation, outcomes: pd.DataFrame) -> Table:
    rows = []
    for name, cluster in product(outcomes, range(evaluation.k)):
        members = evaluation.labels == cluster
        known = members & outcomes[name].notna().to_numpy()
        events = outcomes[name].to_numpy()[known]
        counts = members.sum(), len(events), int(events.sum())
        rate = proportion(events, evaluation.people[known])
        rows.append((str(name).partition(": ")[0], name, cluster + 1, *counts, *rate))
    columns = ["variable", "outcome", "cluster", "cluster_size", "n", "events", *RATE_COLUMNS]
    totals = (("outcome",),)
    return Table(
        "outcomes",
        "Outcome rates by cluster, among the n test patients whose outcome is known, with 95% "
        "intervals.",
        pd.DataFrame(rows, columns=columns),
        (
            Count("cluster_size", adds_up_within=totals),
            Count("n", "cluster_size", adds_up_within=totals),
            Count("events", "n", RATE_COLUMNS, (*totals, ("variable", "cluster"))),
        ),
        paper="Section 4.2",
    )


def _grid(evaluation: Evaluation) -> Table:
    grid = evaluation.grid.astype({"n_neighbors": "Int64", "clusters_set_apart": "Int64"})
    return Table(
        "grid",
        "Every setting's agreement between folds on validation patients.",
        grid.assign(best_fold=grid["best_fold"] + 1),
        paper="Table 2",
        on_page=False,
    )


def _maps(evaluation: Evaluation) -> Table:
    """Exact counts could be subtracted from a cluster's size, or add up to one that is withheld."""
    cells = [
        binned_map(rows[["x", "y"]].to_numpy(), rows["cluster"].to_numpy()).assign(panel=panel)
        for panel, rows in evaluation.maps.groupby("panel", sort=False)
    ]
    rows = pd.concat(cells, ignore_index=True)
    rounded = -(-rows["n"] // CELL_ROUNDING) * CELL_ROUNDING
    return Table(
        "maps",
        f"Patients in each cell of each fold's map, rounded up to a multiple of {CELL_ROUNDING}, and "
        "the cluster commonest there.",
        rows.assign(n=rows["n"].where(is_small(rows["n"].to_numpy()), rounded)),
        (Count("n", adds_up_within=(("panel",),), drop_row=True),),
        on_page=False,
    )
