"""Evaluating `where` conditions, in three-valued logic: what is unknown stays unknown."""

import ast
import operator
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort, Rule
from cohortatlas.cohort.names import find, key
from cohortatlas.cohort.values import (
    YES_NO,
    as_flag,
    as_labels,
    as_numbers,
    holds_numbers,
    is_flag,
    label_for,
    number_in,
)
from cohortatlas.errors import InputError, did_you_mean
from cohortatlas.settings.expressions import names_in, parse

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.And: operator.and_,
    ast.Or: operator.or_,
}
_MIRRORED: dict[type, ast.cmpop] = {
    ast.Lt: ast.Gt(),
    ast.LtE: ast.GtE(),
    ast.Gt: ast.Lt(),
    ast.GtE: ast.LtE(),
}
_FEW_VALUES = 20


def evaluate(
    condition: str, cohort: Cohort, *, per_measurement: bool = False, strict: bool = False
) -> np.ndarray:
    """Return 1, 0 or NaN for each patient, or for each measurement row.

    With `strict`, a value that nobody has is refused as a mistake in the condition.
    """
    each_time = _each_time(cohort, strict)
    evaluation = each_time if per_measurement else _Patients(cohort, each_time)
    return evaluation.truth(parse(condition)).to_numpy(np.float64, na_value=np.nan)


