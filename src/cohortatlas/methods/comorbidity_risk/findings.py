"""The method's answer in words and numbers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.describe.findings import Findings, counted
from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN
from cohortatlas.methods.comorbidity_risk.confirmation import CONFIRMATION_P
from cohortatlas.methods.comorbidity_risk.evaluation import Evaluation
from cohortatlas.methods.comorbidity_risk.follow_up import CENSORED, EVENT
from cohortatlas.methods.comorbidity_risk.group_tables import all_groups
from cohortatlas.methods.comorbidity_risk.metrics import SCORES
from cohortatlas.methods.comorbidity_risk.model import Model
from cohortatlas.methods.comorbidity_risk.names import BOOSTING, EVERYONE, LOGISTIC, OURS
from cohortatlas.methods.comorbidity_risk.sample import Sample
from cohortatlas.methods.comorbidity_risk.settings import MethodSettings, Outcome
from cohortatlas.methods.comorbidity_risk.tables import tables
from cohortatlas.results.disclosure import disclose_table
from cohortatlas.stats.intervals import interval_text

FEW_EVENTS = 100


def findings(
    sample: Sample,
    model: Model,
    grid: pd.DataFrame,
    evaluation: Evaluation,
    settings: MethodSettings,
) -> Findings:
    groups = all_groups(sample, model, evaluation.confirmation)
    made = {table.name: table for table in tables(sample, model, groups, grid, evaluation)}
    # Text is published as it is, so it quotes only what the tables may show.
    performance = disclose_table(made["performance"]).rows
    outcomes = {name: _headline(name, model, groups, performance) for name in model.outcomes}
    summary = {
        "n_groups": len(groups),
        **{f"auc_{name}": numbers["auc"] for name, numbers in outcomes.items()},
        "outcomes": outcomes,
    }
    return Findings(
        " ".join(_answer(name, numbers) for name, numbers in outcomes.items()),
        [
            *(point for name in outcomes for point in _trust(name, outcomes[name], sample)),
            *_cautions(sample),
        ],
        _methods(settings, sample.definitions),
        summary,
        list(made.values()),
        left_out=tuple(sample.left_out.values()),
    )


def _headline(
    name: str, model: Model, groups: pd.DataFrame, performance: pd.DataFrame
) -> dict[str, Any]:
    overall = performance[(performance["outcome"] == name) & (performance["by"] == EVERYONE)]
    scores = overall.set_index("model")[SCORES].astype(float)
    held_out = groups.loc[groups["outcome"] == name, "held_out"]
    return {
        "groups_tested": len(model.searched[name]),
        "groups_kept": len(held_out),
        "groups_confirmed": int((held_out == "confirmed").sum()),
        "groups_same_direction": int((held_out == "same direction").sum()),
        "combination": model.outcomes[name].way,
        **scores.loc[OURS].to_dict(),
        "logistic_auc": scores.loc[LOGISTIC, "auc"],
        "boosting_auc": scores.loc[BOOSTING, "auc"],
    }


def _answer(name: str, numbers: dict[str, Any]) -> str:
    found = (
        f"For {name}, {numbers['groups_kept']:,} of {numbers['groups_tested']:,} groups of diseases "
        "fare worse than all their parents, within a sex and age band."
    )
    if np.isnan(numbers["auc"]):
        return f"{found} The test patients are too few to score the combined risk."
    return (
        f"{found} On test patients the combined risk has an AUC of {_interval(numbers, 'auc', 3)}, "
        f"a Brier skill of {numbers['brier_skill']:.2f} and a calibration slope of "
        f"{numbers['slope']:.2f}."
    )


def _interval(numbers: dict[str, Any], score: str, digits: int) -> str:
    return interval_text(numbers[score], numbers[f"{score}_low"], numbers[f"{score}_high"], digits)


def _trust(name: str, numbers: dict[str, Any], sample: Sample) -> Iterator[str]:
    follow_up, outcome = sample.outcomes[name], sample.definitions[name]
    if not np.isnan(numbers["auc"]):
        yield (
            f"For {name}, logistic regression has an AUC of {numbers['logistic_auc']:.3f} and "
            f"gradient boosting {numbers['boosting_auc']:.3f}. The gain over logistic regression is "
            f"{_interval(numbers, 'auc_gain', 4)}."
        )
        if not numbers["slope_low"] <= 1 <= numbers["slope_high"]:
            spread = "extreme" if numbers["slope"] < 1 else "timid"
            yield f"Risks of {name} are too {spread}: the slope is {_interval(numbers, 'slope', 2)}."
    if follow_up.event[sample.rows(name, "test")].sum() < FEW_EVENTS:
        yield f"With under {FEW_EVENTS} test events, the scores for {name} are imprecise."
    if numbers["groups_kept"]:
        yield (
            f"On held-out patients, {numbers['groups_confirmed']:,} of the groups for {name} pass the "
            f"test again (p < {CONFIRMATION_P}), and {numbers['groups_same_direction']:,} more point "
            "the same way. Groups were kept for their high rates, so those of small ones run high."
        )
    else:
        yield f"No group was kept for {name}, so every risk comes from the pooled logistic model."
    if np.any(follow_up.status == CENSORED):
        yield (
            f"Follow-up for {name} ended early for some patients. Weighting makes "
            "up for them if, given sex, age band and diseases, leaving is unrelated to risk."
        )
    if outcome.time and not outcome.horizon:
        yield (
            f"Outcome {name} has no `horizon`, so a risk is that of an event during follow-up as long "
            "as these patients had. Set one for risks that compare across patients and cohorts."
        )
    if np.any((follow_up.status == EVENT) & ~follow_up.known):
        yield f"Where nobody of a sex and age band reached the horizon for {name}, none were used."
    if outcome.by_disease:
        yield (
            f"A patient's risk of {name} is that of an event for any listed disease. It rises with "
            "their diseases by construction, which flatters every AUC and the single diseases' tests."
        )


def _cautions(sample: Sample) -> Iterator[str]:
    if left_out := [f"{why} ({counted(n)})" for why, n in sample.left_out.items() if n]:
        yield f"Left out of fitting and scoring: {'; '.join(left_out)}."
    never = (sample.people.levels == UNKNOWN).all(axis=0)
    if never.any():
        names = ", ".join(np.array(list(sample.coding.measures))[never])
        yield f"Nobody has a value of {names}. For measurements, check `index_time` and `window`."
    yield (
        "These are associations: changing a measure or preventing a disease need not change the "
        "risk. Within an age band, people with more diseases also tend to be older."
    )


def _methods(settings: MethodSettings, definitions: dict[str, Outcome]) -> str:
    outcomes = ", ".join(
        f"{name} (by {outcome.time} {outcome.horizon:g}, with inverse probability of censoring "
        "weights from a stratified Cox model on the diseases)"
        if outcome.horizon
        else name
        for name, outcome in definitions.items()
    )
    bands = ", ".join(f"{age:g}" for age in settings.age_bands)
    return (
        f"Patients were split into training, validation and test sets. The outcomes were {outcomes}. "
        f"In each stratum of sex and age band (from {bands} years), every group of up to "
        f"{settings.max_diseases} of {len(settings.diseases)} diseases with at least "
        f"{settings.min_group} training patients was compared with the other members of each parent "
        "group by Fisher's one-sided exact test (and by the log-rank test too, where follow-up was "
        "unequal), and kept if worse than all of them under Bonferroni "
        f"control ({settings.error_rate:g} for each outcome across strata and sizes). In each kept "
        f"group, {len(settings.measures)} measures were cut into levels, completed by a "
        f"{settings.imputer} imputer, screened by univariate logistic regression (p < "
        f"{settings.screening_p:g}) and given to a Gini tree with at least {settings.min_leaf} "
        f"patients in a leaf; all three steps were repeated in up to {settings.folds} folds. A "
        "ridge-penalised logistic model of age, sex, diseases, levels and kept combinations was "
        f"fitted across strata to at most {settings.pooled_rows:,} training patients. Three ways of "
        "combining a patient's groups (smallest error, inverse-variance weighted mean, and stacking "
        "on the pooled model) were calibrated on out-of-fold predictions; stacking was used unless "
        "another had a validation Brier score lower by two standard errors. Results are for test "
        "patients, beside logistic regression on the same inputs and gradient boosting on raw "
        "values, after Navarro-Cerdán et al. (2023)."
    )
