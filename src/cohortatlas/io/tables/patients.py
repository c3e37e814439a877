"""The patients table, with its joined files, ages and dates."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa

from cohortatlas.cohort.names import find, matching
from cohortatlas.cohort.spec import CohortSpec, is_fixed_date, is_fixed_number
from cohortatlas.cohort.table_specs import DEATH_RECORDED, JoinSpec, PatientsSpec, TableSpec
from cohortatlas.errors import InputError, did_you_mean
from cohortatlas.io.cells.ages import OLDEST, completed_years, read_ages, read_births
from cohortatlas.io.cells.columns import compact, typed
from cohortatlas.io.cells.dates import as_datetimes, as_days
from cohortatlas.io.cells.ids import read_complete_ids
from cohortatlas.io.cells.times import LAST_DAY, Clock, Times, check_clock, fixed_days, read_times
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table
from cohortatlas.io.losses import check_losses
from cohortatlas.io.notes import KEPT, Notes
from cohortatlas.io.tables.described import note_reading, pinned, set_aside_identifiers
from cohortatlas.io.tables.links import (
    FATES,
    IdOwners,
    count_unselected,
    positions_in,
    why_unmatched,
)

MASKED_AGE = 90
_MOST_DAYS = 10**7
_BLANK_BIRTHS = as_days(np.array(["1899-12-30", "1899-12-31", "1900-01-01"], "datetime64[s]"))


@dataclass(frozen=True)
class Patients:
    spec: PatientsSpec | None
    identity: pd.DataFrame
    table: pd.DataFrame
    people: np.ndarray
    """Each row's person as a number, from 0 in the file's order."""
    empty_rows: int = 0
    rows: np.ndarray | None = None
    """Their positions in the file, where these patients are only a part of it."""
    unselected: Cells | None = None
    """The ids of the rows that the table's `where` left out."""
    unselected_people: Cells | None = None
    n_unselected: int = 0
    lost: dict[str, np.ndarray] = field(default_factory=dict)
    """As in `Table`."""

    def left_out_ids(self) -> pa.ChunkedArray | None:
        """Return the ids and persons of the rows that the table's `where` left out."""
        own = [cells.values for cells in (self.unselected, self.unselected_people) if cells]
        return pa.chunked_array([c for ids in own for c in ids.chunks], "string") if own else None

    def where(self, included: np.ndarray) -> "Patients":
        """Return the patients of a mask."""
        if included.all():
            return self
        identity, table = (p[included].reset_index(drop=True) for p in (self.identity, self.table))
        return replace(self, identity=identity, table=table, people=self.people[included])

    def days(self, column_or_date: str) -> np.ndarray:
        """Return days since 1970 for each patient, or the number of days where that is given."""
        if is_fixed_number(column_or_date):
            return np.full(len(self.table), fixed_days(column_or_date))
        if is_fixed_date(column_or_date):
            try:
                moment = np.datetime64(datetime.fromisoformat(column_or_date), "s")
            except ValueError:
                raise InputError(
                    f"There is no such date as {column_or_date}.", public=True
                ) from None
            return as_days(np.full(len(self.table), moment))
        if (name := find(column_or_date, self.table)) is None:
            hint = did_you_mean(column_or_date, self.table)
            raise InputError(
                f"The patients table has no column '{column_or_date}'.{hint}",
                public=f"The patients table has no column '{column_or_date}'.",
            )
        values = self.table[name].to_numpy()
        return as_days(values) if values.dtype.kind == "M" else values.astype(float)

    def clock(self, column_or_date: str) -> Clock:
        """Return whether a setting stands for dates or for numbers of days."""
        if np.isnan(self.days(column_or_date)).all():
            return "empty"
        if is_fixed_date(column_or_date):
            return "numbers" if is_fixed_number(column_or_date) else "calendar"
        is_dated = self.table[find(column_or_date, self.table)].dtype.kind == "M"
        return "calendar" if is_dated else "numbers"


