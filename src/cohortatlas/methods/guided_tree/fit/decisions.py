"""The decisions file: its format, and the words in which it names features and nodes."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import pandas as pd
import yaml
from pydantic import ValidationError, field_validator, model_validator

from cohortatlas.cohort.names import find, key
from cohortatlas.errors import InputError, did_you_mean
from cohortatlas.methods.guided_tree.tree import Decider, Question, Tree, walk
from cohortatlas.settings.shared import Closed, Names

FORMAT_VERSION = 1
_HEADER = f"""\
# Decisions for a guided tree. `at` lists the answers that lead to a node; [] is the root.
# Change a split, or delete a node's entry with all below it, and the guide grows that part.
# `by` says who made each choice. Write `by: clinician` in an entry that you change.
format_version: {FORMAT_VERSION}
"""
_COMPARISON = re.compile(r"(.+?)\s*(?<![<>=!])([<>=!]=|[<>=≥≤])\s*([^<>=≥≤]+)", re.DOTALL)
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
_NEGATION = re.compile(r"not?\s+(.+)", re.IGNORECASE | re.DOTALL)
_EQUALS = {"=": True, "==": True, "!=": False}
_YES_NO = {"1": True, "yes": True, "true": True, "0": False, "no": False, "false": False}


class Decision(Closed):
    """One entry of a decisions file."""

    at: Names
    split: str | None = None
    stop: bool = False
    by: Decider = "clinician"

    @field_validator("at")
    @classmethod
    def _root_has_no_answers(cls, answers: list[str]) -> list[str]:
        return [] if list(map(key, answers)) in ([""], ["root"]) else answers

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if bool(self.split) == self.stop:
            raise ValueError("give either `split: FEATURE` or `stop: true`")
        return self


class _TextLoader(yaml.BaseLoader):
    """Keeps 042 and `no` as text, and refuses the repeated key that a forgotten dash leaves."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(problem="a key is repeated", problem_mark=node.start_mark)
        return mapping


def read_decisions(path: Path | str) -> list[Decision]:
    """Read and check the entries of a decisions file."""
    try:
        with Path(path).open("rb") as file:
            raw = yaml.load(file, _TextLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(raw, dict) or raw.keys() - {"format_version"} != {"decisions"}:
        raise InputError(f"{path} must have two keys: `format_version: 1` and `decisions`.")
    if raw.get("format_version", "1") != str(FORMAT_VERSION):
        raise InputError(
            f"{path} has format_version {raw['format_version']}, and this release reads "
            f"{FORMAT_VERSION}. If a newer release wrote it, upgrade cohortatlas."
        )
    if not isinstance(entries := raw["decisions"] or [], list):
        raise InputError(f"{path}: each entry under `decisions` must start with `- at:`.")
    return [_checked(entry, f"{path}, decision {n}") for n, entry in enumerate(entries, 1)]


def _checked(entry: object, place: str) -> Decision:
    try:
        return Decision.model_validate(entry)
    except ValidationError as error:
        problem = error.errors()[-1]
        where = "".join(f"`{name}`: " for name in problem["loc"][:1])
        raise InputError(
            f"{place}: {where}{problem['msg'].removeprefix('Value error, ')}. An entry has `at`, "
            "and either `split` or `stop`."
        ) from None


def decisions_text(tree: Tree, labels: Mapping[str, str]) -> str:
    """Write a decisions file with every decided node, and the titles of codes as comments."""
    lines = []
    for node in (node for node in walk(tree) if node.decided_by):
        lines.append(f"  - at: [{', '.join(map(_scalar, node.address))}]")
        if question := node.question:
            label = " ".join(filter(str.isprintable, labels[question.feature].split()))
            comment = "" if label in question.feature else f"  # {label}"
            lines.append(f"    split: {_scalar(question.answer(True))}{comment}")
        else:
            lines.append("    stop: true")
        lines.append(f"    by: {node.decided_by}")
    return "\n".join([f"{_HEADER}decisions:", *lines, ""])


def _scalar(text: str) -> str:
    if re.fullmatch(r"[A-Za-z](?:[\w .<>=/-]|:(?=\w))*(?<! )", text):
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=2**30).strip()


def parse_answer(text: str, features: pd.DataFrame) -> tuple[Question, bool]:
    """Return the question in text such as `not sex = F` or `age < 65`, and whether it says yes."""
    text = text.strip()
    if feature := _feature_named(text, features):
        return Question(feature, None), True
    name, sign, value = found.groups() if (found := _COMPARISON.fullmatch(text)) else (text, "", "")
    if sign in _EQUALS and (feature := _feature_named(f"{name} = {value}", features)):
        return Question(feature, None), _EQUALS[sign]
    if sign in (">=", "≥", "<") and (feature := _feature_named(f"{name} >= {value}", features)):
        return Question(feature, None), sign != "<"
    if feature := _feature_named(name, features):
        return _compared(feature, sign, value, features)
    if negation := _NEGATION.fullmatch(text):
        question, yes = parse_answer(negation[1], features)
        return question, not yes
    name = text if sign in _EQUALS else name
    raise InputError(
        f"'{name}' is not a feature: it is misspelt, excluded, or absent or constant among the "
        "training patients. Features are written like `icd9cm:250`, `sex = F`, `age` and "
        f"`age >= 65`.{did_you_mean(name, features.index)}"
    )


def _compared(feature: str, sign: str, value: str, features: pd.DataFrame) -> tuple[Question, bool]:
    if features.at[feature, "is_yes_no"]:
        if sign not in _EQUALS or key(value) not in _YES_NO:
            raise InputError(f"'{feature}' is yes or no, so it takes no threshold.")
        return Question(feature, None), _EQUALS[sign] == _YES_NO[key(value)]
    if sign not in (">=", "≥", "<") or not _NUMBER.fullmatch(value):
        raise InputError(
            f"A threshold is a plain number after `>=` or `<`, as in `{feature} >= 6.5`. For whole "
            "numbers, `> 65` is `>= 66`, and `<= 65` is `< 66`."
        )
    return Question(feature, float(value)), sign != "<"


def _feature_named(name: str, features: pd.DataFrame) -> str | None:
    """Find a feature. A code may go without its system, or by its label, if only one fits."""
    if name in features.index:
        return name
    if found := find(name, features.index):
        return found
    labels = features.loc[features["kind"] == "code", "label"].items()
    matches = [c for c, label in labels if key(name) in (key(c.partition(":")[2]), key(label))]
    if len(matches) > 1:
        raise InputError(f"'{name}' could be {' or '.join(matches)}. Write one of these.")
    return matches[0] if matches else None
