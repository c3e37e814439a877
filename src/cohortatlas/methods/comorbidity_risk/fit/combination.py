"""From the groups' trees to one calibrated risk: fitted on training rows, chosen on validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN, People, PredictorCoding
from cohortatlas.methods.comorbidity_risk.fit.follow_up import FollowUp
from cohortatlas.methods.comorbidity_risk.fit.group_models import BandFit, join_forests
from cohortatlas.methods.comorbidity_risk.fit.sample import Sample
from cohortatlas.methods.comorbidity_risk.forest import Forest
from cohortatlas.methods.comorbidity_risk.model import (
    STACKING,
    WAYS,
    Model,
    OutcomeModel,
    calibration_terms,
)
from cohortatlas.methods.comorbidity_risk.pooled import Terms
from cohortatlas.methods.comorbidity_risk.settings import Outcome, PoolSettings
from cohortatlas.stats.intervals import RATE_COLUMNS
from cohortatlas.stats.logistic import Logistic, fit_logistic

MAX_POOLED_GROUPS = 300
POOLED_FOLDS = 5
# With this many events for each term, a model's optimism about its own rows is negligible.
AMPLE_EVENTS = 100
CALIBRATION_SD = np.array([2.0, 2.0, 0.5, 0.5])
STANDARD_ERRORS_TO_WIN = 2
# Prior standard deviations of log odds ratios. Most combinations add little to their diseases.
INTERCEPT_SD, MAIN_EFFECT_SD, COMBINATION_SD = 100.0, 1.0, 0.25
# Missing values are rare or come together in training, but a new patient may have any pattern.
MISSING_SD = 0.25


@dataclass(frozen=True)
class Combination:
    """One way of combining a patient's groups, on validation rows whose outcome is known."""

    way: str
    risk: np.ndarray
    brier: float


def combine(
    sample: Sample,
    searched: dict[str, pd.DataFrame],
    bands: list[dict[str, BandFit]],
    settings: PoolSettings,
) -> tuple[Model, dict[str, list[Combination]]]:
    """Calibrate each way of combining groups. Return the chosen model, and all that were tried."""
    chosen, tried = {}, {}
    for name, outcome in sample.definitions.items():
        fits = [band[name] for band in bands]
        models = _candidates(sample, name, outcome, fits, settings.pooled_rows)
        chosen[name], tried[name] = _choose(sample, name, models)
    return Model(sample.coding, chosen, searched), tried


def _candidates(
    sample: Sample, name: str, outcome: Outcome, fits: Sequence[BandFit], pooled_rows: int
) -> list[OutcomeModel]:
    forest = join_forests([fit.forest for fit in fits])
    groups = pd.concat([fit.groups for fit in fits], ignore_index=True)
    rows = np.concatenate([fit.rows for fit in fits])
    used = np.argsort(rows)[:pooled_rows]
    predictions = np.concatenate([fit.predictions for fit in fits])[used]
    people, follow_up = sample.people.take(rows[used]), sample.outcomes[name].take(rows[used])

    strongest = groups.sort_values("p", kind="stable")["diseases"].unique()
    combinations = strongest[np.bitwise_count(strongest) > 1][:MAX_POOLED_GROUPS]
    terms = terms_for(sample.coding, people, combinations)
    design = terms.matrix(people)
    pooled = fit_pooled(terms, design, follow_up)
    out_of_fold = _out_of_fold(terms, design, follow_up, pooled)

    models, groups = [], _described(groups, forest, sample.coding)
    for way, columns in WAYS.items():
        offset, corrections = calibration_terms(way, out_of_fold, predictions[:, columns][:, 0])
        fit = fit_logistic(corrections, follow_up.event, follow_up.weight, CALIBRATION_SD, offset)
        models.append(OutcomeModel(outcome, groups, forest, terms, pooled, way, fit))
    return models


def _out_of_fold(
    terms: Terms, design: sparse.csr_array, follow_up: FollowUp, whole: Logistic
) -> np.ndarray:
    log_odds = design @ whole.coefficients
    events = follow_up.event.sum()
    if min(events, len(log_odds) - events) < AMPLE_EVENTS * design.shape[1]:
        for fold in np.array_split(np.arange(len(log_odds)), POOLED_FOLDS):
            others = np.delete(np.arange(len(log_odds)), fold)
            fit = fit_pooled(terms, design[others], follow_up.take(others), whole.coefficients)
            log_odds[fold] = design[fold] @ fit.coefficients
    return log_odds


def _described(groups: pd.DataFrame, forest: Forest, coding: PredictorCoding) -> pd.DataFrame:
    names = {
        "sex": pd.array([coding.sexes[sex] for sex in groups["sex"]], "str"),
        "age_band": pd.array([coding.band_names[band] for band in groups["band"]], "str"),
        "diseases": pd.array(["+".join(coding.names_in(d)) for d in groups["diseases"]], "str"),
        "n": groups["n"],
        "events": forest.nodes.counts[forest.roots, 1].astype(int),
        **dict(zip(RATE_COLUMNS, forest.nodes.risks(forest.roots), strict=True)),
        "n_diseases": np.bitwise_count(forest.diseases).astype(int),
    }
    scores = groups.drop(columns=["band", "sex", "diseases", "n", "higher", "kept"])
    return pd.DataFrame(names).join(scores.astype({"n_features": int, "folds": int}))


def _choose(
    sample: Sample, name: str, models: Sequence[OutcomeModel]
) -> tuple[OutcomeModel, list[Combination]]:
    """Return the model with the lowest validation Brier score, and every model's results.

    Stacking, which nests the pooled model, stays unless it is clearly beaten: a small validation
    set would otherwise choose by luck.
    """
    rows = sample.rows(name, "validation")
    people, follow_up = sample.people.take(rows), sample.outcomes[name].take(rows)
    event, weight = follow_up.event, follow_up.weight / follow_up.weight.sum()
    risks = {model.way: model.risk(people) for model in models}
    tried, eligible = [], []
    for model in models:
        risk = risks[model.way]
        loss = (risk - event) ** 2
        gain = (risks[STACKING] - event) ** 2 - loss
        error = np.linalg.norm(weight * (gain - weight @ gain))
        is_clear = len(rows) > 1 and weight @ gain > STANDARD_ERRORS_TO_WIN * error
        tried.append(Combination(model.way, risk, weight @ loss if len(rows) else np.nan))
        if model.way == STACKING or is_clear:
            eligible.append((weight @ loss, model))
    return min(eligible, key=lambda pair: pair[0])[1], tried


def fit_pooled(
    terms: Terms, design: sparse.csr_array, follow_up: FollowUp, start: np.ndarray | None = None
) -> Logistic:
    """Fit the pooled logistic model, shrinking missing levels and combinations most."""
    coding, prior_sd = terms.coding, np.full(design.shape[1], MAIN_EFFECT_SD)
    prior_sd[0] = INTERCEPT_SD
    first_level = 2 + len(coding.sexes) + len(coding.age_bands)
    prior_sd[first_level + np.cumsum([0, *coding.n_levels])[:-1]] = MISSING_SD
    prior_sd[len(prior_sd) - len(terms.combinations) :] = COMBINATION_SD
    return fit_logistic(design, follow_up.event, follow_up.weight, prior_sd, start=start)


def terms_for(coding: PredictorCoding, training: People, combinations: np.ndarray) -> Terms:
    """Return the pooled model's terms, with the training patients' mix of sexes."""
    counts = np.bincount(training.sex[training.sex != UNKNOWN], minlength=len(coding.sexes))
    return Terms(coding, combinations, counts / max(counts.sum(), 1))