def read_patients(
    table: Table,
    spec: PatientsSpec,
    open_table: Callable[[TableSpec], Table],
    cohort: CohortSpec,
    notes: Notes,
) -> Patients:
    """Read the patients table with its joined files and ages."""
    identity = read_identity(table, spec)
    births = read_births(table, spec.birth_date) if spec.birth_date else None
    given = {}
    if spec.age:
        ages, in_bands = read_ages(table.column(spec.age), table)
        given[spec.age] = compact(ages)
        if in_bands:
            notes.remarks.append(
                "An age given as a band is read as the band's middle, or as its start if it is open."
            )
    skipped = [*filter(None, (spec.id, spec.person)), *spec.birth_date]
    frame = _columns(table, skipped, cohort, given)
    people = pd.factorize(identity["person"])[0] if spec.person else np.arange(len(identity))
    people = people.astype(np.int32)
    spec = pinned(set_aside_identifiers(spec, table, frame, people, notes), table, frame)
    note_reading(table, notes.label(spec), people, notes)
    patients = Patients(
        spec,
        identity,
        frame,
        people,
        table.empty_rows,
        table.rows,
        table.unselected,
        table.unselected_people,
        table.n_unselected,
        table.lost,
    )
    joins = []
    for other in spec.join:
        joined, columns = _joined(open_table(other), other, patients, cohort, notes)
        if clash := matching(columns, patients.table):
            raise InputError(
                f"{other.path} and the patients table both have a column '{clash[0]}'. List it "
                "under `ignore` or `rename`.",
                public=True,
            )
        joins.append(joined)
        patients = replace(patients, table=pd.concat([patients.table, columns], axis=1))
    spec = spec.model_copy(update={"join": joins})
    patients = _on_one_clock(replace(patients, spec=spec), [spec, *joins], cohort)
    for other in joins if cohort.index_date else ():
        _refuse_later_rows(other, patients, cohort)
    if births is not None:
        when = spec.age_at or cohort.index_date or ""
        patients = replace(patients, table=_with_ages(patients, births, when, spec, notes))
    return patients


def index_has_time(patients: Patients, spec: CohortSpec) -> bool:
    index = spec.index_date or ""
    if is_fixed_date(index):
        return ":" in index
    if spec.index_has_time is not None:
        return spec.index_has_time
    return bool((patients.days(index) % 1 > 0).any())


def _refuse_later_rows(spec: JoinSpec, patients: Patients, cohort: CohortSpec) -> None:
    """Refuse a join whose latest rows would bring features from after the index date.

    Such a file may as well hold outcomes, so an earlier row cannot be taken in their place.
    """
    usable = [name for name, kind in spec.types.items() if kind in ("number", "category")]
    barred = [*spec.never_features, *spec.roles(), *cohort.date_columns()]
    features = [name for name in usable if not matching(barred, [name])]
    latest, index = spec.latest, cohort.index_date or ""
    if not (latest and features and spec.edition > 2):
        return
    days, clock = patients.days(latest), patients.clock(latest)
    if clock == "calendar" and not index_has_time(patients, cohort):
        days = np.floor(days)
    is_relative = clock == "numbers" and spec.days_since == "index"
    if (days > (0 if is_relative else patients.days(index))).any():
        raise InputError(
            f"{spec.path}: some patients' latest row is after their index date, so it cannot give "
            "predictors. Leave out those rows, or list the file under `measurements`, with "
            f"`time: {latest}`. If it holds outcomes, give the join `never_features: "
            f"[{', '.join(features)}]`.",
            public=f"Some latest rows of {spec.path.name} are after the index date.",
        )


def _on_one_clock(patients: Patients, tables: list[TableSpec], cohort: CohortSpec) -> Patients:
    """Return the patients with days since the index as dates, refusing times on different clocks."""
    if not (index := cohort.index_date):
        return patients
    clock = patients.clock(index)
    counts_days = cohort.outcomes or cohort.look_back_days is not None
    if counts_days and tables[0].edition > 2 and np.mean(patients.days(index) > _MOST_DAYS) > 0.5:
        raise InputError(
            f"'{index}' holds numbers that are too large to be days. If they are seconds, export "
            "every column of times as dates, or divide it by 86,400.",
            public=True,
        )
    relative = [name for table in tables if table.days_since == "index" for name in table.types]
    for name in dict.fromkeys(cohort.moments()[1:]):
        days, is_fixed = patients.days(name), is_fixed_date(name)
        if patients.clock(name) != "numbers":
            check_clock(patients.clock(name), clock, f"'{name}'", days)
        elif not is_fixed and np.isin(days, (0, 1)).all():
            raise InputError(
                f"Column '{name}' holds only 0 and 1, but with an index date it must say when: "
                "a date or a number of days, and blank for never.",
                public=True,
            )
        elif clock == "calendar" and (own := find(name, relative)):
            dates = as_datetimes(patients.days(index) + days)
            patients = replace(patients, table=patients.table.assign(**{own: dates}))
        elif own := find(name, relative):
            patients = replace(
                patients, table=patients.table.assign(**{own: patients.days(index) + days})
            )
        else:
            check_clock("numbers", clock, f"'{name}'", days)
    return patients


