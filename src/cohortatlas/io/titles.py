"""What codes are called: the built-in titles, and the user's own, among them OMOP's CONCEPT."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.cohort.code_systems import is_hierarchical, normalise
from cohortatlas.cohort.names import find
from cohortatlas.cohort.table_specs import TableSpec
from cohortatlas.cohort.terms.grouper import GROUPS, group_titles
from cohortatlas.cohort.terms.official import ICD_SYSTEMS, official
from cohortatlas.errors import InputError
from cohortatlas.io.files.formats import open_source
from cohortatlas.io.files.scan import Scan
from cohortatlas.io.files.table import Table

_STANDARD_COLUMNS = [("concept_id", "concept_name"), ("code", "description")]


@cache
def built_in_titles(system: str) -> dict[str, str]:
    """Return the titles that come with cohortatlas for a system, by code."""
    if system in ICD_SYSTEMS:
        titles = official(system)["title"]
        return dict(zip(titles.index.tolist(), titles.tolist(), strict=True))
    return group_titles() if system == GROUPS else {}


class OwnTitles:
    """A user's table of codes and titles, which may be far larger than the cohort needs."""

    def __init__(self, path: Path, encoding: str, symbols: bool = False) -> None:
        """With `symbols`, OMOP's units are called by their symbols, such as mg/dL."""
        spec = TableSpec(path=path, encoding=encoding)
        header = open_source(spec).header
        standard = ([find(name, header) or "" for name in pair] for pair in _STANDARD_COLUMNS)
        names = next(filter(all, standard), header[:2])
        if len(names) < 2:
            raise InputError(f"{path} needs two columns: codes and their titles.", public=True)
        further = [find(name, header) or "" for name in ("vocabulary_id", "concept_code")]
        names += further if symbols and all(further) else []
        table = Table(Scan(spec, names))
        self.codes, self.titles, *units = (table.raw(name).as_text().in_rows() for name in names)
        if units:
            self.titles = pc.if_else(
                pc.equal(units[0], "UCUM").fill_null(False), units[1], self.titles
            )

    def of(self, codes: Sequence[str], system: str) -> list[str | None]:
        """Return titles of normalised codes."""
        if is_hierarchical(system):
            listed = pa.array(
                [normalise(c or "", system) for c in self.codes.to_pylist()], "string"
            )
        else:
            listed = pc.utf8_upper(self.codes)
        return self.titles.take(pc.index_in(pa.array(codes, "string"), listed)).to_pylist()


def titles_of(
    entries: Sequence[tuple[str, str]], own: OwnTitles | None = None
) -> dict[tuple[str, str], str]:
    """Return the titles of those systems and codes that have one: the user's own, or the built-in."""
    titles: dict[tuple[str, str], str] = {}
    for system in dict.fromkeys(system for system, _ in entries):
        codes = [code for other, code in entries if other == system]
        found = own.of(codes, system) if own else map(built_in_titles(system).get, codes)
        titles |= {(system, code): title for code, title in zip(codes, found, strict=True) if title}
    return titles
