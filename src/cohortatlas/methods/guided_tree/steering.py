"""Steering a tree a step at a time. The DAG and the app both do it through this class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cohortatlas.errors import InputError
from cohortatlas.methods.guided_tree.fit import guide
from cohortatlas.methods.guided_tree.fit.decisions import (
    Decision,
    decisions_text,
    parse_answer,
    read_decisions,
)
from cohortatlas.methods.guided_tree.fit.search import finish
from cohortatlas.methods.guided_tree.settings import GuideSettings
from cohortatlas.methods.guided_tree.training import Training
from cohortatlas.methods.guided_tree.tree import Address, Node, Question, Tree, describe, route
from cohortatlas.stats.seeds import at_most, rng_for

MAX_POINTS = 3_000


@dataclass(frozen=True)
class View:
    """A node's star-coordinates plot."""

    axes: pd.DataFrame
    """`feature`, `label`, `x`, `y` and separating `length`, longest first."""
    points: pd.DataFrame
    """`x`, `y` and `class` of a sample in which the classes have their balanced shares."""
    rows: np.ndarray
    """The training rows of the points."""
    separation: np.ndarray
    """The shares of the classes' separation that lie along x and y."""
    proposals: list[guide.Proposal]
    """The splits that the guide would consider, best first."""


class Steering:
    """A tree in the making. It holds training patients only, so test patients stay hidden.

    A step that raises InputError changes nothing.

    Args:
        training: What screening gave, as saved in `results/private/<analysis>/work/training`.
        settings: The limits within which the guide works.
        tree: A tree to go on from; by default the bare root.
    """

    def __init__(
        self, training: Training, settings: GuideSettings, tree: Tree | None = None
    ) -> None:
        self.training, self.settings = training, settings
        self._bare: Tree = {(): Node((), np.bincount(training.classes).tolist())}
        self._history = [tree or self._bare]

    @property
    def tree(self) -> Tree:
        """The tree as it stands: each node by its address."""
        return self._history[-1]

    def rows(self, address: Address) -> np.ndarray:
        """Return the positions of the training patients who reach a node."""
        return self._rows(self.tree, address)

    def view(self, address: Address) -> View:
        """Project a node's patients, and propose splits.

        Args:
            address: The answers that lead to the node; `()` is the root.

        Returns:
            The node's `axes`, `points` and `proposals`.
        """
        training, rows = self.training, self.rows(address)
        projection, proposals = guide.read_axes(training, rows, self.settings.min_leaf)
        names = [training.axes[axis] for axis in projection.used]
        axes = pd.DataFrame(projection.vectors, columns=["x", "y"]).assign(
            feature=names,
            label=training.features.loc[names, "label"].to_numpy(),
            length=projection.lengths(),
        )
        shown = self._balanced_sample(rows, address)
        points = pd.DataFrame(projection.points(training.matrix[:, shown]), columns=["x", "y"])
        points["class"] = np.array(training.class_names, object)[training.classes[shown]]
        axes = axes.sort_values("length", ascending=False, kind="stable", ignore_index=True)
        return View(axes, points, shown, projection.separation, proposals)

    def split(self, address: Address, feature: str) -> None:
        """Split a node, dropping whatever was below it.

        Args:
            address: The answers that lead to the node; `()` is the root.
            feature: Such as `icd9cm:250` or `age >= 65`. With `age`, gain ratio sets the threshold.
        """
        question, _ = parse_answer(feature, self.training.features)
        self._history.append(self._split(self.tree, address, question))

    def stop(self, address: Address) -> None:
        """Make a node a leaf that the guide will not split, dropping whatever was below it.

        Args:
            address: The answers that lead to the node; `()` is the root.
        """
        self._history.append(_as_leaf(self.tree, address))

    def clear(self, address: Address) -> None:
        """Make a node an open leaf, which the guide may grow, dropping whatever was below it.

        Args:
            address: The answers that lead to the node; `()` is the root.
        """
        tree = _as_leaf(self.tree, address)
        self._history.append(tree | {address: replace(tree[address], decided_by=None)})

    def finish(self) -> None:
        """Let the guide decide every open leaf."""
        self._history.append(finish(self.training, self.tree, self.settings))

    def undo(self) -> None:
        """Take back the last step, if there is one."""
        if len(self._history) > 1:
            self._history.pop()

    def decisions(self) -> str:
        """Write down the choices made so far.

        Returns:
            The text of the decisions file that replays to this tree.
        """
        return decisions_text(self.tree, self.training.features["label"].to_dict())

    def replay(self, path: Path | str) -> None:
        """Start again from the root, and follow a decisions file.

        Args:
            path: The file.
        """
        tree = self._bare
        for number, decision in sorted(
            enumerate(read_decisions(path), 1), key=lambda d: len(d[1].at)
        ):
            try:
                tree = self._follow(tree, decision)
            except InputError as error:
                place = describe(tuple(decision.at))
                raise InputError(f"{path}, decision {number}, at {place}: {error}") from None
        self._history.append(tree)

    def _follow(self, tree: Tree, decision: Decision) -> Tree:
        tree, address = self._reach(tree, decision.at)
        if tree[address].decided_by:
            raise InputError("An earlier entry decides the same node. Keep one of them.")
        if decision.split is None:
            tree = _as_leaf(tree, address)
        else:
            question, _ = parse_answer(decision.split, self.training.features)
            tree = self._split(tree, address, question)
        if decision.by == "guide" and self._is_proposed(tree, address):
            return tree | {address: replace(tree[address], decided_by="guide")}
        return tree

    def _is_proposed(self, tree: Tree, address: Address) -> bool:
        """Return whether the guide could have made this choice, which an edit may have changed."""
        if (question := tree[address].question) is None:
            return True
        rows = self._rows(tree, address)
        _, proposals = guide.read_axes(self.training, rows, self.settings.min_leaf)
        return question in [proposal.question for proposal in proposals]

    def _reach(self, tree: Tree, answers: Sequence[str]) -> tuple[Tree, Address]:
        """Follow answers from the root, making the splits that they imply where none is decided."""
        address: Address = ()
        for answer in answers:
            question, yes = parse_answer(answer, self.training.features)
            if (
                question.cut is None
                and not self.training.features.at[question.feature, "is_yes_no"]
            ):
                raise InputError(f"'{answer}' needs a threshold, as in `{question.feature} >= 5`.")
            if tree[address].decided_by is None:
                tree = self._split(tree, address, question)
            asked = tree[address].question
            if asked and _are_opposites(asked.feature, question.feature, self.training.features):
                question, yes = asked, not yes
            if (child := (*address, question.answer(yes))) not in tree:
                raise InputError(
                    f"No node has the answer '{answer}', because {describe(address)} "
                    + (f"splits on '{asked.answer(True)}'" if asked else "is told to stop")
                    + ". Change that choice, or delete this entry."
                )
            address = child
        return tree, address

    def _split(self, tree: Tree, address: Address, question: Question) -> Tree:
        rows, feature, cut = self._rows(tree, address), question.feature, question.cut
        is_searched = cut is None and not self.training.features.at[feature, "is_yes_no"]
        min_side = self.settings.min_leaf if is_searched else 1
        proposal = guide.proposal_for(self.training, rows, feature, min_side, cut)
        if proposal is None:
            parts = f" into two parts of {min_side} people or more" if is_searched else ""
            raise InputError(
                f"'{question.answer(True)}' does not divide the training patients at "
                f"{describe(address)}{parts}. Choose another split, or stop there."
            )
        return guide.with_split(_as_leaf(tree, address), address, proposal, "clinician")

    def _rows(self, tree: Tree, address: Address) -> np.ndarray:
        _require(tree, address)
        return route(tree, self.training.values, len(self.training.classes))[address]

    def _balanced_sample(self, rows: np.ndarray, address: Address) -> np.ndarray:
        counts, weights = np.array(self.training.counts(rows)), self.training.weights
        # As many of each class as undersampling would leave here.
        wanted = counts * weights / weights.max()
        wanted = np.ceil(wanted * min(1, MAX_POINTS / wanted.sum()) - 1e-9).astype(int)
        rng = rng_for(self.training.seed, "points", *address)
        classes = self.training.classes[rows]
        drawn = [at_most(n, rows[classes == c], rng) for c, n in enumerate(wanted)]
        return rng.permutation(np.concatenate(drawn))


def _are_opposites(one: str, other: str, features: pd.DataFrame) -> bool:
    """Return whether two features are a column's only categories, as `sex = F` and `sex = M`."""
    siblings = features.index[features["variable"] == features.at[one, "variable"]]
    return one != other and set(siblings) == {one, other}


def _require(tree: Tree, address: Address) -> None:
    if address not in tree:
        raise InputError(f"The tree has no node at {describe(address)}.")


def _as_leaf(tree: Tree, address: Address) -> Tree:
    _require(tree, address)
    others = {at: node for at, node in tree.items() if at[: len(address)] != address}
    return others | {address: replace(tree[address], question=None, decided_by="clinician")}
