"""A table's code columns, as positions in a list of normalised codes."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cohortatlas.cohort.code_systems import (
    DIAGNOSES,
    TENTH_REVISION,
    is_hierarchical,
    is_well_formed,
    normalise,
    system_named,
)
from cohortatlas.cohort.names import key, matching
from cohortatlas.cohort.table_specs import EventsSpec, setting_for
from cohortatlas.cohort.terms.official import official
from cohortatlas.errors import InputError
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table
from cohortatlas.io.titles import built_in_titles

MAX_CODES = 1_000_000
BLANK, MALFORMED, NO_SYSTEM, UNMAPPED, UNCONFIRMED, FIRST_PLACEHOLDER = range(-1, -7, -1)
OMOP_SYSTEMS = ("condition", "drug", "procedure", "visit")
_VERSIONS = {"9": "icd9cm", "09": "icd9cm", "10": "icd10cm"}
_TENTH_E_CODE = re.compile(r"[Ee]\d\d[.,]")
_NINTH_E_CODE = re.compile(r"[Ee]\d{3}[.,]\d")
"""Without its dot, E849.0 would pass for cystic fibrosis."""
_ROUNDED = re.compile(r"\d([.,]\d+)?[Ee]\+\d+$")
"""What a spreadsheet makes of a long code, such as SNOMED's."""
_MARKED = re.compile(r"([A-Z]\d\d[.,]?[\d-]{0,2}[†*+!]?)(\s*)([GVZA]?)\s*[RLB]?", re.IGNORECASE)
"""A German code with its certainty (confirmed, suspected, past or excluded) and its side."""
_TEXT_AFTER = re.compile(r"\d\S*\s+[^\W\d]|\.\d+\s+\d")
"""Without its space, such text would pass for more of the code."""
_ZEROS_LOST = (
    "ICD-9 codes such as {value} have lost their leading zeros, and without dots they cannot be "
    "restored. Export the column again as text."
)
_PROCEDURES = (
    "codes such as {value} are procedures, and would be misread as diagnoses. Set `system: icd9proc` "
    "or, beside `system_column`, `systems: {9: icd9proc, 10: icd10pcs}`."
)


@dataclass(frozen=True)
class CodeColumn:
    """One column's cells, each of which may hold several codes."""

    name: str
    size: int
    parts: list[tuple[np.ndarray | None, Cells, np.ndarray]] = field(default_factory=list)
    """For each system: its rows, their cells, and the positions of each value's codes."""

    def layers(self) -> Iterator[np.ndarray]:
        """Yield each row's first code, then its second, and so on; negative where there is none."""
        for layer in range(max((places.shape[1] for *_, places in self.parts), default=1)):
            if len(self.parts) == 1 and self.parts[0][0] is None:
                yield self.parts[0][1].spread(self.parts[0][2][:, layer])
                continue
            column = np.full(self.size, BLANK, np.int32)
            for rows, cells, places in self.parts:
                if layer < places.shape[1]:
                    column[rows] = cells.spread(places[:, layer])
            yield column


@dataclass(frozen=True)
class CodeCells:
    entries: dict[tuple[str, str], int] = field(default_factory=dict)
    """The position of each system and code."""
    columns: list[CodeColumn] = field(default_factory=list)
    malformed: Counter[str] = field(default_factory=Counter)


def read_code_cells(table: Table, spec: EventsSpec, not_codes: list[str]) -> CodeCells:
    """Read a table's code columns, normalising each code and noting cells without one."""
    others = matching([spec.link, *spec.dates(), spec.system_column or ""], table.names)
    names = [name for name in matching(spec.code, table.names) if name not in others]
    columns = [table.column(name, real=matching(["?"], not_codes)).as_text() for name in names]
    if (size := max((len(cells.values) for cells in columns), default=0)) > MAX_CODES:
        raise InputError(
            f"{spec.path} has {size:,} distinct codes; the limit is {MAX_CODES:,}. Check `code`.",
            public=f"{spec.path.name} has over {MAX_CODES:,} distinct codes.",
        )
    found = CodeCells(columns=[CodeColumn(name, table.n_rows) for name in names])
    for system, rows in _rows_by_system(table, spec).items():
        parts = [cells if rows is None else cells.take(rows) for cells in columns]
        written = [[w or "" for w in cells.values.to_pylist()] for cells in parts]
        distinct = dict.fromkeys(w for ws in written for w in ws)
        odd = (w for w in distinct if spec.code_separator or not w.replace(".", "").isalnum())
        pieces = {word: _pieces(word, system, spec) for word in odd}
        words = [w for w in distinct if w not in pieces] + [w for ws in pieces.values() for w in ws]
        fates = _codes(words, system, not_codes, parts, table, spec)
        for word, code in fates.items():
            if isinstance(code, str):
                fates[word] = found.entries.setdefault((system, code), len(found.entries))
        for column, cells, own in zip(found.columns, parts, written, strict=True):
            split = {n: pieces[word] for n, word in enumerate(own) if word in pieces}
            places = np.full((len(own), max(map(len, split.values()), default=1)), BLANK, np.int32)
            places[:, 0] = [fates.get(word, BLANK) for word in own]
            for n, several in split.items():
                places[n, : len(several)] = [fates[word] for word in several]
            column.parts.append((rows, cells, places))
            if len(bad := np.flatnonzero((places == MALFORMED).any(axis=1))):
                counts = cells.counts()
                found.malformed.update({own[n]: int(counts[n]) for n in bad})
    return found


