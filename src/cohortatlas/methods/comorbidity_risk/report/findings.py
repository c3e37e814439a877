"""The method's answer in words and numbers."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.describe.findings import Findings, Table
from cohortatlas.describe.labels import Labels
from cohortatlas.describe.marks import counted, quoted, quoted_with_interval
from cohortatlas.describe.risks import SCORES
from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN
from cohortatlas.methods.comorbidity_risk.fit.combination import Combination
from cohortatlas.methods.comorbidity_risk.fit.follow_up import CENSORED, EVENT
from cohortatlas.methods.comorbidity_risk.fit.sample import Sample
from cohortatlas.methods.comorbidity_risk.model import Model
from cohortatlas.methods.comorbidity_risk.report.evaluation import (
    CONFIRMATION_P,
    evaluate,
)
from cohortatlas.methods.comorbidity_risk.report.group_tables import all_groups
from cohortatlas.methods.comorbidity_risk.report.names import BOOSTING, EVERYONE, LOGISTIC, OURS
from cohortatlas.methods.comorbidity_risk.report.tables import tables
from cohortatlas.methods.comorbidity_risk.settings import MethodSettings, Outcome

FEW_EVENTS = 100


def findings(
    study: Study,
    sample: Sample,
    model: Model,
    combinations: dict[str, list[Combination]],
    settings: MethodSettings,
) -> Findings:
    """Score the risks on test patients, confirm the groups, and describe both."""
    evaluation = evaluate(study, sample, model, combinations, settings)
    groups, labels = all_groups(model, evaluation.confirmation), Labels(study.cohort)
    made = {table.name: table for table in tables(sample, model, groups, evaluation, labels)}
    performance = made["performance"]
    outcomes = {name: _headline(name, model, groups, performance) for name in model.outcomes}
    summary = {
        "n_groups": len(groups),
        **{f"auc_{name}": numbers["auc"] for name, numbers in outcomes.items()},
        "outcomes": outcomes,
    }
    trust = []
    for name, numbers in outcomes.items():
        trust += [*_comparison(name, performance), *_trust(name, numbers, sample)]
    return Findings(
        " ".join(_answer(name, numbers, performance) for name, numbers in outcomes.items()),
        [*trust, *_cautions(sample, labels)],
        _methods(settings, sample.definitions, labels),
        summary,
        list(made.values()),
    )


def _row(performance: Table, outcome: str, model: str = OURS) -> int:
    """Return the position of a model's scores on all test patients."""
    keys = performance.rows[["outcome", "by", "model"]]
    return int((keys == [outcome, EVERYONE, model]).all(axis=1).argmax())


def _headline(name: str, model: Model, groups: pd.DataFrame, performance: Table) -> dict[str, Any]:
    held_out, row = groups.loc[groups["outcome"] == name, "held_out"], _row(performance, name)
    return {
        "groups_tested": len(model.searched[name]),
        "groups_kept": len(held_out),
        "groups_confirmed": int((held_out == "confirmed").sum()),
        "groups_same_direction": int((held_out == "same direction").sum()),
        "combination": model.outcomes[name].way,
        **{score: quoted(performance, row, score) for score in SCORES},
        "logistic_auc": quoted(performance, _row(performance, name, LOGISTIC), "auc"),
        "boosting_auc": quoted(performance, _row(performance, name, BOOSTING), "auc"),
    }


def _answer(name: str, numbers: dict[str, Any], performance: Table) -> str:
    found = (
        f"For {name}, {numbers['groups_kept']:,} of {numbers['groups_tested']:,} groups of diseases "
        "fare worse, within a sex and age band, than each group with one disease fewer."
    )
    row = _row(performance, name)
    if np.isnan(performance.rows.at[row, "auc"]):
        return f"{found} The test patients are too few to score the combined risk."
    return (
        f"{found} On test patients the combined risk has an AUC of "
        f"{quoted_with_interval(performance, row, 'auc', '.3f')}, a Brier skill of "
        f"{numbers['brier_skill']} and a calibration slope of {numbers['slope']}."
    )


def _comparison(name: str, performance: Table) -> Iterator[str]:
    row = _row(performance, name)
    scores = performance.rows.loc[row]
    if np.isnan(scores["auc"]):
        return
    logistic, boosting = (
        quoted(performance, _row(performance, name, rival), "auc", ".3f")
        for rival in (LOGISTIC, BOOSTING)
    )
    yield (
        f"For {name}, logistic regression has an AUC of {logistic} and gradient boosting "
        f"{boosting}. The gain over logistic regression is "
        f"{quoted_with_interval(performance, row, 'auc_gain', '.3f')}."
    )
    if not scores["slope_low"] <= 1 <= scores["slope_high"]:
        spread = "extreme" if scores["slope"] < 1 else "close to the average"
        slope = quoted_with_interval(performance, row, "slope")
        yield f"Risks of {name} are too {spread}: the calibration slope is {slope}."


def _trust(name: str, numbers: dict[str, Any], sample: Sample) -> Iterator[str]:
    follow_up, outcome = sample.outcomes[name], sample.definitions[name]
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
            "up for them if, given sex, age band and diseases, censoring is unrelated to risk."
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


def _cautions(sample: Sample, labels: Labels) -> Iterator[str]:
    if left_out := [f"{why} ({counted(*counts)} rows)" for why, counts in sample.left_out.items()]:
        yield f"Left out of fitting and scoring: {'; '.join(left_out)}."
    never = (sample.people.levels == UNKNOWN).all(axis=0)
    if never.any():
        names = ", ".join(map(labels.column, compress(sample.coding.measures, never)))
        yield f"Nobody has a value of {names}. For measurements, check `index_time` and `window`."
    yield (
        "These are associations: changing a measure or preventing a disease need not change the "
        "risk. Within an age band, people with more diseases also tend to be older."
    )


def _methods(settings: MethodSettings, definitions: dict[str, Outcome], labels: Labels) -> str:
    outcomes = ", ".join(
        f"{name} (by {labels.column(str(outcome.time))} {outcome.horizon:g}, with inverse "
        "probability of censoring weights from a stratified Cox model on the diseases)"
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
