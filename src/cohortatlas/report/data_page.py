"""What became of a cohort's files: rows kept and dropped, columns' types and gaps."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path

import pandas as pd

from cohortatlas.describe.findings import Basis, Count, Findings, Table, counted
from cohortatlas.io.notes import KEPT, ColumnNote, Notes, Tally
from cohortatlas.report.files import write_tables
from cohortatlas.report.page import Section, render
from cohortatlas.results.counts import fewest
from cohortatlas.results.disclosure import complete, disclose


def write_data_page(
    notes: Mapping[str, Notes],
    is_simulated: Mapping[str, bool],
    folder: Path | str,
    *,
    private: bool,
) -> None:
    """A page with a section for each cohort, and its tables as CSV files."""
    sections = []
    for name, own in notes.items():
        findings = data_findings(own, private=private)
        write_tables(findings, Path(folder, name, "tables"), simulated=is_simulated[name])
        sections.append(Section(name, "", name, is_simulated[name], findings, []))
    render("data.html", Path(folder, "index.html"), sections=sections, private=private)


def data_findings(notes: Notes, *, private: bool) -> Findings:
    """Unless it is private, the result has passed disclosure control."""
    tallies = [tally for tally in notes.tallies if private or not tally.is_private]
    tables = [_rows_table(tallies), _columns_table(notes.columns)]
    if private:
        tables.append(_malformed_table(notes))
    findings = Findings(
        answer=f"The cohort has {counted(notes.n_patients)} patients or visits.",
        trust=[*notes.remarks, *(notes.faults.values() if private else [])],
        methods="",
        summary={},
        tables=[table for table in tables if len(table.rows)],
    )
    return complete(findings) if private else disclose(findings)


def _rows_table(tallies: list[Tally]) -> Table:
    rows = []
    for tally in tallies:
        # A total gives away its smallest part.
        rows.append(
            (tally.table, "read", sum(tally.fates.values()), fewest([*tally.fates.values()]))
        )
        rows.append((tally.table, KEPT, tally.fates[KEPT], 0))
        rows += [(tally.table, f"dropped: {f}", n, 0) for f, n in tally.fates.items() if f != KEPT]
    frame = pd.DataFrame(rows, columns=["table", "fate", "rows", "smallest_part"])
    caption = "Rows read, kept and dropped. A dropped row is counted under its first reason."
    return Table("rows", caption, frame, (Count("rows", people="smallest_part"),))


def _columns_table(columns: list[ColumnNote]) -> Table:
    frame = pd.DataFrame(map(asdict, columns), columns=[f.name for f in fields(ColumnNote)])
    frame["percent_gaps"] = (100 * frame["gaps"] / frame["rows"]).astype(float).round(1)
    counts = (
        Count("rows", adds_up_within=(("table",),)),
        Count("gaps", of="rows", derived=("percent_gaps",)),
    )
    caption = (
        "Each column's type and gaps among the rows kept. To change a type, declare it under types."
    )
    return Table(
        "columns", caption, frame.rename(columns={"name": "column"}), counts, (Basis("rows"),)
    )


def _malformed_table(notes: Notes) -> Table:
    rows = [(table, *cell) for table, cells in notes.malformed.items() for cell in cells.items()]
    frame = pd.DataFrame(rows, columns=["table", "cell", "rows"])
    return Table("invalid_codes", "The commonest cells that are not well-formed codes.", frame)
