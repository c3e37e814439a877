"""The model on held-out people, beside pooled logistic regression and gradient boosting."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier

from cohortatlas.cohort.study import Study
from cohortatlas.describe.risks import Outcomes
from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN, stratum_number
from cohortatlas.methods.comorbidity_risk.fit.combination import Combination, fit_pooled, terms_for
from cohortatlas.methods.comorbidity_risk.fit.follow_up import FollowUp
from cohortatlas.methods.comorbidity_risk.fit.sample import Sample
from cohortatlas.methods.comorbidity_risk.fit.search import (
    against_parents,
    count_pairs,
    with_log_rank,
)
from cohortatlas.methods.comorbidity_risk.forest import holds
from cohortatlas.methods.comorbidity_risk.model import Model, OutcomeModel
from cohortatlas.methods.comorbidity_risk.report.names import (
    BOOSTING,
    EVERYONE,
    LOGISTIC,
    MISSING,
    OURS,
    TREAT_ALL,
)
from cohortatlas.methods.comorbidity_risk.settings import MethodSettings
from cohortatlas.stats.seeds import seed_for

CONFIRMATION_P = 0.05
MIN_CONFIRMING = 11
"""With fewer held-out members, a repeat of a group's test says next to nothing."""


@dataclass(frozen=True)
class Evaluation:
    """The rows of the tables that score the model."""

    performance: pd.DataFrame
    calibration: pd.DataFrame
    decisions: pd.DataFrame
    grid: pd.DataFrame
    confirmation: dict[str, pd.DataFrame]
    """For each outcome, a row for each of its kept groups."""


def evaluate(
    study: Study,
    sample: Sample,
    model: Model,
    combinations: dict[str, list[Combination]],
    settings: MethodSettings,
) -> Evaluation:
    """Score the model and two baselines on test rows, overall and by sex and age band."""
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
            truth = _outcomes(follow_up.take(known))
            keys = {"outcome": name, "by": by, "subgroup": subgroup}
            rival = truth.auc(risks[LOGISTIC][known])
            for label, risk in risks.items():
                counts = {"model": label, "n": members.sum(), "events": truth.event.sum()}
                performance.append(keys | counts | truth.scores(risk[known], rival))
                curve = truth.calibration_curve(risk[known])
                calibration.append(curve.assign(**keys, model=label))
            for label, risk in (risks | {TREAT_ALL: np.ones(len(test))}).items():
                curve = truth.decision_curve(risk[known])
                decisions.append(curve.assign(**keys, model=label))
    return Evaluation(
        pd.DataFrame(performance),
        pd.concat(calibration, ignore_index=True),
        pd.concat(decisions, ignore_index=True),
        _grid(sample, model, combinations),
        {name: confirm(sample, name, fitted) for name, fitted in model.outcomes.items()},
    )


def _outcomes(follow_up: FollowUp) -> Outcomes:
    # The sample has one row for each person.
    return Outcomes(follow_up.event, follow_up.weight, np.arange(len(follow_up.weight)))


def _grid(sample: Sample, model: Model, combinations: dict[str, list[Combination]]) -> pd.DataFrame:
    rows = []
    for name, tried in combinations.items():
        truth = _outcomes(sample.outcomes[name].take(sample.rows(name, "validation")))
        fewer = min(truth.event.sum(), (~truth.event).sum())
        chosen = model.outcomes[name].way
        rows += [
            (name, c.way, c.brier, truth.auc(c.risk)[0], c.way == chosen, fewer) for c in tried
        ]
    return pd.DataFrame(
        rows, columns=["outcome", "combination", "brier", "auc", "chosen", "_people_scored"]
    )


def subgroups(sample: Sample, rows: np.ndarray) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield everyone, each sex and each age band: its variable, its name and a mask of the rows."""
    sex, band = sample.people.sex[rows], sample.people.band[rows]
    yield EVERYONE, EVERYONE, np.ones(len(rows), bool)
    for number, name in enumerate(sample.coding.sexes):
        yield "sex", name, sex == number
    if np.any(sample.people.sex == UNKNOWN):
        yield "sex", MISSING, sex == UNKNOWN
    for number, name in enumerate(sample.coding.band_names):
        yield "age", name, band == number


def confirm(sample: Sample, outcome: str, model: OutcomeModel) -> pd.DataFrame:
    """Repeat each kept group's test on validation and test rows, and return the verdicts."""
    rows, forest = sample.rows(outcome, "validation", "test"), model.forest
    largest = int(np.bitwise_count(forest.diseases).max(initial=1))
    pairs = count_pairs(sample, outcome, rows, largest, MIN_CONFIRMING)
    pairs = pairs[pairs["diseases"].isin(forest.diseases)]
    tests = against_parents(pairs)
    tests["p"] = with_log_rank(tests, CONFIRMATION_P, sample, outcome, "validation", "test")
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


def logistic_risk(sample: Sample, outcome: str, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Return test risks from a logistic model of the method's inputs, without combinations."""
    people = sample.people.take(train)
    terms = terms_for(sample.coding, people, combinations=np.empty(0, np.int64))
    fit = fit_pooled(terms, terms.matrix(people), sample.outcomes[outcome].take(train))
    return expit(terms.matrix(sample.people.take(test)) @ fit.coefficients)


def boosting_risk(
    study: Study, sample: Sample, outcome: str, train: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """Return test risks from gradient boosting on the measures' raw values."""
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
