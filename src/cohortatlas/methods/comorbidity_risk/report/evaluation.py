"""The model on held-out people, beside logistic regression and gradient boosting."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.ensemble import HistGradientBoostingClassifier

from cohortatlas.describe.risks import Outcomes
from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN, People, stratum_number
from cohortatlas.methods.comorbidity_risk.fit.follow_up import FollowUp
from cohortatlas.methods.comorbidity_risk.fit.group_models import nodes_among
from cohortatlas.methods.comorbidity_risk.fit.hazards import INTERCEPT_SD, MAIN_EFFECT_SD
from cohortatlas.methods.comorbidity_risk.fit.sample import Sample
from cohortatlas.methods.comorbidity_risk.fit.search import against_parents, stratified
from cohortatlas.methods.comorbidity_risk.forest import (
    SMALLEST_ERROR,
    WEIGHTED_MEAN,
    Forest,
    Nodes,
    holds,
)
from cohortatlas.methods.comorbidity_risk.model import SMOOTH, Model, OutcomeModel
from cohortatlas.methods.comorbidity_risk.report.names import (
    BOOSTING,
    EVERYONE,
    LOGISTIC,
    MISSING,
    OURS,
    TREAT_ALL,
)
from cohortatlas.methods.comorbidity_risk.smooth import SmoothTerms
from cohortatlas.stats.batches import in_batches
from cohortatlas.stats.logistic import BATCH_ROWS, fit_logistic
from cohortatlas.stats.seeds import seed_for

CONFIRMATION_P = 0.05
GRID_ROWS = 50_000
MIN_CONFIRMING = 11
"""With fewer held-out members, a repeat of a group's test says next to nothing."""


@dataclass(frozen=True)
class HeldOut:
    """One outcome's kept groups among the patients who had no say in keeping them."""

    verdicts: np.ndarray
    nodes: Nodes


@dataclass(frozen=True)
class Evaluation:
    """The rows of the tables that score the model."""

    performance: pd.DataFrame
    calibration: pd.DataFrame
    decisions: pd.DataFrame
    grid: pd.DataFrame
    confirmation: dict[str, HeldOut]


def evaluate(seed: int, sample: Sample, model: Model, pooled_rows: int) -> Evaluation:
    """Score the model and two baselines on test rows, overall and by sex and age band."""
    performance, calibration, decisions = [], [], []
    test = np.flatnonzero(sample.in_parts("test"))
    for name, fitted in model.outcomes.items():
        follow_up = sample.outcomes[name].take(test)
        risks = _risks(seed, sample, name, fitted, sample.rows(name, "train")[:pooled_rows], test)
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
        _grid(sample, model),
        {name: confirm(sample, name, fitted.forest) for name, fitted in model.outcomes.items()},
    )


def _outcomes(follow_up: FollowUp) -> Outcomes:
    # The sample has one row for each person.
    return Outcomes(follow_up.event, follow_up.weight, np.arange(len(follow_up.weight)))


