"""The method's answer in words and numbers."""

from collections.abc import Iterator

import pandas as pd

from cohortatlas.clustering.cooccurrence import is_sparse_codes
from cohortatlas.clustering.gaps import ERROR_RATE, is_set_apart
from cohortatlas.cohort.study import Study
from cohortatlas.describe.clusters import agreement_text, cluster_list, unstable_clusters
from cohortatlas.describe.findings import Findings, Table
from cohortatlas.describe.marks import counted, quoted, scored
from cohortatlas.methods.stable_clusters.fit.candidates import Candidate
from cohortatlas.methods.stable_clusters.fit.choice import (
    AGREEMENT_TOLERANCE,
    LOW_AGREEMENT,
    MIN_AGREEMENT,
    Choice,
)
from cohortatlas.methods.stable_clusters.fit.folds import Fold
from cohortatlas.methods.stable_clusters.report.evaluation import Evaluation
from cohortatlas.methods.stable_clusters.report.tables import tables
from cohortatlas.methods.stable_clusters.settings import MethodSettings
from cohortatlas.methods.stable_clusters.space import MAX_COMPONENTS

FEW_TEST_PATIENTS = 60


def findings(
    study: Study,
    folds: list[Fold],
    proposals: list[list[Candidate]],
    choice: Choice,
    settings: MethodSettings,
) -> Findings:
    """Score the chosen setting on test patients, and describe its clusters."""
    evaluation = Evaluation(study, folds, proposals, choice, settings.truth)
    chosen = evaluation.grid.loc[choice.row]
    summary = {
        "n_clusters": evaluation.k,
        "map": chosen["map"],
        "n_neighbors": int(chosen["n_neighbors"]) if chosen["map"] == "UMAP" else None,
        "min_dist": chosen["min_dist"],
        "assignment": chosen["assignment"] if evaluation.k > 1 else None,
        "saved_fold": choice.fold + 1,
        "gap_p": evaluation.grid["gap_p"].min(),
        **_marked_scores(evaluation),
    }
    described = {table.name: table for table in tables(evaluation, settings.outcomes)}
    return Findings(
        _answer(evaluation),
        list(_trust(evaluation, described["grid"])),
        _methods(evaluation, settings),
        summary,
        list(described.values()),
        private={"maps": evaluation.maps.drop(columns="person")},
    )


def _marked_scores(evaluation: Evaluation) -> dict[str, str]:
    return {name: scored(v, evaluation.test_people) for name, v in evaluation.scores.items()}


def _test_rows(evaluation: Evaluation) -> str:
    return f"{counted(len(evaluation.test), evaluation.test_people)} test rows"


def _answer(evaluation: Evaluation) -> str:
    if evaluation.k == 1:
        answer = (
            "No clusters were found: no reproducible division of these patients follows a gap between "
            "them."
        )
        if variables := _restated(evaluation):
            return f"{answer} The map's clearest division is largely a matter of {variables}."
        return f"{answer} The map is best read as one continuous population."
    return (
        f"The patients fall into {evaluation.k} clusters. On {_test_rows(evaluation)}, "
        "separately trained folds agree with "
        f"{agreement_text(evaluation.scores, 'pairwise_ari', evaluation.test_people)}."
    )


def _restated(evaluation: Evaluation) -> str:
    return " and ".join(sorted(set(evaluation.explained_by.values())))


def _trust(evaluation: Evaluation, grid: Table) -> Iterator[str]:
    scores, row = _marked_scores(evaluation), evaluation.choice.row
    clusters, chosen = pd.DataFrame(evaluation.cluster_details), grid.rows.loc[row]
    if evaluation.k > 1:
        yield (
            f"Held-out patients {_proof(evaluation)}. One cloud of patients would show this less "
            f"than {ERROR_RATE:.0%} of the time, after the search over settings, unless it is bent "
            "like a horseshoe."
        )
        if chosen["map"] == "PCA":
            yield "The PCA map was chosen, because gaps support its clusters better than UMAP's."
        if vague := _numbers(clusters, ~is_set_apart(clusters["gap_p"].to_numpy())):
            yield f"Not set apart by a gap, and so possibly parts of one group: {vague}."
        yield from unstable_clusters(clusters["jaccard"].to_numpy())
        for variable in clusters["explained_by"].dropna().unique():
            which = _numbers(clusters, clusters["explained_by"] == variable)
            yield f"Explained largely by {variable}: {which}."
    else:
        if pd.isna(chosen["ruled_out"]) or chosen["ruled_out"] == LOW_AGREEMENT:
            yield (
                f"UMAP's most reproducible division, into {chosen['k']}, has a validation ARI of "
                f"{quoted(grid, row, 'pairwise_ari')}. One stretched cloud can score as high, so "
                "agreement alone is not evidence of clusters."
            )
            if variables := _restated(evaluation):
                yield f"Parts of that division merely restate {variables}."
        yield "Groups that overlap heavily, or that are very small, would not be detected."
    if evaluation.test_people < FEW_TEST_PATIENTS:
        yield "With so few patients, only very distinct clusters could be confirmed."
    yield (
        "For comparison, the best mixture on a PCA map has a test ARI of "
        f"{scores['pca_pairwise_ari']} between folds."
    )
    if "ari_to_truth" in scores:
        yield (
            f"Against the known classes, the test ARI is {scores['ari_to_truth']} "
            f"(PCA: {scores['pca_ari_to_truth']})."
        )


def _proof(evaluation: Evaluation) -> str:
    gap = "are scarce along a border between clusters"
    if is_sparse_codes(evaluation.coding.matrix(evaluation.test)):
        return f"{gap}, or have a cluster's codes together more often than chance allows"
    return gap


def _numbers(clusters: pd.DataFrame, which: object) -> str:
    return cluster_list(clusters.index[which] + 1)


def _methods(evaluation: Evaluation, settings: MethodSettings) -> str:
    coding = evaluation.coding
    scaling = {"range": "scaled to unit range", "standard": "standardised", "none": "centred"}
    return (
        f"Patients were split into training, validation and test sets. In each of {settings.folds} "
        f"training folds, {len(coding.levels)} variables and {len(coding.codes)} codes were one-hot "
        f"coded, {scaling[settings.scale]}, mean-imputed and reduced to at most {MAX_COMPONENTS} "
        f"principal components. Up to {settings.sample:,} rows were laid out with UMAP (neighbours "
        f"{_listed(settings.n_neighbors)}; minimum distance {_listed(settings.min_dist)}), and other "
        "patients were placed at the weighted geometric median of their nearest laid-out patients. "
        f"Full-covariance Gaussian mixtures with {settings.k.min} to {settings.k.max} components were "
        "fitted to each map; patients were assigned on the map, or by a quadratic discriminant trained "
        f"on the map's labels. Settings leaving clusters below {settings.min_cluster_share:.1%} of "
        f"patients, or with a mean pairwise ARI between folds below {MIN_AGREEMENT} on validation "
        "patients, were ruled out. Clusters were accepted only on evidence that held-out patients "
        f"{_proof(evaluation)} "
        f"(binomial test, Bonferroni-corrected over all settings at {ERROR_RATE:.0%}). Among "
        "settings with a gap around every cluster, the one with most clusters and an ARI within "
        f"{AGREEMENT_TOLERANCE} of the best was chosen; a PCA map was preferred only if it "
        "gave more such clusters. Results are for "
        f"{_test_rows(evaluation)}, after Hurley et al. (2019)."
    )


def _listed(values: list[int] | list[float]) -> str:
    return ", ".join(f"{value:g}" for value in values)
