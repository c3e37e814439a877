"""Reading a node as the paper's clinicians do: the longest axes become proposed splits."""

from dataclasses import dataclass, replace

import numpy as np

from cohortatlas.methods.guided_tree.fit.projection import Projection, project
from cohortatlas.methods.guided_tree.fit.splits import (
    CutCounts,
    best_cut,
    count_people,
    divide,
    entropy_gain,
)
from cohortatlas.methods.guided_tree.training import Training
from cohortatlas.methods.guided_tree.tree import (
    Address,
    Decider,
    Node,
    Question,
    Tree,
)

SHORTLIST = 5
"""How many of the longest axes the guide chooses among."""
MAX_P_VALUE = 0.001
"""The usual 5%, shared among the paper's 50 features."""
MAX_TESTS = 50
"""Neighbouring cuts are so alike that trying all of a number's is worth about this many tests."""


@dataclass(frozen=True)
class Proposal:
    """A split that could be made at a node."""

    question: Question
    division: CutCounts
    gain: float
    tests: int = 1
    """How many tests the search for its cut is worth."""


def proposal_for(
    training: Training, rows: np.ndarray, feature: str, min_side: int, cut: float | None = None
) -> Proposal | None:
    """Propose a split on a feature, or return None if a side would have under `min_side` people."""
    values, classes = training.values(feature)[rows], training.classes[rows]
    is_yes_no, cuts = training.kinds[feature]
    people = training.people(rows)
    if cut is None:
        cut = 1 if is_yes_no else best_cut(values, classes, training.weights, min_side, people)
    division = None if cut is None else divide(values, classes, training.weights, cut)
    if division is None:
        return None
    question = Question(feature, None if is_yes_no else cut, division.missing_to_yes)
    yes = question.holds(values)
    if min(count_people(yes, people), count_people(~yes, people)) < min_side:
        return None
    gain = float(entropy_gain(division.yes, division.no, training.weights))
    return Proposal(question, division, gain, min(cuts, MAX_TESTS))


def read_axes(
    training: Training, rows: np.ndarray, min_leaf: int
) -> tuple[Projection, list[Proposal]]:
    """Return the node's projection, and the splits on its longest axes by falling entropy gain."""
    projection = project(
        training.axis_values, rows, training.classes, training.weights, training.people(rows)
    )
    proposals: list[Proposal] = []
    for axis in projection.used[np.argsort(-projection.lengths(), kind="stable")]:
        if proposal := proposal_for(training, rows, training.axes[axis], min_leaf):
            proposals.append(proposal)
        if len(proposals) == SHORTLIST:
            break
    return projection, sorted(proposals, key=lambda proposal: -proposal.gain)


def credible(proposals: list[Proposal]) -> list[Proposal]:
    """Keep the proposals that chance would not explain, by a test on unweighted patients."""
    return [p for p in proposals if p.tests * p.division.p_value() < MAX_P_VALUE]


def with_split(tree: Tree, address: Address, proposal: Proposal, by: Decider) -> Tree:
    """Return the tree with a leaf split into two open leaves."""
    node = replace(tree[address], question=proposal.question, decided_by=by)
    below = zip(node.children(), (proposal.division.no, proposal.division.yes), strict=True)
    return tree | {address: node} | {at: Node(at, counts.tolist()) for at, counts in below}


def sides(training: Training, rows: np.ndarray, question: Question) -> list[np.ndarray]:
    """Return the rows that answer no, then those that answer yes."""
    yes = question.holds(training.values(question.feature)[rows])
    return [rows[~yes], rows[yes]]
