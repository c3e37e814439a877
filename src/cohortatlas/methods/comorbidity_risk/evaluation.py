"""The model on held-out people, beside pooled logistic regression and gradient boosting."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.methods.comorbidity_risk import metrics
from cohortatlas.methods.comorbidity_risk.baselines import boosting_risk, logistic_risk
from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN
from cohortatlas.methods.comorbidity_risk.confirmation import confirm
from cohortatlas.methods.comorbidity_risk.model import Model
from cohortatlas.methods.comorbidity_risk.names import BOOSTING, EVERYONE, LOGISTIC, OURS, TREAT_ALL
from cohortatlas.methods.comorbidity_risk.sample import Sample
from cohortatlas.methods.comorbidity_risk.settings import MethodSettings


@dataclass(frozen=True)
class Evaluation:
    performance: pd.DataFrame
    calibration: pd.DataFrame
    decisions: pd.DataFrame
    confirmation: dict[str, pd.DataFrame]
    """For each outcome, a row for each of its kept groups."""


def evaluate(study: Study, sample: Sample, model: Model, settings: MethodSettings) -> Evaluation:
    performance, calibration, decisions = [], [], []
    test = np.flatnonzero(sample.in_parts("test"))
    for name, fitted in model.outcomes.items():
        follow_up = sample.outcomes[name].take(test)
        train = sample.rows(name, "train")[: settings.pooled_rows]
        risks = {
            OURS: fitted.risk(sample.people.take(test)),
            LOGISTIC: logistic_risk(sample, name, train, test),
            BOOSTING: boosting_risk(study, sample, name, train, test),
        }
        for by, subgroup, members in subgroups(sample, test):
            known = members & follow_up.known
            truth = follow_up.event[known], follow_up.weight[known]
            keys = {"outcome": name, "by": by, "subgroup": subgroup}
            rival = metrics.area_under_curve(risks[LOGISTIC][known], *truth)
            for label, risk in risks.items():
                counts = {"model": label, "n": members.sum(), "events": truth[0].sum()}
                performance.append(keys | counts | metrics.scores(risk[known], *truth, rival))
                curve = metrics.calibration_curve(risk[known], *truth)
                calibration.append(curve.assign(**keys, model=label))
            for label, risk in (risks | {TREAT_ALL: np.ones(len(test))}).items():
                curve = metrics.decision_curve(risk[known], *truth)
                decisions.append(curve.assign(**keys, model=label))
    return Evaluation(
        pd.DataFrame(performance),
        pd.concat(calibration, ignore_index=True),
        pd.concat(decisions, ignore_index=True),
        {name: confirm(sample, name, fitted) for name, fitted in model.outcomes.items()},
    )


def subgroups(sample: Sample, rows: np.ndarray) -> Iterator[tuple[str, str, np.ndarray]]:
    sex, band = sample.people.sex[rows], sample.people.band[rows]
    yield EVERYONE, EVERYONE, np.ones(len(rows), bool)
    for number, name in enumerate(sample.coding.sexes):
        yield "sex", name, sex == number
    if np.any(sample.people.sex == UNKNOWN):
        yield "sex", "not known", sex == UNKNOWN
    for number, name in enumerate(sample.coding.band_names):
        yield "age", name, band == number
