"""Mistakes in a config's text, which YAML would pass over or word obscurely."""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from cohortatlas.errors import InputError

_MERGE = "tag:yaml.org,2002:merge"
_NUMBERS = ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float")
_SYMBOL = "YAML cannot read a bare = or a value that starts with !. Quote it, or write `not` for !."
_MISREAD = re.compile(r"[+-]?(0[\dxb_].*|.*[:_].*)")


def check_text(path: Path) -> None:
    """Raise an error, with the line, for bad syntax, a repeated key, or a number such as 010."""
    try:
        text = path.read_text(encoding="utf-8")
        tree = yaml.compose(text, yaml.SafeLoader)
    except (OSError, UnicodeError) as error:
        why = error.strerror if isinstance(error, OSError) else "save it as UTF-8"
        raise InputError(f"Cannot read the config {path}: {why}.") from None
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax(path, text.splitlines(), error)) from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not YAML: {str(error).splitlines()[0]}.") from None
    if not isinstance(tree, yaml.MappingNode):
        raise InputError(f"{path} must be a set of `key: value` lines.")
    if mistakes := list(dict.fromkeys(_mistakes(tree, set()))):
        raise InputError("\n".join(f"{path}, line {line}: {what}" for line, what in mistakes))


def _syntax(path: Path, lines: list[str], error: yaml.MarkedYAMLError) -> str:
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    numbers = [min(mark.line, len(lines) - 1) + 1 for mark in marks]
    within = f", {error.context} that starts on line {numbers[-1]}" if error.context_mark else ""
    line = lines[numbers[0] - 1]
    remedy = (
        "Close every bracket and quote, line up the keys, and quote values with : { [ # * or >."
    )
    remedy = "Put a path with backslashes in single quotes." if "escape" in str(error) else remedy
    remedy = "Indent with spaces, not tabs." if "\t" in line else remedy
    return f"{path}, line {numbers[0]}: {error.problem}{within}.\n  {line.strip()}\n{remedy}"


def _mistakes(node: yaml.Node, seen: set[int]) -> Iterator[tuple[int, str]]:
    if id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, yaml.ScalarNode):
        try:
            yaml.SafeLoader("").construct_object(node)
        except (yaml.YAMLError, ValueError):
            if node.tag.endswith("timestamp"):
                yield node.start_mark.line + 1, f"There is no such date as {node.value}."
            elif node.tag != _MERGE:
                yield node.start_mark.line + 1, _SYMBOL
            return
        is_grouped = re.fullmatch(r"[1-9]\d{0,2}(_\d{3})+", node.value)
        if node.tag in _NUMBERS and _MISREAD.fullmatch(node.value) and not is_grouped:
            number = yaml.safe_load(node.value)
            yield (
                node.start_mark.line + 1,
                f"YAML reads {node.value} as {number}. Put it in quotes.",
            )
        return
    if isinstance(node, yaml.MappingNode):
        lines: dict[str, int] = {}
        for name in (name for name, _ in node.value if name.tag != _MERGE):
            line = name.start_mark.line + 1
            if (word := str(name.value)) in lines:
                yield line, f"'{word}' is given on line {lines[word]} too. Keep one of them."
            lines[word] = line
        for name, value in node.value:
            if (
                not value.value
                and not getattr(name, "style", True)
                and re.match(r"\w+:\S", str(name.value))
            ):
                yield name.start_mark.line + 1, f"Put a space after the colon in {name.value}."
    for child in node.value:
        for own in child if isinstance(child, tuple) else [child]:
            yield from _mistakes(own, seen)
