"""The method's answer in words and numbers."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.cohort.names import means_death
from cohortatlas.cohort.study import Study
from cohortatlas.describe.effects import STEADY_PEOPLE, holm_adjusted, is_steady, quoted_effect
from cohortatlas.describe.findings import Findings, Table
from cohortatlas.describe.labels import Labels
from cohortatlas.describe.marks import counted, quoted, quoted_with_interval
from cohortatlas.describe.risks import MIN_BIN_EVENTS, SCORES
from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN
from cohortatlas.methods.comorbidity_risk.fit.follow_up import (
    CENSORED,
    DIED,
    EVENT,
    EVENT_FREE,
    NOT_KNOWN,
    PREVALENT,
)
from cohortatlas.methods.comorbidity_risk.fit.sample import LATER_ROWS, Sample
from cohortatlas.methods.comorbidity_risk.model import Model
from cohortatlas.methods.comorbidity_risk.report.coefficients import model_table
from cohortatlas.methods.comorbidity_risk.report.effects import effects, overall_risks
from cohortatlas.methods.comorbidity_risk.report.evaluation import CONFIRMATION_P, evaluate
from cohortatlas.methods.comorbidity_risk.report.group_tables import all_groups, untested_table
from cohortatlas.methods.comorbidity_risk.report.methods_text import methods_paragraph
from cohortatlas.methods.comorbidity_risk.report.names import BOOSTING, EVERYONE, LOGISTIC, OURS
from cohortatlas.methods.comorbidity_risk.report.tables import tables
from cohortatlas.methods.comorbidity_risk.settings import MethodSettings

FEW_EVENTS = 100
NAMED_DISEASES = 3


def findings(
    study: Study,
    sample: Sample,
    searched: dict[str, pd.DataFrame],
    model: Model,
    settings: MethodSettings,
) -> Findings:
    """Estimate the diseases' effects, score the risks on test patients, and confirm the groups."""
    evaluation = evaluate(study.seed, sample, model, settings.pooled_rows)
    groups, labels = all_groups(model, evaluation.confirmation), Labels(study.cohort)
    listed = [
        effects(sample, model, labels, settings.effect_rows),
        overall_risks(sample, study.cohort),
        *tables(sample, model, groups, evaluation, labels),
        untested_table(searched, model.coding, settings.min_group),
        model_table(sample, model, labels, settings.pooled_rows),
    ]
    made = {table.name: table for table in listed}
    outcomes = {name: _headline(name, model, groups, made) for name in model.outcomes}
    summary = {
        "n_groups": len(groups),
        **{f"auc_{name}": numbers["auc"] for name, numbers in outcomes.items()},
        "outcomes": outcomes,
    }
    answer, trust = [], []
    for name, numbers in outcomes.items():
        answer += [
            *_diseases(name, numbers, made, labels, sample),
            *_prediction(name, numbers, made, sample),
        ]
        trust += [
            *_convergence(name, model, made["effects"]),
            *_comparison(name, made["performance"]),
            *_about_groups(name, numbers, settings.min_group),
            *_about_follow_up(name, sample, study),
        ]
    return Findings(
        " ".join(answer),
        [*_not_followed(sample), *trust, *_cautions(sample, labels)],
        methods_paragraph(settings, sample),
        summary,
        listed,
    )


def _row(performance: Table, outcome: str, model: str = OURS) -> int:
    """Return the position of a model's scores on all test patients."""
    keys = performance.rows[["outcome", "by", "model"]]
    return int((keys == [outcome, EVERYONE, model]).all(axis=1).argmax())


def _headline(
    name: str, model: Model, groups: pd.DataFrame, made: dict[str, Table]
) -> dict[str, Any]:
    performance, fitted = made["performance"], model.outcomes[name]
    held_out, row = groups.loc[groups["outcome"] == name, "held_out"], _row(performance, name)
    return {
        "horizon": fitted.outcome.horizon_in_words,
        "risk": quoted(made["risks"], list(model.outcomes).index(name), "risk", ".1%"),
        "groups_tested": len(model.searched[name]),
        "groups_kept": len(held_out),
        "groups_confirmed": int((held_out == "confirmed").sum()),
        "groups_same_direction": int((held_out == "same direction").sum()),
        "combination": fitted.way,
        **{score: quoted(performance, row, score) for score in SCORES},
        "logistic_auc": quoted(performance, _row(performance, name, LOGISTIC), "auc"),
        "boosting_auc": quoted(performance, _row(performance, name, BOOSTING), "auc"),
    }


