"""Finding the columns that identify people, in words or digits.

A column does so if its header says that it does, or if its values are labels (words, or numbers
that were assigned and not measured) and nearly each of them belongs to one person.
"""

import re

import numpy as np
import pandas as pd

from cohortatlas.cohort.names import words_in
from cohortatlas.io.cells.columns import FEW, type_of
from cohortatlas.io.files.formats import UNNAMED

_NUMBER = r"(id|identifier|no|nr|nbr|num|number|key)"
_PERSON = r"(pat|patient|pt|person|subj|subject|participant)"
_PERSONAL_HEADER = re.compile(
    rf"p?id|name|{_PERSON}( ?code)?|(.* )?("
    rf"({_PERSON}|member|record|chart|account|nhs|insurance|passport|social security) ?{_NUMBER}"
    rf"|({_PERSON}|first|last|full|given|family|sur|fore) ?name"
    rf"|(mrn|ssn|seqn|(tele)?phone|e ?mail|address|post(al)? ?code|zip( ?code)?)( ?{_NUMBER})?)"
)
_KEY_HEADER = re.compile(r"(.* )?id")
CODE_HEADER = re.compile(r"(.* )?(type|source|disposition|status|category|class|unit|ward) id")
_EMAIL = r"\S+@\S+\.\w+"
_NEARLY_ALL = 0.7


def is_identifier(
    column: pd.Series, people: np.ndarray, traits: tuple[pd.Series, pd.Series] | None = None
) -> bool:
    """Return whether a column's values name people.

    Args:
        column: Typed cells, under their header.
        people: Each row's person, numbered from 0.
        traits: Each row's age and sex, where the config does not say which rows are one person's.
    """
    kind = type_of(column)
    if kind == "date" or (kind == "number" and not _are_many_whole_numbers(column)):
        return False
    values = column.unique()
    if len(values := values[pd.notna(values)]) <= FEW:
        return False
    if has_personal_header(column):
        return True
    if kind == "number":
        numbers = np.asarray(values, float)
        if not (_are_assigned(numbers) or is_key(column)):
            return _are_serial(numbers) and _n_holdings(column, people) == len(numbers)
    elif pd.Series(values[:100], dtype="str").str.fullmatch(_EMAIL).mean() > 0.5:
        return True
    if len(values) > _NEARLY_ALL * _n_holdings(column, people):
        return True
    return traits is not None and _follows_people(column, *traits)


def has_personal_header(column: pd.Series) -> bool:
    """Return whether the header is one like `patient_name`, `nhs_number` or `phone`."""
    return bool(_PERSONAL_HEADER.fullmatch(words_in(str(column.name))))


def is_key(column: pd.Series) -> bool:
    """Return whether the header marks row numbers, or numbers that refer to another table."""
    if str(column.name).startswith((UNNAMED, "__index_level_")):
        return True
    words = words_in(str(column.name))
    is_named = _KEY_HEADER.fullmatch(words) and not CODE_HEADER.fullmatch(words)
    return bool(is_named) and type_of(column) == "number" and column.nunique() > FEW


def _are_many_whole_numbers(column: pd.Series) -> bool:
    numbers = column.to_numpy()
    # This quick test spares the hundreds of flags in a wide table any other.
    if numbers.dtype.kind != "f":
        return bool(numbers.max(initial=0) >= FEW)
    if not len(numbers) or not np.fmax.reduce(numbers) >= FEW:
        return False
    return all(((n == np.round(n)) | np.isnan(n)).all() for n in (numbers[:100], numbers))


def _n_holdings(column: pd.Series, people: np.ndarray) -> int:
    """Count the different pairs of a value and a person who has it."""
    if (people[1:] > people[:-1]).all():
        return int(column.count())  # each row is another person's
    codes, values = pd.factorize(column)
    return len(pd.unique((people.astype(np.int64) * len(values) + codes)[codes >= 0]))


def _are_serial(numbers: np.ndarray) -> bool:
    """Return whether distinct numbers lie so close that measured ones would have to repeat."""
    expected_repeats = len(numbers) ** 2 / (2 * (np.ptp(numbers) + 1))
    return len(numbers) >= 2 * FEW and expected_repeats >= FEW


def _are_assigned(numbers: np.ndarray) -> bool:
    """Return whether distinct numbers look like account or phone numbers, and not like amounts.

    Large amounts are rounded, or vary in length, or gather around a typical size.
    """
    low, middle, high = np.quantile(numbers, [0.1, 0.5, 0.9])
    if middle < 1e4 or np.mean(numbers % 10 == 0) > 0.5:
        return False
    unit = 10 ** np.floor(np.log10(middle))
    same_length = np.mean((numbers >= unit) & (numbers < 10 * unit))
    is_long = (unit >= 1e7 and same_length >= 0.85) or (low >= 1e8 and high < 100 * low)
    share_a_prefix = unit >= 1e5 and high - low < 0.1 * middle
    start_with_any_digit = low < 3.5 * unit < middle and high > 7.5 * unit and same_length >= 0.95
    return bool(is_long or share_a_prefix or start_with_any_digit)


def _follows_people(column: pd.Series, ages: pd.Series, sexes: pd.Series) -> bool:
    """Return whether rows with one value have one sex and nearly one age, as a person's visits do."""
    rows = pd.DataFrame({"value": column, "age": ages.astype(float), "sex": sexes}).dropna()
    by_value = rows.groupby("value", observed=True)
    if rows["sex"].nunique() < 2 or by_value.ngroups > len(rows) - FEW:
        return False
    is_repeated = by_value.size() > 1
    is_steady = (by_value["sex"].nunique() == 1) & (by_value["age"].std() < rows["age"].std() / 4)
    # Strata of age and sex are steady too, but no two of them are alike.
    typical = pd.DataFrame({"sex": by_value["sex"].first(), "age": by_value["age"].median() // 2})
    return bool(is_steady[is_repeated].mean() > 0.9 and typical.duplicated().any())
