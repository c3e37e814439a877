"""The method's answer in words and numbers."""

from collections.abc import Iterator

import pandas as pd

from cohortatlas.clustering.cooccurrence import is_sparse_codes
from cohortatlas.clustering.gaps import ERROR_RATE, is_set_apart
from cohortatlas.clustering.wording import STABLE_JACCARD, agreement_text, cluster_list
from cohortatlas.describe.findings import Findings, counted
from cohortatlas.methods.stable_clusters.choice import (
    AGREEMENT_TOLERANCE,
    LOW_AGREEMENT,
    MIN_AGREEMENT,
)
from cohortatlas.methods.stable_clusters.evaluation import Evaluation
from cohortatlas.methods.stable_clusters.settings import MethodSettings
from cohortatlas.methods.stable_clusters.space import MAX_COMPONENTS
from cohortatlas.methods.stable_clusters.tables import tables

FEW_TEST_PATIENTS = 60


def findings(evaluation: Evaluation, settings: MethodSettings) -> Findings:
    chosen = evaluation.grid.loc[evaluation.choice.row]
    summary = {
        "n_clusters": evaluation.k,
        "map": chosen["map"],
        "n_neighbors": int(chosen["n_neighbors"]) if chosen["map"] == "UMAP" else None,
        "min_dist": chosen["min_dist"],
        "assignment": chosen["assignment"] if evaluation.k > 1 else None,
        "saved_fold": evaluation.choice.fold + 1,
        "gap_p": evaluation.grid["gap_p"].min(),
        **evaluation.scores,
    }
    return Findings(
        _answer(evaluation),
        list(_trust(evaluation, chosen)),
        _methods(evaluation, settings),
        summary,
        list(tables(evaluation, settings.outcomes)),
        private={"maps": evaluation.maps.drop(columns="person")},
    )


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
        f"The patients fall into {evaluation.k} clusters. On {counted(len(evaluation.test))} "
        f"test rows, separately trained folds agree with "
        f"{agreement_text(evaluation.scores, 'pairwise_ari')}."
    )


def _restated(evaluation: Evaluation) -> str:
    return " and ".join(sorted(set(evaluation.explained_by.values())))


def _trust(evaluation: Evaluation, chosen: pd.Series) -> Iterator[str]:
    scores, clusters = evaluation.scores, evaluation.clusters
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
        if unstable := _numbers(clusters, clusters["jaccard"] < STABLE_JACCARD):
            yield f"Unstable between folds (Jaccard index below {STABLE_JACCARD}): {unstable}."
        for variable in clusters["explained_by"].dropna().unique():
            which = _numbers(clusters, clusters["explained_by"] == variable)
            yield f"Explained largely by {variable}: {which}."
    else:
        if pd.isna(chosen["ruled_out"]) or chosen["ruled_out"] == LOW_AGREEMENT:
            yield (
                f"UMAP's most reproducible division, into {chosen['k']}, has a validation ARI of "
                f"{chosen['pairwise_ari']:.2f}. One stretched cloud can score as high, so agreement "
                "alone is not evidence of clusters."
            )
            if variables := _restated(evaluation):
                yield f"Parts of that division merely restate {variables}."
        yield "Groups that overlap heavily, or that are very small, would not be detected."
    if len(set(evaluation.people)) < FEW_TEST_PATIENTS:
        yield "With so few patients, only very distinct clusters could be confirmed."
    yield (
        "For comparison, the best mixture on a PCA map has a test ARI of "
        f"{scores['pca_pairwise_ari']:.2f} between folds."
    )
    if "ari_to_truth" in scores:
        yield (
            f"Against the known classes, the test ARI is {scores['ari_to_truth']:.2f} "
            f"(PCA: {scores['pca_ari_to_truth']:.2f})."
        )


def _proof(evaluation: Evaluation) -> str:
    gap = "are scarce along a border between clusters"
    if is_sparse_codes(evaluation.coding.matrix(evaluation.test)):
        return f"{gap}, or have a cluster's codes together more often than chance allows"
    return gap


def _numbers(clusters: pd.DataFrame, which: object) -> str:
    return cluster_list(clusters.loc[which, "cluster"])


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
        f"{counted(len(evaluation.test))} test rows, after Hurley et al. (2019)."
    )


def _listed(values: list[int] | list[float]) -> str:
    return ", ".join(f"{value:g}" for value in values)
