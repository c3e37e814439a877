"""How ICD-9-CM, ICD-10-CM and ATC codes are written, and where their categories end."""

import re

_WELL_FORMED = {
    "icd9cm": re.compile(r"(\d{3}|V\d{2})\d{0,2}|E\d{3}\d?"),
    "icd10cm": re.compile(r"[A-Z]\d[0-9A-Z]{1,5}|QA\d[0-9A-Z]{0,4}"),
    "atc": re.compile(r"[A-Z](\d{2}([A-Z]([A-Z](\d{2})?)?)?)?"),
}


def is_hierarchical(system: str) -> bool:
    return system in _WELL_FORMED


def normalise(code: str, system: str) -> str:
    """Upper case and, in a known system, no dot. The dot restores ICD-9's lost leading zeros."""
    code = " ".join(code.upper().split())
    if not is_hierarchical(system):
        return code
    category, dot, detail = code.partition(".")
    if system == "icd9cm" and dot and category.isdigit():
        category = category.zfill(3)
    return category + detail


def is_well_formed(code: str, system: str) -> bool:
    return not is_hierarchical(system) or bool(_WELL_FORMED[system].fullmatch(code))


def category_of(code: str, system: str) -> str:
    """The three-character ICD category (four for ICD-9's E codes), or ATC's fourth level."""
    match system:
        case "icd9cm":
            return code[:4] if code.startswith("E") else code[:3]
        case "icd10cm":
            return code[:3]
        case "atc":
            return code[:5]
    return code
