"""The OMOP tables in which one thing may be given in any of several columns."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import compress

import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.cohort.code_systems import is_well_formed, normalise
from cohortatlas.cohort.names import find
from cohortatlas.cohort.table_specs import DEATH_RECORDED, TableSpec
from cohortatlas.cohort.terms.official import official
from cohortatlas.errors import InputError
from cohortatlas.io.files.source import Source

CONCEPT = "concept "
"""Starts a value or unit that is a concept's id, until it gets that concept's name."""
CODED = "result"
"""Stands as the unit of results that are not numbers, so that they get a column of their own."""
SOURCE_CONCEPT = "condition_source_concept_id"
SOURCE_VALUE = "condition_source_value"
_LIKE_ICPC = re.compile(r"[A-Z]\d\d(\.?0\d\d?)?")
_ICPC_CHAPTERS = "ABDFHKLNPRSTUWXYZ"
Columns = dict[str, pa.Array]


def open_measurements(source: Source, spec: TableSpec) -> Source:
    """Open MEASUREMENT with each row's most exact time, its number or coded result, and its unit."""

    def view(row: Columns) -> Columns:
        number, coded = _given(row["value_as_number"]), _concept(row["value_as_concept_id"])
        unit = pc.coalesce(_concept(row["unit_concept_id"]), _given(row["unit_source_value"]))
        return {
            "person_id": row["person_id"],
            "time": pc.coalesce(*(_given(row[f"measurement_{t}"]) for t in ("datetime", "date"))),
            "concept": _given(row["measurement_concept_id"], "0"),
            "value": pc.coalesce(number, coded),
            "unit": pc.if_else(pc.and_(pc.is_null(number), pc.is_valid(coded)), CODED, unit),
        }

    required = ["person_id", "measurement_concept_id", "measurement_date"]
    optional = ["measurement_datetime", "value_as_number", "value_as_concept_id"]
    optional += ["unit_concept_id", "unit_source_value"]
    header = ["person_id", "time", "concept", "value", "unit"]
    return _viewed(source, spec, required, optional, header, view)


def open_deaths(source: Source, spec: TableSpec) -> Source:
    """Open DEATH with each row's date from either column. A row without one is still a death."""

    def view(row: Columns) -> Columns:
        date = pc.coalesce(_given(row["death_date"]), _given(row["death_datetime"]))
        recorded = pa.repeat(1, len(date))
        return {"person_id": row["person_id"], "death_date": date, DEATH_RECORDED: recorded}

    header = ["person_id", "death_date", DEATH_RECORDED]
    return _viewed(source, spec, ["person_id"], ["death_date", "death_datetime"], header, view)


def open_diagnoses(source: Source, spec: TableSpec) -> Source:
    """Open CONDITION_OCCURRENCE with each row's ICD code as its source gave it.

    The spec's `recode` gives the system and code of the source concepts that are ICD codes.
    """
    known = spec.recode.get("system", {})

    def view(row: Columns) -> Columns:
        concepts = _text(row[SOURCE_CONCEPT], as_ids).fill_null("")
        written = _text(row[SOURCE_VALUE]).fill_null("")
        pairs = pc.binary_join_element_wise(concepts, written, "\t").dictionary_encode()
        split = (pair.partition("\t") for pair in pairs.dictionary.to_pylist())
        keys = [known.get(concept) or _icd_key(value, spec) for concept, _, value in split]
        system, code = (
            pa.array([key.partition(":")[end] for key in keys], "string").take(pairs.indices)
            for end in (0, 2)
        )
        date = row["condition_start_date"]
        return {"person_id": row["person_id"], "date": date, "system": system, "code": code}

    optional = [SOURCE_CONCEPT, SOURCE_VALUE]
    header = ["person_id", "date", "system", "code"]
    return _viewed(source, spec, ["person_id", "condition_start_date"], optional, header, view)


def as_ids(text: pa.Array) -> pa.Array:
    """Return concept ids without the `.0` that exports give to a column with blanks."""
    is_float = pc.ends_with(text, ".0")
    if not pc.any(is_float).as_py():
        return text
    return pc.if_else(is_float, pc.utf8_slice_codeunits(text, 0, -2), text)


