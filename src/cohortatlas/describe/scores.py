"""The rows of validation.csv: how well risks, classes, maps and clusters hold in a cohort."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import spearmanr

from cohortatlas.clustering.agreement import adjusted_rand, match_clusters
from cohortatlas.describe.effects import ESTIMATE, STEADY_PEOPLE, Observed
from cohortatlas.describe.findings import Count, Estimate, Table, formula_name
from cohortatlas.describe.rates import PEOPLE_COLUMNS, people_behind
from cohortatlas.describe.risks import Outcomes
from cohortatlas.stats.counting import people_in
from cohortatlas.stats.intervals import Z_95, bootstrap, design_effect, proportion, wilson
from cohortatlas.stats.logistic import fit_logistic
from cohortatlas.stats.seeds import at_most
from cohortatlas.stats.survival import CENSORED, uncensored_share

Row = dict[str, Any]
GIVEN, RECALIBRATED, TREAT_ALL = "as given", "recalibrated", "treat everyone"
DEVELOPMENT = "development"
STRATUM_ROWS, MAX_STRATA = 500, 5
MAP_ROWS, MAP_PAIRS, DRAWS = 2_000, 20_000, 100
HELPERS = ("_fewest", "_hits", "_n", "_design_effect", *PEOPLE_COLUMNS)
FLAT_PRIOR = 1e3


def row(
    measure: str, values: Sequence[float], people: int, outcome: str = "", term: str = ""
) -> Row:
    """Return a row for an estimate, with its interval if it has one, resting on so many people."""
    keys = {"outcome": outcome, "term": term, "measure": measure}
    return keys | dict(zip(ESTIMATE, [*values, np.nan, np.nan], strict=False)) | {"_fewest": people}


def share(
    measure: str, hits: np.ndarray, people: np.ndarray, outcome: str = "", term: str = ""
) -> Row:
    """Return a row for the share of rows that are hits, which the report takes from rounded counts."""
    behind = people_behind(hits, people)
    counts = {"_hits": hits.sum(), "_n": len(hits), "_design_effect": design_effect(hits, people)}
    estimate = row(measure, proportion(hits, people), min(behind), outcome, term)
    return estimate | counts | dict(zip(PEOPLE_COLUMNS, behind, strict=True))


def at_horizon(
    outcome: Observed, horizon: float | None, risk: np.ndarray, people: np.ndarray
) -> tuple[Outcomes, np.ndarray] | None:
    """Return the rows whose outcome at the horizon is known, with their risks; None if too few are.

    They are weighted to stand for those who were censored earlier, within fifths of risk, since
    patients at high risk may be lost sooner. A competing death counts as no event.
    """
    weight = np.ones(len(risk))
    if horizon and outcome.time is not None:
        is_lost = (outcome.status == CENSORED) & (outcome.time < horizon)
        if is_lost.any() and not (outcome.time >= horizon).any():
            return None
        count = int(np.clip(len(risk) // STRATUM_ROWS, 1, MAX_STRATA))
        strata = np.searchsorted(np.sort(risk), risk) * count // max(len(risk), 1)
        if len(np.setdiff1d(strata[is_lost], strata[outcome.time >= horizon])):
            strata = np.zeros_like(strata)
        for rows in (strata == stratum for stratum in np.unique(strata)):
            weight[rows] = ~is_lost[rows] / uncensored_share(outcome.time[rows], is_lost[rows])
    known, event = weight > 0, outcome.values == 1
    if min(people_behind(event[known], people[known])) < STEADY_PEOPLE:
        return None
    return Outcomes(event[known], weight[known], people[known]), risk[known]


def of_risks(name: str, outcomes: Outcomes, risk: np.ndarray) -> list[Row]:
    """Score risks: discrimination, calibration, and what recalibration would make of them."""
    event, weight, people = outcomes.event, outcomes.weight, outcomes.people
    rival = outcomes.auc(risk)
    given, after = (outcomes.scores(own, rival) for own in (risk, recalibrated(outcomes, risk)))

    def taken(found: dict[str, float], score: str) -> list[float]:
        return [found[score + end] for end in ("", "_low", "_high")]

    def interval(value: float, influence: np.ndarray) -> np.ndarray:
        return value + np.array([0, -Z_95, Z_95]) * np.linalg.norm(np.bincount(people, influence))

    ratio = given["observed_to_expected"]
    log_ratio = interval(np.log(ratio), weight * (event - ratio * risk) / (weight @ event))
    ones, flat = np.ones((len(risk), 1)), np.full(1, FLAT_PRIOR)
    intercept = fit_logistic(ones, event, weight, flat, _log_odds(risk)).coefficients[0]
    moved = expit(_log_odds(risk) + intercept)
    values = {
        "auc": taken(given, "auc"),
        "slope": taken(given, "slope"),
        "intercept": interval(
            intercept, weight * (event - moved) / (weight @ (moved * (1 - moved)))
        ),
        "observed_to_expected": np.exp(log_ratio),
        "brier_skill": taken(given, "brier_skill"),
        "recalibration_intercept": _line(event, weight, risk)[:1],
        "brier_skill_recalibrated": taken(after, "brier_skill"),
    }
    fewest = int(given["_people_scored"])
    return [row(measure, list(own), fewest, name) for measure, own in values.items()]


def recalibrated(outcomes: Outcomes, risk: np.ndarray) -> np.ndarray:
    """Return the risks after a new intercept and slope, fitted for each row to other people's rows."""
    fold, new = outcomes.people % 5, risk.copy()
    for rows in (fold == number for number in range(5)):
        event = outcomes.event[~rows]
        if event.any() and not event.all():
            intercept, slope = _line(event, outcomes.weight[~rows], risk[~rows])
            new[rows] = expit(intercept + slope * _log_odds(risk[rows]))
    return new