def _codes(
    words: list[str],
    system: str,
    not_codes: list[str],
    columns: list[Cells],
    table: Table,
    spec: EventsSpec,
) -> dict[str, Any]:
    """Return each word's normalised code, or else the number that says why it has none."""
    placeholders = {key(word): FIRST_PLACEHOLDER - n for n, word in enumerate(not_codes)}
    placeholders |= {"": BLANK} | ({"0": UNMAPPED} if system in OMOP_SYSTEMS else {})
    fates: dict[str, Any] = {w: placeholders.get(key(w).removesuffix(".0")) for w in words}
    codes = {w: normalise(w, system) for w, fate in fates.items() if fate is None}
    if system in DIAGNOSES and spec.edition > 2:
        codes, unread = _without_marks(codes, system, table, spec)
        fates |= unread
    if system == "icd9cm":
        if spec.edition > 1:
            _refuse(_procedures(codes), columns, _PROCEDURES)
        codes = _icd9_codes(codes, columns, table, spec)
    elif system == "icd9proc":
        _refuse(_shifted(codes, system), columns, _ZEROS_LOST)
    elif system == "icd10pcs" and spec.edition > 2:
        codes = _pcs_codes(codes)
    elif not is_hierarchical(system):
        codes = {w: re.sub(r"^(\d+)\.0$", r"\1", code) for w, code in codes.items()}
    is_lenient = spec.edition == 1 or system != "icd9cm"
    mistaken = _NINTH_E_CODE if system in TENTH_REVISION else _ROUNDED
    for word, code in codes.items():
        is_code = is_well_formed(code, system) and (is_lenient or _fits(word, system))
        is_code = is_code and not (spec.edition > 2 and mistaken.match(word))
        fates[word] = NO_SYSTEM if not system else code if is_code else MALFORMED
    return fates


def _without_marks(
    codes: dict[str, str], system: str, table: Table, spec: EventsSpec
) -> tuple[dict[str, str], dict[str, int]]:
    """Return the diagnoses that count, and the fates of those that the text after them rules out."""
    are_marked = spec.certainty_marks
    if are_marked is None and system in TENTH_REVISION:
        # Without a space, I21.4A may be a Swedish code. A German file has mostly G.
        confirmed = len(re.findall(r"G(?<=[\d-]G)", " ".join(codes.values())))
        are_marked = table.inferred["certainty_marks"] = confirmed > len(codes) / 3
    if not are_marked and len("".join(codes).split()) < 2:
        return codes, {}
    kept, fates = dict(codes), {}
    for word in (word for word in codes if are_marked or len(word.split()) > 1):
        marks = _MARKED.fullmatch(word) if system in TENTH_REVISION else None
        if marks and (marks[2] or marks[3]):
            kept[word] = normalise(marks[1], system)
            if marks[3].upper() not in ("", "G"):
                fates[word] = UNCONFIRMED
        elif _TEXT_AFTER.search(word):
            fates[word] = MALFORMED
    return {word: code for word, code in kept.items() if word not in fates}, fates


def _fits(word: str, system: str) -> bool:
    """Return False for an ICD-10 code such as E11.9, which without its dot would pass for ICD-9."""
    return system != "icd9cm" or not _TENTH_E_CODE.match(word)


