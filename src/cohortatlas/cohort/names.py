"""Column names and categories match whatever their letter case and padding."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from unicodedata import normalize


@lru_cache(maxsize=2**16)
def key(name: str) -> str:
    """Return the form in which names are compared, without case or extra spaces."""
    return normalize("NFC", " ".join(name.split()).casefold())


def words_in(name: str) -> str:
    """Return a column's name as words in lower case: `admit date` for `admitDate` or `ADMIT_DATE`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.sub(r"[\W_]+", " ", spaced).strip().lower()


def find(name: str, among: Iterable[str]) -> str | None:
    """Return how the name is spelled among the others, if it is there."""
    wanted = key(name)
    return next((other for other in among if key(other) == wanted), None)


def matching(patterns: Iterable[str], among: Iterable[str]) -> list[str]:
    """Return the names that equal one of the patterns or, where it has a `*`, fit it."""
    keys = {key(pattern) for pattern in patterns}
    globs = [pattern.replace("[", "[[]") for pattern in keys if "*" in pattern]
    return [n for n in among if key(n) in keys or any(fnmatchcase(key(n), g) for g in globs)]


def means_death(name: str) -> bool:
    """Return whether a name is that of a death or its date, as `died_on` and `DateOfDeath` are."""
    when = "(date|dt|days?|time|of|to|on|at)*"
    letters = re.sub("[^a-z]", "", name.lower())
    return bool(re.fullmatch(f"{when}(death|died|dead|deceased|dod|dth){when}", letters))
