"""The method's answer in words and numbers."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from cohortatlas.describe.findings import Findings
from cohortatlas.methods.latent_map.accuracy import LOGISTIC, ON_THE_MAP
from cohortatlas.methods.latent_map.choice import CHOSEN, FAITHFUL
from cohortatlas.methods.latent_map.evaluation import Evaluation
from cohortatlas.methods.latent_map.grid import SETTING, layers_text
from cohortatlas.methods.latent_map.metrics import FIDELITY
from cohortatlas.methods.latent_map.scoring import AUTOENCODER
from cohortatlas.methods.latent_map.tables import tables
from cohortatlas.results.counts import SMALLEST_COUNT

MANY_EXCLUDED = 0.05


def findings(evaluation: Evaluation) -> Findings:
    summary = _summary(evaluation)
    return Findings(
        _answer(summary),
        list(_trust(evaluation, summary)),
        _methods(evaluation, summary),
        summary,
        list(tables(evaluation)),
        evaluation.private,
        left_out=evaluation.left_out,
    )


def _summary(evaluation: Evaluation) -> dict[str, Any]:
    scores = evaluation.comparison.set_index("map")
    chosen, focus = scores.loc[CHOSEN], evaluation.settings.focus_label()
    aucs = evaluation.accuracy.set_index(["phenotype", "risk_from"])["auc"]
    return {
        "n_settings": int((evaluation.choice.grid["map"] == AUTOENCODER).sum()),
        **chosen[[*SETTING, *FIDELITY]],
        "spearman_low": evaluation.spearman_interval[0],
        "spearman_high": evaluation.spearman_interval[1],
        "best_spearman": scores.loc[FAITHFUL, "spearman"],
        "pca_spearman": scores.loc["PCA", "spearman"],
        "min_spearman": evaluation.choice.min_spearman,
        "focus": focus,
        "gmm_ratio": chosen["gmm_ratio"],
        "gmm_ratio_permuted": chosen["gmm_ratio_permuted"],
        "pca_gmm_ratio": scores.loc["PCA", "gmm_ratio"],
        "auc": aucs.get((focus, ON_THE_MAP)),
        "logistic_auc": aucs.get((focus, LOGISTIC)),
    }


def _answer(summary: dict[str, Any]) -> str:
    answer = (
        "Of {n_settings:,} settings, the chosen autoencoder has {shape} and {activation} "
        "activation. Among test patients, distances on its map follow those between the features "
        "with a Spearman correlation of {spearman:.2f} (95% interval {spearman_low:.2f} to "
        "{spearman_high:.2f}; PCA {pca_spearman:.2f})."
    )
    if pd.notna(summary["gmm_ratio"]):
        answer += (
            " Patients with {focus} cover {gmm_ratio:.2f} times the area that all patients do (PCA "
            "{pca_gmm_ratio:.2f}; with permuted labels {gmm_ratio_permuted:.2f})."
        )
    if summary["auc"] is not None:
        answer += (
            " The share of {focus} among a patient's neighbours has an AUC of {auc:.2f}, against "
            "{logistic_auc:.2f} for logistic regression on the features."
        )
    return answer.format(**summary, shape=layers_text(summary["layers"]))


def _trust(evaluation: Evaluation, summary: dict[str, Any]) -> Iterator[str]:
    settings, chosen = evaluation.settings, evaluation.comparison.iloc[0]
    yield (
        f"Of a test patient's nearest neighbours on the map, {chosen['neighbour_recall']:.0%} are "
        f"also the nearest by features (trustworthiness {chosen['trustworthiness']:.2f})."
    )
    if pd.notna(chosen["gmm_ratio"]):
        low, high = chosen["gmm_ratio_low"], chosen["gmm_ratio_high"]
        verdict = "more" if high < chosen["gmm_ratio_permuted"] else "not clearly more"
        yield (
            f"The area ratio's 95% interval is {low:.2f} to {high:.2f}, so {summary['focus']} is "
            f"{verdict} tightly gathered than by chance."
        )
    if not evaluation.choice.is_plane:
        yield (
            "No eligible network explained clearly more variance than a straight line does, so the "
            "map may be a line or undertrained. Try more `epochs` or a higher `learning_rate`."
        )
    if summary["focus"] and not evaluation.choice.by_density:
        yield (
            f"The map was chosen by distances alone: the area of {summary['focus']} needs a map in two "
            f"dimensions, and {SMALLEST_COUNT} validation patients with it and as many without."
        )
    if settings.labels():
        yield (
            "Density shows where cases are, and is high wherever patients are many; risk shows "
            "their share. Both describe the status over the whole illness, and are no forecast."
        )
    if settings.features is None:
        yield (
            "No `features` were listed, so the map takes each well-filled column of "
            "numbers. Check under Methods that none of them records an outcome."
        )
    if evaluation.given_away:
        yield f"Defined by a feature, and so given no AUC: {', '.join(evaluation.given_away)}."
    scored = {*evaluation.accuracy["phenotype"], *evaluation.given_away}
    if unscored := [name for name in settings.labels() if name not in scored]:
        yield f"Too few cases or non-cases to judge the risk of: {', '.join(unscored)}."
    if evaluation.exclusions.notna().mean() > MANY_EXCLUDED:
        yield (
            f"More than {MANY_EXCLUDED:.0%} of patients lack a feature or lie outside the fence. "
            "They may be the sickest; `log` and `fence` can keep more of them."
        )


def _methods(evaluation: Evaluation, summary: dict[str, Any]) -> str:
    settings, model = evaluation.settings, evaluation.model
    features = ", ".join(
        f"{name} ({rule}{', logarithm' * int(logged)})"
        for (name, rule), logged in zip(model.space.rules.items(), model.space.logged, strict=True)
    )
    aim = "with the highest Spearman correlation of pairwise distances"
    if evaluation.choice.by_density:
        aim = (
            f"with the lowest GMM ratio for {summary['focus']}, among those with a Spearman "
            f"correlation of pairwise distances of at least {summary['min_spearman']:.2f},"
        )
    needed = "nine tenths of the best"
    if evaluation.choice.is_plane:
        needed = "the mean of one- and two-component PCA"
    fixed = ", ".join(f"{name} {value}" for name, value in settings.choose.fixed().items())
    return (
        f"Each patient was reduced to one row of {features}. Patients who lacked a feature"
        f"{_fence(settings.fence)} were excluded, and features were scaled to the training range. "
        f"Autoencoders with a two-dimensional latent layer were trained with Adam on the squared "
        f"error of up to {settings.sample:,} training patients, at {summary['n_settings']:,} settings. "
        f"Those that explained less validation variance than {needed} were ruled out. "
        f"The setting {aim} on validation patients was chosen{f', given {fixed}' * bool(fixed)}: "
        f"{layers_text(summary['layers'])}, {summary['activation']}, learning rate "
        f"{summary['learning_rate']:g}, batch size {summary['batch_size']}, {summary['epochs']} "
        f"epochs. Risk is the share of cases among the {model.neighbours} nearest training patients "
        "of known status. Scores are for test patients, with bootstrap intervals; descriptive maps "
        "and tables use all parts of the split. After Hernandez et al. (2023)."
    )


def _fence(fence: float | dict[str, float] | None) -> str:
    if not fence:
        return ""
    each = fence.items() if isinstance(fence, dict) else [("any feature", fence)]
    reach = " or ".join(f"{ranges:g} (in {name})" for name, ranges in each)
    return f" or lay more than {reach} interquartile ranges beyond the training quartiles"
