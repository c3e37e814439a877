"""What codes are called: the built-in titles, and the user's own, among them OMOP's CONCEPT."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from cohortatlas.cohort.code_systems import is_hierarchical, normalise
from cohortatlas.cohort.names import find
from cohortatlas.cohort.table_specs import TableSpec
from cohortatlas.cohort.terms.grouper import GROUPS, group_titles
from cohortatlas.cohort.terms.official import ICD_SYSTEMS, official
from cohortatlas.errors import InputError
from cohortatlas.io.files.formats import open_source
from cohortatlas.io.files.scan import Scan
from cohortatlas.io.files.table import Table
from cohortatlas.stats.counting import people_with

_STANDARD_COLUMNS = [("concept_id", "concept_name"), ("code", "description")]
MIN_EXAMPLE_PEOPLE = 11
"""A code that fewer people have says more about them than about its group."""


def built_in_titles(system: str) -> pd.Series | dict[str, str]:
    """Return the titles that come with cohortatlas for a system, by code."""
    if system in ICD_SYSTEMS:
        return official(system)["title"]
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


def titled_members(
    entries: Sequence[tuple[str, str]],
    groups: Sequence[tuple[str, str]],
    present: sparse.csr_array,
    people: np.ndarray,
    own: OwnTitles | None,
) -> pd.DataFrame:
    """Return the `title` of each entry that was cut or grouped, and the key of its `group`.

    Those with a title of the user's own also have the number of their `people`.
    """
    members = pd.DataFrame(entries, columns=["system", "code"], dtype="str")
    members["group"] = pd.array([":".join(group) for group in groups], "str")
    members = members.assign(title=pd.Series(dtype="str"), people=0)
    is_rolled_up = members["system"] + ":" + members["code"] != members["group"]
    holders = people_with(present, people) if own and is_rolled_up.any() else None
    for system, codes in members[is_rolled_up].groupby("system")["code"]:
        found = codes.map(built_in_titles(str(system))).astype("str")
        if own and holders is not None:
            theirs = pd.Series(own.of(codes.tolist(), str(system)), codes.index, dtype="str")
            members.loc[codes.index, "people"] = holders[codes.index] * theirs.notna()
            found = theirs.fillna(found)
        members.loc[codes.index, "title"] = found
    return members[members["title"].fillna("") != ""]


def with_members(vocabulary: pd.DataFrame, tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Add the titles of each code's `members`, and name an untitled code by the commonest of them."""
    if not any(map(len, tables)):
        return vocabulary
    members = pd.concat(tables).sort_values(["people", "code"], ascending=[False, True])
    members = members.drop_duplicates(["group", "title"])
    listed = members.groupby("group")["title"].agg("\n".join).reindex(vocabulary.index)
    common = members[members["people"] >= MIN_EXAMPLE_PEOPLE].drop_duplicates("group")
    untitled = vocabulary.index[vocabulary["title"] == ""]
    examples = common[common["group"].isin(untitled)].set_index("group").reindex(vocabulary.index)
    return vocabulary.assign(
        title=("e.g. " + examples["title"]).fillna(vocabulary["title"]),
        members=listed.fillna("").astype("str"),
        example_people=examples["people"].astype(float),
    )
