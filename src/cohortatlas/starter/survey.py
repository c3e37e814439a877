"""What each column of a file might be, by its name and its values."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import pyarrow.compute as pc

from cohortatlas.cohort.code_systems import category_of, is_well_formed, normalise
from cohortatlas.cohort.names import key
from cohortatlas.cohort.table_specs import TableSpec
from cohortatlas.cohort.terms.official import official
from cohortatlas.io.cells.dates import holds_dates
from cohortatlas.io.cells.numbers import looks_numeric
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.scan import Scan
from cohortatlas.io.files.table import Table

_NUMBER = r"(id|no|nr|nbr|num(ber)?|code|key)"
PERSON = rf"(.*[\W_]|unique|u)?(pat(ient)?|pt|person|subj(ect)?|participant|member).?{_NUMBER}"
PERSON += rf"|pat(ient)?|pt|person|subj(ect)?|participant|member|study.?{_NUMBER}|.*pers.?id"
PERSON += r"|(nhs|hosp(ital)?|chart|(medical.?)?record).?(no|nr|nbr|num(ber)?)"
PERSON += rf"|(.*[\W_])?mrn(.?{_NUMBER})?|seqn|empi|uniquepid"
_PROCEDURE = r".*(proc|prox|prcdr|pcs|surg|operat).*|i10_pr\d*|pr\d+"
_ANY_ID = r"(.*[\W_])?(id|key)|(visit|stay|encounter|admission|record|case).?(id|no|num(ber)?)"
_ROW_COUNTER = r"unnamed: \d+|row.?(id|no|num(ber)?)?|index|seq.?(no|num)"
_DIAGNOSIS = r".*(icd|dx|diag|code).*"
_SAMPLE = 500


class Survey:
    def __init__(self, path: Path, encoding: str, sheet: str | None = None) -> None:
        self.table = Table(Scan(TableSpec(path=path, encoding=encoding, sheet=sheet)))
        self.source = {"path": str(path)} | ({} if encoding == "utf-8" else {"encoding": encoding})
        if self.table.sheets[1:]:
            self.source["sheet"] = sheet or self.table.sheets[0]
        self.cells = {name: self.table.column(name).as_text() for name in self.table.names}

    def named(self, pattern: str, among: Iterable[str] | None = None) -> list[str]:
        """Return the columns whose names match a regular expression."""
        names = self.cells if among is None else among
        return [name for name in names if re.fullmatch(pattern, key(name))]

    def n_distinct(self, name: str) -> int:
        """Count a column's different values."""
        return int(self.cells[name].given.sum())

    def is_unique(self, name: str) -> bool:
        """Return whether every row has its own value."""
        return self.n_distinct(name) == self.table.n_rows

    def is_numeric(self, name: str) -> bool:
        """Return whether most of a column's values are numbers."""
        return looks_numeric(self.cells[name]).sum() > self.n_distinct(name) / 2

    def share_in(self, name: str, other: Cells) -> float:
        """Return the share of the column's values that the other column has too."""
        own, theirs = (
            pc.replace_substring_regex(c.values.drop_null(), r"\.0$", "")
            for c in (self.cells[name], other)
        )
        return pc.mean(pc.is_in(own, theirs.combine_chunks())).as_py() or 0.0

    @cached_property
    def dates(self) -> list[str]:
        """Return the columns of dates."""
        return [n for n in self.cells if holds_dates(self.cells[n]) and not self.named(PERSON, [n])]

    @cached_property
    def ids(self) -> list[str]:
        """Return columns that may identify someone, the likeliest first."""
        unfit = {*self.named(_ROW_COUNTER), *self.dates, *self.systems}
        names = [n for n in self.cells if n not in unfit and self.n_distinct(n) > 1]
        whole = [n for n in names if not self.cells[n].matches(r"\s|[.,]\d*[1-9]").any()]
        many = [n for n in whole[:3] if self.n_distinct(n) > self.table.n_rows / 50]
        unnamed = [n for n in many if self.n_distinct(n) > 10 and not self.is_numeric(n)]
        unnamed += [n for n in whole[:1] if self.is_unique(n)]
        persons = sorted(self.named(PERSON, whole), key=self.n_distinct, reverse=True)
        return list(dict.fromkeys([*persons, *self.named(_ANY_ID, whole), *unnamed]))

    @cached_property
    def version_column(self) -> str | None:
        """Return the column that gives each row's ICD version, if any."""
        names = self.named(r".*(version|system|vocab|code.?type).*")
        return next((n for n in names if self.cells[n].matches(r"(?i)^(icd.?)?(9|10)").any()), None)

    @cached_property
    def systems(self) -> dict[str, str]:
        """Return the columns of ICD or ATC codes, with their system."""
        found = {}
        unfit = {*self.named(rf"{PERSON}|.*[\W_](id|key)|id"), *self.dates}
        # A serial number such as H00012 has the form of a code.
        unfit |= {*self.named(r".*[\W_](no|nr|nbr|num(ber)?)")} - {
            *self.named(f"{_DIAGNOSIS}|{_PROCEDURE}")
        }
        for name in (name for name in self.cells if name not in unfit):
            cells = self.cells[name].values[:_SAMPLE].drop_null().to_pylist()
            words = [re.split(r"[,;| ]+(?=\w{3})", cell)[0] for cell in cells]
            is_hinted = bool(self.named(f"{_DIAGNOSIS}|{_PROCEDURE}", [name]))
            if not words or self.is_unique(name) > is_hinted:
                continue
            # Any three digits are an ICD-9 code, so its name must speak for such a column.
            systems = ["icd10cm", "atc", *(["icd9cm"] if is_hinted else [])]
            is_surgical = bool(self.named(_PROCEDURE, [name]))
            if is_hinted and _are_procedures(words, is_surgical or self._is_named(_PROCEDURE)):
                systems = ["icd9proc", "icd10pcs"]
            elif is_surgical:
                continue
            shares = {s: sum(_is_code(w, s) for w in words) / len(words) for s in systems}
            best = max(shares, key=shares.__getitem__)
            if (sum(shares.values()) if self.version_column else shares[best]) > 0.7:
                found[name] = "icd10who" if best == "icd10cm" and _are_whos(words) else best
        named_icd = self.named(".*icd.*", found)
        return {n: s for n, s in found.items() if s != "icd9cm" or n in named_icd or not named_icd}

    def _is_named(self, pattern: str) -> bool:
        return bool(
            re.fullmatch(pattern, key(self.source.get("sheet") or self.table.spec.path.name))
        )


