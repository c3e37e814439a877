"""What became of a cohort's files: rows kept and dropped, columns' types and missing values."""

from dataclasses import asdict, fields

import pandas as pd

from cohortatlas.describe.findings import Count, Findings, Table
from cohortatlas.describe.marks import counted, named
from cohortatlas.io.notes import KEPT, ChangeNote, ColumnNote, Notes, SystemNote, Tally


def data_findings(notes: Notes, *, private: bool) -> Findings:
    """Return a cohort's section of the data page, before disclosure control.

    Only the `private` one quotes the cells that could not be read.
    """
    tables = [
        _rows_table(notes.tallies),
        _columns_table(notes.columns),
        _changes_table(notes.changes),
        _systems_table(notes.systems),
    ]
    if private:
        tables.append(_malformed_table(notes))
    people = counted(notes.n_people, notes.n_people)
    visits = f"{counted(notes.n_rows, notes.n_people)} visits by {people} people"
    return Findings(
        answer=f"The cohort has {visits if notes.n_rows > notes.n_people else f'{people} patients'}.",
        trust=[*notes.remarks, *notes.cautions, *(notes.faults.values() if private else [])],
        methods="",
        summary={},
        tables=[table for table in tables if len(table.rows)],
    )


def _rows_table(tallies: list[Tally]) -> Table:
    rows = []
    for tally in tallies:
        rows.append((tally.table, "read", sum(tally.fates.values()), tally.people_read))
        for fate in sorted(tally.fates, key=lambda fate: fate != KEPT):
            words = fate if fate == KEPT else f"dropped: {fate}"
            rows.append((tally.table, words, tally.fates[fate], tally.people[fate]))
    frame = pd.DataFrame(rows, columns=["table", "fate", "rows", "_people"])
    caption = "Rows read, kept and dropped. A dropped row is counted under its first reason."
    return Table("rows", caption, frame, (Count("rows", "_people"),))


def _columns_table(columns: list[ColumnNote]) -> Table:
    noted = pd.DataFrame(map(asdict, columns), columns=[f.name for f in fields(ColumnNote)])
    frame = noted[["table", "name", "type", "use", "rows", "missing"]].assign(
        share_missing=noted["missing"] / noted["rows"],
        _people=noted["people"],
        _missing=noted["people_missing"],
        _known=noted["people_known"],
        # That a test was done at all tells of those who had it.
        _holders=noted["people_known"].where(noted["is_measured"], noted["people"]),
    )
    counts = (
        Count("rows", "_people"),
        Count("missing", "_missing", of="rows", others="_known", rates=("share_missing",)),
    )
    caption = (
        "Each column's type and missing values among the rows kept. To change a type, declare it "
        "under types. The shared report leaves out measurements that few people have."
    )
    frame = frame.rename(columns={"name": "column"})
    return Table("columns", caption, frame, counts, rows_rest_on="_holders")


def _changes_table(changes: list[ChangeNote]) -> Table:
    rows = [
        (
            c.table,
            named(c.column, c.people) if c.is_measured else c.column,
            c.what,
            c.cells,
            c.people,
        )
        for c in changes
    ]
    frame = pd.DataFrame(rows, columns=["table", "column", "cells_were", "cells", "_people"])
    caption = (
        "Cells that were not read as they were written. To read them otherwise, list them under "
        "recode or not_missing."
    )
    return Table("changed_cells", caption, frame, (Count("cells", "_people"),))


def _systems_table(systems: list[SystemNote]) -> Table:
    rows = [(system.name, system.codes, system.titled_codes, system.people) for system in systems]
    frame = pd.DataFrame(rows, columns=["system", "distinct_codes", "with_a_title", "_people"])
    return Table("code_systems", "The codes in use, by system.", frame, rows_rest_on="_people")


def _malformed_table(notes: Notes) -> Table:
    rows = [(table, *cell) for table, cells in notes.malformed.items() for cell in cells.items()]
    frame = pd.DataFrame(rows, columns=["table", "cell", "rows"])
    return Table("invalid_codes", "The commonest cells that are not well-formed codes.", frame)