def read_identity(table: Table, spec: PatientsSpec) -> pd.DataFrame:
    """Return each row's id and person, as text."""
    if not table.n_rows:
        raise InputError(f"{spec.path} has no rows below its header.", public=True)
    if spec.id:
        cells = read_complete_ids(table, spec.id)
        _refuse_repeats(cells, "If rows are visits, name this column as `person` instead of `id`.")
        ids = cells.in_rows()
    else:
        rows = np.arange(table.n_rows) if table.rows is None else table.rows
        ids = pa.array(rows + 1).cast("string")
    persons = read_complete_ids(table, spec.person).in_rows() if spec.person else ids
    return pa.table({"id": ids, "person": persons}).to_pandas()


def _refuse_repeats(ids: Cells, remedy: str) -> None:
    if ids.index is not None and len(ids.values) < len(ids.index):
        ids.refuse_row(pd.Series(ids.index).duplicated().argmax(), f"the id is repeated. {remedy}")


def _columns(
    table: Table, skipped: list[str], cohort: CohortSpec, given: dict[str, pd.Series]
) -> pd.DataFrame:
    """Columns with a role get the config's spelling."""
    roles = {find(name, table.names): name for name in table.spec.roles()}
    dated = [*cohort.date_columns(), *(dict(table.spec).get("period") or ())]
    if cohort.index_date and isinstance(table.spec, JoinSpec) and table.spec.edition > 2:
        dated += filter(None, [table.spec.latest])
    dates, passed_over = (matching(n, table.names) for n in (dated, skipped))
    ends = set(matching(cohort.follow_up_end, dates)) - set(matching([cohort.death or ""], dates))
    columns = {}
    for name in [name for name in table.names if name not in passed_over]:
        spelling = roles.get(name, name)
        if spelling in given:
            columns[spelling] = given[spelling]
        elif name in dates:
            columns[spelling] = read_times(
                table.column(name), table, is_end=name in ends
            ).as_series()
        else:
            columns[spelling] = typed(table.column(name), table)
    return pd.DataFrame(columns, index=pd.RangeIndex(table.n_rows))


def _joined(
    table: Table, spec: JoinSpec, patients: Patients, cohort: CohortSpec, notes: Notes
) -> tuple[JoinSpec, pd.DataFrame]:
    keys = patients.identity["id" if patients.spec and patients.spec.id else "person"]
    ids, frame = read_complete_ids(table, spec.id), _columns(table, [spec.id], cohort, {})
    if spec.period:
        frame[spec.period[1]] = _ends_of_runs(ids, *(frame[name] for name in spec.period))
    matched, people = positions_in(ids.values, keys), np.append(patients.people, -1)
    rows = _rows_to_join(
        table, spec, ids, positions_in(pa.chunked_array(keys), ids.values), patients, cohort
    )
    owners = IdOwners(ids, people[matched], slice(None))
    tallier = notes.tallier(notes.label(spec), "join", table.empty_rows, owners)
    if others := table.unselected:
        persons = people[positions_in(others.values, keys)]
        count_unselected(
            table.n_unselected, table.lost, IdOwners(others, persons, slice(None)), tallier
        )
    is_used = np.zeros(table.n_rows, bool)
    is_used[rows[rows >= 0]] = True
    fates = ids.spread(why_unmatched(ids, matched < 0, keys, patients.left_out_ids(), spec))
    for position in np.unique(fates[fates > 0]):
        tallier.add(FATES[position], fates == position)
    other_row = "period without the index date" if spec.period else "not the patient's latest row"
    tallier.add(other_row, (fates == 0) & ~is_used)
    tallier.add(KEPT, is_used)
    check_losses(tallier.tally, spec, cohort, table.is_new)
    note_reading(table, tallier.tally.table, owners.of_rows(), notes)
    spec = pinned(set_aside_identifiers(spec, table, frame, owners.of_rows(), notes), table, frame)
    frame = frame.reindex(rows).reset_index(drop=True)
    return spec, frame.fillna({DEATH_RECORDED: 0}) if spec.view else frame


