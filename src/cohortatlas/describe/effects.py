"""effects.csv: how an outcome differs between groups of patients, crude or adjusted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cohortatlas.cohort.values import is_flag
from cohortatlas.describe.findings import Count, Estimate, Table, formula_name
from cohortatlas.describe.marks import quoted, with_interval
from cohortatlas.describe.rates import people_behind
from cohortatlas.stats.counting import influential_people, people_in
from cohortatlas.stats.intervals import Z_95
from cohortatlas.stats.regression import (
    Regression,
    has_repeats,
    holm,
    linear_effects,
    logistic_effects,
)
from cohortatlas.stats.survival import COMPETING, cox_effects

HAZARD_RATIO, ODDS_RATIO, MEAN_DIFFERENCE = "hazard_ratio", "odds_ratio", "mean_difference"
RATIOS = (HAZARD_RATIO, ODDS_RATIO)
ESTIMATE = ("estimate", "low", "high")
P_CAPTION = (
    "P holm allows for the number of comparisons. In a report, p-values are rounded up, to at "
    "least 0.001."
)
STEADY_PEOPLE = 11
"""With the events of fewer people, an estimate is mostly noise."""
RATIO_SPREAD = 0.1
"""Stands for a ratio's standard deviation, so that the report gives it two or three decimals."""


@dataclass(frozen=True)
class Observed:
    """One outcome of some rows: yes/no, a number, or a time to an event."""

    name: str
    values: np.ndarray
    """1 or 0 for an event, or else the number; NaN if unknown."""
    time: np.ndarray | None = None
    """To the event or to the end of follow-up."""
    competing: np.ndarray | None = None
    """Whose follow-up ended in a death that rules the event out."""

    @property
    def measure(self) -> str:
        """Return what `effects.csv` calls an effect on this outcome."""
        if self.time is not None:
            return HAZARD_RATIO
        return ODDS_RATIO if is_flag(self.values) else MEAN_DIFFERENCE

    @property
    def known(self) -> np.ndarray:
        """Return whose outcome is known."""
        return ~np.isnan(self.values if self.time is None else self.values + self.time)

    @property
    def status(self) -> np.ndarray:
        """Return how each row's follow-up ended, as stats/survival.py numbers it."""
        status = (self.values == 1).astype(int)
        if self.competing is not None:
            status[self.competing & (status == 0)] = COMPETING
        return status

    def take(self, rows: np.ndarray) -> "Observed":
        """Return the outcome of these rows."""
        arrays = {name: own for name, own in vars(self).items() if isinstance(own, np.ndarray)}
        return replace(self, **{name: own[rows] for name, own in arrays.items()})

    def regress(self, design: np.ndarray, people: np.ndarray) -> Regression:
        """Fit the Cox, logistic or linear model that suits the outcome, which must be known."""
        if self.time is not None:
            return cox_effects(self.time, self.values == 1, design, people)
        fit = logistic_effects if self.measure == ODDS_RATIO else linear_effects
        return fit(self.values, design, people)


def effect_rows(
    outcome: Observed,
    terms: Mapping[str, np.ndarray],
    people: np.ndarray,
    adjusters: np.ndarray | None = None,
    reference: np.ndarray | None = None,
) -> pd.DataFrame:
    """Fit one model of all the terms, and return a row of `effects_table` for each.

    Args:
        outcome: Rows where it or an adjuster is unknown are left out.
        terms: A mask for each term's name.
        people: Each row's person, numbered from 0.
        adjusters: Further columns of the model, (n_rows, n_columns). With them, rows are `adjusted`.
        reference: A mask of those with whom every term is compared; by default, those without it.
    """
    design = np.column_stack([*terms.values(), *([] if adjusters is None else [adjusters])])
    used = outcome.known & ~np.isnan(design).any(axis=1)
    measure, outcome, people = outcome.measure, outcome.take(used), people[used]
    fitted = outcome.regress(design[used], people)
    with np.errstate(over="ignore"):
        estimates = np.exp(fitted.intervals()) if measure in RATIOS else fitted.intervals()
    # Only then is the odds ratio a function of the four counts.
    is_plain = adjusters is None and (reference is not None or len(terms) == 1)
    facts = {
        "_from_counts": is_plain and measure == ODDS_RATIO,
        "_has_repeats": has_repeats(people),
    }
    p_values, rows = fitted.p_values(), []
    for at, (term, mask) in enumerate(terms.items()):
        inside = np.asarray(mask) == 1
        sides = inside[used], (~inside if reference is None else reference)[used]
        rows.append(
            {"outcome": outcome.name, "term": term, "measure": measure}
            | {"adjusted": adjusters is not None, **dict(zip(ESTIMATE, estimates[at], strict=True))}
            | {"p": p_values[at], "converged": fitted.converged[at]}
            | who_is_behind(outcome, *sides, people)
            | facts
        )
    return pd.DataFrame(rows)