def _line(event: np.ndarray, weight: np.ndarray, risk: np.ndarray) -> np.ndarray:
    design = np.column_stack([np.ones(len(risk)), _log_odds(risk)])
    return fit_logistic(design, event, weight, np.full(2, FLAT_PRIOR)).coefficients


def _log_odds(risk: np.ndarray) -> np.ndarray:
    return logit(risk.clip(1e-8, 1 - 1e-8))


def of_classes(
    group: str, names: list[str], classes: np.ndarray, is_right: np.ndarray, people: np.ndarray
) -> list[Row]:
    """Score predicted classes. `classes` has each row's position in `names`, or -1 to leave it out."""
    known = classes >= 0
    if not known.any():
        return []
    classes, is_right, people = classes[known], is_right[known], people[known]
    rows = [
        share("sensitivity", is_right[classes == at], people[classes == at], group, names[at])
        for at in range(len(names))
    ]
    present = pd.DataFrame(rows).query("_n > 0")
    overall = row("balanced_accuracy", _mean_share(present), present["_people"].min(), group)
    return [overall, share("accuracy", is_right, people, group), *rows]


def _mean_share(rows: pd.DataFrame) -> list[float]:
    """Return the mean of some shares, with an interval that combines theirs.

    One from variances would be too narrow where a small class is all right.
    """
    values = rows[list(ESTIMATE)].to_numpy(float)
    mean = values[:, 0].mean()
    below, above = np.linalg.norm(values[:, 1:] - values[:, :1], axis=0) / len(values)
    return [mean, mean - below, mean + above]


def of_map(
    points: np.ndarray,
    positions: np.ndarray,
    people: np.ndarray,
    rng: np.random.Generator,
    *,
    with_interval: bool = True,
) -> list[Row]:
    """Score how well distances on a map rank those between the patients' features."""
    placed = np.flatnonzero(np.isfinite(points).all(axis=1) & np.isfinite(positions).all(axis=1))
    if len(rows := at_most(MAP_ROWS, placed, rng)) < 3:
        return []
    points, positions, people = points[rows], positions[rows], people[rows]
    pairs = rng.random((2, MAP_PAIRS))

    def correlation(drawn: np.ndarray) -> float:
        one, other = drawn[(pairs * len(drawn)).astype(int)]
        apart = [
            np.linalg.norm(own[one] - own[other], axis=1)[one != other]
            for own in (points, positions)
        ]
        return float(spearmanr(*apart).statistic)

    interval = bootstrap(correlation, people, rng, DRAWS) if with_interval else ()
    return [row("spearman", [correlation(np.arange(len(rows))), *interval], len(np.unique(people)))]


