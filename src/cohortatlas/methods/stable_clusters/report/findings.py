"""The method's answer in words and numbers."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cohortatlas.clustering import verdict
from cohortatlas.clustering.distinct_classes import DISTINCT
from cohortatlas.clustering.gaps import ERROR_RATE, is_set_apart
from cohortatlas.clustering.separation import BEYOND_SLICES, MIN_SEPARATION
from cohortatlas.cohort.study import Study
from cohortatlas.describe.clusters import agreement_text, cluster_list, unstable_clusters
from cohortatlas.describe.findings import Findings
from cohortatlas.describe.marks import counted, scored
from cohortatlas.methods.stable_clusters.fit.candidates import Candidate
from cohortatlas.methods.stable_clusters.fit.choice import (
    GOOD_AGREEMENT,
    GOOD_JACCARD,
    RESTATES,
    SLICE_GAIN,
    Choice,
)
from cohortatlas.methods.stable_clusters.fit.classes import NUMBERS_ONLY
from cohortatlas.methods.stable_clusters.fit.folds import Fold
from cohortatlas.methods.stable_clusters.fit.grid import all_proposals
from cohortatlas.methods.stable_clusters.model import ClassModel, Model
from cohortatlas.methods.stable_clusters.report.evaluation import Evaluation
from cohortatlas.methods.stable_clusters.report.tables import tables
from cohortatlas.methods.stable_clusters.settings import MethodSettings
from cohortatlas.methods.stable_clusters.space import MAX_COMPONENTS

MAX_NAMED = 8
SCALINGS = {
    "auto": "scaled in the same way",
    "range": "scaled to unit range",
    "standard": "standardised",
    "none": "centred",
}


def findings(
    study: Study,
    folds: list[Fold],
    mixtures: list[list[Candidate]],
    classes: list[list[Candidate]],
    choice: Choice,
    model: Model,
    settings: MethodSettings,
) -> Findings:
    """Score the chosen division on test patients, and describe its parts."""
    evaluation = Evaluation(study, folds, all_proposals(mixtures, classes), choice, model, settings)
    return Findings(
        _answer(evaluation, is_fixed=settings.k.min == settings.k.max),
        list(_trust(evaluation)),
        _methods(evaluation, settings),
        _summary(evaluation),
        list(tables(evaluation, settings.outcomes)),
        private={"maps": evaluation.maps.drop(columns="person")},
    )


def _summary(evaluation: Evaluation) -> dict[str, object]:
    choice, chosen = evaluation.choice, evaluation.grid.loc[evaluation.choice.row]
    layout = evaluation.folds[choice.fold].layouts[choice.layout]
    fit = chosen[["bic", "entropy", "mean_posterior"]].dropna()
    return {
        **choice.support.summary(scored),
        "n_clusters": evaluation.model.n_clusters,
        "n_parts": evaluation.k,
        "map": "PCA" if layout.n_neighbors is None else "UMAP",
        "n_neighbors": layout.n_neighbors,
        "min_dist": layout.min_dist,
        "assignment": chosen["assignment"],
        "covariance": evaluation.candidate.covariance,
        **{name: scored(value, choice.support.people) for name, value in fit.items()},
        "cross_fitted": evaluation.is_cross_fitted,
        "saved_fold": choice.fold + 1,
        "gap_p": evaluation.grid["gap_p"].min(),
        **_marked_scores(evaluation),
    }


def _marked_scores(evaluation: Evaluation) -> dict[str, str]:
    return {name: scored(v, evaluation.test_people) for name, v in evaluation.scores.items()}


def _test_rows(evaluation: Evaluation) -> str:
    kind = "rows that they had not seen" if evaluation.is_cross_fitted else "test rows"
    return f"{counted(len(evaluation.test), evaluation.test_people)} {kind}"


def _answer(evaluation: Evaluation, *, is_fixed: bool) -> str:
    answer = evaluation.choice.support.answer(evaluation.k, is_fixed=is_fixed)
    if evaluation.k == 1:
        return answer
    is_separated = evaluation.choice.support.verdict == "separated"
    if is_separated and not is_set_apart(evaluation.cluster_details["gap_p"]).all():
        answer = (
            f"The patients fall into {evaluation.k} clusters. A gap separates some of them, but "
            "others may be parts of one group."
        )
    return (
        f"{answer} On {_test_rows(evaluation)}, separately trained folds agree with "
        f"{agreement_text(evaluation.scores, 'pairwise_ari', evaluation.test_people)}."
    )


def _trust(evaluation: Evaluation) -> Iterator[str]:
    scores, support = _marked_scores(evaluation), evaluation.choice.support
    clusters = pd.DataFrame(evaluation.cluster_details)
    if support.verdict == "separated":
        by_codes = ", or have a cluster's codes together more often than chance allows"
        are_codes = bool(np.isin(evaluation.model.space.bounds, (0, 1)).all())
        yield (
            f"Held-out patients are scarce along a border between clusters{by_codes * are_codes}. "
            f"One cloud of patients would show this less than {ERROR_RATE:.0%} of the time, after "
            "the search over settings."
        )
        if vague := _numbers(clusters, ~is_set_apart(clusters["gap_p"].to_numpy())):
            yield f"Not shown to be set apart from every other cluster by a gap: {vague}."
    yield from support.trust(scored)
    strata = support.verdict == "none"
    yield from unstable_clusters(clusters["jaccard"].to_numpy(), strata=strata)
    for variable in clusters["explained_by"].dropna().unique():
        which = _numbers(clusters, clusters["explained_by"] == variable, strata=strata)
        yield f"Explained largely by {variable}: {which}."
    if (evaluation.grid["ruled_out"] == RESTATES).any():
        yield "Divisions that merely restate one column were set aside."
    yield from _unused(evaluation)
    if evaluation.is_cross_fitted:
        yield (
            "The cohort is small, so none of it was kept for testing. Each patient is scored by "
            "folds that left them out, but all took part in choosing the model."
        )
    yield (
        "For comparison, the best mixture on a PCA map has a test ARI of "
        f"{scores['pca_pairwise_ari']} between folds."
    )
    if "ari_to_truth" in scores:
        yield (
            f"Against the known classes, the test ARI is {scores['ari_to_truth']} "
            f"(PCA: {scores['pca_ari_to_truth']})."
        )


def _unused(evaluation: Evaluation) -> Iterator[str]:
    """Name the features and values that had no part in the division, and say why."""
    clusters, scaling = evaluation.model.clusters, evaluation.model.space.scaling
    variables, heaped = evaluation.coding.features()["variable"], []
    if isinstance(clusters, ClassModel):
        scaling, heaped = clusters.scaling, list(clusters.heaped)
    if not scaling:
        return
    if scaling.lone_zeros:
        yield (
            "In dividing patients, 0 was taken for a missing value where it lies far below all other "
            f"values: {_named(evaluation, variables[list(scaling.lone_zeros)])}."
        )
    if heaped:
        yield (
            "Not used to divide patients, because it would only set apart those who share one "
            f"value: {_named(evaluation, variables[heaped])}. If that value means 'not measured', "
            "list it under the table's `missing`."
        )
    if len(left := variables[~variables.isin(variables[[*scaling.columns, *heaped]])]):
        why = "Unrelated to every other feature, and so not used to divide patients"
        if evaluation.candidate.covariance == NUMBERS_ONLY:
            why = (
                "Only numbers that are related to other features divided the patients, so not these"
            )
        yield f"{why}: {_named(evaluation, left)}."


def _named(evaluation: Evaluation, variables: pd.Series) -> str:
    labels, codes = evaluation.labels, evaluation.coding.codes
    names = [
        labels.code(v, codes[v]) if v in codes else labels.column(v) for v in variables.unique()
    ]
    more = f" and {len(names) - MAX_NAMED} more" * (len(names) > MAX_NAMED)
    return ", ".join(names[:MAX_NAMED]) + more


def _numbers(clusters: pd.DataFrame, which: object, *, strata: bool = False) -> str:
    return cluster_list(clusters.index[which] + 1, strata=strata)


def _methods(evaluation: Evaluation, settings: MethodSettings) -> str:
    coding, split = evaluation.coding, "Patients were split into training, validation and test sets"
    if evaluation.is_cross_fitted:
        split = "All patients were used, by cross-fitting: each was left out of two folds"
    umap = (
        f" Up to {settings.sample:,} rows were laid out with UMAP (neighbours "
        f"{_listed(settings.n_neighbors)}; minimum distance {_listed(settings.min_dist)}), and other "
        "patients were placed at the weighted geometric median of their nearest laid-out patients."
    )
    return (
        f"{split}. In each of {settings.folds} folds, {len(coding.levels)} variables and "
        f"{len(coding.codes)} codes were considered. For latent class models, those unrelated to all "
        "others were left out, as were numbers that parted patients only at a shared value. "
        "A patient's only extreme value (some 4 standard deviations out) counted as missing. "
        "Numbers were logged if skewed, winsorised and standardised. "
        "Classes had Gaussian numbers (with variances or covariances, either equal or varying "
        "between classes) and independent categories, and were fitted by EM from several starts with "
        "missing values integrated out. After Hurley et al. (2019), features were also one-hot "
        f"coded, {SCALINGS[settings.scale]}, mean-imputed and reduced to at most {MAX_COMPONENTS} "
        f"principal components, the first two of which made a map.{umap * bool(settings.n_neighbors)} "
        f"Full-covariance Gaussian mixtures with {settings.k.min} to {settings.k.max} components were "
        f"fitted to each map. Settings leaving clusters below {settings.min_cluster_share:.1%} of "
        "patients, restating one column, or parting patients only where one or two columns' values "
        "pile up, were ruled out. Among latent class models whose classes "
        f"all reproduced (Jaccard index {GOOD_JACCARD}, or near the best) and lay {MIN_SEPARATION} "
        "standard deviations apart, that with the best held-out likelihood was chosen (less "
        f"{SLICE_GAIN} for each added class, if two lay under {DISTINCT} apart), unless a map "
        "had more clusters with gaps between all of them. Varying covariances had to give classes "
        "that were as distinct as the simpler models' and passed the tests below. "
        "A model of the numbers alone replaced the choice "
        f"if it had classes {DISTINCT} apart, within which the choice did no better than one Gaussian "
        f"copula. Any finer division was preferred if folds agreed on it (adjusted Rand index "
        f"{GOOD_AGREEMENT}), all its clusters lay {BEYOND_SLICES} standard deviations apart on "
        "cross-validated linear discriminants, and it explained held-out patients better. "
        f"{verdict.METHODS} The single populations "
        "were a Gaussian copula, a t distribution, one whose spread grows with a severity, a smooth "
        f"curve and independent sources. The division reported is that of {_origin(evaluation)}."
    )


def _origin(evaluation: Evaluation) -> str:
    candidate = evaluation.candidate
    if candidate.covariance:
        return f"{candidate.k} latent classes with {candidate.covariance}"
    kind = evaluation.grid.at[evaluation.choice.row, "map"]
    learned = ", as a quadratic discriminant learned it" * (candidate.assignment == "features")
    return f"a mixture of {candidate.k} on a {kind} map{learned}"


def _listed(values: list[int] | list[float]) -> str:
    return ", ".join(f"{value:g}" for value in values)
