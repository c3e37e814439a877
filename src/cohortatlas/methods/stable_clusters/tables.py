"""The method's tables, all from test rows but the grid."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cohortatlas.cohort.features import Coding
from cohortatlas.cohort.values import holds_numbers
from cohortatlas.methods.stable_clusters.evaluation import Evaluation
from cohortatlas.results.binned import binned_map
from cohortatlas.results.findings import Count, Table
from cohortatlas.results.intervals import RATE_COLUMNS, wilson, with_rates
from cohortatlas.results.table_one import table_one, table_one_counts


def tables(evaluation: Evaluation, outcomes: list[str]) -> Iterator[Table]:
    test, labels, coding = evaluation.test, evaluation.labels, evaluation.coding
    levels = {name: _levels(evaluation, name) for name in outcomes}
    outcome_coding = Coding(levels, {})
    outcome_matrix = outcome_coding.matrix(test)
    outcome_names = outcome_coding.features()["label"].tolist()
    is_rate = (np.isin(outcome_matrix, [0, 1]) | np.isnan(outcome_matrix)).all(axis=0)

    yield _clusters(evaluation)
    if is_rate.any():
        yield _outcome_rates(outcome_matrix[:, is_rate], np.array(outcome_names)[is_rate], labels)

    matrix = np.hstack([coding.matrix(test), outcome_matrix[:, ~is_rate]])
    names = [*coding.features()["label"], *np.array(outcome_names)[~is_rate]]
    yield Table(
        "characteristics",
        "Characteristics of the test patients: a count for yes/no features, quartiles for others.",
        table_one(matrix, names, {"all": labels >= 0}).drop(columns=["group", "smd"]),
        table_one_counts(disjoint=False, differences=False),
        paper="Table 1",
    )
    if evaluation.k > 1:
        yield Table(
            "cluster_characteristics",
            "Characteristics by cluster, with standardised differences (smd) from all other patients.",
            table_one(matrix, names, {str(c + 1): labels == c for c in range(evaluation.k)}),
            table_one_counts(disjoint=True),
            paper="Table 3",
        )
    yield _grid(evaluation)
    yield _maps(evaluation)


def _levels(evaluation: Evaluation, outcome: str) -> list[str] | None:
    test = evaluation.test
    return None if holds_numbers(test.column(outcome)) else list(test.labels(outcome).categories)


def _clusters(evaluation: Evaluation) -> Table:
    sizes = np.bincount(evaluation.labels, minlength=evaluation.k)
    low, high = wilson(sizes, sizes.sum())
    shares = pd.DataFrame(
        {"n": sizes, "share": sizes / sizes.sum(), "share_low": low, "share_high": high}
    )
    rows = evaluation.clusters
    return Table(
        "clusters",
        "Clusters among the test patients, with 95% intervals. Jaccard is the mean overlap with the "
        "matching cluster of other folds; gap p tests for a gap to the least distinct other cluster.",
        pd.concat([rows[["cluster"]], shares, rows.drop(columns="cluster")], axis=1),
        (
            Count(
                "n",
                derived=(*shares.columns[1:], *rows.filter(["mean_probability"])),
                adds_up_within=((),),
            ),
        ),
        paper="Section 4.2",
    )


def _outcome_rates(matrix: np.ndarray, names: np.ndarray, labels: np.ndarray) -> Table:
    rows = [
        {"outcome": name, "cluster": cluster + 1, "n": len(known), "events": int(known.sum())}
        for name, values in zip(names, matrix.T, strict=True)
        for cluster in np.unique(labels)
        for known in [values[(labels == cluster) & ~np.isnan(values)]]
    ]
    table = with_rates(pd.DataFrame(rows))
    table.insert(0, "variable", table["outcome"].str.partition(": ")[0])
    totals = (("outcome",),)
    events = Count("events", "n", RATE_COLUMNS, (*totals, ("variable", "cluster")))
    return Table(
        "outcomes",
        "Outcome rates by cluster among the test patients, with 95% intervals.",
        table,
        (Count("n", adds_up_within=totals), events),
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
    cells = [
        binned_map(rows[["x", "y"]].to_numpy(), rows["cluster"].to_numpy()).assign(panel=panel)
        for panel, rows in evaluation.maps.groupby("panel", sort=False)
    ]
    return Table(
        "maps",
        "Patients in each cell of each fold's map, and the cluster commonest there.",
        pd.concat(cells, ignore_index=True),
        (Count("n", adds_up_within=(("panel",),), drop_row=True),),
        on_page=False,
    )
