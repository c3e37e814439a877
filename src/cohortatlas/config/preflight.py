"""Checks of the config against the files' headers, made before any job starts."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cohortatlas.cohort.code_systems import with_both_editions
from cohortatlas.cohort.flags import with_sources
from cohortatlas.cohort.names import matching
from cohortatlas.cohort.spec import CohortSpec, files_at
from cohortatlas.cohort.table_specs import EventsSpec, LinkedSpec, MeasurementsSpec, TableSpec
from cohortatlas.cohort.uses import Uses
from cohortatlas.errors import InputError
from cohortatlas.io.files.formats import (
    absent,
    header_needs_whole_file,
    open_source,
    unmatched_names,
)
from cohortatlas.io.files.scan import Scan, kept
from cohortatlas.io.files.table import Table
from cohortatlas.io.tables.long_form import things_measured
from cohortatlas.io.tables.selection import selected
from cohortatlas.settings.expressions import names_in
from cohortatlas.settings.shared import Analysis, Grouping
from cohortatlas.simulate.files import simulated_columns, with_simulated_tables

# These checks run on every start, so a larger file is never read through for them.
QUICK_BYTES = 5_000_000


@dataclass(frozen=True)
class Contents:
    """What a cohort offers its analyses."""

    columns: list[str] | None
    """None if they are known only once the cohort has been read."""
    parts: set[str]
    """Among age, sex, events and measurements."""
    spec: CohortSpec
    patients_columns: list[str]

    def lacks(self, wanted: list[str], owner: str) -> Iterator[str]:
        """Yield a complaint for each wanted column that the cohort is known to lack."""
        return absent(wanted if self.columns is not None else [], self.columns or [], owner)


def inspect_cohort(spec: CohortSpec) -> tuple[Contents | None, list[str]]:
    """Return the cohort's contents, if all its files can be read, and the mistakes found."""
    mistakes: list[str] = []
    offers: list[list[str] | None] = []
    if spec.simulate:
        offers.append(simulated_columns(spec.simulate))
        spec = with_simulated_tables(spec, folder="")
    else:
        mistakes += [f"there is no file {path}." for path in spec.files() if not path.is_file()]
        complete = not mistakes
        for table in (table for table in spec.tables() if files_at(table.path)[0].is_file()):
            try:
                offers.append(_offered(table, spec, mistakes))
            except InputError as error:
                mistakes.append(str(error))
                complete = False
        if not complete:
            return None, mistakes

    age = spec.patients.age_column() if spec.patients else None
    present = {
        "age": age,
        "sex": spec.patients and spec.patients.sex,
        "events": spec.events,
        "measurements": spec.measurements,
    }
    columns = [name for offer in offers for name in offer or []]
    columns += [*([age] if age else []), *spec.outcome_columns()]
    n_own = len(spec.tables()) - len(spec.events) - len(spec.measurements)
    own = [*(name for offer in offers[:n_own] for name in offer or []), *filter(None, [age])]
    parts = {part for part, given in present.items() if given}
    contents = Contents(None if None in offers else columns, parts, spec, own)
    named = dict.fromkeys([*spec.date_columns(), *filter(None, [spec.death])])
    mistakes += contents.lacks(list(named), "the cohort")
    for name, flag in spec.flags.items():
        mistakes += [f"flag {name}: {m}" for m in contents.lacks(flag.sources(), "the cohort")]
        columns.append(name)
    return contents, [*mistakes, *_absent_systems(spec)]


def _offered(table: TableSpec, cohort: CohortSpec, mistakes: list[str]) -> list[str] | None:
    is_large = not _is_quick(table.path)
    if is_large and header_needs_whole_file(table):
        return [] if isinstance(table, EventsSpec) else None
    header = open_source(table).header
    mistakes += (lacking := [mistake for _, mistake in unmatched_names(table, header)])
    if isinstance(table, MeasurementsSpec) and table.name:
        if lacking or is_large or (table.titles and not _is_quick(table.titles)):
            return None
        return things_measured(selected(Table(Scan(table, table.roles()))), table).names
    return [] if isinstance(table, EventsSpec) else kept(table, header, cohort.date_columns())