def may_be_icpc(values: Iterable[str]) -> bool:
    """Return whether source values that are written like ICPC's codes lack the signs of ICD-10.

    Where they were cut from ICD-10, many begin with letters that ICPC does not use, such as E and I.
    Whole ICD-10 codes are no evidence: a hospital's may stand beside a practice's ICPC.
    """
    alike = set(filter(_LIKE_ICPC.fullmatch, (value.strip().upper() for value in values)))
    titles = official("icd10cm")
    is_whole = titles["complete"].reindex([v.replace(".", "") for v in alike], fill_value=False)
    fit = [value[0] in _ICPC_CHAPTERS for value in compress(alike, ~is_whole)]
    return sum(fit) > 0.85 * len(fit)


def _icd_key(value: str, spec: TableSpec) -> str:
    """Return such as `icd10cm:E119` for a source value. OMOP records no version beside it."""
    value = value.strip()
    icpc = getattr(spec, "icpc", False)
    if icpc and _LIKE_ICPC.fullmatch(value.upper()) and value[0].upper() in _ICPC_CHAPTERS:
        return f":{value}"
    value = re.sub(r"(?i)^ICD\w*[:/| ]+", "", value)
    if re.search(r"\..*\.|^[A-Z]\d\d[^\W\d]\.|^[A-DF-Z]\w{3,}\.", value, re.IGNORECASE):
        # No ICD code has its dots there, but Read codes such as C10F.00 and G30.. do.
        return f":{value}"
    ninth, tenth = (normalise(value, system) for system in ("icd9cm", "icd10cm"))
    is_ninth = is_well_formed(ninth, "icd9cm") and not re.match(r"[Ee]\d\d\.", value)
    if is_ninth and is_well_formed(tenth, "icd10cm"):
        is_ninth = ninth in official("icd9cm").index and (
            bool(re.match(r"[Ee]\d{3}\.|[Vv]", value)) or tenth not in official("icd10cm").index
        )
    if is_ninth and value.isdigit() and spec.edition > 2:
        is_ninth = ninth in official("icd9cm").index  # or any local number would pass
    if " " in value and spec.edition > 2 and (is_ninth or is_well_formed(tenth, "icd10cm")):
        # What follows the code is judged as in any table of events.
        return f"{'icd9cm' if is_ninth else 'icd10cm'}:{value}"
    if is_ninth:
        return f"icd9cm:{ninth}"
    return f"icd10cm:{tenth}" if is_well_formed(tenth, "icd10cm") else f":{value or 'none'}"


def _viewed(
    source: Source,
    spec: TableSpec,
    required: list[str],
    optional: list[str],
    header: list[str],
    view: Callable[[Columns], Columns],
) -> Source:
    for name in required:
        if not find(name, source.header):
            raise InputError(f"{spec.path} has no column '{name}'.", public=True)
    found = {name: own for name in (*required, *optional) if (own := find(name, source.header))}

    def batches(wanted: list[int]) -> Iterator[list[pa.Array]]:
        for batch in source.batches([source.header.index(own) for own in found.values()]):
            absent = dict.fromkeys(optional, pa.nulls(len(batch[0]), "string"))
            columns = view(absent | dict(zip(found, batch, strict=True)))
            yield [columns[header[position]] for position in wanted]

    return Source(header, batches, source.first_row, source.separator, source.files)


def _text(array: pa.Array, change: Callable[[pa.Array], pa.Array] = lambda text: text) -> pa.Array:
    """Return the cells as text, changed one distinct value at a time."""
    if pa.types.is_null(array.type):
        return array.cast("string")
    encoded = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
    return change(encoded.dictionary.cast("string")).take(encoded.indices)


def _given(array: pa.Array, *blanks: str) -> pa.Array:
    words = pa.array(["", "NA", "NULL", "null", "nan", "NaN", "\\N", *blanks])
    return _text(array, lambda text: pc.if_else(pc.is_in(text, words), None, text))


def _concept(array: pa.Array) -> pa.Array:
    pattern, word = r"^(\d+)(\.0)?$", rf"{CONCEPT}\1"
    return _text(
        _given(array, "0", "0.0"), lambda ids: pc.replace_substring_regex(ids, pattern, word)
    )


OMOP_VIEWS: dict[str | None, Callable[[Source, TableSpec], Source]] = {
    "omop_measurements": open_measurements,
    "omop_diagnoses": open_diagnoses,
    "omop_deaths": open_deaths,
}