def _diseases(
    name: str, numbers: dict[str, Any], made: dict[str, Table], labels: Labels, sample: Sample
) -> Iterator[str]:
    """Name the diseases whose adjusted ratios are most surely high, allowing for their number."""
    table, outcome = made["effects"], f"{name} {numbers['horizon']}"
    rows = table.rows[(table.rows["outcome"] == name) & table.rows["adjusted"]]
    rows = rows[~rows["term"].str.contains("+", regex=False)]
    raised = rows[is_steady(rows) & (holm_adjusted(rows) < 0.05) & (rows["estimate"] > 1)]
    named = raised.nlargest(NAMED_DISEASES, "low") if len(raised) else rows[is_steady(rows)]
    named = named if len(raised) else named.nlargest(1, "low")
    # Without a horizon, the side that was followed for longer has the higher risk for that alone.
    is_open_ended = sample.definitions[name].time and not sample.definitions[name].horizon
    details = "; ".join(
        f"{labels.column(term)}, {quoted_effect(table, row)}"
        + ("" if is_open_ended else _crude_risks(table, row))
        for row, term in named.sort_values("estimate", ascending=False)["term"].items()
    )
    alike = "at the same age and sex and with the same other diseases"
    if len(raised):
        verb, lead = (
            "goes" if len(raised) == 1 else "go",
            ", above all" * (len(raised) > len(named)),
        )
        some = f"{len(raised)} of {len(rows)} diseases" if len(rows) > 1 else "the disease"
        yield (f"{alike.capitalize()}, {some} {verb} with more {outcome}{lead}: {details}.")
    else:
        nearest = f" The nearest is {details}." if details else ""
        yield f"No single disease clearly goes with more {outcome}, {alike}.{nearest}"
    is_unknown = made["risks"].rows.set_index("outcome")["risk"].isna()[name]
    overall = "unknown, as follow-up is too short" if is_unknown else numbers["risk"]
    yield (
        f"The risk in everyone is {overall}. Within a sex and age band, "
        f"{numbers['groups_kept']:,} of {numbers['groups_tested']:,} groups of diseases fare worse "
        "than each group with one disease fewer."
    )


def _crude_risks(effects: Table, row: int) -> str:
    columns = ["risk", "comparator_risk"]
    if effects.rows.loc[row, columns].isna().any():
        return ""
    own, other = (quoted(effects, row, column, ".1%") for column in columns)
    return f", with a crude risk of {own} against {other}"


def _prediction(
    name: str, numbers: dict[str, Any], made: dict[str, Table], sample: Sample
) -> Iterator[str]:
    performance = made["performance"]
    row = _row(performance, name)
    if np.isnan(performance.rows.at[row, "auc"]):
        status = sample.outcomes[name].status[sample.in_parts("test")]
        if np.any(status == CENSORED) and not np.any(status == EVENT_FREE):
            yield "No test patient was followed to the horizon, so the combined risk cannot be scored."
        else:
            yield "Too few test patients had the event, or escaped it, to score the combined risk."
        return
    auc = quoted_with_interval(performance, row, "auc", ".3f")
    calibration = (
        "; too few had the event, or escaped it, to judge its calibration"
        if performance.rows.at[row, "_people_scored"] < MIN_BIN_EVENTS
        else f", a Brier skill of {numbers['brier_skill']} and a calibration slope of {numbers['slope']}"
    )
    yield f"On test patients the combined risk has an AUC of {auc}{calibration}."


def _convergence(name: str, model: Model, effects: Table) -> Iterator[str]:
    if name in model.unconverged:
        yield f"The combined risk of {name} did not converge. Do not use it, or its scores."
    # One sentence for both causes, or it would tell whether a few people had any event.
    if not is_steady(effects.rows[effects.rows["outcome"] == name]).all():
        yield (
            f"Some ratios for {name} did not converge or are rough, and the answer leaves them out: "
            f"one side has under {STEADY_PEOPLE} people with or without the event, or the other "
            "diseases determine who is in it."
        )


