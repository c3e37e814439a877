"""Fitting the candidates for a phenotype's risk, and choosing one on validation patients."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cohortatlas.methods.latent_map.fit.metrics import has_enough_cases
from cohortatlas.methods.latent_map.risk import (
    INTERACTIONS,
    LOGISTIC,
    ON_THE_MAP,
    SPLINES,
    Basis,
    LogisticRisk,
    RiskModel,
)
from cohortatlas.stats.intervals import design_effect
from cohortatlas.stats.logistic import fit_logistic

KNOT_QUANTILES = [0.1, 0.3, 0.5, 0.7, 0.9]
INTERCEPT_SD, SLOPE_SD = 10.0, 1.0
CURVED = {SPLINES: (50, [0.1, 0.4]), INTERACTIONS: (20, [0.05, 0.2, 0.6])}
"""The most features for which each is tried, and the priors' SDs for its curved terms."""


@dataclass(frozen=True)
class Labelled:
    """Patients whose status is known."""

    points: np.ndarray
    status: np.ndarray
    people: np.ndarray


def choose_risk_model(training: Labelled, validation: Labelled, near: np.ndarray) -> RiskModel:
    """Return the model with the lowest validation log loss, if it clearly beats logistic regression.

    `near` holds the validation patients' risks from their neighbours. Log loss punishes
    miscalibration; a measure of calibration alone would be won by giving everyone the same risk.
    """
    effect = float(design_effect(training.status == 1, training.people))
    neighbours = RiskModel(ON_THE_MAP, None, effect)
    if not has_enough_cases(training.status):
        return neighbours
    fitted = _regressions(training)
    if not has_enough_cases(validation.status):
        return RiskModel(*next(fitted), effect)
    models, risks = [], []
    for name, regression in fitted:
        models.append(RiskModel(name, regression, effect))
        risks.append(regression.at(validation.points))
    chances = np.where(validation.status == 1, [*risks, near], 1 - np.array([*risks, near]))
    losses = -np.log(chances.clip(min=1e-12))
    gains = losses[0] - losses
    # The best of several is ahead by luck too, so it must lead by one standard error.
    errors = [np.linalg.norm(np.bincount(validation.people, g - g.mean())) for g in gains]
    totals = gains.sum(axis=1)
    return [*models, neighbours][np.where(totals > errors, totals, 0).argmax()]


def _regressions(training: Labelled) -> Iterator[tuple[str, LogisticRisk]]:
    """Yield plain logistic regression, then the curved ones."""
    points = training.points
    centre, spread = points.mean(axis=0), points.std(axis=0)
    spread = np.where(np.ptp(points, axis=0) > 0, spread, 1)
    knots = np.quantile((points - centre) / spread, KNOT_QUANTILES, axis=0)
    yield LOGISTIC, _fit(Basis(centre, spread, knots[:0], False), training, SLOPE_SD)
    for name, (most_features, prior_sds) in CURVED.items():
        if points.shape[1] <= most_features:
            terms = Basis(centre, spread, knots, name == INTERACTIONS)
            yield from ((name, _fit(terms, training, sd)) for sd in prior_sds)


def _fit(terms: Basis, training: Labelled, curved_sd: float) -> LogisticRisk:
    design = terms.design(training.points)
    prior = np.full(design.shape[1], curved_sd)
    prior[0], prior[1 : 1 + len(terms.centre)] = INTERCEPT_SD, SLOPE_SD
    fitted = fit_logistic(design, training.status, np.ones(len(design)), prior)
    return LogisticRisk(terms, fitted.coefficients, fitted.covariance)
