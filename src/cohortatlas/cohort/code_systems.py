"""How ICD and ATC codes are written, and where their categories end."""

import re
from collections.abc import Mapping, Sequence

_WELL_FORMED = {
    "icd9cm": re.compile(r"(\d{3}|V\d{2})\d{0,2}|E\d{3}\d?"),
    "icd10cm": re.compile(r"[A-Z]\d[0-9A-Z]{1,5}|QA\d[0-9A-Z]{0,4}"),
    "icd10who": re.compile(r"[A-Z]\d[0-9A-Z]{1,5}"),
    "icd9proc": re.compile(r"\d{2,4}"),
    "icd10pcs": re.compile(r"[0-9A-HJ-NP-Z]{3,7}"),
    "atc": re.compile(r"[A-Z](\d{2}([A-Z]([A-Z](\d{2})?)?)?)?"),
}
_NAMES = {"icd9": "icd9cm", "icd10": "icd10cm"} | {system: system for system in _WELL_FORMED}
_CATEGORY_DIGITS = {"icd9cm": 3, "icd9proc": 2}
TENTH_REVISION = ("icd10cm", "icd10who")
DIAGNOSES = ("icd9cm", *TENTH_REVISION)


def system_named(name: str) -> str:
    """Return a code system's standard name: `ICD-10` is `icd10cm`. Other names are kept."""
    return _NAMES.get(re.sub(r"[\W_]", "", name.lower()), name)


def is_hierarchical(system: str) -> bool:
    """Return whether the system's codes lie under their prefixes, as in ICD and ATC."""
    return system in _WELL_FORMED


def normalise(code: str, system: str) -> str:
    """Return the code in upper case and, in a known system, without its dot.

    The dot restores ICD-9's lost leading zeros.
    """
    if system == "icd10cm" and (plain := code.replace(".", "", 1)).isalnum() and code[0] > "9":
        return plain.upper()  # the quick way for most codes
    if system == "icd9cm" and code[3:4] == "." and (plain := code[:3] + code[4:]).isdigit():
        return plain
    code = " ".join(code.upper().split())
    if not is_hierarchical(system):
        return code
    # A spreadsheet may have given the dot a comma; dagger, asterisk and dash only annotate.
    category, dot, detail = code.replace(",", ".").rstrip("†*+!-").partition(".")
    if dot and category.isdigit():
        category = category.zfill(_CATEGORY_DIGITS.get(system, 0))
    code = (category + detail).replace(" ", "")
    # National editions pad short codes with X, and Denmark's puts a D before them all.
    return re.sub(r"^D(?=[A-Z]\d\d)|(?<=\d)[X-]+$", "", code) if system == "icd10who" else code


def is_well_formed(code: str, system: str) -> bool:
    """Return whether a normalised code has its system's form."""
    return not is_hierarchical(system) or bool(_WELL_FORMED[system].fullmatch(code))


def category_of(code: str, system: str) -> str:
    """Return the three-character ICD category (four for ICD-9's E codes), or ATC's fourth level.

    A procedure stays whole.
    """
    match system:
        case "icd9cm":
            return code[:4] if code.startswith("E") else code[:3]
        case "icd10cm" | "icd10who":
            return code[:3]
        case "atc":
            return code[:5]
    return code


def cut(code: str, system: str, level: str | int) -> str:
    """Return the code at a level.

    ICD-9's E codes keep one character more, as their categories do.
    """
    if level == "category":
        return category_of(code, system)
    if isinstance(level, str) or not is_hierarchical(system):
        return code
    return code[: level + (system == "icd9cm" and code.startswith("E"))]


def bounds(stem: str, system: str) -> tuple[str, str]:
    """Return the first and last code of a range such as `E10-E14`, or a single code twice.

    Papers write `I50.x` or `I50*` for all that lies under I50.
    """
    wildcard = r"(?<=\d)\.?[xX]+$|[*%]$" if system in (*DIAGNOSES, "icd9proc") else r"[*%]$"
    first, _, last = stem.replace("–", "-").partition("-")
    first, last = (re.sub(wildcard, "", end.strip()) for end in (first, last))
    return normalise(first, system), normalise(last or first, system)


def with_both_editions(stems: Mapping[str, Sequence[str]]) -> dict[str, Sequence[str]]:
    """Return the lists of codes, with one edition of ICD-10 standing for the other if that has none."""
    tenth = [stems[system] for system in TENTH_REVISION if system in stems]
    return (dict.fromkeys(TENTH_REVISION, tenth[0]) if tenth else {}) | dict(stems)


def lies_under(code: str, first: str, last: str) -> bool:
    """Return whether a code falls under a stem or range of its system."""
    return first <= code and code[: len(last)] <= last


def checked_stems(stems: dict[str, list[str]]) -> dict[str, list[str]]:
    """Return the lists of codes, refusing stems that no code could lie under."""
    for system in filter(is_hierarchical, stems):
        for stem in stems[system]:
            first, last = bounds(stem, system)
            starts = all(
                any(is_well_formed(end + "0" * n, system) for n in range(4))
                for end in (first, last)
            )
            if not (first and starts and lies_under(first, first, last)):
                raise ValueError(f"{stem!r} is not a code or a range of codes in {system}")
    return stems
