"""What codes are called: the official ICD titles, and the user's own."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.cohort.code_systems import is_hierarchical, normalise
from cohortatlas.cohort.names import find
from cohortatlas.cohort.table_specs import TableSpec
from cohortatlas.errors import InputError
from cohortatlas.io.files.formats import open_source
from cohortatlas.io.files.scan import Scan
from cohortatlas.io.files.table import Table

ICD_TITLES = Path(__file__).with_name("icd_titles.parquet")
ICD_SYSTEMS = ("icd9cm", "icd10cm")
_STANDARD_COLUMNS = [("concept_id", "concept_name"), ("code", "description")]


@cache
def official(system: str) -> pd.DataFrame:
    """Return, by code, its `title` and whether it is `complete`, with no finer code under it."""
    return pd.read_parquet(ICD_TITLES, filters=[("system", "==", system)]).set_index("code")


class OwnTitles:
    """A user's table of codes and titles, which may be far larger than the cohort needs."""

    def __init__(self, path: Path, encoding: str) -> None:
        spec = TableSpec(path=path, encoding=encoding)
        header = open_source(spec).header
        standard = ([find(name, header) or "" for name in pair] for pair in _STANDARD_COLUMNS)
        names = next(filter(all, standard), header[:2])
        if len(names) < 2:
            raise InputError(f"{path} needs two columns: codes and their titles.", public=True)
        table = Table(Scan(spec, names))
        self.codes, self.titles = (table.raw(name).as_text().in_rows() for name in names)

    def of(self, codes: Sequence[str], system: str) -> list[str | None]:
        """Return titles of normalised codes."""
        if is_hierarchical(system):
            listed = pa.array(
                [normalise(c or "", system) for c in self.codes.to_pylist()], "string"
            )
        else:
            listed = pc.utf8_upper(self.codes)
        return self.titles.take(pc.index_in(pa.array(codes, "string"), listed)).to_pylist()
