"""Discrimination, calibration and clinical usefulness, with weights for censoring."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from cohortatlas.results.counts import SMALLEST_COUNT
from cohortatlas.results.nesting import few_in_steps
from cohortatlas.stats.intervals import Z_95, wilson
from cohortatlas.stats.logistic import fit_logistic

SCORES = [
    f"{score}{end}"
    for score in ("auc", "auc_gain", "brier_skill", "slope")
    for end in ("", "_low", "_high")
] + ["observed_to_expected"]
THRESHOLDS = np.array([1, 2, 3, 5, 7.5, 10, 15, 20, 25, 30, 35, 40, 50, 60, 70, 80]) / 100
CALIBRATION_BINS = 10


def standard_error(influence: np.ndarray) -> float:
    """From each person's share in the estimate's error."""
    return float(np.sqrt(influence @ influence))


def area_under_curve(
    risk: np.ndarray, event: np.ndarray, weight: np.ndarray
) -> tuple[float, np.ndarray]:
    """The AUC, and each person's influence on it, after DeLong."""
    if event.all() or not event.any():
        return np.nan, np.full(len(risk), np.nan)
    rank = np.unique(risk, return_inverse=True)[1]
    share = weight / np.where(event, weight @ event, weight @ ~event)
    cases, controls = np.bincount(rank, share * event), np.bincount(rank, share * ~event)
    controls_below, cases_above = controls.cumsum() - controls / 2, 1 - cases.cumsum() + cases / 2
    auc = float(cases @ controls_below)
    return auc, share * (np.where(event, controls_below[rank], cases_above[rank]) - auc)


def scores(
    risk: np.ndarray, event: np.ndarray, weight: np.ndarray, rival: tuple[float, np.ndarray]
) -> dict[str, float]:
    """The SCORES. `auc_gain` is over the rival, a result of `area_under_curve` on these people."""
    if event.all() or not event.any():
        return dict.fromkeys(SCORES, np.nan)
    weight = weight / weight.sum()
    auc, influence = area_under_curve(risk, event, weight)
    loss, flat_loss = (risk - event) ** 2, (weight @ event - event) ** 2
    ratio = (weight @ loss) / (weight @ flat_loss)
    skill_influence = weight * (loss - ratio * flat_loss) / (weight @ flat_loss)
    design = np.column_stack([np.ones(len(risk)), logit(risk.clip(1e-8, 1 - 1e-8))])
    line = fit_logistic(design, event, weight, np.full(2, 1e3), start=np.array([0.0, 1.0]))
    # A sandwich, as the model's own covariance takes the weights for numbers of people.
    residuals = len(risk) * weight * (event - expit(design @ line.coefficients))
    slope_error = standard_error(residuals * (design @ line.covariance[1]))
    estimates = [
        (auc, standard_error(influence), 0, 1),
        (auc - rival[0], standard_error(influence - rival[1]), -1, 1),
        (1 - ratio, standard_error(skill_influence), -np.inf, 1),
        (line.coefficients[1], max(slope_error, np.sqrt(line.covariance[1, 1])), -np.inf, np.inf),
    ]
    values = [
        float(np.clip(value + side * Z_95 * error, low, high))
        for value, error, low, high in estimates
        for side in (0, -1, 1)
    ]
    return dict(zip(SCORES, [*values, (weight @ event) / (weight @ risk)], strict=True))


def calibration_curve(risk: np.ndarray, event: np.ndarray, weight: np.ndarray) -> pd.DataFrame:
    """By tenths of risk, merged until each has enough people with the event and without."""
    bins: list[np.ndarray] = []
    rows = np.empty(0, int)
    for tenth in np.array_split(np.argsort(risk, kind="stable"), CALIBRATION_BINS):
        rows = np.r_[rows, tenth]
        if min(event[rows].sum(), (~event[rows]).sum()) >= SMALLEST_COUNT:
            bins, rows = [*bins, rows], rows[:0]
    points = []
    for members in [*bins[:-1], np.r_[bins[-1], rows]] if bins else []:
        w = weight[members] / weight[members].sum()
        observed, effective_n = w @ event[members], 1 / (w @ w)
        points.append((w @ risk[members], observed, *wilson(observed * effective_n, effective_n)))
    columns = ["predicted", "observed", "observed_low", "observed_high"]
    return pd.DataFrame(points, columns=columns, dtype=float)


def decision_curve(risk: np.ndarray, event: np.ndarray, weight: np.ndarray) -> pd.DataFrame:
    """Net benefit at each threshold, and the fewest people whom it sets apart."""
    passed = np.searchsorted(THRESHOLDS, risk, "right")

    def flagged(values: np.ndarray) -> np.ndarray:
        return np.bincount(passed, values, len(THRESHOLDS) + 1)[::-1].cumsum()[::-1][1:]

    share, odds = weight / weight.sum(), THRESHOLDS / (1 - THRESHOLDS)
    benefit = flagged(share * event) - odds * flagged(share * ~event)
    sides = np.column_stack([flagged(event), flagged(~event)])
    few = few_in_steps(sides, np.array([event.sum(), (~event).sum()]))
    return pd.DataFrame({"threshold": THRESHOLDS, "net_benefit": benefit, "behind_benefit": few})
