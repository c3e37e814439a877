"""Measurements with one value a row, turned to a column for each thing measured."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cohortatlas.cohort.code_systems import normalise
from cohortatlas.cohort.cohort import measurement_index
from cohortatlas.cohort.names import find, key
from cohortatlas.cohort.table_specs import MeasurementsSpec, setting_for
from cohortatlas.errors import InputError
from cohortatlas.io.cells.columns import typed
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.formats import absent
from cohortatlas.io.files.omop import CONCEPT
from cohortatlas.io.files.scan import kept
from cohortatlas.io.files.table import Table, recoded
from cohortatlas.io.titles import OwnTitles

MAX_THINGS = 5_000
MAX_CELLS = 500_000_000


@dataclass(frozen=True)
class Things:
    names: list[str]
    codes: np.ndarray
    """Each row's position among the names; -1 without a name, -2 if the config leaves it out."""
    values: Cells
    recode: dict[str, dict[str, str]]
    """The spec's, with the titles that were used written in."""


def things_measured(table: Table, spec: MeasurementsSpec) -> Things:
    """Read what each row of a long table measures, and its value."""
    # Missing-value words do not apply to names: NA is sodium.
    cells = table.raw(spec.name or "").as_text()
    titles = _titles(table, spec) if spec.titles else {}
    own = {name: setting_for(name, spec.recode) or {} for name in {*titles, cells.name}}
    recode = spec.recode | {name: titles[name] | own[name] for name in titles}
    cells = recoded(cells, recode.get(cells.name, own[cells.name]))

    def titled(name: str) -> Cells:
        column = table.column(name)
        return recoded(column, titles[column.name]) if titles.get(column.name) else column

    labels, codes = cells.values.to_pylist(), cells.spread(np.arange(len(cells.values)))
    if spec.unit:
        units = titled(spec.unit).as_text()
        words = units.values.to_pylist()
        codes, pairs = pd.factorize(codes * len(words) + units.spread(np.arange(len(words))))
        named = [(labels[pair // len(words)], words[pair % len(words)]) for pair in pairs]
        labels = [f"{name} ({unit})" if name and unit else name for name, unit in named]
    spellings = {key(label): label for label in sorted(filter(None, labels), reverse=True)}
    if not table.is_new:
        columns = [*spellings.values(), *spec.roles()]
        for mistake in absent(spec.settings_names(), columns, spec.path):
            raise InputError(
                f"{mistake} In long form, settings name the things measured.",
                public=f"A setting of {spec.path.name} names something that it does not measure.",
            )
    names = sorted(kept(spec, list(spellings.values())), key=key)
    if len(names) > MAX_THINGS:
        raise InputError(
            f"{spec.path} measures {len(names):,} different things; the limit is {MAX_THINGS:,}. "
            "List those that you need under `only`.",
            public=f"{spec.path.name} measures over {MAX_THINGS:,} different things.",
        )
    position = {key(name): n for n, name in enumerate(names)}
    places = np.array([position.get(key(label), -2) if label else -1 for label in labels], np.int16)
    return Things(names, places[codes], titled(spec.value or "").distinct(), recode)


def _titles(table: Table, spec: MeasurementsSpec) -> dict[str, dict[str, str]]:
    """Return, by column, the titles of the things measured and of OMOP's units and results."""
    known = OwnTitles(
        spec.titles or Path(), spec.encoding, symbols=spec.view == "omop_measurements"
    )

    def titles_of(words: list[str], prefix: str = "") -> dict[str, str]:
        found = known.of([normalise(word.removeprefix(prefix), "") for word in words], "")
        return {word: title for word, title in zip(words, found, strict=True) if title}

    cells = table.raw(spec.name or "").as_text()
    names = titles_of(cells.values.drop_null().to_pylist())
    # Different tests often share a title, as glucose in blood and in urine do.
    uses = Counter(key(title) for title in {key(c): t for c, t in names.items()}.values())
    titles = {cells.name: {c: f"{t}, {c}" if uses[key(t)] > 1 else t for c, t in names.items()}}
    for name in (spec.unit, spec.value) if spec.view == "omop_measurements" else ():
        own = table.raw(name or "").as_text()
        concepts = own.values.filter(own.matches(f"^{CONCEPT}")).to_pylist()
        titles[own.name] = titles_of(concepts, CONCEPT)
    return titles


def pivoted(
    things: Things, table: Table, source: np.ndarray, patient: np.ndarray, times: np.ndarray
) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """Return the wide table, and the rows of each column's entries. A repeat gets its own row."""
    thing = things.codes[source]
    keys = pd.DataFrame({"patient": patient, "time": times, "thing": thing})
    keys["repeat"] = keys.groupby(list(keys), dropna=False, sort=False).cumcount()
    row = keys.groupby(["patient", "time", "repeat"], dropna=False).ngroup().to_numpy()
    first = np.unique(row, return_index=True)[1]
    members = dict(keys.groupby("thing").indices)
    # What the config declares has a column even if nobody here has a value. Patterns do not,
    # but the star of a unit such as 10*3/uL makes no pattern.
    declared = [name for name in table.spec.types if not re.search(r"\*(?!\d)", name)]
    entries = {name: members[n] for n, name in enumerate(things.names) if n in members}
    entries |= {name: np.empty(0, int) for name in declared if not find(name, entries)}
    if len(first) * len(entries) > MAX_CELLS:
        raise InputError(
            f"{table.spec.path} would fill {len(first):,} rows by {len(entries):,} columns; the limit "
            f"is {MAX_CELLS:,} cells. List what you need under `only`, or set `look_back_days`.",
            public=f"{table.spec.path.name} would fill over {MAX_CELLS:,} cells.",
        )
    columns = {}
    for name, own in entries.items():
        cells = table.interpreted(
            replace(things.values.take(source[own]), name=name, header=things.values.name)
        )
        columns[name] = typed(cells, table).set_axis(row[own]).reindex(range(len(first)))
    frame = pd.DataFrame(columns, index=pd.RangeIndex(len(first)))
    index = measurement_index(patient[first], times[first])
    return frame.set_axis(index), [row[own] for own in entries.values()]
