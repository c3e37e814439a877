"""What each disease and each kept combination means for an outcome: risks and ratios."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.describe.effects import Observed, effect_rows, effects_table
from cohortatlas.describe.findings import Count, Table
from cohortatlas.describe.labels import Labels
from cohortatlas.methods.comorbidity_risk.coding import People, members_by_set, positions_in
from cohortatlas.methods.comorbidity_risk.fit.follow_up import (
    CENSORED,
    DIED,
    NOT_KNOWN,
    PREVALENT,
    FollowUp,
)
from cohortatlas.methods.comorbidity_risk.fit.incidence import MAX_UNREACHED, mixed_incidence
from cohortatlas.methods.comorbidity_risk.fit.sample import Sample
from cohortatlas.methods.comorbidity_risk.forest import holds
from cohortatlas.methods.comorbidity_risk.model import Model
from cohortatlas.methods.comorbidity_risk.smooth import AGE_UNIT, MIDDLE_AGE

RISK = ("risk", "risk_low", "risk_high")
COMPARATOR_RISK = tuple(f"comparator_{name}" for name in RISK)
MAX_COMBINATIONS = 60
"""The most significant ones. Every kept group has its own ratios in the table of groups."""
MIN_SIDE = 2_000
"""Combinations share `effect_rows`, but each side of a comparison may have this many people."""


Compared = tuple[list[pd.DataFrame], dict[str, float]]
"""A term's crude and adjusted rows, and the further columns that they share."""


def effects(sample: Sample, model: Model, labels: Labels, most: int) -> Table:
    """Return effects.csv, from at most `most` people for each model."""
    parts: list[Compared] = []
    for name, fitted in model.outcomes.items():
        rows = np.flatnonzero(sample.outcomes[name].status < NOT_KNOWN)
        parts += _of_diseases(sample, name, rows[:most], labels)
        strongest = fitted.forest.diseases[np.argsort(fitted.groups["p"].to_numpy(), kind="stable")]
        parts += _of_combinations(sample, name, rows, strongest, most)
    ratios = pd.concat([row for pair, _ in parts for row in pair], ignore_index=True)
    table = effects_table(
        ratios.join(pd.DataFrame([shared for pair, shared in parts for _ in pair])),
        "Each disease against those without it, and each kept combination against those with none "
        "of its diseases, with 95% intervals. Adjusted ratios allow for age, sex and the other "
        "diseases. Risks are crude, at the horizon. Of an outcome's combinations, the "
        f"{MAX_COMBINATIONS} most significant are here, and all are in `groups`.",
    )
    rates = {"events": RISK, "_reference_events": COMPARATOR_RISK}
    counts = tuple(replace(count, rates=rates.get(count.column, ())) for count in table.counts)
    return replace(table, counts=counts, rows_rest_on="_holders")


def _of_diseases(sample: Sample, name: str, rows: np.ndarray, labels: Labels) -> Iterator[Compared]:
    people, follow_up = sample.people.take(rows), sample.outcomes[name].take(rows)
    outcome, numbers = _observed(sample, name, follow_up), np.arange(len(rows))
    has = {d: people.diseases >> bit & 1 == 1 for bit, d in enumerate(sample.coding.diseases)}
    unreached = sample.unreached[name][rows]
    adjusted = effect_rows(outcome, has, numbers, _age_and_sex(people))
    for at, (disease, inside) in enumerate(has.items()):
        both = [effect_rows(outcome, {disease: inside}, numbers), adjusted[at : at + 1]]
        yield (
            both,
            _risks(follow_up, inside, unreached) | {"_holders": labels.holders_of_column(disease)},
        )


def _of_combinations(
    sample: Sample, name: str, followed: np.ndarray, kept: np.ndarray, most: int
) -> Iterator[Compared]:
    combinations = pd.unique(kept[np.bitwise_count(kept) > 1])[:MAX_COMBINATIONS].tolist()
    side, sets = max(most // max(len(combinations), 1), MIN_SIDE), sample.people.diseases[followed]
    holders, coding, unreached = members_by_set(sets), sample.coding, sample.unreached[name]
    for diseases, term in zip(combinations, coding.joined_names(combinations), strict=True):
        members = holders(diseases)[:side]
        rows = followed[np.r_[members, np.flatnonzero(sets[:most] & diseases == 0)[:side]]]
        people, follow_up = sample.people.take(rows), sample.outcomes[name].take(rows)
        numbers = np.arange(len(rows))
        inside, outcome = numbers < len(members), _observed(sample, name, follow_up)
        others = np.delete(1 << np.arange(len(coding.diseases)), positions_in(diseases))
        adjusters = np.column_stack([_age_and_sex(people), holds(people.diseases, others)])
        both = [effect_rows(outcome, {term: inside}, numbers, own) for own in (None, adjusters)]
        yield both, _risks(follow_up, inside, unreached[rows]) | {"_holders": len(members)}


def _observed(sample: Sample, name: str, follow_up: FollowUp) -> Observed:
    time = follow_up.time_within if sample.definitions[name].time else None
    return Observed(name, follow_up.event.astype(float), time)


def _age_and_sex(people: People) -> np.ndarray:
    age = (people.age - MIDDLE_AGE) / AGE_UNIT
    return np.column_stack([age, age**2, people.sex[:, None] == np.unique(people.sex)[1:]])


def _risks(follow_up: FollowUp, inside: np.ndarray, unreached: np.ndarray) -> dict[str, float]:
    risks: dict[str, float] = {}
    for names, side in ((RISK, inside), (COMPARATOR_RISK, ~inside)):
        risks |= dict(
            zip(names, _at_horizon(follow_up.take(side), unreached[side])[2:], strict=True)
        )
    return risks


def _at_horizon(follow_up: FollowUp, unreached: np.ndarray) -> list[float]:
    """Return `mixed_incidence`, without a risk if many are unlike anyone who reached the horizon."""
    found, is_lost = mixed_incidence(follow_up), unreached.sum() > MAX_UNREACHED * len(unreached)
    return [*found[:2], *[np.nan] * 3] if is_lost else found


def overall_risks(sample: Sample, cohort: Cohort) -> Table:
    """Return each outcome's risk in everyone, and what became of those without the event."""
    rows = []
    for name, everyone in sample.outcomes.items():
        followed = everyone.status < NOT_KNOWN
        risk = _at_horizon(everyone.take(followed), sample.unreached[name][followed])
        counts = [np.sum(everyone.status == status) for status in (DIED, CENSORED, PREVALENT)]
        rows.append((name, *risk, *counts))
    fates = ["died_first", "censored_early", "had_it_already"]
    frame = pd.DataFrame(rows, columns=["outcome", "n", "events", *RISK, *fates])
    frame = frame.astype({"n": int, "events": int})
    possible = [
        cohort.spec.death,
        any(o.horizon for o in sample.outcomes.values()),
        cohort.prevalent,
    ]
    frame = frame.drop(columns=[f for f, can in zip(fates, possible, strict=True) if not can])
    return Table(
        "risks",
        "Each outcome's risk at its horizon, with a 95% interval, in everyone who was at risk of it.",
        frame.assign(_others=frame["n"] - frame["events"]),
        (
            Count("n", "n"),
            Count("events", "events", "n", "_others", RISK),
            *(Count(fate, fate) for fate in fates if fate in frame),
        ),
    )
