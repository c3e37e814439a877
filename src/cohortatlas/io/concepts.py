"""Looking up in OMOP's or MEDS's vocabulary what a cohort's flags need, and writing it into the spec."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.cohort.code_systems import normalise, system_named
from cohortatlas.cohort.flags import listed_in
from cohortatlas.cohort.names import find, matching
from cohortatlas.cohort.spec import CohortSpec, FlagSpec, OutcomeSpec
from cohortatlas.cohort.table_specs import EventsSpec, TableSpec
from cohortatlas.io.files.formats import open_source
from cohortatlas.io.files.meds import code_and_system
from cohortatlas.io.files.omop import SOURCE_CONCEPT, SOURCE_VALUE, as_ids, may_be_icpc
from cohortatlas.io.files.scan import Scan
from cohortatlas.io.files.table import Table

_VOCABULARIES = {"ICD9CM": "icd9cm", "ICD10CM": "icd10cm", "ICD10": "icd10who"}
_VOCABULARIES |= dict.fromkeys(["ICD10GM", "ICD10CN", "CIM10", "KCD7"], "icd10who")
_LIKE_ICD = re.compile(r"[A-Z]?\d{2,5}(?!\d)")


def with_concepts(spec: CohortSpec, *, is_new: bool) -> CohortSpec:
    """Return the spec with its flags' descendants listed, and the ICD codes of source concepts."""
    lists = spec.code_lists().values()
    below: dict[str, list[str]] = {}
    systems = {table.system for table in spec.events if table.ancestors}
    for path in dict.fromkeys(table.ancestors for table in spec.events if table.ancestors):
        listed = [code for own in lists for system in systems for code in own.get(system, [])]
        names = ["ancestor_concept_id", "descendant_concept_id"]
        pairs = _rows_with(path, names, listed, spec.events[0].encoding)
        below |= pairs.groupby(names[0])[names[1]].agg(list).to_dict()

    def widened(own: FlagSpec | OutcomeSpec) -> FlagSpec | OutcomeSpec:
        codes = dict(own.codes or {})
        for system in systems & codes.keys():
            found = (code for stem in codes[system] for code in (stem, *below.get(stem, [])))
            codes[system] = list(dict.fromkeys(found))
        return own.model_copy(update={"codes": codes}) if own.codes else own

    events = spec.events if is_new else map(_with_sources, spec.events)
    return spec.model_copy(
        update={
            "flags": {name: widened(flag) for name, flag in spec.flags.items()},
            "outcomes": {name: widened(outcome) for name, outcome in spec.outcomes.items()},
            "events": [table.model_copy(update={"ancestors": None}) for table in events],
        }
    )


def listed_parents(path: Path, spec: CohortSpec) -> dict[str, str]:
    """Return, by MEDS code, the codes above it that a flag or outcome lists, one to a line."""
    rows = pd.read_parquet(path, columns=["code", "parent_codes"]).explode("parent_codes").dropna()
    if rows.empty:
        return {}
    table = TableSpec(path=path)

    def entry(word: str) -> tuple[str, str]:
        code, system = code_and_system(word, table)
        return (own := system_named(system.lower())), normalise(code, own)

    parents = rows["parent_codes"].unique()
    entries = pd.DataFrame(map(entry, parents), parents, ["system", "code"], "str")
    is_listed = np.any([listed_in(own, entries) for own in spec.code_lists().values()], axis=0)
    children: dict[str, list[str]] = {}
    for code, parent in rows.to_numpy():
        children.setdefault(parent, []).append(code)
    above: dict[str, list[str]] = {}
    for parent in entries.index[is_listed]:
        below, seen = [parent], {parent}
        for code in below:  # which grows, generation by generation
            below += (new := [child for child in children.get(code, ()) if child not in seen])
            seen.update(new)
            # Most codes of a known system name themselves as their parent, in another spelling.
            if entry(code) != entry(parent):
                above.setdefault(code, []).append(parent)
    return {code: "\n".join(own) for code, own in above.items()}


def _with_sources(table: EventsSpec) -> EventsSpec:
    """Return OMOP's diagnoses with how their source concepts and values are read, in new files too."""
    if table.view != "omop_diagnoses":
        return table
    conditions = TableSpec(path=table.path)
    names = matching([SOURCE_CONCEPT, SOURCE_VALUE], open_source(conditions).header)
    rows = Table(Scan(conditions, names)) if names else None
    concepts, values = (
        rows.raw(name).as_text() if rows and find(name, names) else None
        for name in (SOURCE_CONCEPT, SOURCE_VALUE)
    )
    keys = {}
    if concepts:
        concepts = concepts.with_values(as_ids(concepts.values))
        keys = _source_keys(concepts.values.drop_null().to_pylist(), table)
    icpc = table.icpc
    if icpc is None and values:
        if concepts:
            is_told = pc.is_in(concepts.values, pa.array(keys, "string")).to_numpy()
            values = values.take(np.flatnonzero(~concepts.spread(is_told)))
        icpc = may_be_icpc(values.values.drop_null().to_pylist())
    recode = {"system": keys} if keys else table.recode
    return table.model_copy(update={"titles": None, "recode": recode, "icpc": icpc})


def _source_keys(concepts: list[str], table: EventsSpec) -> dict[str, str]:
    """Return the system and code of the source concepts that are ICD codes, or look like them."""
    names, keys = ["concept_id", "vocabulary_id", "concept_code"], dict[str, str]()
    if (
        not table.titles
        or len(matching(names, open_source(TableSpec(path=table.titles)).header)) < 3
    ):
        return keys
    rows = _rows_with(table.titles, names, concepts, table.encoding)
    for concept, vocabulary, code in rows.itertuples(index=False):
        if system := _VOCABULARIES.get(vocabulary):
            keys[concept] = f"{system}:{normalise(code, system)}"
        elif "ICD" not in str(vocabulary).upper() and _LIKE_ICD.match(str(code)):
            # Read and ICPC codes pass for ICD's: K74 is angina, and not cirrhosis.
            keys[concept] = f":{code}"
    return keys


def _rows_with(path: Path, names: list[str], values: list[str], encoding: str) -> pd.DataFrame:
    """Return these columns, as text, of the rows whose first is one of the values."""
    scan = Scan(TableSpec(path=path, encoding=encoding, only=names))
    places = [scan.names.index(find(name, scan.names) or "") for name in names]
    found = [pa.table(dict.fromkeys(names, pa.array([], "string")))]
    for batch in scan:
        own = zip(names, (batch[place].cast("string") for place in places), strict=True)
        rows = pa.table({n: as_ids(text) if n.endswith("concept_id") else text for n, text in own})
        found.append(rows.filter(pc.is_in(rows[0], pa.array(values, "string"))))
    return pa.concat_tables(found).to_pandas()