def of_refit(
    given: np.ndarray, afresh: np.ndarray, people: np.ndarray, rng: np.random.Generator
) -> list[Row]:
    """Score the agreement of the model's clusters with those fitted afresh. Both count from 1."""
    given, afresh = given - 1, afresh - 1
    interval = bootstrap(
        lambda rows: adjusted_rand(given[rows], afresh[rows]), people, rng, 2 * DRAWS
    )
    jaccard = match_clusters(given, afresh, given.max() + 1)[1]
    return [
        row("ari", [adjusted_rand(given, afresh), *interval], len(np.unique(people))),
        *(
            row("jaccard", [jaccard[at]], people_in(given == at, people), term=str(at + 1))
            for at in np.unique(given)
        ),
    ]


def scores_frame(rows: list[Row]) -> pd.DataFrame:
    """Return the rows with every column that `scores_table` declares."""
    columns = ["outcome", "term", "measure", *ESTIMATE, *HELPERS]
    return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(columns[3:], float))


def scores_table(rows: pd.DataFrame, development: pd.DataFrame) -> Table:
    """Declare validation.csv, with each score of the `development` rows beside the cohorts'."""
    keys = ["outcome", "term", "measure"]
    names = {"estimate": DEVELOPMENT} | {name: f"_own{name}" for name in HELPERS}
    development = development.reindex(columns=[*keys, *names]).rename(columns=names)
    texts = dict.fromkeys(keys, "str")
    rows = rows.astype(texts).merge(development.astype(texts), "left", keys)
    counts = [
        count
        for own in ("", "_own")
        for count in (
            Count(f"{own}_n", f"{own}_people"),
            Count(f"{own}_hits", f"{own}_people_with", f"{own}_n", f"{own}_people_without"),
        )
    ]
    return Table(
        "validation",
        "How the model does in each cohort, with 95% intervals, beside its held-out development "
        "patients. At best, a slope or observed to expected is 1, and an intercept is 0.",
        rows,
        tuple(counts),
        (Estimate(ESTIMATE, "_fewest"), Estimate((DEVELOPMENT,), "_own_fewest")),
        formula=formula_name(from_counts),
    )


def from_counts(least: pd.DataFrame, most: pd.DataFrame) -> pd.DataFrame:
    """Work out shares from the published counts. A suppressed count gives only an interval."""
    shown, before = (_shares(least, most, own) for own in ("", "_own"))
    return shown.assign(**{DEVELOPMENT: before["estimate"]}).round(3)


def _shares(least: pd.DataFrame, most: pd.DataFrame, own: str) -> pd.DataFrame:
    n = least[f"{own}_n"].where(least[f"{own}_n"] == most[f"{own}_n"])
    fewest, fullest = (bound[f"{own}_hits"].clip(upper=n) for bound in (least, most))
    effect = least[f"{own}_design_effect"].round(1)
    shown = pd.DataFrame({"estimate": (fewest + fullest) / 2 / n})
    shown = shown.assign(low=wilson(fewest, n, effect)[0], high=wilson(fullest, n, effect)[1])
    # Balanced accuracy follows from the sensitivities, and would give their exact counts back.
    for at in least.index[least["measure"] == "balanced_accuracy"]:
        is_class = (least["measure"] == "sensitivity") & (least["cohort"] == least["cohort"][at])
        shown.loc[at] = _mean_share(shown[is_class])
    return shown.assign(estimate=shown["estimate"].mask(fewest < fullest))
