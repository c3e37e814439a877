"""The method's answer in words and numbers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.describe.findings import Findings
from cohortatlas.describe.marks import counted, scored, with_interval
from cohortatlas.methods.latent_map.fit.choice import CHOSEN, FAITHFUL, Choice
from cohortatlas.methods.latent_map.fit.grid import AUTOENCODER, ENCODER
from cohortatlas.methods.latent_map.fit.held_out import Baseline
from cohortatlas.methods.latent_map.fit.metrics import FIDELITY, MIN_CASES
from cohortatlas.methods.latent_map.fit.profiles import Profiles
from cohortatlas.methods.latent_map.model import Model
from cohortatlas.methods.latent_map.report.comparison import IDENTITY
from cohortatlas.methods.latent_map.report.evaluation import Evaluation, evaluate
from cohortatlas.methods.latent_map.report.procedure import methods_paragraph
from cohortatlas.methods.latent_map.report.tables import tables
from cohortatlas.methods.latent_map.risk import LOGISTIC, ON_THE_MAP
from cohortatlas.methods.latent_map.settings import MethodSettings
from cohortatlas.stats.counting import people_in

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
        methods_paragraph(evaluation, summary),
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
        "best_spearman": scores["spearman"].get(FAITHFUL),
        "pca_spearman": scores.loc["PCA", "spearman"],
    }
    ratios = {
        **chosen[["gmm_ratio", "gmm_ratio_permuted"]],
        "pca_auc": scores.loc["PCA", "auc"],
        "pca_gmm_ratio": scores.loc["PCA", "gmm_ratio"],
    }
    aucs = {
        row["risk_from"]: scored(row["auc"], row["_people_scored"])
        for row in evaluation.accuracy.to_dict("records")
        if row["phenotype"] == focus
    }
    choice, kinds = evaluation.choice, evaluation.choice.grid["map"]
    shown = evaluation.model.risk_models[focus].name if focus else None
    return {
        "n_settings": int((kinds == AUTOENCODER).sum()),
        "n_encoders": int((kinds == ENCODER).sum()),
        "map": kinds[choice.rows[CHOSEN]],
        "saw_labels": choice.saw_labels,
        **{name: value if pd.notna(value) else None for name, value in chosen[IDENTITY].items()},
        "as_of": evaluation.settings.as_of,
        **_marked(fidelity, evaluation.test.n_people),
        "min_spearman": scored(evaluation.choice.min_spearman, evaluation.validation.n_people),
        "focus": focus and evaluation.marked(focus),
        **_marked(ratios, evaluation.test.n_people_compared),
        "auc": aucs.get(ON_THE_MAP),
        "logistic_auc": aucs.get(LOGISTIC),
        "risk_model": shown,
        "risk_auc": aucs.get(shown),
    }


def _marked(scores: dict[str, Any], people: int) -> dict[str, str | None]:
    return {name: scored(v, people) if pd.notna(v) else None for name, v in scores.items()}


def _answer(summary: dict[str, Any]) -> str:
    sentences = []
    if (as_of := summary["as_of"]) is not None:
        sentences.append(f"The map and its risks use only what was known by time {as_of:g}.")
    if summary["auc"]:
        sentences.append(
            "Among test patients, the share of {focus} among a patient's neighbours on the map has "
            "an AUC of {auc}, against {logistic_auc} for logistic regression on the features."
        )
        own = summary["risk_model"] not in (ON_THE_MAP, LOGISTIC)
        sentences.append(
            "The risk that a patient is shown comes from {risk_model}"
            + own * " (AUC {risk_auc})"
            + "."
        )
    if summary["gmm_ratio"]:
        sentences.append(
            "Test patients with {focus} cover {gmm_ratio} times the area that all do "
            "(PCA {pca_gmm_ratio}; with permuted labels {gmm_ratio_permuted})."
        )
    sentences.append(
        "Distances between test patients on the map follow those between their features with a "
        "Spearman correlation of {spearman}, against {pca_spearman} for PCA."
    )
    words = {name: value or "undefined" for name, value in summary.items()}
    words["spearman"] = with_interval(words[f"spearman{end}"] for end in ("", "_low", "_high"))
    return " ".join(sentences).format(**words)


def _trust(evaluation: Evaluation, summary: dict[str, Any]) -> Iterator[str]:
    settings, chosen = evaluation.settings, evaluation.comparison.iloc[0]
    if summary["saw_labels"]:
        yield (
            f"The map has seen training patients' labels for {summary['focus']}, so they lie further "
            "apart on it than new patients will. Every score is of test patients alone, and the "
            "density and risk maps of this phenotype, and of those that share a column with it, "
            "leave out the training patients."
        )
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
    if summary["map"] == AUTOENCODER and not evaluation.choice.is_plane:
        yield (
            "No eligible network explained clearly more variance than a straight line does, so the "
            "map may be a line or undertrained. Try more `epochs` or a higher `learning_rate`."
        )
    if summary["focus"] and evaluation.choice.decided_by == "spearman":
        yield (
            f"The map was chosen by distances alone: a score for {summary['focus']} needs a map in two "
            f"dimensions, and {MIN_CASES} validation patients with it and as many without."
        )
    if settings.labels():
        yield (
            "Density shows where cases are, and is high wherever patients are many; risk shows "
            "their share."
        )
        yield from _timing(evaluation)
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
    yield from _who_is_missing(evaluation, summary["focus"])


def _timing(evaluation: Evaluation) -> Iterator[str]:
    if (forecast := evaluation.model.forecast) is None:
        yield (
            "Features and phenotypes are taken over the whole illness, so a risk describes and is "
            "no forecast. `as_of` makes one."
        )
        return
    time = f"time {forecast.as_of:g}"
    yield (
        f"A patient whose outcome was already decided by {time} is on the map, but has no risk of "
        "it and is left out of its scores. Columns of the patients table are taken as known by then. "
        "A record that ends without the outcome, however early, counts as not having had it."
    )
    patients = evaluation.patients
    for name, blank in forecast.undated_cases(patients).items():
        if blank.any():
            yield (
                f"The onset of {evaluation.marked(name)} is blank for "
                f"{counted(blank.sum(), people_in(blank, patients.people))} patients who had it. "
                f"They are taken to have begun after {time}; any who began earlier flatter the scores."
            )
    if undated := [evaluation.marked(n) for n in forecast.conditions if not forecast.is_dated(n)]:
        yield (
            f"The records do not say when these began: {', '.join(undated)}. Their risks are "
            f"forecasts only if they cannot begin by {time}; otherwise give their times under `onset`."
        )


def _who_is_missing(evaluation: Evaluation, focus: str | None) -> Iterator[str]:
    def count(rows: np.ndarray, people: np.ndarray) -> str:
        return counted(rows.sum(), people_in(rows, people))

    cases, everyone = evaluation.cases_excluded, evaluation.labels.cohort.people
    advice = "They may be the sickest; see the table of exclusions, `fence` and `impute`."
    if np.sum(cases == 1) > MANY_EXCLUDED * np.sum(cases >= 0):
        yield f"Of the patients with {focus}, {count(cases == 1, everyone)} are excluded. {advice}"
    elif evaluation.exclusions.notna().mean() > MANY_EXCLUDED:
        yield f"More than {MANY_EXCLUDED:.0%} of patients are excluded. {advice}"
    patients = evaluation.patients
    if (lacking := np.isnan(evaluation.model.space.values(patients)).any(axis=1)).any():
        yield (
            f"A missing feature was filled in from the others for {count(lacking, patients.people)} "
            "patients. Their positions are less sure, and their risks' intervals are widened for it."
        )
    has_charts = any(map(patients.is_measured, evaluation.model.space.features))
    if has_charts and evaluation.private["trajectories"].empty:
        yield (
            "No trajectory is drawn: none of the patients looked at has enough features at two "
            "times. See `time_bin` and `carry_forward`."
        )