def holds_in_rows(
    condition: str, column: Callable[[str], pd.Series], strict: bool, edition: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows in which a condition is known to hold, and those in which a blank leaves it open.

    A blank plainly fails `kind == 'final'`, but may be meant to meet `kind != 'ruled out'`.
    """
    rows, tree = _Rows(column, strict, edition), parse(condition)

    def at_face_value(node: ast.expr) -> np.ndarray:
        match node:
            case ast.BoolOp(op=op, values=parts):
                return reduce(_OPERATORS[type(op)], map(at_face_value, parts))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return ~at_face_value(operand)
        denies = isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.NotEq | ast.NotIn)
        return rows.truth(node).to_numpy(bool, na_value=denies)

    truth = rows.truth(tree)
    is_open = truth.isna()
    return truth.to_numpy(bool, na_value=False), is_open & (is_open.any() and at_face_value(tree))


class _Rows:
    """Evaluates a condition in each row of one table."""

    def __init__(self, column: Callable[[str], pd.Series], strict: bool, edition: int) -> None:
        self._column, self.strict, self.edition = column, strict, edition

    def truth(self, node: ast.expr) -> pd.arrays.BooleanArray:
        match node:
            case ast.BoolOp(op=op, values=parts):
                return reduce(_OPERATORS[type(op)], map(self.truth, parts))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return ~self.truth(operand)
            case ast.Call(func=ast.Name(id="ever"), args=[condition]):
                return self._ever(condition)
        return self._clause(node)

    def _ever(self, node: ast.expr) -> pd.arrays.BooleanArray:
        return self.truth(node)

    def _clause(self, node: ast.expr) -> pd.arrays.BooleanArray:
        match node:
            case ast.Call(args=[ast.Name(id=name)]):
                return pd.array(np.asarray(pd.isna(self._column(name))), "boolean")
            case ast.Name(id=name):
                return pd.array(as_flag(self._column(name)), "boolean")
            case ast.Compare(left=first, ops=ops, comparators=others) if names_in(node):
                links = zip(ops, pairwise([first, *others]), strict=True)
                return reduce(operator.and_, (self._compare(a, op, b) for op, (a, b) in links))
        raise InputError(f"`{ast.unparse(node)}` is not a condition on a column.", public=True)

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> pd.arrays.BooleanArray:
        match left, op, right:
            case _, ast.In() | ast.NotIn(), ast.List(elts=values) | ast.Tuple(elts=values) if (
                values
            ):
                found = reduce(operator.or_, (self._compare(left, ast.Eq(), v) for v in values))
                return found if isinstance(op, ast.In) else ~found
            case _, ast.In() | ast.NotIn(), _:
                raise InputError("`in` needs a list of values, such as `in [1, 2]`.", public=True)
            case ast.Name(id=name), _, ast.Constant(value=str(text)) if self._holds_dates(name):
                return self._compare_days(name, op, text)
            case ast.Constant(), _, ast.Name():
                return self._compare(right, _MIRRORED.get(type(op), op), left)
            case ast.Name(id=name), ast.Eq() | ast.NotEq(), ast.Constant(value=str(text)):
                labels = as_labels(self._column(name))
                found = self._position(name, text, labels)
                meant = None if np.isnan(found) else key(labels.categories[int(found)])
                same = [key(label) == meant for label in labels.categories]
                equal = pd.array([*same, None], "boolean")[labels.codes]
                return equal if isinstance(op, ast.Eq) else ~equal
            case ast.Name(id=name), _, ast.Constant(value=str(text)) if self._is_ordered(name):
                labels = pd.Categorical(self._column(name))
                holds = _OPERATORS[type(op)](labels.codes, self._position(name, text, labels))
                return pd.arrays.BooleanArray(holds, labels.codes < 0)
        a, b = np.broadcast_arrays(np.atleast_1d(self._numbers(left)), self._numbers(right))
        if self.edition > 2 and ast.BinOp in (type(left), type(right)):
            # In binary, 1.2 - 0.9 falls just short of 0.3.
            a = np.where(np.isclose(a, b, rtol=1e-12, atol=1e-12), b, a)
        match left, op, right:
            case ast.Name(id=name), ast.Eq() | ast.NotEq(), ast.Constant() if (
                self.strict and not (a == b).any() and not (is_flag(a) and is_flag(b))
            ):
                if len((labels := as_labels(self._column(name))).categories) <= _FEW_VALUES:
                    self._position(name, ast.unparse(right), labels)
        return pd.arrays.BooleanArray(_OPERATORS[type(op)](a, b), np.isnan(a) | np.isnan(b))

    def _position(self, name: str, word: str, labels: pd.Categorical) -> float:
        """Return the place among a column's labels of the one that a word means, or NaN."""
        known = list(labels.categories)
        if (label := label_for(word, known)) is not None:
            return known.index(label)
        is_other_answer = key(word) in YES_NO and [number_in(k) for k in known] in ([0], [1])
        if self.strict and not (is_other_answer and key(known[0]) not in ("f", "n")):
            listed = ", ".join([*known[:_FEW_VALUES], *["..."] * (len(known) > _FEW_VALUES)])
            raise InputError(
                f"A condition compares '{name}' with '{word}', which nobody has."
                f"{did_you_mean(word, known)} Its values are: {listed or 'none'}.",
                public=f"A condition compares '{name}' with a value that nobody has.",
            )
        return np.nan

    def _holds_dates(self, name: str) -> bool:
        return pd.api.types.is_datetime64_dtype(self._column(name))

    def _is_ordered(self, name: str) -> bool:
        return bool(getattr(self._column(name).dtype, "ordered", False))

    def _compare_days(self, name: str, op: ast.cmpop, text: str) -> pd.arrays.BooleanArray:
        try:
            day = np.datetime64(date.fromisoformat(text))
        except ValueError:
            raise InputError(
                f"Compare '{name}' with a date such as '2015-12-31'.", public=True
            ) from None
        days = self._column(name).to_numpy().astype("datetime64[D]")
        return pd.arrays.BooleanArray(_OPERATORS[type(op)](days, day), np.isnat(days))

    def _numbers(self, node: ast.expr) -> np.ndarray:
        match node:
            case ast.Name(id=name):
                return as_numbers(self._column(name))
            case ast.Constant(value=int(number) | float(number)):
                return np.array(float(number))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -self._numbers(operand)
            case ast.BinOp(left=left, op=op, right=right):
                with np.errstate(divide="ignore", invalid="ignore"):
                    return _OPERATORS[type(op)](self._numbers(left), self._numbers(right))
        raise InputError(
            f"`{ast.unparse(node)}` is not a number; text takes only ==, != and in.", public=True
        )


def _each_time(cohort: Cohort, strict: bool) -> _Rows:
    def column(name: str) -> pd.Series:
        values = cohort.column(name)
        return values if cohort.is_measured(name) else values.iloc[cohort.measured_rows]

    return _Rows(column, strict, min((table.edition for table in cohort.spec.tables()), default=3))


def _side_by_side(cohort: Cohort, names: list[str]) -> Cohort:
    """Return the cohort with these measurements in shared rows, paired by time across tables."""
    by_tables: dict[tuple[bool, ...], list[str]] = {}
    for name in dict.fromkeys(map(cohort.spelling, names)):
        tables = tuple(bool(find(name, table.types)) for table in cohort.spec.measurements)
        by_tables.setdefault(tables, []).append(name)
    if len(by_tables) == 1 or np.all(list(by_tables), axis=0).any():
        return cohort
    frames = (cohort.measurements[own].dropna(how="all") for own in by_tables.values())
    return replace(cohort, measurements=reduce(lambda a, b: a.join(b, how="outer"), frames))


class _Patients(_Rows):
    """Evaluates a condition for each patient, whose measurements are reduced clause by clause."""

    def __init__(self, cohort: Cohort, each_time: _Rows) -> None:
        super().__init__(cohort.column, each_time.strict, each_time.edition)
        self.cohort, self.each_time = cohort, each_time

    def _ever(self, node: ast.expr) -> pd.arrays.BooleanArray:
        if not any(map(self.cohort.is_measured, names_in(node))):
            return self.truth(node)
        cohort = _side_by_side(self.cohort, list(filter(self.cohort.is_measured, names_in(node))))
        truth = _each_time(cohort, self.strict).truth(node).to_numpy(np.float64, na_value=np.nan)
        return pd.array(cohort.per_patient(truth, "max"), "boolean")

    def _clause(self, node: ast.expr) -> pd.arrays.BooleanArray:
        if not any(map(self.cohort.is_measured, names_in(node))):
            return super()._clause(node)
        truth = self.each_time.truth(node).to_numpy(np.float64, na_value=np.nan)
        if isinstance(node, ast.Call):
            return pd.array(self.cohort.per_patient(truth, "min") != 0, "boolean")
        is_current = self.edition > 1
        rule: Rule = "min" if is_current and _denies(node) else "max"
        holds = self.cohort.per_patient(truth, rule)
        if self.strict and is_current and rule == "max":
            self._refuse_hidden_denial(node, truth, holds)
        return pd.array(holds, "boolean")

    def _refuse_hidden_denial(self, node: ast.expr, truth: np.ndarray, ever: np.ndarray) -> None:
        """Refuse a comparison such as `shock < 1`, which picks the rows that `shock == 0` would."""
        name, *others = names_in(node)
        if others or not holds_numbers(column := self.cohort.column(name)):
            return
        if not np.array_equal(truth == 1, as_numbers(column) == 0):
            return
        if not np.array_equal(ever, self.cohort.per_patient(truth, "min"), equal_nan=True):
            text = ast.unparse(node)
            raise InputError(
                f"`{text}` holds just where '{name}' is 0, which may mean always or at some time. "
                f"Write `{name} == 0` for always, or `ever({text})` for at some time.",
                public="A condition on a measurement may mean always or at some time.",
            )


def _denies(node: ast.expr) -> bool:
    """Return whether a comparison says that something is absent, which must then hold throughout.

    So `shock == 0`, `shock != 1` and `not shock` all mean that the patient never had shock.
    """
    match node:
        case ast.Compare(
            left=left,
            ops=[ast.In() | ast.NotIn() as op],
            comparators=[ast.List(elts=values) | ast.Tuple(elts=values)],
        ):
            are_no = all(_denies(ast.Compare(left, [ast.Eq()], [value])) for value in values)
            return are_no == isinstance(op, ast.In)
        case ast.Compare(left=ast.Constant() as value, ops=[op], comparators=[ast.Name() as name]):
            return _denies(ast.Compare(name, [_MIRRORED.get(type(op), op)], [value]))
        case ast.Compare(ops=[op], comparators=[ast.Constant(value=value)]):
            is_no = (number_in(value) if isinstance(value, str) else value) == 0
            return not is_no if isinstance(op, ast.NotEq) else is_no and isinstance(op, ast.Eq)
    return False
