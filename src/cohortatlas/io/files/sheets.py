"""Excel and OpenDocument workbooks. Cells become the text that a clean CSV file would hold."""

from dataclasses import replace

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError

from cohortatlas.cohort.names import find
from cohortatlas.cohort.table_specs import TableSpec
from cohortatlas.errors import InputError
from cohortatlas.io.files.source import SAMPLE_ROWS, Source, from_columns, header_position

# A spreadsheet keeps 15 digits. Longer numbers stay in scientific notation, as damaged ids do.
_EXACT_BELOW = 1e15


def open_sheet(spec: TableSpec) -> Source:
    """Open a sheet of a workbook."""
    try:
        book = CalamineWorkbook.from_path(spec.path)
        name = find(spec.sheet, book.sheet_names) if spec.sheet else book.sheet_names[0]
        if name is None:
            names = ", ".join(book.sheet_names)
            raise InputError(
                f"{spec.path} has no sheet '{spec.sheet}'. It has: {names}.",
                public=f"{spec.path.name} has no sheet '{spec.sheet}'.",
            )
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError as error:
        raise InputError(
            f"Cannot read {spec.path}: {error}", public=f"Cannot read {spec.path.name}."
        ) from error
    if not cells:
        raise InputError(
            f"{spec.path}: the sheet '{name}' is empty. Choose another with `sheet`.",
            public=f"{spec.path.name}: the sheet is empty.",
        )
    rows = [list(map(cell_text, row)) for row in cells]
    position = header_position(rows[:SAMPLE_ROWS], spec)
    columns = [pa.array(column[1:], "string") for column in zip(*rows[position:], strict=True)]
    return replace(from_columns(rows[position], columns, position + 2), sheets=book.sheet_names)


def cell_text(cell: object) -> str:
    """Return a spreadsheet's cell as text."""
    if isinstance(cell, CellError):
        return cell.value
    if not isinstance(cell, float):
        return str(cell)
    if abs(cell) >= _EXACT_BELOW:
        return f"{cell:.14e}"
    text = str(int(cell)) if cell.is_integer() else repr(cell)
    # A stored 1.234 has a decimal point for certain; a fourth decimal shows it.
    return text + "0" if text[-4:-3] == "." else text
