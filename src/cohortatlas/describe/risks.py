"""Scoring any method's risks on held-out patients: discrimination, calibration and usefulness."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from cohortatlas.describe.findings import Count, Estimate, Table, formula_name
from cohortatlas.describe.rates import PEOPLE_COLUMNS, people_behind, rate_counts
from cohortatlas.stats.intervals import Z_95, design_effect, newcombe, wilson
from cohortatlas.stats.logistic import fit_logistic

SCORES = [
    f"{score}{end}"
    for score in ("auc", "auc_gain", "brier_skill", "slope")
    for end in ("", "_low", "_high")
] + ["observed_to_expected"]
SCORE_ESTIMATE = Estimate(tuple(SCORES), "_people_scored")
"""Declares the SCORES in a table of `Outcomes.scores`."""
OBSERVED = ("observed", "observed_low", "observed_high")
THRESHOLDS = np.array([1, 2, 3, 5, 7.5, 10, 15, 20, 25, 30, 35, 40, 50, 60, 70, 80]) / 100
CALIBRATION_BINS = 10
MIN_BIN_EVENTS = 11
"""With fewer events or non-events, a bin's observed rate is mostly noise."""


@dataclass(frozen=True)
class Outcomes:
    """The known outcomes of held-out rows, against which risks for the same rows are scored."""

    event: np.ndarray
    """True or false for each row."""
    weight: np.ndarray
    """Inverse probabilities of censoring, or ones."""
    people: np.ndarray
    """Each row's person, numbered from 0. Intervals allow for a person's repeated rows."""

    def auc(self, risk: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the area under the ROC curve, and each row's influence on it, after DeLong."""
        event, weight = self.event, self.weight
        if event.all() or not event.any():
            return np.nan, np.full(len(risk), np.nan)
        rank = np.unique(risk, return_inverse=True)[1]
        share = weight / np.where(event, weight @ event, weight @ ~event)
        cases, controls = np.bincount(rank, share * event), np.bincount(rank, share * ~event)
        controls_below = controls.cumsum() - controls / 2
        cases_above = 1 - cases.cumsum() + cases / 2
        auc = float(cases @ controls_below)
        return auc, share * (np.where(event, controls_below[rank], cases_above[rank]) - auc)

    def scores(self, risk: np.ndarray, rival: tuple[float, np.ndarray]) -> dict[str, float]:
        """Return the SCORES and who is behind them. `auc_gain` is over the rival's `auc`."""
        behind: dict[str, float] = dict(zip(PEOPLE_COLUMNS, self._people_behind, strict=True))
        behind["_people_scored"] = min(self._people_behind)
        event = self.event
        if event.all() or not event.any():
            return dict.fromkeys(SCORES, np.nan) | behind
        weight = self.weight / self.weight.sum()
        auc, influence = self.auc(risk)
        loss, flat_loss = (risk - event) ** 2, (weight @ event - event) ** 2
        ratio = (weight @ loss) / (weight @ flat_loss)
        skill_influence = weight * (loss - ratio * flat_loss) / (weight @ flat_loss)
        estimates = [
            (auc, self._standard_error(influence), 0, 1),
            (auc - rival[0], self._standard_error(influence - rival[1]), -1, 1),
            (1 - ratio, self._standard_error(skill_influence), -np.inf, 1),
            (*self._calibration_slope(risk), -np.inf, np.inf),
        ]
        values = [
            float(np.clip(value + side * Z_95 * error, low, high))
            for value, error, low, high in estimates
            for side in (0, -1, 1)
        ]
        scores = dict(zip(SCORES, [*values, (weight @ event) / (weight @ risk)], strict=True))
        # DeLong's variance is too small among few people, and 0 where no two rows are out of order.
        if behind["_people_scored"] < MIN_BIN_EVENTS or auc > 1 - 1e-9:
            scores["auc_low"], scores["auc_high"] = newcombe(auc, *self._people_behind[1:])
        return scores | behind

    def calibration_curve(self, risk: np.ndarray) -> pd.DataFrame:
        """Return predicted and observed risk by tenths of risk, merged until each is steady."""
        points = []
        for rows in self._calibration_bins(risk):
            event, people = self.event[rows], self.people[rows]
            share = self.weight[rows] / self.weight[rows].sum()
            observed, effective_n = share @ event, 1 / (share @ share)
            interval = wilson(observed * effective_n, effective_n, design_effect(event, people))
            counts = len(rows), event.sum(), *people_behind(event, people)
            points.append((share @ risk[rows], observed, *map(float, interval), *counts))
        types: dict[str, type] = dict.fromkeys(["predicted", *OBSERVED], float)
        types |= dict.fromkeys(["n", "events", *PEOPLE_COLUMNS], int)
        return pd.DataFrame(points, columns=list(types)).astype(types)

    def decision_curve(self, risk: np.ndarray) -> pd.DataFrame:
        """Return the net benefit of treating those at or above each of the THRESHOLDS."""
        passed = np.searchsorted(THRESHOLDS, risk, "right")

        def treated(passed: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
            return np.bincount(passed, weights, len(THRESHOLDS) + 1)[::-1].cumsum()[::-1][1:]

        weight = self.weight * len(risk) / (self.weight.sum() or 1)
        curve = pd.DataFrame({"threshold": THRESHOLDS, "_n": len(risk)})
        curve["_people"] = self._people_behind[0]
        for name, rows in (("true", self.event), ("false", ~self.event)):
            highest = np.zeros(self.people.max(initial=0) + 1, int)
            np.maximum.at(highest, self.people[rows], passed[rows])
            curve[f"_{name}"] = treated(passed[rows], weight[rows])
            curve[f"_people_{name}"] = treated(highest)
        return curve.assign(net_benefit=net_benefit(curve, curve)["net_benefit"])

    @cached_property
    def _people_behind(self) -> tuple[int, int, int]:
        return people_behind(self.event, self.people)

    def _standard_error(self, influence: np.ndarray) -> float:
        return float(np.linalg.norm(np.bincount(self.people, influence)))

    def _calibration_slope(self, risk: np.ndarray) -> tuple[float, float]:
        weight = self.weight / self.weight.mean()
        design = np.column_stack([np.ones(len(risk)), logit(risk.clip(1e-8, 1 - 1e-8))])
        line = fit_logistic(design, self.event, weight, np.full(2, 1e3), start=np.array([0.0, 1.0]))
        # A sandwich estimate, as the model's own covariance takes the weights for numbers of people.
        residuals = weight * (self.event - expit(design @ line.coefficients))
        error = self._standard_error(residuals * (design @ line.covariance[1]))
        return line.coefficients[1], max(error, np.sqrt(line.covariance[1, 1]))

    def _calibration_bins(self, risk: np.ndarray) -> list[np.ndarray]:
        """Return each bin's rows. Equal risks share a bin, so the order of the file has no say."""
        order = np.argsort(risk)
        ordered, events = risk[order], np.r_[0, self.event[order].cumsum()]
        tops = [tenth[-1] for tenth in np.array_split(ordered, CALIBRATION_BINS) if len(tenth)]
        ends = [0]
        for end in np.searchsorted(ordered, tops, "right"):
            inside = events[end] - events[ends[-1]]
            if min(inside, end - ends[-1] - inside) >= MIN_BIN_EVENTS:
                ends.append(end)
        return np.split(order, ends[1:-1]) if len(ends) > 1 else []


def net_benefit(least: pd.DataFrame, most: pd.DataFrame) -> pd.DataFrame:
    """Work out the net benefit from the true and the false positives, where both are known."""
    true, false, n = (least[c].where(least[c] == most[c]) for c in ("_true", "_false", "_n"))
    odds = least["threshold"] / (1 - least["threshold"])
    return pd.DataFrame({"net_benefit": (true - odds * false) / n.where(n > 0)})


def calibration_table(curves: pd.DataFrame) -> Table:
    """Declare rows from `Outcomes.calibration_curve`, with whatever keys were added to them."""
    return Table(
        "calibration",
        "Observed against predicted risk among test patients, with 95% intervals.",
        curves,
        rate_counts(rates=OBSERVED),
        (Estimate(("predicted",), "_people"),),
        rows_rest_on="_people",
        on_page=False,
    )


def decision_table(curves: pd.DataFrame) -> Table:
    """Declare rows from `Outcomes.decision_curve`, with whatever keys were added to them."""
    return Table(
        "decision_curves",
        "Net benefit among test patients at each threshold of risk.",
        curves,
        (Count("_n", "_people"), Count("_true", "_people_true"), Count("_false", "_people_false")),
        rows_rest_on="_people",
        formula=formula_name(net_benefit),
        on_page=False,
    )
