"""What the reader of any method's results must know about the data behind them."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.conditions import evaluate
from cohortatlas.cohort.copies import has_copies
from cohortatlas.cohort.features import feature_columns
from cohortatlas.cohort.flags import codes_behind, with_sources
from cohortatlas.cohort.landmark import known_by
from cohortatlas.cohort.names import key, matching
from cohortatlas.cohort.study import Study
from cohortatlas.cohort.uses import Uses
from cohortatlas.cohort.values import holds_numbers
from cohortatlas.describe.marks import counted, named, scored
from cohortatlas.io.cells.habits import TWO_NUMBERS
from cohortatlas.io.losses import UNSELECTED
from cohortatlas.io.notes import EMPTY, KEPT, Notes, Tally
from cohortatlas.stats.counting import people_in

GIVES_AWAY = 0.95
"""The AUC from which a single feature is named."""
_PURE, _LARGE, _TIMES_AS_COMMON = 0.98, 0.3, 50
_MIN_PEOPLE, _MAX_CLASSES, _CLASS_ROWS, _SHOWN = 10, 20, 5_000, 5


def find_notices(study: Study, notes: Notes, uses: Uses) -> dict[str, list[str]]:
    """Return marked sentences to go `first` and `last` among a method's points on trust."""
    cohort = study.cohort
    for condition in uses.conditions:
        evaluate(condition, cohort, strict=not cohort.simulated)
    # A damaged column is refused by the steps that use it.
    barred = [*uses.exclude, *(name for name in cohort.columns() if key(name) in cohort.faults)]
    columns = feature_columns(cohort, uses.features, barred, [*uses.targets, *uses.times])
    first = [*_giveaways(study.part("train"), columns, uses), *_copies(cohort)]
    used = with_sources([*columns, *uses.targets], cohort.spec)
    last = [*_untimed(cohort, columns, uses), *_losses(notes, cohort, used, uses)]
    return {"first": first, "last": last}


