"""Tables of repeated measurements, wide or long, to one table by patient and time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import measurement_index
from cohortatlas.cohort.names import key, matching
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.table_specs import MeasurementsSpec
from cohortatlas.errors import InputError
from cohortatlas.io.cells.columns import type_of, typed
from cohortatlas.io.cells.times import read_times
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table
from cohortatlas.io.losses import check_losses
from cohortatlas.io.notes import KEPT, Notes
from cohortatlas.io.tables.described import describe, note_reading, pinned, set_aside_identifiers
from cohortatlas.io.tables.links import FATES, Roster, read_dates
from cohortatlas.io.tables.long_form import pivoted, things_measured


@dataclass(frozen=True)
class Measurements:
    spec: MeasurementsSpec
    frame: pd.DataFrame
    """Indexed by patient and time."""
    on_calendar: bool
    """Whether times are days since 1970."""


def read_measurements(
    table: Table,
    ids: Cells,
    spec: MeasurementsSpec,
    roster: Roster,
    cohort: CohortSpec,
    notes: Notes,
) -> Measurements:
    """Read a wide or long table of measurements, indexed by patient and time."""
    has_index = roster.index_days is not None
    when = None
    if spec.time:
        when = (
            read_dates(table, spec.time)
            if has_index
            else read_times(table.column(spec.time), table)
        )
    links = roster.link(ids, when, spec)
    source = np.arange(table.n_rows)[links.source]
    times = when.days[source] if when else np.zeros(len(source))
    times = times if links.days is None else links.days

    tallier = notes.tallier(notes.label(spec), "measurements", table.empty_rows, links.owners)
    roster.count_unselected(table, spec, tallier)
    people = roster.people[roster.included]
    kept = np.ones(len(source), bool)
    for position, fate in enumerate(FATES[1:], start=1):
        tallier.drop(kept, links.fate == position, fate)
    if spec.name:
        things = things_measured(table, spec)
        tallier.drop(kept, things.codes[source] == -1, "no name")
        tallier.drop(kept, things.codes[source] == -2, "left out by `only` or `ignore`")
        tallier.drop(kept, ~things.values.spread(things.values.given)[source], "no value")
        frame, entries = pivoted(things, table, source[kept], links.patient[kept], times[kept])
        spec = set_aside_identifiers(spec, table, frame, _owners(frame, people), notes)
        spec = pinned(spec, table, frame, titles=None, recode=things.recode)
    else:
        names = [name for name in table.names if name not in matching(spec.roles(), table.names)]
        columns = {name: typed(table.column(name), table) for name in names}
        frame, entries = pd.DataFrame(columns, index=pd.RangeIndex(table.n_rows)), None
        spec = set_aside_identifiers(spec, table, frame, links.owners.of_rows(), notes)
        spec = pinned(spec, table, frame)
        frame = frame.iloc[source[kept]].set_axis(
            measurement_index(links.patient[kept], times[kept])
        )
    tallier.add(KEPT, kept)
    check_losses(tallier.tally, spec, cohort, table.is_new)
    note_reading(table, tallier.tally.table, links.owners.of_rows(), notes)
    describe(notes, tallier.tally.table, spec, frame, _owners(frame, people), entries)
    return Measurements(spec, frame, bool(when and when.clock == "calendar" and not has_index))


def _owners(frame: pd.DataFrame, people: np.ndarray) -> np.ndarray:
    return people[frame.index.get_level_values("row").to_numpy(np.int64)]


def joined(
    tables: Sequence[Measurements], faults: Iterable[str], has_index: bool
) -> tuple[pd.DataFrame, pd.Series | None]:
    """Stack the tables, in the order of patients and then of time.

    Where times count from each patient's first date, those dates are returned too.
    """
    if not tables:
        return pd.DataFrame(index=measurement_index(np.empty(0, int), np.empty(0))), None
    firsts = None
    timed = [table for table in tables if table.spec.time and len(table.frame)]
    if len({table.on_calendar for table in timed}) > 1:
        raise InputError(
            "`time` must be dates in all tables of measurements, or numbers in all.", public=True
        )
    if any(table.on_calendar for table in timed):
        dates = pd.concat([table.frame.index.to_frame(index=False) for table in timed])
        firsts = dates.groupby("row")["time"].min()
        tables = [_since(t, firsts) if t.on_calendar else t for t in tables]
    frame = _stacked([table.frame for table in tables], faults)
    rows, times = (frame.index.get_level_values(level).to_numpy() for level in ("row", "time"))
    order = np.lexsort((times, rows))
    # Later on the index day itself is still day 0.
    times = np.minimum(times, 0) if has_index else times
    index = measurement_index(rows[order].astype(int), times[order])
    return frame.iloc[order].set_axis(index), firsts


def _since(table: Measurements, firsts: pd.Series) -> Measurements:
    rows, times = (table.frame.index.get_level_values(level) for level in ("row", "time"))
    index = measurement_index(rows, times - firsts.reindex(rows).to_numpy())
    return replace(table, frame=table.frame.set_axis(index))


def _stacked(frames: Sequence[pd.DataFrame], faults: Iterable[str]) -> pd.DataFrame:
    spellings: dict[str, str] = {}
    frames = [f.rename(columns=lambda name: spellings.setdefault(key(name), name)) for f in frames]
    faulty = matching(faults, spellings.values())
    types: dict[str, str] = {}
    for name, column in (
        item for f in frames for item in f.items() if item[1].count() and item[0] not in faulty
    ):
        if types.setdefault(name, type_of(column)) != type_of(column):
            raise InputError(
                f"Column '{name}' holds different things in two tables of measurements. Declare "
                "it under `types`, or `rename` one.",
                public="A column holds different things in two tables of measurements.",
            )
    categories = {name: "category" for name, kind in types.items() if kind == "category"}
    return pd.concat(frames).astype(categories | dict.fromkeys(faulty, "str"))
