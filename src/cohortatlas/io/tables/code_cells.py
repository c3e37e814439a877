"""A table's code columns, as positions in a list of normalised codes."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from cohortatlas.cohort.code_systems import is_hierarchical, is_well_formed, normalise, system_named
from cohortatlas.cohort.names import key, matching
from cohortatlas.cohort.table_specs import EventsSpec, setting_for
from cohortatlas.errors import InputError
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table
from cohortatlas.io.titles import official

MAX_CODES = 1_000_000
BLANK, MALFORMED, NO_SYSTEM, FIRST_PLACEHOLDER = -1, -2, -3, -4
_VERSIONS = {"9": "icd9cm", "09": "icd9cm", "10": "icd10cm"}
_ZEROS_LOST = (
    "ICD-9 codes such as {value} have lost their leading zeros, and without dots they cannot be "
    "restored. Export the column again as text."
)


@dataclass(frozen=True)
class CodeCells:
    entries: dict[tuple[str, str], int] = field(default_factory=dict)
    """The position of each system and code."""
    columns: list[np.ndarray] = field(default_factory=list)
    """For each code column, each row's position; negative where the cell holds no code."""
    malformed: Counter[str] = field(default_factory=Counter)


def read_code_cells(table: Table, spec: EventsSpec, not_codes: list[str]) -> CodeCells:
    """Read a table's code columns, normalising each code and noting cells without one."""
    others = matching([spec.link, spec.date or "", spec.system_column or ""], table.names)
    names = [name for name in matching(spec.code, table.names) if name not in others]
    columns = [table.column(name).as_text() for name in names]
    if (size := max((len(cells.values) for cells in columns), default=0)) > MAX_CODES:
        raise InputError(
            f"{spec.path} has {size:,} distinct codes; the limit is {MAX_CODES:,}. Check `code`.",
            public=f"{spec.path.name} has over {MAX_CODES:,} distinct codes.",
        )
    placeholders = {key(word): FIRST_PLACEHOLDER - n for n, word in enumerate(not_codes)}
    found = CodeCells(columns=[np.full(table.n_rows, BLANK, np.int32) for _ in columns])
    for system, rows in _rows_by_system(table, spec).items():
        parts = [cells if rows is None else cells.take(rows) for cells in columns]
        written = [[w or "" for w in cells.values.to_pylist()] for cells in parts]
        fates = {w: placeholders.get(key(w).removesuffix(".0")) for ws in written for w in ws}
        fates[""] = BLANK
        codes = {w: normalise(w, system) for w, fate in fates.items() if fate is None}
        if system == "icd9cm":
            codes = _icd9_codes(list(codes), parts, table, spec)
        elif not is_hierarchical(system):
            codes = {w: re.sub(r"^(\d+)\.0$", r"\1", code) for w, code in codes.items()}
        for word, code in codes.items():
            if system and is_well_formed(code, system):
                fates[word] = found.entries.setdefault((system, code), len(found.entries))
            else:
                fates[word] = MALFORMED if system else NO_SYSTEM
        for column, cells, words in zip(found.columns, parts, written, strict=True):
            positions = np.array([fates[word] for word in words], np.int32)
            column[slice(None) if rows is None else rows] = cells.spread(positions)
            if len(bad := np.flatnonzero(positions == MALFORMED)):
                counts = cells.counts()
                found.malformed.update({words[n]: int(counts[n]) for n in bad})
    return found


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
    words: list[str], columns: list[Cells], table: Table, spec: EventsSpec
) -> dict[str, str]:
    """`38` can only be 038 in a dotted column; in an undotted one it may also be 003.8."""
    # 25000.0 is an undotted code that was saved as a decimal number.
    as_floats = any(re.fullmatch(r"\d{4,5}\.0", word) for word in words)
    bare = {word: word.removesuffix(".0") if as_floats else word for word in words}
    dotted = spec.dotted
    if dotted is None:
        table.inferred["dotted"] = dotted = any(re.search(r"\d[.,]\d", w) for w in bare.values())
    short = [word for word in words if re.fullmatch(r"\d{1,2}", bare[word])]
    codes = {word: normalise(bare[word], "icd9cm") for word in words}
    damaged = [] if dotted else short or (_shifted(codes) if spec.dotted is None else [])
    for cells in columns if damaged else []:
        if (is_damaged := np.isin(cells.values.fill_null("").to_numpy(), damaged)).any():
            cells.refuse(is_damaged, _ZEROS_LOST)
    return codes | {word: bare[word].zfill(3) for word in short}


def _shifted(codes: dict[str, str]) -> list[str]:
    """Among complete codes, of which none starts with 0: those that need a 0 to be complete."""
    if any(code.startswith("0") for code in codes.values()):
        return []
    titles = official("icd9cm")
    complete = set(titles.index[titles["complete"]])
    others = {word: code for word, code in codes.items() if code not in complete}
    shifted = [w for w, code in others.items() if {"0" + code, "00" + code} & complete]
    return (
        shifted if len(shifted) > max(2, len(others) / 2) and len(others) < len(codes) / 5 else []
    )
