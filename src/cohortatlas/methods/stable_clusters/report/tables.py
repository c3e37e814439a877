"""The method's tables, all from test rows but the grid."""

from collections.abc import Iterator

import pandas as pd

from cohortatlas.describe.clusters import Clustering
from cohortatlas.describe.findings import Estimate, Table
from cohortatlas.describe.maps import binned_map, map_table
from cohortatlas.methods.stable_clusters.report.evaluation import Evaluation
from cohortatlas.stats.counting import people_in


def tables(evaluation: Evaluation, outcomes: list[str]) -> Iterator[Table]:
    """Yield the description of the clusters, then the numbers behind the figures."""
    clustering = Clustering(
        evaluation.test, evaluation.clusters, evaluation.k, "the test patients", evaluation.labels
    )
    note = "Gap p tests for a gap to the least distinct other cluster."
    yield clustering.sizes(evaluation.cluster_details, note, paper="Section 4.2")
    yield from clustering.outcomes(outcomes, paper="Section 4.2")
    yield from clustering.characteristics(evaluation.coding, outcomes, ("Table 1", "Table 3"))
    yield _grid(evaluation)
    yield _maps(evaluation)


def _grid(evaluation: Evaluation) -> Table:
    grid = evaluation.grid.astype({"n_neighbors": "Int64", "clusters_set_apart": "Int64"})
    people = people_in(evaluation.folds[0].validation_rows, evaluation.study.cohort.people)
    return Table(
        "grid",
        "Every setting's agreement between folds on validation patients.",
        grid.assign(best_fold=grid["best_fold"] + 1, _people=people),
        estimates=(Estimate(("pairwise_ari", "ari_to_truth"), "_people"),),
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