def _is_quick(path: Path) -> bool:
    files = files_at(path)
    return files[0].exists() and sum(file.stat().st_size for file in files) <= QUICK_BYTES


def _absent_systems(spec: CohortSpec) -> Iterator[str]:
    if any(table.system_column for table in spec.events):
        return
    systems = {table.system for table in spec.events}
    ready = {f"flag {name}" for name in spec.ready_flags()}
    lists = spec.code_lists()
    lacking = [owner for owner in lists if not with_both_editions(lists[owner]).keys() & systems]
    if ready & set(lacking):
        yield "chronic_diseases, charlson and elixhauser need events with a `system` of ICD diagnoses."
    for owner in lacking:
        if owner not in ready:
            yield f"{owner}: no events table has any of its code systems."


def _records_from_the_future(analysis: Analysis, contents: Contents) -> Iterator[str]:
    """Yield a sentence for each dated table that would predict an outcome without an index date."""
    spec = contents.spec
    uses = Uses.of(analysis, spec)
    if spec.index_date or spec.before_index or spec.simulate or not uses.targets:
        return
    dated: list[LinkedSpec] = [t for t in spec.events if t.date and uses.reads_codes(spec)]
    named = with_sources(uses.features or [], spec)
    is_own = all(matching([name], [*contents.patients_columns, *spec.flags]) for name in named)
    if uses.predicts_class and (uses.features is None or not is_own):
        dated += [table for table in spec.measurements if table.time]
    if names := list(dict.fromkeys(t.path.name for t in dated if not t.before_index)):
        yield (
            f"the records of {', '.join(names)} have dates, and the later ones may follow from "
            f"'{uses.targets[0]}' and not predict it. Give cohort {analysis.cohort} an `index_date` "
            "(a date, a column, or 0 where times are days from it) or, if every record comes "
            "before the outcome, `before_index: true`."
        )


def label_mistakes(contents: Contents, named_by_analyses: list[str]) -> list[str]:
    """Return a sentence for each key under `labels` that nothing is called."""
    if contents.columns is None:
        return []
    roles = [name for table in contents.spec.tables() for name in table.roles()]
    known = [*contents.columns, *roles, *named_by_analyses]
    return list(absent(list(contents.spec.labels), known, "the cohort"))


def validation_mistakes(analysis: Analysis, name: str, contents: Contents) -> list[str]:
    """Return what a cohort lacks of the columns and tables that validation in it needs."""
    settings = dict(analysis)
    unneeded = [*settings.get("exclude", []), *settings.get("variables", []), settings.get("truth")]
    wanted = [column for column in analysis.columns() if column not in unneeded]
    return [
        *contents.lacks([*wanted, *filter(None, [settings.get("group")])], f"cohort {name}"),
        *(
            f"cohort {name} must set `{part}`."
            for part in analysis.needs()
            if part not in contents.parts
        ),
    ]


def analysis_mistakes(analysis: Analysis, contents: Contents) -> list[str]:
    """Return what is wrong with an analysis's settings, given what its cohort offers."""
    wanted = [*analysis.columns(), *(names_in(analysis.where) if analysis.where else [])]
    wanted += analysis.split.columns()
    if isinstance(analysis, Grouping) and analysis.group:
        wanted.append(analysis.group)
    if analysis.subsets:
        wanted += [*analysis.subsets.columns, *analysis.subsets.exclude]
    cohort = f"cohort {analysis.cohort}"
    return [
        *contents.lacks(wanted, cohort),
        *_records_from_the_future(analysis, contents),
        *(f"there is no file {path}." for path in analysis.files() if not path.is_file()),
        *(
            f"{analysis.method} needs `{part}`, which {cohort} does not set."
            for part in analysis.needs()
            if part not in contents.parts
        ),
    ]