def _risks(
    seed: int, sample: Sample, name: str, model: OutcomeModel, train: np.ndarray, test: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the test rows' risks by the model and by each baseline."""
    assert model.smooth
    training, new = sample.people.take(train), sample.people.take(test)
    follow_up = sample.outcomes[name].take(train)
    return {
        OURS: model.risk(new),
        LOGISTIC: logistic_risk(model.smooth.terms, training, follow_up, new),
        BOOSTING: boosting_risk(seed, len(sample.coding.diseases), training, follow_up, new),
    }


def _grid(sample: Sample, model: Model) -> pd.DataFrame:
    """Score the combined risk on validation rows, beside the trees' leaves for those in a group."""
    table = []
    for name, fitted in model.outcomes.items():
        rows = sample.rows(name, "validation")[:GRID_ROWS]
        truth, people = _outcomes(sample.outcomes[name].take(rows)), sample.people.take(rows)
        fewer, risks = min(truth.event.sum(), (~truth.event).sum()), {SMOOTH: fitted.risk(people)}
        leaves = expit(fitted.forest.predictions(people, sample.coding.n_levels))
        for way, columns in (("smallest error", SMALLEST_ERROR), ("weighted mean", WEIGHTED_MEAN)):
            own = leaves[:, columns.start]
            risks[way] = np.where(np.isnan(own), risks[SMOOTH], own)
        for way, risk in risks.items():
            loss = (risk - truth.event) ** 2
            brier = np.average(loss, weights=truth.weight) if len(rows) else np.nan
            table.append((name, way, brier, truth.auc(risk)[0], way == SMOOTH, fewer))
    return pd.DataFrame(
        table, columns=["outcome", "combination", "brier", "auc", "chosen", "_people_scored"]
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


def confirm(sample: Sample, outcome: str, forest: Forest) -> HeldOut:
    """Repeat each kept group's test, and each node's risk, on validation and test rows."""
    largest = int(np.bitwise_count(forest.diseases).max(initial=1))
    held_out = []
    for own in stratified(sample, outcome, "validation", "test"):
        is_here = forest.stratum == stratum_number(np.array(own.band), np.array(own.sex))
        held_out.append(replace(own, wanted=forest.diseases[is_here]))
    tests = against_parents(held_out, largest, MIN_CONFIRMING)
    strata = stratum_number(tests["band"].to_numpy(), tests["sex"].to_numpy())
    kept = pd.MultiIndex.from_arrays([forest.stratum, forest.diseases])
    tests = tests.set_index([strata, "diseases"]).reindex(kept)
    verdicts = {
        "too few people": tests["p"].isna(),
        "confirmed": tests["p"] < CONFIRMATION_P,
        "same direction": tests["higher"].eq(True),
    }
    verdict = np.select(list(verdicts.values()), list(verdicts), "not confirmed")
    return HeldOut(verdict, nodes_among(sample, outcome, forest, "validation", "test"))


def logistic_risk(
    terms: SmoothTerms, training: People, follow_up: FollowUp, new: People
) -> np.ndarray:
    """Return risks from a logistic model of the same inputs, without bends or interactions."""

    def design(people: People) -> np.ndarray:
        matrix = np.ones((len(people), 1 + terms.n_plain), np.float32)
        for rows in in_batches(np.arange(len(people)), BATCH_ROWS):
            matrix[rows, 1:] = terms.dense(people.take(rows))[:, : terms.n_plain]
        return matrix

    prior_sd = np.r_[INTERCEPT_SD, np.full(terms.n_plain, MAIN_EFFECT_SD)]
    start = np.r_[logit(follow_up.event.mean().clip(1e-3, 1 - 1e-3)), np.zeros(terms.n_plain)]
    fit = fit_logistic(design(training), follow_up.event, follow_up.weight, prior_sd, start=start)
    return expit(design(new) @ fit.coefficients.astype(np.float32), dtype=float)


def boosting_risk(
    seed: int, n_diseases: int, training: People, follow_up: FollowUp, new: People
) -> np.ndarray:
    """Return risks from gradient boosting on the measures' raw values."""
    is_measured = ~np.isnan(training.values).all(axis=0)

    def features(people: People) -> np.ndarray:
        diseases = holds(people.diseases, 1 << np.arange(n_diseases))
        return np.column_stack([people.age, people.sex, diseases, people.values[:, is_measured]])

    booster = HistGradientBoostingClassifier(
        max_depth=4, max_iter=200, early_stopping=True, random_state=seed_for(seed, "boosting")
    )
    booster.fit(features(training), follow_up.event, follow_up.weight)
    batches = in_batches(np.arange(len(new)), 10 * BATCH_ROWS) if len(new) else []
    return np.hstack([[], *(booster.predict_proba(features(new.take(b)))[:, 1] for b in batches)])