def who_is_behind(
    outcome: Observed, inside: np.ndarray, reference: np.ndarray, people: np.ndarray
) -> dict[str, float]:
    """Return the counts that `effects_table` declares, for a comparison of two masks of rows.

    An effect rests on the fewest people with or without the event on either side.
    """
    is_number, values = outcome.measure == MEAN_DIFFERENCE, outcome.values
    behind: dict[str, float] = {}
    fewest: list[int] = []
    for side, shown, rows in (("", "", inside), ("_reference", "_reference_", reference)):
        everyone, with_it, without = people_behind(values[rows] == 1, people[rows])
        events = np.nan if is_number else values[rows].sum()
        behind |= {f"{shown}n": rows.sum(), f"{shown}events": events, f"{side}_people": everyone}
        behind |= {f"{side}_people_with": with_it, f"{side}_people_without": without}
        fewest += (
            [people_behind_mean(values[rows], people[rows])] if is_number else [with_it, without]
        )
    spread = float(values.std()) if is_number else RATIO_SPREAD
    return behind | {"_fewest": min(fewest), "_spread": spread}


def people_behind_mean(values: np.ndarray, people: np.ndarray) -> int:
    """Count the people on whom a mean rests, who are few if it would tell their values."""
    if not len(values):
        return 0
    deviations = np.abs(values - np.median(values))
    if not (unusual := people_in(deviations > 0, people)):
        return len(np.unique(people))
    return int(influential_people(deviations, np.ones((1, len(values))), np.array([unusual]))[0])


def effects_table(rows: pd.DataFrame, caption: str, name: str = "effects") -> Table:
    """Declare rows from `effect_rows`, with any keys that were added to them.

    It adds `p_holm`, which allows for the number of crude rows, or of adjusted rows.
    """
    rows = rows.reset_index(drop=True).astype({"events": "Int64"})
    adjusted = pd.concat(holm_adjusted(own) for _, own in rows.groupby("adjusted"))
    rows.insert(list(rows).index("p") + 1, "p_holm", adjusted)
    counts = (
        Count("n", "_people"),
        Count("events", "_people_with", "n", "_people_without"),
        Count("_reference_n", "_reference_people"),
        Count(
            "_reference_events",
            "_reference_people_with",
            "_reference_n",
            "_reference_people_without",
        ),
        Count("_fewest", "_fewest"),
    )
    estimates = (Estimate(ESTIMATE, "_fewest", "_spread"),)
    return Table(name, caption, rows, counts, estimates, formula=formula_name(from_counts))


def holm_adjusted(rows: pd.DataFrame) -> pd.Series:
    """Return p-values that allow for the number of rows.

    Those of steady rows do not depend on what the few people behind the other rows did.
    """
    steady, p = is_steady(rows), rows["p"]
    apart, together = (holm(own.fillna(1).to_numpy()) for own in (p.where(steady), p))
    return pd.Series(np.where(steady, apart, together), rows.index).where(p.notna())


def from_counts(least: pd.DataFrame, most: pd.DataFrame) -> pd.DataFrame:
    """Work out crude odds ratios from the published counts, and round p-values up to one digit.

    Their exact digits would give the exact counts back.
    """
    is_shown = least["_fewest"] == most["_fewest"]
    names = ["events", "n", "_reference_events", "_reference_n"]
    a, n, c, m = (
        least[name].astype(float).where(is_shown & least["_from_counts"]) for name in names
    )
    ratio = (a / (n - a) / (c / (m - c))).where(lambda own: (own > 0) & np.isfinite(own))
    # The width keeps what repeated visits added to it, to the nearest tenth.
    plain = Z_95 * np.sqrt((1 / a + 1 / (n - a) + 1 / c + 1 / (m - c)).where(ratio.notna()))
    widening = (np.log(least["high"].where(ratio.notna()) / least["estimate"]) / plain).round(1)
    reach = np.exp(plain * widening.where(least["_has_repeats"], 1))
    shown = pd.DataFrame({"estimate": ratio, "low": ratio / reach, "high": ratio * reach}).round(2)
    for name in ("p", "p_holm"):
        p = least[name].where(is_shown).clip(lower=0.001)
        unit = 10 ** np.floor(np.log10(p))
        shown[name] = (np.ceil(p / unit - 1e-9) * unit).round(3)
    # Or a side with no events could be told from one with a few.
    return shown.assign(converged=least["converged"].astype("boolean").where(is_shown))


def is_steady(rows: pd.DataFrame) -> pd.Series:
    """Return which effects have an estimate that rests on enough events to be worth a sentence."""
    return rows["converged"] & (rows["_fewest"] >= STEADY_PEOPLE)


def quoted_effect(table: Table, row: int) -> str:
    """Word an effect with its interval, as in `hazard ratio 1.52 (95% interval 1.20 to 1.93)`."""
    measure = str(table.rows["measure"].iloc[row])
    style = style_of(table.rows.iloc[row])
    value = with_interval(quoted(table, row, column, style) for column in ESTIMATE)
    return f"{measure.replace('_', ' ')} {value}"


def style_of(row: pd.Series) -> str:
    """Return an effect's format: two decimals for a ratio, and else `style_within` its interval."""
    return ".2f" if row["measure"] in RATIOS else style_within(row["low"], row["high"])


def style_within(low: float, high: float) -> str:
    """Return a format that shows two digits of an interval's width, and pads nothing with zeros."""
    if not 0 < high - low < np.inf:
        return ".4g"
    first, last = np.floor(np.log10([max(abs(low), abs(high)), min(high - low, 10)])).astype(int)
    return f".{max(first - last + 2, 2)}g"
