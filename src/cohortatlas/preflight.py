"""Checks of the config against the files' headers, made before any job starts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cohortatlas.cohort.formats import read_header, read_table
from cohortatlas.cohort.names import matching
from cohortatlas.cohort.spec import CohortSpec, MeasurementsSpec, TableSpec
from cohortatlas.errors import InputError, did_you_mean
from cohortatlas.expressions import names_in
from cohortatlas.settings import Analysis, Grouping
from cohortatlas.simulate.files import simulated_columns, with_simulated_tables


@dataclass(frozen=True)
class Contents:
    """What a cohort offers its analyses."""

    columns: list[str]
    parts: set[str]
    """Among age, sex, events and measurements."""


def inspect_cohort(spec: CohortSpec) -> tuple[Contents | None, list[str]]:
    """The cohort's contents, if all its files can be read, and the mistakes found."""
    mistakes: list[str] = []
    columns: list[str] = []
    if spec.simulate:
        columns = simulated_columns(spec.simulate)
        spec = with_simulated_tables(spec, folder="")
    else:
        mistakes += [f"there is no file {path}." for path in spec.files() if not path.is_file()]
        complete = not mistakes
        for table in (table for table in spec.tables() if table.path.is_file()):
            try:
                header = read_header(table)
                absent = list(_absent(table.named_columns(), header, str(table.path)))
                mistakes += absent
                columns += [] if table in spec.events else _offered(table, header, not absent)
            except InputError as error:
                mistakes.append(str(error))
                complete = False
        if not complete:
            return None, mistakes

    systems = [events.system for events in spec.events]
    for name, flag in spec.flags.items():
        mistakes += [f"flag {name}: {m}" for m in _absent(flag.sources(), columns, "the cohort")]
        if flag.codes is not None and not flag.codes.keys() & systems:
            mistakes.append(f"flag {name}: no events table has any of its code systems.")
        columns.append(name)
    present = {
        "age": spec.patients and spec.patients.age,
        "sex": spec.patients and spec.patients.sex,
        "events": spec.events,
        "measurements": spec.measurements,
    }
    return Contents(columns, {part for part, given in present.items() if given}), mistakes


def _offered(table: TableSpec, header: list[str], readable: bool) -> list[str]:
    if isinstance(table, MeasurementsSpec) and table.name and readable:
        return list(map(str, read_table(table, only=[table.name]).column(0).unique().to_pylist()))
    return header


def analysis_mistakes(analysis: Analysis, contents: Contents) -> list[str]:
    wanted = [*analysis.columns(), *(names_in(analysis.where) if analysis.where else [])]
    if isinstance(analysis, Grouping) and analysis.group:
        wanted.append(analysis.group)
    if analysis.subsets:
        wanted += [*analysis.subsets.columns, *analysis.subsets.exclude]
    cohort = f"cohort {analysis.cohort}"
    return [
        *_absent(wanted, contents.columns, cohort),
        *(f"there is no file {path}." for path in analysis.files() if not path.is_file()),
        *(
            f"{analysis.method} needs `{part}`, which {cohort} does not set."
            for part in analysis.needs()
            if part not in contents.parts
        ),
    ]


def _absent(wanted: Sequence[str], columns: Sequence[str], owner: str) -> Iterator[str]:
    for name in dict.fromkeys(wanted):
        if not matching([name], columns):
            yield f"{owner} has no column '{name}'.{did_you_mean(name, columns)}"