def _not_followed(sample: Sample) -> Iterator[str]:
    for name, follow_up in sample.outcomes.items():
        if blank := np.sum(follow_up.status == NOT_KNOWN):
            yield (
                f"Left out of {name}, because their event or follow-up time is blank: "
                f"{counted(blank, blank)} patients. If they differ from the rest, its risks are biased."
            )
        if lost := sample.unreached[name].sum():
            yield (
                f"Follow-up for {name} ended early for {counted(lost, lost)} patients with a disease, "
                "sex or age band in which nobody was followed to the horizon. Crude risks that depend "
                "on them are blank, and their combined risks are extrapolated. A shorter `horizon` "
                "avoids this."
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


def _about_groups(name: str, numbers: dict[str, Any], min_group: int) -> Iterator[str]:
    if numbers["groups_kept"]:
        yield (
            f"On held-out patients, {numbers['groups_confirmed']:,} of the groups for {name} pass the "
            f"test again (p < {CONFIRMATION_P}), and {numbers['groups_same_direction']:,} more point "
            "the same way. Groups were kept for their high training risks, so the figures show "
            "`held_out_rate`, which is the one to quote. "
            f"Groups of under {min_group} training patients were not tested; see `untested`."
        )
    else:
        yield (
            f"No group was kept for {name}. Those of under {min_group} training patients were not "
            "tested; see `untested`."
        )


def _about_follow_up(name: str, sample: Sample, study: Study) -> Iterator[str]:
    follow_up, outcome = sample.outcomes[name], sample.definitions[name]
    if follow_up.event[sample.rows(name, "test")].sum() < FEW_EVENTS:
        yield f"With under {FEW_EVENTS} test events, the scores for {name} are imprecise."
    if had_it := np.sum(follow_up.status == PREVALENT):
        yield (
            f"Left out of {name}, for having had it by the index date: {counted(had_it, had_it)} "
            "patients. To count recurrences, give the cohort's outcome `recurrences: true`."
        )
    if np.any(follow_up.status == DIED):
        yield (
            f"Death competes with {name}. Risks are cumulative incidences, which an early death "
            "lowers; the effects' hazard ratios are among those still alive."
        )
    if np.any(follow_up.status == CENSORED):
        yield (
            f"Follow-up for {name} ended early for some patients. They count for as long as they "
            "were followed, which is sound if, given the predictors, leaving is unrelated to risk."
        )
        if not (study.cohort.spec.death or means_death(name) or means_death(outcome.event)):
            yield (
                f"If death ended some patients' follow-up, the risks of {name} are too high. Add "
                "`death: <its column>` to the cohort."
            )
    if outcome.time and not outcome.horizon:
        yield (
            f"Outcome {name} has no `horizon`, so a risk is that of an event during follow-up as long "
            "as these patients had. Set one for risks that compare across patients and cohorts."
        )
    if np.any((follow_up.status == EVENT) & ~follow_up.known):
        yield f"Where nobody of a sex and age band reached the horizon for {name}, none were scored."
    if outcome.by_disease:
        yield (
            f"A patient's risk of {name} is that of an event for any listed disease. It rises with "
            "their diseases by construction, which flatters every AUC, effect and single disease's test."
        )


def _cautions(sample: Sample, labels: Labels) -> Iterator[str]:
    if left_out := [f"{why} ({counted(*counts)} rows)" for why, counts in sample.left_out.items()]:
        yield f"Left out of fitting and scoring: {'; '.join(left_out)}."
    if LATER_ROWS in sample.left_out:
        yield (
            "Each person's earliest visit is analysed, as told by `index_date`, then age, then "
            "`index_time`. Where those tie, it is the first in the file, which must then run from "
            "oldest to newest: later visits lie nearer to the outcome."
        )
    never = (sample.people.levels == UNKNOWN).all(axis=0)
    if never.any():
        names = ", ".join(map(labels.column, compress(sample.coding.measures, never)))
        yield f"Nobody has a value of {names}. For measurements, check `index_time` and `window`."
    yield "These are associations: changing a measure or preventing a disease need not change the risk."
