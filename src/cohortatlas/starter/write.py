"""Guess a cohort from files, try reading it, and write the config."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.errors import InputError
from cohortatlas.io.notes import Notes, source_key
from cohortatlas.io.read import read_with_notes
from cohortatlas.starter.roles import Entry, guess_cohort
from cohortatlas.starter.text import config_text, flow

_NO_VALUE = re.compile(
    r"\W+|#.*|n\W?[adk]\W?|unk\w*|unable.*|uta|refused|declined|missing|error|invalid|pending"
    r"|not (done|known|recorded|measured|available|taken|applicable)|don.?t know",
    re.IGNORECASE,
)
_SHOWN = 30


def write_starter(paths: Sequence[Path], out: Path, encoding: str = "utf-8") -> list[str]:
    """Write a starter config, and return what its user should look at.

    It is written even if a file is then refused, since the remedy goes in it.
    """
    entry, unused = guess_cohort(paths, encoding)
    advice = [f"Not used, as it does not link to the patients: {name}." for name in unused]
    try:
        cohort, notes = read_with_notes(CohortSpec(**entry))
        if declared := list(_declare_missing(entry, notes)):
            advice += declared
            cohort, notes = read_with_notes(CohortSpec(**entry))
    except InputError as error:
        out.write_text(config_text(entry, None, Notes(), advice, out), encoding="utf-8")
        raise InputError(f"Wrote {out}, but it needs a change before it runs:\n{error}") from None
    advice += _on_strays(notes)
    out.write_text(config_text(entry, cohort, notes, advice, out), encoding="utf-8")
    return advice


def _declare_missing(entry: Entry, notes: Notes) -> Iterator[str]:
    """Put the stray words that plainly mean "no value" under `missing`, and say so."""
    people = [entry["patients"], *entry["patients"].get("join", [])] if "patients" in entry else []
    for table in (*people, *entry.get("measurements", [])):
        source = source_key(table["path"], table.get("sheet"))
        for column, words in notes.strays.get(source, {}).items():
            if plain := list(filter(_NO_VALUE.fullmatch, words)):
                table.setdefault("missing", {})[column] = plain
                yield f"{source}: set `missing: {flow({column: plain})}`."


def _on_strays(notes: Notes) -> Iterator[str]:
    for source, columns in notes.strays.items():
        for column, words in columns.items():
            if not words:
                yield notes.faults[column]
                continue
            yield (
                f"{source}: '{column}' has words among its numbers, and is left out for now. If they "
                f"mean no value, set `missing: {flow({column: words[:_SHOWN]})}`; if they stand for "
                f"numbers, `recode: {flow({column: {words[0]: 'NUMBER'}})}`; if it holds "
                f"categories, `types: {flow({column: 'category'})}`."
            )
