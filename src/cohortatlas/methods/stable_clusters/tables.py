"""The method's tables, all from test rows but the grid."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from cohortatlas.cohort.features import Coding
from cohortatlas.cohort.values import holds_numbers, is_flag
from cohortatlas.describe.findings import Basis, Count, Table
from cohortatlas.describe.maps import binned_map, map_table
from cohortatlas.methods.stable_clusters.evaluation import Evaluation
from cohortatlas.results.characteristics import characteristics
from cohortatlas.results.overlap import few_set_apart
from cohortatlas.stats.intervals import RATE_COLUMNS, proportion

SHARE_COLUMNS = ("share", "share_low", "share_high")


def tables(evaluation: Evaluation, outcomes: list[str]) -> Iterator[Table]:
    levels = {name: _levels(evaluation, name) for name in outcomes}
    values = Coding(levels, {}).frame(evaluation.test)
    rates = [name for name, column in values.items() if is_flag(column.to_numpy())]
    columns = pd.concat([evaluation.coding.frame(evaluation.test), values], axis=1)
    clusters = {str(c + 1): evaluation.labels == c for c in range(evaluation.k)}
    everyone, by_cluster = characteristics(columns, clusters, evaluation.people, linked=rates)

    yield _clusters(evaluation)
    if rates:
        yield _outcome_rates(evaluation, values[rates], by_cluster)
    yield replace(
        everyone,
        name="characteristics",
        caption="Characteristics of the test patients: a count for yes/no features, quartiles for "
        "others.",
        rows=everyone.rows[~everyone.rows["feature"].isin(rates)],
        paper="Table 1",
    )
    if evaluation.k > 1:
        yield replace(
            by_cluster,
            name="cluster_characteristics",
            caption="Characteristics by cluster, with standardised differences (smd) from all other "
            "patients.",
            rows=by_cluster.rows[~by_cluster.rows["feature"].isin(rates)],
            paper="Table 3",
        )
    yield _grid(evaluation)
    yield _maps(evaluation)


def _levels(evaluation: Evaluation, outcome: str) -> list[str] | None:
    if holds_numbers(evaluation.study.cohort.column(outcome)):
        return None
    return list(evaluation.test.labels(outcome).categories)


def _clusters(evaluation: Evaluation) -> Table:
    members = evaluation.labels == np.arange(evaluation.k)[:, None]
    shares = pd.DataFrame(
        [proportion(inside, evaluation.people) for inside in members], columns=list(SHARE_COLUMNS)
    )
    rows = evaluation.clusters
    few = few_set_apart([members.any(axis=0), *members], evaluation.people)[1:]
    sizes = rows[["cluster"]].assign(n=members.sum(axis=1), behind_n=few)
    derived = ("mean_probability", "jaccard")
    return Table(
        "clusters",
        "Clusters among the test patients, with 95% intervals. Jaccard is the mean overlap with the "
        "matching cluster of other folds; gap p tests for a gap to the least distinct other cluster.",
        pd.concat([sizes, shares, rows.drop(columns="cluster")], axis=1),
        (Count("n", rates=SHARE_COLUMNS, derived=derived, people="behind_n"),),
        paper="Section 4.2",
    )


def _outcome_rates(evaluation: Evaluation, outcomes: pd.DataFrame, by_cluster: Table) -> Table:
    rates = []
    for name, cluster in product(outcomes, range(evaluation.k)):
        known = (evaluation.labels == cluster) & outcomes[name].notna().to_numpy()
        rate = proportion(outcomes[name].to_numpy()[known], evaluation.people[known])
        rates.append((name, str(cluster + 1), *rate))
    rows = pd.DataFrame(rates, columns=["feature", "group", *RATE_COLUMNS]).merge(by_cluster.rows)
    names = {"feature": "outcome", "group": "cluster", "n": "cluster_size"}
    names |= {"known": "n", "count": "events"}
    behind = ["behind_n", "behind_known", "behind_count", "behind_label"]
    rows = rows[["variable", *names, *RATE_COLUMNS, *behind]].rename(columns=names)
    return Table(
        "outcomes",
        "Outcome rates by cluster, among the n test patients whose outcome is known, with 95% "
        "intervals.",
        rows.astype({"cluster": int}),
        (
            Count("cluster_size", people="behind_n"),
            Count("n", of="cluster_size", people="behind_known"),
            Count(
                "events",
                of="n",
                rates=RATE_COLUMNS,
                people="behind_count",
                goes_with="cluster_size",
            ),
        ),
        (Basis("behind_label"),),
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
        binned_map(*(rows[c].to_numpy() for c in (["x", "y"], "person", "cluster"))).assign(panel=p)
        for p, rows in evaluation.maps.groupby("panel", sort=False)
    ]
    caption = "Patients in each cell of each fold's map, and the cluster commonest there."
    return map_table("maps", caption, pd.concat(cells, ignore_index=True))
