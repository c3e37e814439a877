"""A tree as its nodes, each addressed by the answers that lead to it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

Decider = Literal["clinician", "guide"]
Address = tuple[str, ...]
"""Such as `("icd9cm:250", "not atc:N05AL", "age >= 65")`. The root's is empty."""


@dataclass(frozen=True)
class Question:
    """What a split asks of one feature."""

    feature: str
    cut: float | None
    """Yes is at or above it. A yes/no feature has none."""
    gaps_to_yes: bool = False
    """Whether missing values answer yes. Saved models fix this name."""

    def answer(self, yes: bool) -> str:
        """Write one of the two answers as addresses and decisions files have it."""
        name = self.feature
        if self.cut is None:
            return name if yes else f"not {name}"
        return f"{name} {'>=' if yes else '<'} {np.format_float_positional(self.cut, trim='-')}"

    def holds(self, values: np.ndarray) -> np.ndarray:
        """Return which values answer yes."""
        is_yes = values >= (1 if self.cut is None else self.cut)
        return is_yes | (np.isnan(values) & self.gaps_to_yes)


@dataclass(frozen=True)
class Node:
    """A split or a leaf."""

    address: Address
    counts: list[int]
    """Training patients of each class."""
    question: Question | None = None
    decided_by: Decider | None = None
    """None for a leaf that is still open."""

    def children(self) -> list[Address]:
        """Return the addresses of the no side and the yes side; a leaf has none."""
        question = self.question
        return [(*self.address, question.answer(yes)) for yes in (False, True)] if question else []

    def predicted(self, weights: np.ndarray) -> int:
        """Return the class of most weight. Ties go to the first, and not to a rounding error."""
        return int((weights * self.counts).round(12).argmax())


Tree = dict[Address, Node]


def walk(tree: Tree, address: Address = ()) -> Iterator[Node]:
    """Yield the nodes, parents before their children and the no side first."""
    yield tree[address]
    for child in tree[address].children():
        yield from walk(tree, child)


def leaves(tree: Tree) -> list[Node]:
    """Return the nodes that ask no question."""
    return [node for node in walk(tree) if node.question is None]


def route(tree: Tree, values: Callable[[str], np.ndarray], n: int) -> dict[Address, np.ndarray]:
    """Return the rows that reach each node, given each feature's values."""
    rows: dict[Address, np.ndarray] = {(): np.arange(n)}
    for node in walk(tree):
        if node.question:
            here = rows[node.address]
            yes = node.question.holds(values(node.question.feature)[here])
            rows.update(zip(node.children(), (here[~yes], here[yes]), strict=True))
    return rows


def describe(address: Address) -> str:
    """Word an address for a message."""
    return f"[{', '.join(address)}]" if address else "the root"
