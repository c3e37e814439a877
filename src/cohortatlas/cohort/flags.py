"""Yes/no columns that the config derives from codes or conditions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cohortatlas.cohort.code_systems import category_of, is_hierarchical, normalise
from cohortatlas.cohort.codes import Codes
from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.conditions import evaluate
from cohortatlas.cohort.names import find
from cohortatlas.cohort.spec import FlagSpec
from cohortatlas.errors import InputError


def with_flags(cohort: Cohort, full_codes: Codes) -> Cohort:
    """Add the flags in the config's order, so that one can build on another."""
    for name, flag in cohort.spec.flags.items():
        if cohort.has(name):
            raise InputError(f"Flag '{name}' has the name of a column. Rename the flag.")
        values = evaluate(flag.where, cohort) if flag.where else _has_any(flag, full_codes)
        column = pd.Series(pd.array(values, "boolean"), name=name)
        cohort = replace(cohort, table=pd.concat([cohort.table, column], axis=1))
    return cohort


def _has_any(flag: FlagSpec, codes: Codes) -> np.ndarray:
    chosen = np.zeros(len(codes.vocabulary), bool)
    for system, stems in (flag.codes or {}).items():
        chosen |= _under([normalise(stem, system) for stem in stems], system, codes.vocabulary)
    return codes.matrix @ chosen > 0


def _under(stems: Sequence[str], system: str, vocabulary: pd.DataFrame) -> np.ndarray:
    codes = vocabulary["code"]
    hits = codes.str.startswith(tuple(stems)) if is_hierarchical(system) else codes.isin(stems)
    return (hits & (vocabulary["system"] == system)).to_numpy()


def with_sources(names: Sequence[str], cohort: Cohort) -> list[str]:
    """The columns, and every column from which a flag among them is derived."""
    flags = cohort.spec.flags
    found = list(names)
    for name in names:
        if flag := find(name, flags):
            found += with_sources(flags[flag].sources(), cohort)
    return found


def codes_behind(names: Sequence[str], cohort: Cohort) -> list[str]:
    """Keys of the code categories from which any of these columns is derived."""
    flags, vocabulary = cohort.spec.flags, cohort.codes.vocabulary
    behind = np.zeros(len(vocabulary), bool)
    for name in filter(None, (find(name, flags) for name in with_sources(names, cohort))):
        for system, stems in (flags[name].codes or {}).items():
            categories = [category_of(normalise(stem, system), system) for stem in stems]
            behind |= _under(categories, system, vocabulary)
    return list(vocabulary.index[behind])