def _giveaways(training: Cohort, columns: list[str], uses: Uses) -> Iterator[str]:
    for target in dict.fromkeys(filter(training.has, uses.targets)):
        labels = training.labels(target)
        if training.is_measured(target) and holds_numbers(training.column(target)):
            labels = pd.Categorical(training.numbers(target, "max"))
        if not 2 <= len(labels.categories) <= _MAX_CLASSES:
            continue
        members = [np.flatnonzero(labels.codes == n) for n in range(len(labels.categories))]
        steps = np.array([len(own) // _CLASS_ROWS + 1 for own in members])
        rows = np.sort(np.concatenate([own[::n] for own, n in zip(members, steps, strict=True)]))
        sample, classes = known_by(training.take(rows), uses.as_of), labels.codes[rows]
        # Of two classes, the rarer is the one to tell.
        numbers = sorted(range(len(members)), key=lambda n: -len(members[n]))
        sides = [classes == n for n in numbers[len(members) == 2 :]]
        sizes = [min(people_in(s, sample.people), people_in(~s, sample.people)) for s in sides]
        sides = [side for side, size in zip(sides, sizes, strict=True) if size >= _MIN_PEOPLE]
        if not sides:
            continue
        aucs = _column_aucs(sample, columns, sides, steps[classes])
        aucs |= _code_aucs(sample, target, sides, steps[classes]) if uses.takes_codes else {}
        if telling := sorted(aucs, key=aucs.__getitem__, reverse=True):
            names = ", ".join(telling[:_SHOWN]) + " and others" * (len(telling) > _SHOWN)
            best = scored(aucs[telling[0]], min(size for size in sizes if size >= _MIN_PEOPLE))
            why = ", but it, or one of its values, hardly occurs outside one class" * (
                aucs[telling[0]] < GIVES_AWAY
            )
            yield (
                f"A single feature all but gives away {target}: {names} (AUC {best} on its own{why}). "
                "If it was recorded with or after the outcome, these results predict nothing: leave "
                "it out, with `never_features` or `exclude`, and run again."
            )


def _is_telltale(
    inside: np.ndarray, outside: np.ndarray, side: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return which values mark a class, from their weighted counts inside and outside it.

    Whole groups may honestly be spared a rare outcome, so the commonest class is not judged.
    """
    size, others = weights[side].sum(), weights[~side].sum()
    return _marks(inside, outside, size, others) & (size <= others)


def _is_recorded_for_one_class(
    is_recorded: np.ndarray, sides: list[np.ndarray], weights: np.ndarray
) -> bool:
    """Return whether having any value marks a class, be it the commonest."""
    recorded = weights * is_recorded
    return any(
        _marks(recorded @ side, recorded @ ~side, weights @ side, weights @ ~side)
        for side in (sides if sides[1:] else [sides[0], ~sides[0]])
    )


def _marks(inside: np.ndarray, outside: np.ndarray, size: float, others: float) -> np.ndarray:
    """Return which counts take in much of a class of this size, and hardly any of the others."""
    is_large = inside >= max(_LARGE * size, 2 * _MIN_PEOPLE)
    is_beyond_chance = inside / size >= _TIMES_AS_COMMON * (outside + 1) / others
    return is_large & is_beyond_chance & (inside >= _PURE * (inside + outside))


def _column_aucs(
    sample: Cohort, columns: list[str], sides: list[np.ndarray], weights: np.ndarray
) -> dict[str, float]:
    """Return the AUC of each column that gives a class away, by its values or by their absence."""
    aucs, half = {}, sample.people % 2 == 0
    for name in columns:
        if holds_numbers(sample.column(name)):
            bins = _binned(sample.numbers(name))
        else:
            bins = sample.labels(name).codes.astype(int) + 1
        auc = max(_auc_of_bins(bins, side, half) for side in sides)
        counts = (
            (np.bincount(bins, weights * s), np.bincount(bins, weights * ~s), s) for s in sides
        )
        is_telling = auc >= GIVES_AWAY or any(_is_telltale(*own, weights).any() for own in counts)
        if is_telling or _is_recorded_for_one_class(bins > 0, sides, weights):
            is_from_data = sample.is_measured(name)
            aucs[named(name, people_in(bins > 0, sample.people)) if is_from_data else name] = auc
    return aucs


def _binned(numbers: np.ndarray) -> np.ndarray:
    """Number the quantiles from 1, with a bin of its own for a common value, and 0 for missing."""
    known = numbers[~np.isnan(numbers)]
    if not len(known):
        return np.zeros(len(numbers), int)
    shares = np.linspace(0, 1, np.clip(len(known) // 20, 4, 32) + 1)
    edges = np.unique(np.quantile(known, shares, method="nearest"))
    bins = 1 + np.searchsorted(edges, numbers, "left") + np.searchsorted(edges, numbers, "right")
    return np.where(np.isnan(numbers), 0, bins)


def _auc_of_bins(bins: np.ndarray, is_case: np.ndarray, half: np.ndarray) -> float:
    """Return the AUC of the bins, in their own order or ranked by their rates in other people."""
    size = bins.max() + 1
    counts = np.bincount((2 * half + is_case) * size + bins, minlength=4 * size).reshape(2, 2, -1)

    def auc(scores: np.ndarray, controls: np.ndarray, cases: np.ndarray) -> float:
        wins = (np.sign(scores[:, None] - scores) + 1) / 2
        return float(cases @ wins @ controls / max(cases.sum() * controls.sum(), 1))

    rates = (counts[:, 1] + is_case.mean()) / (counts.sum(axis=1) + 1)
    by_rate = (auc(rates[0], *counts[1]) + auc(rates[1], *counts[0])) / 2 if size < 500 else 0.5
    return max(by_rate, 0.5 + abs(auc(np.arange(size), *counts.sum(axis=0)) - 0.5))


def _code_aucs(
    sample: Cohort, target: str, sides: list[np.ndarray], weights: np.ndarray
) -> dict[str, float]:
    matrix, keys = sample.codes.matrix, sample.codes.vocabulary.index
    differences = [
        abs(side / side.sum() @ matrix - ~side / (~side).sum() @ matrix) for side in sides
    ]
    aucs = pd.Series(0.5 + np.max(differences, axis=0) / 2, keys)
    pure = [
        _is_telltale((weights * s) @ matrix, (weights * ~s) @ matrix, s, weights) for s in sides
    ]
    is_telling = (aucs >= GIVES_AWAY) | np.any(pure, axis=0)
    found = {}
    for code, auc in aucs[is_telling & ~keys.isin(codes_behind([target], sample))].items():
        holders = people_in(sample.codes.select([code]).toarray()[:, 0] > 0, sample.people)
        holders = sample.codes.behind_labels([code], holders)[0]
        found[named(sample.codes.labels([code])[0], holders)] = float(auc)
    return found


def _copies(cohort: Cohort) -> Iterator[str]:
    if has_copies(cohort):
        is_copy = (cohort.identity["person"] != cohort.ids).to_numpy()
        count = counted(is_copy.sum(), people_in(is_copy, cohort.people))
        yield (
            f"Some rows ({count}) repeat another in every column, far more often than chance would. "
            "They count as that person's, and stay on one side of every split. Check how the file "
            "was made."
        )


def _untimed(cohort: Cohort, columns: list[str], uses: Uses) -> Iterator[str]:
    spec = cohort.spec
    is_settled = spec.index_date or spec.before_index or spec.simulate or uses.times_measurements
    is_timed = any(table.time and not table.before_index for table in spec.measurements)
    if uses.targets and is_timed and not is_settled and any(map(cohort.is_measured, columns)):
        yield "There is no index date, so some measurements may have come after the outcomes."


def unused_entries(tallies: Iterable[Tally]) -> Iterator[str]:
    """Yield a marked sentence for each table that lost entries, or patients who were not followed."""
    for tally in tallies:
        unfollowed = [fate for fate in tally.fates if fate not in (KEPT, EMPTY, UNSELECTED)]
        fates = unfollowed if tally.kind == "patients" else tally.lost
        if reasons := [f"{f} ({counted(tally.fates[f], tally.people[f])})" for f in fates]:
            total = counted(sum(tally.fates.values()), tally.people_read)
            yield f"Of {total} entries in {tally.table}, some were not used: {'; '.join(reasons)}."


def _losses(notes: Notes, cohort: Cohort, used: list[str], uses: Uses) -> Iterator[str]:
    has_coded_outcome = any(outcome.codes for outcome in cohort.spec.outcomes.values())
    reads_codes = uses.reads_codes(cohort.spec) or has_coded_outcome
    reads_codes |= bool(codes_behind([*used, *uses.targets], cohort))
    is_read = {
        "patients": True,
        "join": True,
        "events": reads_codes,
        "measurements": any(cohort.is_measured(name) for name in used if cohort.has(name)),
    }
    yield from unused_entries(tally for tally in notes.tallies if is_read.get(tally.kind))
    changes = [
        change
        for change in notes.changes
        if matching(used, [change.column]) or change.what == TWO_NUMBERS
    ]
    for what in dict.fromkeys(change.what for change in changes):
        own = [c for c in changes if c.what == what]
        listed = (
            f"{named(c.column, c.people) if c.is_measured else c.column} ({counted(c.cells, c.people)})"
            for c in own[:_SHOWN]
        )
        yield f"Some cells were {what}: {', '.join(listed)}{' and others' * (len(own) > _SHOWN)}."
    yield from notes.cautions