def _is_code(word: str, system: str) -> bool:
    code = normalise(word, system)
    if system == "atc":
        return len(code) >= 5 and is_well_formed(code, system)
    if system in ("icd9proc", "icd10pcs"):
        return code in official(system).index
    if len(word.partition(".")[0]) < 3:
        return False
    categories = official("icd10who" if system == "icd10cm" else system).index
    return is_well_formed(code, system) and category_of(code, system) in categories


def _are_procedures(words: list[str], is_named: bool) -> bool:
    """Return whether more of the words are known as procedures than as diagnoses."""
    operations = sum(_is_code(word, "icd9proc") or _is_code(word, "icd10pcs") for word in words)
    if operations <= 0.7 * len(words) or is_named:
        return operations > 0.7 * len(words)
    known = (
        any(normalise(w, s) in official(s).index for s in ("icd9cm", "icd10cm")) for w in words
    )
    return operations > sum(known)


def _are_whos(words: list[str]) -> bool:
    """Return whether any code is padded, or in a category that only WHO's edition has."""
    codes = {normalise(word, "icd10cm") for word in words if _is_code(word, "icd10cm")}
    is_foreign = (
        re.fullmatch(r"\w\d\dX", c) or c[:3] not in official("icd10cm").index for c in codes
    )
    return any(is_foreign) and all(len(code) <= 5 for code in codes)
