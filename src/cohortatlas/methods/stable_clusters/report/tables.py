"""The method's tables, from test rows but for those of the choice."""

from collections.abc import Iterator

import pandas as pd

from cohortatlas.describe.clusters import Clustering
from cohortatlas.describe.findings import Estimate, Table
from cohortatlas.describe.maps import binned_map, map_table
from cohortatlas.methods.stable_clusters.fit.grid import CLASS_SCORES
from cohortatlas.methods.stable_clusters.report.evaluation import Evaluation
from cohortatlas.stats.counting import people_in

STRATA = "No clusters were confirmed: these parts are strata of a continuum."


def tables(evaluation: Evaluation, outcomes: list[str]) -> Iterator[Table]:
    """Yield the description of the clusters, then the numbers behind the figures."""
    who = "all patients" if evaluation.is_cross_fitted else "the test patients"
    clustering = Clustering(
        evaluation.test, evaluation.division, evaluation.k, who, evaluation.labels
    )
    note = "Gap p tests for a gap to the least distinct other cluster."
    if evaluation.model.verdict == "none":
        note = f"{STRATA} {note}"
    yield clustering.sizes(evaluation.cluster_details, note, paper="Section 4.2")
    yield from clustering.outcomes(outcomes, paper="Section 4.2")
    yield from clustering.characteristics(evaluation.coding, outcomes, ("Table 1", "Table 3"))
    yield _latent_classes(evaluation)
    yield _grid(evaluation)
    yield _maps(evaluation)


def _grid(evaluation: Evaluation) -> Table:
    grid = evaluation.grid.drop(columns=list(CLASS_SCORES)).astype({"n_neighbors": "Int64"})
    return Table(
        "grid",
        "Every setting's agreement between folds on held-out patients.",
        grid.assign(best_fold=grid["best_fold"] + 1, _people=_validation_people(evaluation)),
        estimates=(Estimate(("pairwise_ari", "ari_to_truth"), "_people"),),
        paper="Table 2",
        on_page=False,
    )


def _latent_classes(evaluation: Evaluation) -> Table:
    scores = [*CLASS_SCORES, "pairwise_ari"]
    rows = evaluation.grid.dropna(subset="bic")[["covariance", "k", *scores, "ruled_out", "chosen"]]
    return Table(
        "latent_classes",
        "Latent class models, averaged over the folds. BIC (lower is better) and separation (of the "
        "two closest classes, in standard deviations) are on each fold's own patients; "
        "log-likelihood, entropy and mean posterior on held-out ones. Models of the numbers only "
        "can be compared with each other, but not with the rest.",
        rows.reset_index(drop=True).assign(_people=_validation_people(evaluation)),
        estimates=(Estimate(tuple(scores), "_people"),),
    )


def _validation_people(evaluation: Evaluation) -> int:
    return people_in(evaluation.folds[0].validation_rows, evaluation.study.cohort.people)


def _maps(evaluation: Evaluation) -> Table:
    cells = [
        binned_map(*(rows[c].to_numpy() for c in (["x", "y"], "person", "cluster"))).assign(panel=p)
        for p, rows in evaluation.maps.groupby("panel", sort=False)
    ]
    caption = "Patients in each cell of each fold's map, and the cluster commonest there."
    return map_table("maps", caption, pd.concat(cells, ignore_index=True))
