"""The starter config as commented YAML."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import yaml

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.names import key
from cohortatlas.io.notes import Notes
from cohortatlas.starter.roles import Entry, is_outcome

_ROLES = {
    "patients": "one row for each patient or visit",
    "join": "further columns for the same rows",
    "events": "coded events",
    "measurements": "repeated measurements",
    "person": "rows are visits; a person stays on one side of every split",
    "system_column": "each row's code system",
    "never_features": "likely outcomes or follow-up; an analysis can still name them",
    "missing": "words found among numbers",
    "name": "what was measured",
}
_HEAD = """\
# Guessed from the files by `cohortatlas init`. Check the roles, then:
#   cohortatlas run --configfile {path}
# What you declare for a table always wins over what is inferred:
#   types: {{ward: category}}    missing: [-9, unknown]    yes_no: {{vomiting: [1, 2]}}
seed: 1

cohorts:
  main:
"""
_DATES = """\
    # To keep the future out of the predictors, give each table its dates (`date` for events,
    # `time` for measurements) and set:
    # index_date: COLUMN, 2020-01-01, or 0 where times are days from it
    # look_back_days: 365
"""


def config_text(
    entry: Entry, cohort: Cohort | None, notes: Notes, advice: list[str], path: Path
) -> str:
    """Return the starter config. If the files could not be read, it shows only their roles."""
    text = _HEAD.format(path=" ".join(str(path).split())) + "".join(_block(entry, " " * 4))
    text += "".join([*_types(notes), *map(_comment, advice)])
    if entry.keys() - {"patients"}:
        text += _DATES
    has_codes = len(cohort.codes.vocabulary) > 1 if cohort else "events" in entry
    analysis = _code_clusters() if has_codes else _stable_clusters(cohort)
    return f"{text}\nanalyses:\n  first_look:\n{textwrap.indent(analysis, ' ' * 4)}"


def flow(value: object) -> str:
    """Return a value as YAML on one line."""
    return yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=10**9)[1:-2]


def _block(entry: Entry, indent: str) -> Iterator[str]:
    for name, value in entry.items():
        comment = f"  # {_ROLES[name]}" if name in _ROLES else ""
        if isinstance(value, dict) and name == "patients":
            yield f"{indent}{name}:{comment}\n"
            yield from _block(value, indent + "  ")
        elif isinstance(value, list) and isinstance(value[0], dict):
            yield f"{indent}{name}:{comment}\n"
            for table in value:
                yield f"{indent}  - " + "".join(_block(table, indent + "    ")).lstrip()
        else:
            yield f"{indent}{name}: {flow(value)}{comment}\n"


def _comment(text: str) -> str:
    lines = textwrap.wrap(re.sub(r"[^\S ]|[\x00-\x1f]", " ", text), 92, subsequent_indent="  ")
    return "".join(f"    # {line}\n" for line in lines)


def _types(notes: Notes) -> Iterator[str]:
    groups: dict[tuple[str, str, str], list[str]] = {}
    for column in notes.columns:
        groups.setdefault((column.table, column.type, column.use), []).append(column.name)
    for (table, kind, use), names in sorted(groups.items()):
        yield _comment(f"{table}, {kind} ({use}): {', '.join(names)}")


def _code_clusters() -> str:
    return """\
method: code_clusters  # which subtypes hide in the codes?
cohort: main
# A small grid, for a quick first report. Remove these lines for the paper's.
noise: salt_and_pepper
noise_level: 10
latent_size: 10
k: {min: 2, max: 8}
"""


def _stable_clusters(cohort: Cohort | None) -> str:
    columns = cohort.columns() if cohort else []
    faults = cohort.faults if cohort else {}
    excluded = [n for n in columns if key(n) in faults or is_outcome(n)]
    return f"""\
method: stable_clusters  # which clusters of these rows are reproducible, if any?
cohort: main
exclude: {flow(excluded)}  # columns with stray words, and likely outcomes
outcomes: []  # described for each cluster, and never features
# A small grid, for a quick first report. Remove these lines for the paper's.
n_neighbors: 15
min_dist: 0.1
k: {{min: 2, max: 8}}
"""
