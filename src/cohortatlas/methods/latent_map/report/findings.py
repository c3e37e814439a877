"""The method's answer in words and numbers."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.describe.findings import Findings
from cohortatlas.describe.marks import scored, with_interval
from cohortatlas.methods.latent_map.fit.choice import CHOSEN, FAITHFUL, Choice
from cohortatlas.methods.latent_map.fit.grid import SETTING, layers_text
from cohortatlas.methods.latent_map.fit.held_out import Baseline
from cohortatlas.methods.latent_map.fit.metrics import FIDELITY, MIN_CASES
from cohortatlas.methods.latent_map.fit.profiles import Profiles
from cohortatlas.methods.latent_map.fit.scoring import AUTOENCODER
from cohortatlas.methods.latent_map.model import Model
from cohortatlas.methods.latent_map.report.evaluation import Evaluation, evaluate
from cohortatlas.methods.latent_map.report.risks import LOGISTIC, ON_THE_MAP
from cohortatlas.methods.latent_map.report.tables import tables
from cohortatlas.methods.latent_map.settings import MethodSettings

MANY_EXCLUDED = 0.05


def findings(
    study: Study,
    profiles: Profiles,
    model: Model,
    choice: Choice,
    baselines: list[Baseline],
    settings: MethodSettings,
) -> Findings:
    """Score the chosen map and its risks on test patients, and describe it."""
    evaluation = evaluate(study, profiles, model, choice, baselines, settings)
    summary = _summary(evaluation)
    return Findings(
        _answer(summary),
        list(_trust(evaluation, summary)),
        _methods(evaluation, summary),
        summary,
        list(tables(evaluation)),
        evaluation.private,
    )


def _summary(evaluation: Evaluation) -> dict[str, Any]:
    scores = evaluation.comparison.set_index("map")
    chosen, focus = scores.loc[CHOSEN], evaluation.settings.focus_label()
    fidelity = {
        **chosen[FIDELITY],
        "spearman_low": evaluation.spearman_interval[0],
        "spearman_high": evaluation.spearman_interval[1],
        "best_spearman": scores.loc[FAITHFUL, "spearman"],
        "pca_spearman": scores.loc["PCA", "spearman"],
    }
    ratios = {
        **chosen[["gmm_ratio", "gmm_ratio_permuted"]],
        "pca_gmm_ratio": scores.loc["PCA", "gmm_ratio"],
    }
    aucs = {
        row["risk_from"]: scored(row["auc"], row["_people_scored"])
        for row in evaluation.accuracy.to_dict("records")
        if row["phenotype"] == focus
    }
    return {
        "n_settings": int((evaluation.choice.grid["map"] == AUTOENCODER).sum()),
        **chosen[SETTING],
        **_marked(fidelity, evaluation.test.n_people),
        "min_spearman": scored(evaluation.choice.min_spearman, evaluation.validation.n_people),
        "focus": focus and evaluation.marked(focus),
        **_marked(ratios, evaluation.test.n_people_compared),
        "auc": aucs.get(ON_THE_MAP),
        "logistic_auc": aucs.get(LOGISTIC),
    }


def _marked(scores: dict[str, Any], people: int) -> dict[str, str | None]:
    return {name: scored(v, people) if pd.notna(v) else None for name, v in scores.items()}


def _answer(summary: dict[str, Any]) -> str:
    sentences = []
    if summary["gmm_ratio"]:
        sentences.append(
            "On the map, patients with {focus} cover {gmm_ratio} times the area that all patients "
            "do (PCA {pca_gmm_ratio}; with permuted labels {gmm_ratio_permuted})."
        )
    if summary["auc"]:
        sentences.append(
            "The share of {focus} among a patient's neighbours has an AUC of {auc}, against "
            "{logistic_auc} for logistic regression on the features."
        )
    sentences.append(
        "Among test patients, distances on the map follow those between the features with a "
        "Spearman correlation of {spearman}, against {pca_spearman} for PCA."
    )
    words = {name: value or "undefined" for name, value in summary.items()}
    words["spearman"] = with_interval(words[f"spearman{end}"] for end in ("", "_low", "_high"))
    return " ".join(sentences).format(**words)


def _trust(evaluation: Evaluation, summary: dict[str, Any]) -> Iterator[str]:
    settings, chosen = evaluation.settings, evaluation.comparison.iloc[0]
    recall = scored(chosen["neighbour_recall"], evaluation.test.n_people, ".0%")
    yield (
        f"Of a test patient's nearest neighbours on the map, {recall} are "
        f"also the nearest by features (trustworthiness {summary['trustworthiness']})."
    )
    if pd.notna(chosen["gmm_ratio"]):
        low, high = chosen["gmm_ratio_low"], chosen["gmm_ratio_high"]
        verdict = "more" if high < chosen["gmm_ratio_permuted"] else "not clearly more"
        ends = " to ".join(scored(end, evaluation.test.n_people_compared) for end in (low, high))
        yield (
            f"The area ratio's 95% interval is {ends}, so {summary['focus']} is "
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
            f"dimensions, and {MIN_CASES} validation patients with it and as many without."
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
        names = ", ".join(map(evaluation.marked, evaluation.given_away))
        yield f"Defined by a feature, and so given no AUC: {names}."
    explained = {*evaluation.accuracy["phenotype"], *evaluation.given_away}
    if unscored := [evaluation.marked(n) for n in settings.labels() if n not in explained]:
        yield f"Too few cases or non-cases to score the risk of: {', '.join(unscored)}."
    if evaluation.exclusions.notna().mean() > MANY_EXCLUDED:
        yield (
            f"More than {MANY_EXCLUDED:.0%} of patients lack a feature or lie outside the fence. "
            "They may be the sickest; `log` and `fence` can keep more of them."
        )


def _methods(evaluation: Evaluation, summary: dict[str, Any]) -> str:
    settings, model = evaluation.settings, evaluation.model
    features = ", ".join(
        f"{evaluation.marked(name)} ({rule}{', logarithm' * int(logged)})"
        for (name, rule), logged in zip(model.space.rules.items(), model.space.logged, strict=True)
    )
    aim = "with the highest Spearman correlation of pairwise distances"
    if evaluation.choice.by_density:
        aim = (
            f"with the lowest GMM ratio for {summary['focus']}, among those with a Spearman "
            f"correlation of pairwise distances of at least {summary['min_spearman']},"
        )
    needed = "nine tenths of the best"
    if evaluation.choice.is_plane:
        needed = "the mean of one- and two-component PCA"
    fixed = ", ".join(f"{name} {value}" for name, value in settings.choose.fixed().items())
    return (
        f"Each patient was reduced to one row of {features}. Patients who lacked a feature"
        f"{_fence(evaluation)} were excluded, and features were scaled to the training range. "
        f"Autoencoders with a two-dimensional latent layer were trained with Adam on the squared "
        f"error of up to {settings.sample:,} training patients, at {summary['n_settings']:,} settings. "
        f"Those that explained less validation variance than {needed} were ruled out. "
        f"The setting {aim} on validation patients was chosen{f', given {fixed}' * bool(fixed)}: "
        f"{layers_text(summary['layers'])}, {summary['activation']}, learning rate "
        f"{summary['learning_rate']:g}, batch size {summary['batch_size']}, {summary['epochs']} "
        f"epochs. Risk is the share of cases among the {model.neighbours} nearest training patients "
        "of known status. Scores are for test patients, with bootstrap intervals for the map and "
        "DeLong's for the AUC; descriptive maps and tables use all parts of the split. "
        "After Hernandez et al. (2023)."
    )


def _fence(evaluation: Evaluation) -> str:
    if not (fence := evaluation.settings.fence):
        return ""
    each = fence.items() if isinstance(fence, dict) else [("any feature", fence)]
    reach = " or ".join(f"{ranges:g} (in {evaluation.marked(name)})" for name, ranges in each)
    return f" or lay more than {reach} interquartile ranges beyond the training quartiles"
