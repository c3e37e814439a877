"""Comparing some of the past patients with the rest, the largest differences first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.cohort.codes import Codes
from cohortatlas.describe.table_one import table_one

LARGEST = 12
FEWEST_KNOWN = 5

Pair = tuple[dict[str, Any], dict[str, Any]]
"""A feature's rows of Table 1: of the chosen patients, and of the rest."""


@dataclass(frozen=True)
class Contrast:
    """How some patients differ from the rest."""

    largest: list[Pair]
    others: list[Pair]
    """The features that were asked for, if they are not among the largest."""


class Features:
    """Every number, category and code of the past patients."""

    def __init__(self, numbers: pd.DataFrame, codes: Codes) -> None:
        self._numbers = np.ascontiguousarray(numbers.to_numpy(float))
        self._centre = numbers.mean().round().to_numpy(float)
        self._codes, self._by_code = codes.matrix, codes.matrix.tocsc()
        self._names = [*numbers, *codes.labels(codes.vocabulary.index)]
        self._totals = self._sums(np.arange(len(self._numbers)))

    def contrast(
        self,
        rows: np.ndarray,
        left_out: np.ndarray | Sequence[int] = (),
        *,
        always: int = 0,
        extra: Mapping[str, np.ndarray] = {},
    ) -> Contrast:
        """Compare these rows with all but them and those left out.

        The first `always` features, and the `extra` ones, are given however little they differ.
        """
        inside = self._sums(rows)
        outside = self._totals - inside - self._sums(np.array(left_out, int))
        ranked = np.argsort(-_differences(inside, outside), kind="stable")[:LARGEST].tolist()
        chosen = list(dict.fromkeys([*ranked, *range(always)]))
        names = [*extra, *(self._names[place] for place in chosen)]
        if not names:
            return Contrast([], [])
        matrix = np.column_stack([*extra.values(), *map(self._column, chosen)])
        is_inside = np.zeros(len(matrix), bool)
        is_inside[rows] = True
        matrix, is_inside = (np.delete(a, list(left_out), axis=0) for a in (matrix, is_inside))
        table = table_one(matrix, names, {"inside": is_inside, "rest": ~is_inside})
        table["is_flag"] = table["count"].notna()
        records = table.to_dict("records")
        pairs = list(zip(records[: len(names)], records[len(names) :], strict=True))
        pairs.sort(key=lambda pair: -abs(np.nan_to_num(pair[0]["smd"])))
        return Contrast(pairs[:LARGEST], pairs[LARGEST:])

    def _sums(self, rows: np.ndarray) -> np.ndarray:
        """Return (3, n_features): how many values are known, their sum, and their sum of squares."""
        numbers = np.zeros((3, len(self._centre)))
        for start in range(0, len(rows), 1_000):
            values = self._numbers[rows[start : start + 1_000]] - self._centre
            is_known = ~np.isnan(values)
            values[~is_known] = 0
            numbers += [is_known.sum(axis=0), values.sum(axis=0), np.square(values).sum(axis=0)]
        counts = np.bincount(self._codes[rows].indices, minlength=self._codes.shape[1])
        return np.hstack([numbers, [np.full(len(counts), len(rows)), counts, counts]])

    def _column(self, place: int) -> np.ndarray:
        if (code := place - len(self._centre)) < 0:
            return self._numbers[:, place]
        return self._by_code[:, [code]].toarray()[:, 0]


def _differences(inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Return the size of each standardised difference, as Table 1 has it, from the two sides' sums."""
    n, sums, squares = np.stack([inside, outside], axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        means = sums / n
        variance = np.maximum(squares / n - means**2, 0).mean(axis=0)
        sizes = abs(means[0] - means[1]) / np.sqrt(variance + 1e-18)
    return np.where(n.min(axis=0) >= FEWEST_KNOWN, sizes, -1)
