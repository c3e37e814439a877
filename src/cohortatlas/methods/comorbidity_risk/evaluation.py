"""The model on held-out people, beside pooled logistic regression and gradient boosting."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier

from cohortatlas.cohort.study import Study
from cohortatlas.methods.comorbidity_risk import metrics
from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN, stratum_number
from cohortatlas.methods.comorbidity_risk.forest import holds
from cohortatlas.methods.comorbidity_risk.groups import (
    against_parents,
    allowing_for_follow_up,
    count_pairs,
)
from cohortatlas.methods.comorbidity_risk.model import Model, OutcomeModel
from cohortatlas.methods.comorbidity_risk.names import BOOSTING, EVERYONE, LOGISTIC, OURS, TREAT_ALL
from cohortatlas.methods.comorbidity_risk.pooled import terms_for
from cohortatlas.methods.comorbidity_risk.sample import Sample
from cohortatlas.methods.comorbidity_risk.settings import MethodSettings
from cohortatlas.results.counts import SMALLEST_COUNT
from cohortatlas.seeds import seed_for

CONFIRMATION_P = 0.05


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
            LOGISTIC: _logistic(sample, name, train, test),
            BOOSTING: _boosting(study, sample, name, train, test),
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
        {name: _confirm(sample, name, fitted) for name, fitted in model.outcomes.items()},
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


def _logistic(sample: Sample, outcome: str, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """On the same inputs as the method, without the combinations of diseases."""
    people = sample.people.take(train)
    terms = terms_for(sample.coding, people, combinations=np.empty(0, np.int64))
    fit = terms.fit(terms.matrix(people), sample.outcomes[outcome].take(train))
    return expit(terms.matrix(sample.people.take(test)) @ fit.coefficients)


def _boosting(
    study: Study, sample: Sample, outcome: str, train: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """On the measures' raw values."""
    rows, coding = np.r_[train, test], sample.coding
    people = sample.people.take(rows)
    columns = [
        people.age,
        people.sex,
        holds(people.diseases, 1 << np.arange(len(coding.diseases))),
        *(coding.measure(study.cohort, name)[sample.study_rows[rows]] for name in coding.measures),
    ]
    features = np.column_stack(columns)
    features = features[:, ~np.isnan(features[: len(train)]).all(axis=0)]
    follow_up = sample.outcomes[outcome].take(train)
    booster = HistGradientBoostingClassifier(
        max_depth=4,
        max_iter=200,
        early_stopping=True,
        random_state=seed_for(study.seed, "boosting"),
    )
    booster.fit(features[: len(train)], follow_up.event, follow_up.weight)
    return booster.predict_proba(features[len(train) :])[:, 1] if len(test) else np.empty(0)


def _confirm(sample: Sample, outcome: str, model: OutcomeModel) -> pd.DataFrame:
    """The same test on everyone held out. None of them had a say in which groups are kept."""
    rows, forest = sample.rows(outcome, "validation", "test"), model.forest
    largest = int(np.bitwise_count(forest.diseases).max(initial=1))
    pairs = count_pairs(sample, outcome, rows, largest, SMALLEST_COUNT)
    pairs = pairs[pairs["diseases"].isin(forest.diseases)]
    tests = against_parents(pairs)
    tests["p"] = allowing_for_follow_up(
        tests, CONFIRMATION_P, sample, outcome, "validation", "test"
    )
    strata = stratum_number(tests["band"].to_numpy(), tests["sex"].to_numpy())
    kept = pd.MultiIndex.from_arrays([forest.stratum, forest.diseases])
    tests = tests.set_index([strata, "diseases"]).reindex(kept)
    verdicts = {
        "too few people": tests["p"].isna(),
        "confirmed": tests["p"] < CONFIRMATION_P,
        "same direction": tests["higher"].eq(True),
    }
    verdict = np.select(list(verdicts.values()), list(verdicts), "not confirmed")
    return pd.DataFrame({"held_out": pd.array(verdict, "str")})
