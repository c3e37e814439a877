"""The official lists of ICD codes, with their titles."""

from functools import cache
from pathlib import Path

import pandas as pd

from cohortatlas.cohort.terms.grouper import packaged_lines

ICD_TITLES = Path(__file__).with_name("icd_titles.parquet")
_PROCEDURES = {
    "icd9proc": "ICD_9_CM_v32_master_descriptions/CMS32_DESC_LONG_SG.txt",
    "icd10pcs": "ICD_10_CM_2024_release/icd10pcs-codes-2024.txt",
}
ICD_SYSTEMS = ("icd9cm", "icd10cm", "icd10who", *_PROCEDURES)
# Common categories that the US edition lacks, or uses for less.
_WHO_CATEGORIES = {
    "A09": "Other gastroenteritis and colitis",
    "A16": "Respiratory tuberculosis, not confirmed",
    "B24": "Unspecified HIV disease",
    "C97": "Malignant neoplasms of multiple primary sites",
    "E12": "Malnutrition-related diabetes mellitus",
    "E14": "Unspecified diabetes mellitus",
    "F00": "Dementia in Alzheimer disease",
    "G41": "Status epilepticus",
    "I64": "Stroke, not specified as haemorrhage or infarction",
    "I84": "Haemorrhoids",
    "J46": "Status asthmaticus",
}


@cache
def official(system: str) -> pd.DataFrame:
    """Return, by code, its `title` and whether it is `complete`, with no finer code under it.

    WHO's list cannot be shipped. Its categories take the US titles, but finer codes may differ.
    """
    if system in _PROCEDURES:
        rows = [line.split(maxsplit=1) for line in packaged_lines(_PROCEDURES[system]) if line]
        return pd.DataFrame(rows, columns=["code", "title"]).set_index("code").assign(complete=True)
    if system == "icd10who":
        titles = official("icd10cm")["title"]
        categories = titles[titles.index.str.len() == 3].to_dict() | _WHO_CATEGORIES
        return pd.Series(categories).rename_axis("code").to_frame("title").assign(complete=False)
    return pd.read_parquet(ICD_TITLES, filters=[("system", "==", system)]).set_index("code")
