"""Guess a cohort from files, try reading it, and write the config."""

from collections.abc import Sequence
from pathlib import Path

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.errors import InputError
from cohortatlas.io.notes import Notes
from cohortatlas.io.read import read_with_notes
from cohortatlas.starter.roles import guess_cohort
from cohortatlas.starter.text import config_text


def write_starter(paths: Sequence[Path], out: Path, encoding: str = "utf-8") -> None:
    """Write a starter config, even if a file is then refused, since the remedy goes in it."""
    entry = guess_cohort(paths, encoding)
    try:
        cohort, notes = read_with_notes(CohortSpec(**entry))
    except InputError as error:
        out.write_text(config_text(entry, None, Notes(), out), encoding="utf-8")
        raise InputError(f"Wrote {out}, but it needs a change before it runs:\n{error}") from None
    out.write_text(config_text(entry, cohort, notes, out), encoding="utf-8")
