"""Finding a code or a feature by any of its spellings, or by words from its title."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import chain, islice
from unicodedata import combining, normalize

from cohortatlas.cohort.code_systems import category_of
from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.flags import codes_behind
from cohortatlas.cohort.names import key
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.describe.glossary import Glossary
from cohortatlas.io.titles import built_in_titles
from cohortatlas.io.typed import typed_codes

SHOWN = 8
LONGEST = 300


class Finder:
    """Searches `labels`, which has each code's key or feature's name, the commonest first.

    `aliases` has further titles of some of them, which count for less than any label.
    """

    def __init__(
        self,
        labels: Mapping[str, str],
        cohort: CohortSpec,
        aliases: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.labels, self._cohort = labels, cohort
        self._aliases = {
            name: {_plain(f" {alias}"): alias for alias in aliases[name]}
            for name in labels
            if aliases and name in aliases
        }
        self.systems = sorted({name.partition(":")[0] for name in labels if ":" in name})
        self._texts = {name: _plain(f" {label} {name}") for name, label in labels.items()}
        texts = chain(self._texts.values(), *self._aliases.values())
        self._words = {word for text in texts for word in text.split()}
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
        found = [*exact, *self._known_as(text), *self._holding(words), *self._by_alias(words)]
        if not found:
            words = self._respelled(words)
            found = [*self._holding(words), *self._by_alias(words)]
        return list(dict.fromkeys(found))[:SHOWN]

    def alias(self, name: str, text: str) -> str:
        """Return the alias by which the text found this name; nothing if its label fits."""
        words = _plain(text[:LONGEST]).split()
        if all(word in self._texts.get(name, "") for word in words):
            return ""
        return next(self._fitting(name, words), "")

    def resolve(self, text: str) -> list[str]:
        """Return what the text certainly means, which may be several codes; else nothing.

        An official code that no training patient has is returned too, since `apply` would read it.
        """
        if text in self.labels:
            return [text]
        text = text[:LONGEST]
        # Form alone makes no code: "T2DM" has that of ICD-10, and "B12" that of ATC.
        readings = [
            names
            for names in self._readings(text)
            if all(name in self.labels or _is_official(name) for name in names)
        ]
        if known := [names for names in readings if self.labels.keys() & names]:
            return known[0] if len(known) == 1 else []
        found = self._holding(words := _plain(text).split())
        # Part of a word is only a guess: "TIA" lies in "essential", and "PE" begins "peptic".
        is_whole = len(found) == 1 and set(words) <= set(self._texts[found[0]].split())
        if is_whole and any(map(str.isalpha, words)):
            return found
        if meant := self._known_as(text):
            return meant if len(meant) == 1 else []
        return readings[0] if readings and not found else []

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

    def _known_as(self, text: str) -> list[str]:
        """Return the names of which the text is a whole alias."""
        plain = _plain(f" {text.strip()}")
        return [name for name, aliases in self._aliases.items() if plain in aliases]

    def _by_alias(self, words: list[str]) -> list[str]:
        """Return the first few names with an alias in which each word begins a word."""
        found = (name for name in self._aliases if any(self._fitting(name, words)))
        return list(islice(found, SHOWN))

    def _fitting(self, name: str, words: list[str]) -> Iterator[str]:
        starts = [f" {word}" for word in words]
        for plain, alias in self._aliases.get(name, {}).items():
            if starts and all(start in plain for start in starts):
                yield alias

    def _respelled(self, words: list[str]) -> list[str]:
        def nearest(word: str) -> str:
            alike = (other for other in self._words if other[0] == word[0] and word.isalpha())
            return [*get_close_matches(word, sorted(alike), n=1, cutoff=0.8), word][0]

        return list(map(nearest, words[:5]))


def aliases_of(cohort: Cohort, glossary: Glossary) -> dict[str, list[str]]:
    """Return, by code, the labels and names of the flags that list it, and its members' titles."""
    aliases: dict[str, list[str]] = defaultdict(list)
    for flag in (name for name, own in cohort.spec.flags.items() if own.codes):
        for code in codes_behind([flag], cohort):
            aliases[code] += [glossary.title(flag, unit=False), flag]
    for code, members in cohort.codes.vocabulary.get("members", {}).items():
        aliases[code] += members.splitlines()
    return dict(aliases)


def _is_official(name: str) -> bool:
    system, _, code = name.partition(":")
    return category_of(code, system) in built_in_titles(system)


def _plain(text: str) -> str:
    """Drop case, accents, punctuation, the dot of a code, and British spelling's extra vowels."""
    letters = "".join(c for c in normalize("NFKD", text.casefold()) if not combining(c))
    undotted = re.sub(r"(?<=\d)[.,](?=\w|$)", "", letters)
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])[ao]e(?=[a-z])|\boe", "e", undotted))
