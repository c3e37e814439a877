"""Tables of coded events to the code matrix."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from cohortatlas.cohort.code_systems import category_of, is_well_formed, normalise
from cohortatlas.cohort.codes import Codes
from cohortatlas.cohort.columns import as_text
from cohortatlas.cohort.formats import read_table
from cohortatlas.cohort.ids import read_ids
from cohortatlas.cohort.spec import EventsSpec, TableSpec
from cohortatlas.errors import InputError


def read_events(spec: EventsSpec, not_codes: Sequence[str]) -> pd.DataFrame:
    """Each event's id and full code; the code is missing where the cell holds none."""
    table = read_table(spec, only=[spec.id, spec.code])
    written = as_text(table[spec.code], spec).to_pandas().astype("category")
    spellings = [s for s in written.cat.categories if s.removesuffix(".0") not in not_codes]
    codes = {s: normalise(s, spec.system) for s in spellings}
    if spec.system == "icd9cm":
        codes |= _with_leading_zeros(spellings, spec)
    codes = {s: code for s, code in codes.items() if is_well_formed(code, spec.system)}
    if len(codes) < len(spellings) / 2:
        raise InputError(
            f"{spec.path}, column '{spec.code}': most values are not {spec.system} codes. "
            "Check `code` and `system`."
        )
    ids = read_ids(table[spec.id], spec.id, spec)
    return pd.DataFrame({"id": ids, "code": written.map(codes).astype("category")})


def _with_leading_zeros(spellings: Sequence[str], spec: EventsSpec) -> dict[str, str]:
    """`38` can only be 038 in a dotted column; in an undotted one it may also be 003.8."""
    short = [s for s in spellings if re.fullmatch(r"\d{1,2}", s)]
    if short and not any("." in s for s in spellings):
        raise InputError(
            f"{spec.path}, column '{spec.code}': ICD-9 codes such as {short[0]!r} have lost their "
            "leading zeros, and without dots they cannot be restored. Export the column as text."
        )
    return {s: s.zfill(3) for s in short}


def full_codes(events: Sequence[tuple[EventsSpec, pd.DataFrame]], n_patients: int) -> Codes:
    """Every code in full detail, from events that know their patient's `row`."""
    entries = [(spec.system, code) for spec, e in events for code in e["code"].cat.categories]
    vocabulary = _vocabulary(entries)
    rows, columns = [np.empty(0, int)], [np.empty(0, int)]
    for spec, frame in events:
        coded = frame[frame["code"].notna()]
        keys = [f"{spec.system}:{code}" for code in coded["code"].cat.categories]
        rows.append(coded["row"].to_numpy())
        columns.append(vocabulary.index.get_indexer(keys)[coded["code"].cat.codes])
    shape = (n_patients, len(vocabulary))
    return _from_pairs(vocabulary, np.concatenate(rows), np.concatenate(columns), shape)


def categories(codes: Codes, specs: Sequence[EventsSpec]) -> Codes:
    """The codes cut to category level, with their titles."""
    full = codes.vocabulary[["system", "code"]].itertuples(index=False)
    entries = [(system, category_of(code, system)) for system, code in full]
    vocabulary = _vocabulary(entries)
    titles = {key: title for spec in specs for key, title in _read_titles(spec).items()}
    vocabulary["title"] = [titles.get(key, "") for key in vocabulary.index]
    category = vocabulary.index.get_indexer([f"{system}:{code}" for system, code in entries])
    rows, columns = codes.matrix.tocoo().coords
    shape = (len(codes.indptr) - 1, len(vocabulary))
    return _from_pairs(vocabulary.astype("str"), rows, category[columns], shape)


def _vocabulary(entries: Sequence[tuple[str, str]]) -> pd.DataFrame:
    frame = pd.DataFrame(sorted(set(entries)), columns=["system", "code"], dtype="str")
    return frame.set_axis(frame["system"] + ":" + frame["code"])


def _from_pairs(
    vocabulary: pd.DataFrame, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> Codes:
    present = np.ones(len(rows), bool)
    return Codes.from_matrix(vocabulary, sparse.csr_array((present, (rows, columns)), shape=shape))


def _read_titles(spec: EventsSpec) -> dict[str, str]:
    if spec.titles is None:
        return {}
    table = read_table(TableSpec(path=spec.titles, encoding=spec.encoding))
    codes, titles = (as_text(column, spec).to_pylist() for column in table.columns[:2])
    pairs = zip(codes, titles, strict=True)
    return {f"{spec.system}:{normalise(c, spec.system)}": t for c, t in pairs if c and t}
