"""The grammar of `where` conditions. They are parsed and walked, never executed."""

import ast
import re
from typing import Annotated

from pydantic import AfterValidator

MAX_LENGTH = 5_000
MAX_DEPTH = 150

_ALLOWED = (
    *(ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.USub),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div),
    *(ast.Compare, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn),
    *(ast.Name, ast.Load, ast.Constant, ast.List, ast.Tuple, ast.Call),
)
_TOKEN = re.compile(r"""`([^`]+)`|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[&|~\n]""")
_WORDS = {"&": " and ", "|": " or ", "~": " not ", "\n": " "}
_GRAMMAR = (
    "Write comparisons (==, !=, <, <=, >, >=, in [...]), missing(column) or ever(condition), "
    "joined by and, or, not; put text in quotes, and unusual column names in backticks"
)


def parse(condition: str) -> ast.expr:
    """Return the condition's syntax tree, or raise a ValueError that says what may be written."""
    if len(condition) > MAX_LENGTH:
        raise ValueError(f"a condition may have at most {MAX_LENGTH:,} characters")
    quoted_names: dict[str, str] = {}

    def to_python(token: re.Match[str]) -> str:
        if token[1] is None:
            return _WORDS.get(token[0], token[0])
        quoted_names[stand_in := f"_quoted_{len(quoted_names)}"] = token[1]
        return stand_in

    try:
        tree = ast.parse(_TOKEN.sub(to_python, condition).strip(), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        tree = None
    if tree is None or not all(map(_is_allowed, ast.walk(tree))):
        raise ValueError(f"cannot read the condition {condition[:200]!r}. {_GRAMMAR}")
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise ValueError(f"a condition may have at most {MAX_DEPTH} steps of arithmetic or nesting")
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = quoted_names.get(node.id, node.id)
    return tree


def _is_allowed(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Name(id="missing"), args=[ast.Name()], keywords=[]):
            return True
        case ast.Call(func=ast.Name(id="ever"), args=[_], keywords=[]):
            return True
        case ast.Call():
            return False
        case ast.Constant(value=value):
            return isinstance(value, str | int | float)
    return isinstance(node, _ALLOWED)


def names_in(condition: str | ast.expr) -> list[str]:
    """Return the columns that a condition reads."""
    nodes = list(ast.walk(parse(condition) if isinstance(condition, str) else condition))
    functions = [node.func for node in nodes if isinstance(node, ast.Call)]
    names = (node.id for node in nodes if isinstance(node, ast.Name) and node not in functions)
    return list(dict.fromkeys(names))


def _checked(condition: str) -> str:
    parse(condition)
    return condition


Condition = Annotated[str, AfterValidator(_checked)]
