"""Finding a code or a feature by any of its spellings, or by words from its title."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from unicodedata import combining, normalize

from cohortatlas.cohort.code_systems import is_hierarchical
from cohortatlas.cohort.names import key
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.io.typed import typed_codes

SHOWN = 8
LONGEST = 300


class Finder:
    """Searches `labels`, which has each code's key or feature's name, the commonest first."""

    def __init__(self, labels: Mapping[str, str], cohort: CohortSpec) -> None:
        self.labels, self._cohort = labels, cohort
        self.systems = sorted({name.partition(":")[0] for name in labels if ":" in name})
        self._texts = {name: _plain(f" {label} {name}") for name, label in labels.items()}
        self._words = {word for text in self._texts.values() for word in text.split()}
        self._named: dict[str, list[str]] = {}
        for name, label in labels.items():
            code = name.partition(":")[2]
            title = label.removeprefix(f"{code} ")
            for spelling in {key(name), key(label), key(code), key(title)} - {""}:
                self._named.setdefault(spelling, []).append(name)
        # Loads the lists of codes that reading needs, before the first key is pressed.
        self.search("250")

    def search(self, text: str) -> list[str]:
        """Return the few names that the text may mean, the likeliest first."""
        if not (text := text.strip()[:LONGEST]):
            return []
        exact = [name for names in self._readings(text) for name in names if name in self.labels]
        words = _plain(text).split()
        found = [*exact, *self._holding(words)] or self._holding(self._respelled(words))
        return list(dict.fromkeys(found))[:SHOWN]

    def resolve(self, text: str) -> list[str]:
        """Return what the text certainly means, which may be several codes; else nothing.

        A code that no training patient has is returned too, since `apply` would read it.
        """
        if text in self.labels:
            return [text]
        readings = self._readings(text := text[:LONGEST])
        if known := [names for names in readings if self.labels.keys() & names]:
            return known[0] if len(known) == 1 else []
        found = self._holding(words := _plain(text).split())
        # Part of a word is only a guess: "TIA" lies in "essential", and "PE" begins "peptic".
        is_whole = len(found) == 1 and set(words) <= set(self._texts[found[0]].split())
        if is_whole and any(map(str.isalpha, words)):
            return found
        if not re.search(r"\d", text):
            return []
        # Under a system of plain text, anything would pass for a code.
        unseen = [names for names in readings if is_hierarchical(names[0].partition(":")[0])]
        return unseen[0] if unseen and not found else []

    def _readings(self, text: str) -> list[list[str]]:
        """Return the different things that the text names exactly."""
        found = [[name] for name in self._named.get(key(text), [])]
        system, _, code = text.partition(":")
        if code and key(system) in self.systems:
            read = typed_codes(code, self._cohort, self.systems)
            found += (names for names in read if names[0].startswith(f"{key(system)}:"))
        else:
            found += typed_codes(text, self._cohort, self.systems)
        return [list(names) for names in dict.fromkeys(map(tuple, found))]

    def _holding(self, words: list[str]) -> list[str]:
        """Return the names with all the words, first those in which each begins a word."""
        found = [n for n, text in self._texts.items() if words and all(w in text for w in words)]
        starts = [n for n in found if all(f" {word}" in self._texts[n] for word in words)]
        # The middle of a code, unlike that of a word, means nothing.
        return list(dict.fromkeys(starts + found * all(map(str.isalpha, words))))

    def _respelled(self, words: list[str]) -> list[str]:
        def nearest(word: str) -> str:
            alike = (other for other in self._words if other[0] == word[0] and word.isalpha())
            return [*get_close_matches(word, sorted(alike), n=1, cutoff=0.8), word][0]

        return list(map(nearest, words[:5]))


def _plain(text: str) -> str:
    """Drop case, accents, punctuation, the dot of a code, and British spelling's extra vowels."""
    letters = "".join(c for c in normalize("NFKD", text.casefold()) if not combining(c))
    undotted = re.sub(r"(?<=\d)[.,](?=\w|$)", "", letters)
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])[ao]e(?=[a-z])|\boe", "e", undotted))
