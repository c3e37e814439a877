"""Evaluating `where` conditions, in three-valued logic: what is unknown stays unknown."""

import ast
import operator
from collections.abc import Callable
from datetime import date
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.names import key
from cohortatlas.cohort.values import as_flag, as_labels, as_numbers
from cohortatlas.errors import InputError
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


def evaluate(condition: str, cohort: Cohort, *, per_measurement: bool = False) -> np.ndarray:
    """Return 1, 0 or NaN for each patient, or for each measurement row."""
    truth = _Evaluation(cohort, per_measurement).truth(parse(condition))
    return truth.to_numpy(np.float64, na_value=np.nan)


class _Evaluation:
    def __init__(self, cohort: Cohort, per_measurement: bool) -> None:
        self.cohort = cohort
        self.per_measurement = per_measurement

    def truth(self, node: ast.expr) -> pd.arrays.BooleanArray:
        match node:
            case ast.BoolOp(op=op, values=parts):
                return reduce(_OPERATORS[type(op)], map(self.truth, parts))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return ~self.truth(operand)
            case ast.Call(args=[ast.Name(id=name)]):
                column = self._column(name) if self.per_measurement else self.cohort.labels(name)
                return pd.array(np.asarray(pd.isna(column)), "boolean")
        if not self.per_measurement and any(map(self.cohort.is_measured, names_in(node))):
            each_time = _Evaluation(self.cohort, per_measurement=True).truth(node)
            numbers = each_time.to_numpy(np.float64, na_value=np.nan)
            return pd.array(self.cohort.per_patient(numbers, "max"), "boolean")
        match node:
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
            case ast.Constant(value=str(text)), _, ast.Name(id=name) if self._holds_dates(name):
                return self._compare_days(name, _MIRRORED.get(type(op), op), text)
            case ast.Constant(value=str()), ast.Eq() | ast.NotEq(), ast.Name():
                return self._compare(right, op, left)
            case ast.Name(id=name), ast.Eq() | ast.NotEq(), ast.Constant(value=str(text)):
                labels = as_labels(self._column(name))
                same = [key(label) == key(text) for label in labels.categories]
                equal = pd.array([*same, None], "boolean")[labels.codes]
                return equal if isinstance(op, ast.Eq) else ~equal
        a, b = np.broadcast_arrays(np.atleast_1d(self._numbers(left)), self._numbers(right))
        return pd.arrays.BooleanArray(_OPERATORS[type(op)](a, b), np.isnan(a) | np.isnan(b))

    def _holds_dates(self, name: str) -> bool:
        return pd.api.types.is_datetime64_dtype(self.cohort.column(name))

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

    def _column(self, name: str) -> pd.Series:
        column = self.cohort.column(name)
        if self.per_measurement and not self.cohort.is_measured(name):
            return column.iloc[self.cohort.measured_rows]
        return column