def _ends_of_runs(ids: Cells, starts: pd.Series, ends: pd.Series) -> np.ndarray:
    """Return each period's end, carried on through the same id's periods that adjoin or overlap it."""
    first, last = (
        np.floor(as_days(own) if own.dtype.kind == "M" else own)
        for own in (starts.to_numpy(), ends.to_numpy())
    )
    owner = ids.spread(np.arange(len(ids.values)))
    rows = pd.DataFrame({"id": owner, "first": first, "last": np.nan_to_num(last, nan=np.inf)})
    rows = rows.sort_values(["id", "first"])
    reached = rows.groupby("id")["last"].cummax().groupby(rows["id"]).shift()
    runs = (~(rows["first"] <= reached + 1)).cumsum()
    return ends.to_numpy()[
        rows["last"].groupby(runs).transform("idxmax").sort_index().to_numpy(int)
    ]


def _rows_to_join(
    table: Table,
    spec: JoinSpec,
    ids: Cells,
    own: np.ndarray,
    patients: Patients,
    cohort: CohortSpec,
) -> np.ndarray:
    """Return each patient's row of a joined table, or -1. `own` is their place among its ids."""
    rows = pd.DataFrame({"id": ids.spread(np.arange(len(ids.values))), "row": range(table.n_rows)})
    pairs = pd.DataFrame({"id": own, "patient": range(len(own))}).merge(rows, on="id")
    if spec.period:
        index = cohort.index_date or ""
        day, (first, last) = (
            patients.days(index),
            (read_times(table.column(n), table) for n in spec.period),
        )
        check_clock(
            first.clock,
            patients.clock(index),
            f"{spec.path.name}, column '{first.column}',",
            first.days,
        )
        day, row = np.floor(day)[pairs["patient"]], pairs["row"]
        # A period without an end is still open.
        pairs = pairs[(np.floor(first.days[row]) <= day) & ~(last.days[row] < day)]
    if latest := spec.period[1] if spec.period else spec.latest:
        days = read_times(table.column(latest), table).days[pairs["row"]]
        days = np.nan_to_num(days, nan=np.inf if spec.period else -np.inf)
        pairs = pairs.iloc[np.lexsort((pairs["row"], -days))]
    else:
        _refuse_repeats(ids, "Set `latest` to a column of dates, or give the file as measurements.")
    chosen = pairs.drop_duplicates("patient").set_index("patient")["row"]
    return chosen.reindex(range(len(own)), fill_value=-1).to_numpy()


def _with_ages(
    patients: Patients, births: Times, when: str, spec: PatientsSpec, notes: Notes
) -> pd.DataFrame:
    if find("age", patients.table):
        raise InputError(
            "The patients table has a column 'age' already. List it under `ignore`.", public=True
        )
    check_clock(births.clock, patients.clock(when), f"Column '{births.column}'", births.days)
    if births.clock == "calendar":
        ages = completed_years(births.days, patients.days(when))
    else:
        ages = np.floor(
            ((patients.days(when) if births.clock == "numbers" else 0) - births.days) / 365.25
        )
    if spec.edition > 2 and births.clock == "calendar":
        # The blanks of Excel and SQL Server would give an age that is just possible.
        is_blank = np.isin(births.days, _BLANK_BIRTHS) & (ages > 100)
        ages[is_blank | (births.days >= LAST_DAY)] = np.inf
    if spec.edition > 1 and (is_masked := _is_masked(ages, births)).any():
        ages[is_masked] = MASKED_AGE
        notes.cautions.append(
            f"Births that were shifted by centuries, to mask the oldest ages, give age {MASKED_AGE}."
        )
    if (ages > OLDEST).any():
        notes.cautions.append(
            f"Dates of birth that are placeholders, or give an age over {OLDEST}, count as missing."
        )
    return patients.table.assign(age=compact(np.where(ages > OLDEST, np.nan, ages)))


def _is_masked(ages: np.ndarray, births: Times) -> np.ndarray:
    """MIMIC moves the births of those over 89 back by centuries. 1 January stands for unknown."""
    born = pd.DatetimeIndex(as_datetimes(births.days))
    is_placeholder = (born.day_of_year == 1) & ((born.year % 100 == 0) | (born.year < 1800))
    return (ages >= 199) & (ages <= 330) & ~is_placeholder