def _pieces(cell: str, system: str, spec: EventsSpec) -> list[str]:
    """Return the codes in a cell. A code's twin in the other ICD version adds nothing to it."""
    if spec.code_separator:
        return [piece.strip() for piece in cell.split(spec.code_separator)]
    if not is_hierarchical(system) or spec.edition == 1:
        return [cell]

    def is_code(word: str, systems: tuple[str, ...] = (system,)) -> bool:
        return any(is_well_formed(normalise(word, s), s) and _fits(word, s) for s in systems)

    either = DIAGNOSES if system in DIAGNOSES else (system,)
    # A spreadsheet may have put a comma or a space for the dot.
    if re.fullmatch(r"\w+[, ]\d+", cell) and is_code(cell):
        return [cell]
    pieces: list[str] = []
    for piece in filter(None, map(str.strip, re.split(r"""[,;|/&\[\]{}'"\n]""", cell))):
        words = [word for word in re.split(r"[\s+†]+", piece) if word]
        pieces += words if all(is_code(word, either) for word in words) else [piece]
    if not any(map(is_code, pieces)):
        return [cell if pieces else ""]
    return [piece for piece in pieces if is_code(piece) or not is_code(piece, either)]


def _rows_by_system(table: Table, spec: EventsSpec) -> dict[str, np.ndarray | None]:
    """A row's system is what the file says, and is never guessed from its code."""
    if not spec.system_column:
        return {spec.system: None}
    cells = table.column(spec.system_column).as_text()
    words = [(word or "").removesuffix(".0") for word in cells.values.to_pylist()]
    systems = np.array(
        [setting_for(w, spec.systems) or _VERSIONS.get(w) or system_named(key(w)) for w in words],
        str,
    )
    if (is_unclear := np.char.isdigit(systems)).any():
        cells.refuse(is_unclear, "say under `systems` which code system {value} stands for.")
    return {str(s): np.flatnonzero(cells.spread(systems == s)) for s in np.unique(systems)}


def _icd9_codes(
    codes: dict[str, str], columns: list[Cells], table: Table, spec: EventsSpec
) -> dict[str, str]:
    """`38` can only be 038 in a dotted column; in an undotted one it may also be 003.8."""
    # 25000.0 is an undotted code that was saved as a decimal number.
    floats = [word for word in codes if word.endswith(".0")]
    bare = {word: word for word in codes}
    if any(re.fullmatch(r"\d{4,5}\.0", word) for word in floats):
        bare |= {word: word[:-2] for word in floats}
        codes = codes | {word: normalise(bare[word], "icd9cm") for word in floats}
    dotted = spec.dotted
    if dotted is None:
        table.inferred["dotted"] = dotted = any(re.search(r"\d[.,]\d", w) for w in bare.values())
    short = [word for word, own in bare.items() if len(own) < 3 and own.isdecimal()]
    damaged = [] if dotted else short or (_shifted(codes, "icd9cm") if spec.dotted is None else [])
    _refuse(damaged, columns, _ZEROS_LOST)
    return codes | {word: bare[word].zfill(3) for word in short}


def _pcs_codes(codes: dict[str, str]) -> dict[str, str]:
    """Restore the leading zeros of all-digit codes among whole ones. A dot marks another system."""
    are_whole = sum(len(code) == 7 for code in codes.values()) > len(codes) / 2
    return {
        word: "" if "." in word else code.zfill(7) if are_whole and _is_cut(code) else code
        for word, code in codes.items()
    }


def _is_cut(code: str) -> bool:
    return bool(re.fullmatch(r"[1-9]\d{4,5}", code))


def _refuse(words: list[str], columns: list[Cells], problem: str) -> None:
    """Raise an error at the first cell that holds one of these words."""
    pattern = rf"(^|[^\w.])({'|'.join(map(re.escape, words[:50]))})($|[^\w.])"
    for cells in columns if words else []:
        if (is_bad := cells.matches(pattern)).any():
            cells.refuse(is_bad, problem)


def _procedures(codes: dict[str, str]) -> list[str]:
    """Return the codes that exist only as procedures, if they outnumber those of diagnoses."""
    diagnoses = built_in_titles("icd9cm")
    others = [word for word, code in codes.items() if code not in diagnoses]
    if len(others) < max(2, len(codes) / 5):
        return []
    operations = built_in_titles("icd9proc")
    found = [word for word in others if normalise(word, "icd9proc") in operations]
    if len(found) <= max(1, 2 * (len(others) - len(found))):
        return []
    unfit = sum(normalise(word, "icd9proc") not in operations for word in codes)
    return found if len(found) > 2 * unfit else []


def _shifted(codes: dict[str, str], system: str) -> list[str]:
    """Among complete codes, of which none starts with 0: those that need a 0 to be complete."""
    if any(code.startswith("0") for code in codes.values()):
        return []
    titles = official(system)
    complete = set(titles.index[titles["complete"]])
    others = {word: code for word, code in codes.items() if code not in complete}
    shifted = [w for w, code in others.items() if {"0" + code, "00" + code} & complete]
    return (
        shifted if len(shifted) > max(2, len(others) / 2) and len(others) < len(codes) / 5 else []
    )
