"""Table 1 of everyone and of groups, with the people behind each number declared."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from cohortatlas.describe.findings import Basis, Count, Table
from cohortatlas.describe.table_one import QUARTILES, table_one
from cohortatlas.results.counts import fewest
from cohortatlas.results.overlap import few_set_apart, people_in

EVERYONE = "all"
GAP = "not known"
"""The category of a variable's gaps, where they are not NaN."""


def characteristics(
    columns: pd.DataFrame,
    groups: dict[str, np.ndarray],
    people: np.ndarray,
    linked: Collection[str] = (),
) -> tuple[Table, Table]:
    """Everyone's table and the groups', to be named and captioned. Neither gives the other away.

    Each variable is checked against the groups and the `linked` columns, which may nest in one
    another as diseases and outcomes do. `people` numbers each row's person.
    """
    matrix, features = columns.to_numpy(), list(columns)
    members = [np.ones(len(columns), bool), *groups.values()]
    rows = table_one(matrix, features, {str(at): mask for at, mask in enumerate(members)})
    rows["group"] = np.repeat([EVERYONE, *groups], len(features))
    everyone = rows[: len(features)]
    sizes, known, count = _set_apart(matrix, everyone, members, people, linked)
    behind = {"behind_n": sizes[:, None], "behind_known": known, "behind_count": count}
    behind |= _behind_statistics(matrix, everyone, members, people, sizes)
    # A difference from the rest, with the group's own count, gives everyone's.
    behind["behind_smd"] = np.where(
        everyone["count"].isna(), behind["behind_mean"], np.maximum(known[0], count[0])
    )
    rows = rows.assign(**{c: np.broadcast_to(n, known.shape).ravel() for c, n in behind.items()})
    counts = (
        Count("n", people="behind_n"),
        Count("known", of="n", people="behind_known"),
        Count("count", "known", ("mean",), derived=("smd",), people="behind_count", goes_with="n"),
    )
    bases = (
        Basis("behind_label"),
        Basis("behind_mean", ("mean",)),
        Basis("behind_smd", ("smd",)),
        *quantile_bases(QUARTILES),
    )
    table = Table("", "", rows[len(features) :], counts, bases)
    return replace(table, rows=rows[: len(features)].drop(columns=["group", "smd"])), table


def behind_quantiles(people: np.ndarray, shares: dict[str, float]) -> dict[str, np.ndarray]:
    """The people in both tails. A quantile with few beyond it is in effect an extreme value."""
    return {f"behind_{name}": 2 * min(share, 1 - share) * people for name, share in shares.items()}


def quantile_bases(shares: dict[str, float]) -> tuple[Basis, ...]:
    return tuple(Basis(f"behind_{name}", (name,)) for name in shares)


def _set_apart(
    matrix: np.ndarray,
    everyone: pd.DataFrame,
    members: list[np.ndarray],
    people: np.ndarray,
    linked: Collection[str],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By the groups' sizes, and by `known` and `count`, which are (n_groups, n_features)."""
    few = np.zeros((len(members), len(everyone), 2), int)
    has_gaps, is_flag = (everyone["known"] < len(matrix)).to_numpy(), everyone["count"].notna()
    is_counted = np.column_stack([has_gaps, is_flag])
    leading = members
    for number, features in enumerate(_blocks(everyone, linked)):
        cells = {
            (feature, side): matrix[:, feature] == 1 if side else ~np.isnan(matrix[:, feature])
            for feature, side in product(features, (0, 1))
            if is_counted[feature, side]
        }
        if cells:
            parts = [rows & cell for rows in members[1:] for cell in cells.values()]
            verdicts = few_set_apart([*leading, *cells.values(), *parts], people)[len(leading) :]
            few[:, *np.transpose(list(cells))] = verdicts.reshape(len(members), -1)
        if number == 0:
            leading = [*members, *cells.values()]
    return few_set_apart(members, people), few[..., 0], few[..., 1]


def _blocks(everyone: pd.DataFrame, linked: Collection[str]) -> Iterator[np.ndarray]:
    """The linked features, then each other variable's. Gaps have first claim, as the data page
    counts them anyway, and then common categories."""
    variable = pd.factorize(everyone["variable"])[0]
    is_gap = everyone["feature"].str.endswith(f": {GAP}").to_numpy(bool)
    order = np.lexsort((-everyone["count"].to_numpy(float, na_value=0), ~is_gap, variable))
    is_linked = everyone["feature"].isin(linked).to_numpy()[order]
    yield order[is_linked]
    others = order[~is_linked]
    yield from np.split(others, np.flatnonzero(np.diff(variable[others])) + 1)


def _behind_statistics(
    matrix: np.ndarray,
    everyone: pd.DataFrame,
    members: list[np.ndarray],
    people: np.ndarray,
    sizes: np.ndarray,
) -> dict[str, np.ndarray]:
    """A group whose size sets a few apart gets no means, but together such groups have one."""
    shown = [rows for rows, few in zip(members, sizes, strict=True) if not few]
    averaged = [*shown, members[0] & ~np.any(shown[1:], axis=0)] if sizes.any() else shown
    known = np.zeros((len(members), len(everyone)), int)
    mean, label = np.zeros((2, len(everyone)), int)
    is_category = (everyone["feature"] != everyone["variable"]).to_numpy()
    for feature, is_flag in enumerate(everyone["count"].notna()):
        values = matrix[:, feature]
        if not is_flag:
            is_known = ~np.isnan(values)
            known[:, feature] = [people_in(rows & is_known, people) for rows in members]
            # In every group alike, or a mean would follow from the others'.
            mean[feature] = fewest([_behind_mean(values, r & is_known, people) for r in averaged])
        elif is_category[feature]:
            # A rare category's name may be a patient's own value.
            label[feature] = max(people_in(values == 1, people), 1)
    means = np.where(sizes[:, None] > 0, sizes[:, None], mean)
    return {"behind_mean": means, "behind_label": label} | behind_quantiles(known, QUARTILES)


def _behind_mean(values: np.ndarray, rows: np.ndarray, people: np.ndarray) -> int:
    """Where all but a few share one value, a mean counts the few."""
    if not rows.any():
        return 0
    return people_in(rows & (values != np.median(values[rows])), people) or people_in(rows, people)
