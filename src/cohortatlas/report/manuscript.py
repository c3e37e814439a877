"""An analysis as a Word document: Methods, results, tables and captioned figures."""

import re
import zipfile
from collections.abc import Sequence
from copy import deepcopy
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import docx
from docx.document import Document
from docx.enum.section import WD_ORIENT, WD_SECTION
from docx.opc.packuri import PackURI
from docx.opc.pkgwriter import PackageWriter
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt, RGBColor
from docx.text.paragraph import Paragraph

from cohortatlas.describe.findings import Caption, Findings, Table
from cohortatlas.report.layouts import laid_out

FILE = "manuscript.docx"
MAX_ROWS, MAX_COLUMNS = 120, 16
"""A larger table is a supplement, in its CSV file."""
WIDEST, TALLEST = Inches(6.5), Inches(7.8)
_EPOCH = datetime(1980, 1, 1)


def write_manuscript(
    title: str,
    findings: Findings,
    figures: Sequence[tuple[Path, Caption]],
    notes: Sequence[str],
    path: Path,
) -> None:
    """Write the document. `figures` are PNG files, and `notes` end its Methods."""
    document = _blank(title)
    document.add_heading(_text(title), 0)
    document.add_heading("Methods")
    for paragraph in (findings.methods, " ".join(notes)):
        document.add_paragraph(_text(paragraph))
    document.add_heading("Results")
    for paragraph in filter(None, (findings.analysed, findings.answer)):
        document.add_paragraph(_text(paragraph))
    document.add_heading("How far to trust the results", 2)
    for point in findings.trust:
        document.add_paragraph(_text(point), "List Bullet")
    if figures:
        document.add_heading("Figures").paragraph_format.page_break_before = True
    for number, (picture, caption) in enumerate(figures, start=1):
        _add_figure(document, picture)
        _caption(document, f"Figure {number}.", caption.caption)
    _add_tables(document, findings.tables)
    _save(document, path)


def _blank(title: str) -> Document:
    document = docx.Document()
    properties = document.core_properties
    properties.title, properties.author, properties.comments = _text(title), "", ""
    for side in ("left", "right", "top", "bottom"):
        setattr(document.sections[0], f"{side}_margin", Inches(1))
    document.styles["Normal"].font.size = Pt(11)
    caption = document.styles["Caption"].font
    caption.bold, caption.color.rgb = False, RGBColor(0, 0, 0)
    cells = document.styles.add_style("Table Text", document.styles["Normal"].type)
    cells.font.size, cells.paragraph_format.space_after = Pt(8), Pt(1)
    return document


def _add_figure(document: Document, picture: Path) -> None:
    shape = document.add_picture(str(picture), width=WIDEST)
    if shape.height > TALLEST:
        shape.width, shape.height = int(shape.width * TALLEST / shape.height), TALLEST
    document.paragraphs[-1].paragraph_format.keep_with_next = True


def _add_tables(document: Document, tables: Sequence[Table]) -> None:
    section = document.add_section(WD_SECTION.NEW_PAGE)
    section.orientation = WD_ORIENT.LANDSCAPE
    section.page_width, section.page_height = section.page_height, section.page_width
    document.add_heading("Tables")
    number, supplements = 0, []
    for table in tables:
        columns = laid_out(table) if table.on_page and len(table.rows) else []
        is_large = columns and (len(columns) > MAX_COLUMNS or len(columns[0].cells) > MAX_ROWS)
        if not columns or (is_large and table.name != "table_one"):
            supplements.append(table)
            continue
        number += 1
        heading = _caption(document, f"Table {number}.", table.caption).paragraph_format
        heading.keep_with_next, heading.space_before = True, Pt(14)
        texts = [
            [c.heading, *(f"{v} {i}".strip() for v, i in zip(c.cells, c.intervals, strict=True))]
            for c in columns
        ]
        _add_table(document, texts)
    document.add_heading("Supplementary tables", 2)
    for table in supplements:
        document.add_paragraph(_text(f"tables/{table.name}.csv: {table.caption}"), "List Bullet")


def _add_table(document: Document, columns: list[list[str]]) -> None:
    """Add a table whose columns are as wide as their texts ask, and whose header repeats."""
    grid = document.add_table(1, len(columns), "Light Shading")
    # Rules above and below, as journals have them, without the style's bands and bold first column.
    look = grid._tbl.tblPr.find(qn("w:tblLook"))
    for name, value in (("noHBand", "1"), ("firstColumn", "0"), ("val", "0620")):
        look.set(qn(f"w:{name}"), value)
    grid.autofit, style = False, document.styles["Table Text"]
    asked = [min(max(*map(len, own[1:]), *map(len, own[0].split())), 45) + 3 for own in columns]
    widths = [Inches(min(9 / sum(asked), 0.08) * letters) for letters in asked]
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = width
    for cell, width in zip(grid.rows[0].cells, widths, strict=True):
        cell.text, cell.width = "", width
        cell.paragraphs[0]._p.style = style.style_id
    # Copying a blank row is several times quicker than setting up each cell.
    grid._tbl.remove(blank := grid.rows[0]._tr)
    for texts in zip(*columns, strict=True):
        grid._tbl.append(row := deepcopy(blank))
        for run, text in zip(list(row.iter(qn("w:r"))), texts, strict=True):
            run.text = _text(text)
    grid.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))


def _caption(document: Document, number: str, text: str) -> Paragraph:
    paragraph = document.add_paragraph(style="Caption")
    paragraph.add_run(number).bold = True
    paragraph.add_run(f" {_text(text)}")
    return paragraph


def _text(text: str) -> str:
    """Return the text without backticks, and without the control characters that XML forbids."""
    return re.sub(r"[`\x00-\x08\x0b\x0c\x0e-\x1f]", "", text)


def _save(document: Document, path: Path) -> None:
    """Save as `Document.save` does, but with fixed dates, so that reruns give the same bytes.

    Pictures are already compressed, and doing so again would take most of the time.
    """

    def write(name: PackURI, content: bytes) -> None:
        entry = zipfile.ZipInfo(name.membername, _EPOCH.timetuple()[:6])
        method = zipfile.ZIP_STORED if name.ext == "png" else zipfile.ZIP_DEFLATED
        archive.writestr(entry, content, method, compresslevel=1)

    package = document.part.package
    writer: Any = SimpleNamespace(write=write)
    with zipfile.ZipFile(path, "w") as archive:
        PackageWriter._write_content_types_stream(writer, package.parts)
        PackageWriter._write_pkg_rels(writer, package.rels)
        PackageWriter._write_parts(writer, package.parts)
