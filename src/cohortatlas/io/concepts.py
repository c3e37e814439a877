"""Looking up in OMOP's vocabulary what a cohort's flags need, and writing it into the spec."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.cohort.code_systems import normalise
from cohortatlas.cohort.names import find, matching
from cohortatlas.cohort.spec import CohortSpec, FlagSpec, OutcomeSpec
from cohortatlas.cohort.table_specs import EventsSpec, TableSpec
from cohortatlas.io.files.formats import open_source
from cohortatlas.io.files.omop import SOURCE_CONCEPT, as_ids
from cohortatlas.io.files.scan import Scan
from cohortatlas.io.files.table import Table

_VOCABULARIES = {"ICD9CM": "icd9cm", "ICD10CM": "icd10cm", "ICD10": "icd10who"}
_VOCABULARIES |= dict.fromkeys(["ICD10GM", "ICD10CN", "CIM10", "KCD7"], "icd10who")
_LIKE_ICD = re.compile(r"[A-Z]?\d{2,5}(?!\d)")


def with_concepts(spec: CohortSpec) -> CohortSpec:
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

    return spec.model_copy(
        update={
            "flags": {name: widened(flag) for name, flag in spec.flags.items()},
            "outcomes": {name: widened(outcome) for name, outcome in spec.outcomes.items()},
            "events": [
                _with_sources(t).model_copy(update={"ancestors": None}) for t in spec.events
            ],
        }
    )


def _with_sources(table: EventsSpec) -> EventsSpec:
    if table.view != "omop_diagnoses" or not table.titles:
        return table
    conditions, names = TableSpec(path=table.path), ["concept_id", "vocabulary_id", "concept_code"]
    header = open_source(TableSpec(path=table.titles)).header
    keys = {}
    if find(SOURCE_CONCEPT, open_source(conditions).header) and len(matching(names, header)) == 3:
        used = Table(Scan(conditions, [SOURCE_CONCEPT])).raw(SOURCE_CONCEPT).as_text()
        rows = _rows_with(
            table.titles, names, as_ids(used.values.drop_null()).to_pylist(), table.encoding
        )
        for concept, vocabulary, code in rows.itertuples(index=False):
            if system := _VOCABULARIES.get(vocabulary):
                keys[concept] = f"{system}:{normalise(code, system)}"
            elif "ICD" not in str(vocabulary).upper() and _LIKE_ICD.match(str(code)):
                # Read and ICPC codes pass for ICD's: K74 is angina, and not cirrhosis.
                keys[concept] = f":{code}"
    return table.model_copy(update={"titles": None, "recode": {"system": keys} if keys else {}})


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
