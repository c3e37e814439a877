"""The automatic guide: of the trees that the proposals lead to, the most accurate that fits.

A split may pay only through the splits below it, so the guide tries proposals out, as a clinician
does with undo. This is limited discrepancy search, with the leaves shared out by dynamic programming.
"""

from dataclasses import dataclass, replace
from hashlib import sha1

import numpy as np

from cohortatlas.methods.guided_tree.fit.guide import (
    Proposal,
    credible,
    read_axes,
    sides,
    with_split,
)
from cohortatlas.methods.guided_tree.settings import GuideSettings
from cohortatlas.methods.guided_tree.training import Training
from cohortatlas.methods.guided_tree.tree import Address, Tree, leaves, route

LEAF_COST = 0.001
"""The balanced training accuracy that a leaf must add."""
MIN_GAIN = 0.002
MIN_DETOUR_GAIN = 0.01
"""Bits for each patient of the whole tree. These two bound the search."""
WORK_BUDGET = 10_000_000
"""No detour begins after this many patients have been projected. Unlike a clock, it is reproducible."""
NODE_WORK = 3_000
"""The fixed cost of reading a node, in patients."""
_ROUNDING = 1e-12


@dataclass(frozen=True)
class _Plan:
    """A subtree. Where it has children but no proposal, the split is already in the tree."""

    score: float
    proposal: Proposal | None = None
    children: tuple["_Plan", ...] = ()


_Plans = dict[int, _Plan]
"""The best plan for each number of leaves."""


def finish(training: Training, tree: Tree, settings: GuideSettings) -> Tree:
    """Decide every open leaf, and leave the other nodes as they are."""
    search, best = _Search(training, tree, settings), _Plan(-np.inf)
    # Fewer detours come first, so that a search cut short has still seen every branch.
    for detours in range(settings.detours + 1):
        for _, plan in sorted(search.below((), detours).items()):
            if plan.score > best.score + _ROUNDING:
                best = plan
    return _carry_out(tree, (), best)


class _Search:
    def __init__(self, training: Training, tree: Tree, settings: GuideSettings) -> None:
        self.training, self.tree, self.settings = training, tree, settings
        self.rows = route(tree, training.values, len(training.classes))
        self.size = max(settings.max_leaves, len(leaves(tree)))
        self.proposals: dict[bytes, list[Proposal]] = {}
        self.plans: dict[tuple[bytes, int, int], _Plans] = {}
        self.work = 0

    def below(self, address: Address, detours: int) -> _Plans:
        """Return the best plans for a node of the given tree, keeping what is already decided."""
        node, plans = self.tree[address], _Plans()
        if node.question:
            self._join(plans, None, [self.below(child, detours) for child in node.children()])
            return plans
        if node.decided_by:
            return {1: _Plan(0)}
        return self._explore(self.rows[address], len(address), detours)

    def _explore(self, rows: np.ndarray, depth: int, detours: int) -> _Plans:
        """Return the best plans for open rows. Paths to the same patients share their work."""
        patients = sha1(rows.data).digest()
        if (key := (patients, depth, detours)) in self.plans:
            return self.plans[key]
        mass = self.training.weights * self.training.counts(rows)
        plans = {1: _Plan(mass.max() - LEAF_COST)}
        if mass.sum() - mass.max() > LEAF_COST and depth + 1 < self.size:
            for rank, proposal in enumerate(self._proposals(patients, rows)):
                # The root takes no detour, so that a tree opens with its most telling question.
                may_detour = depth and detours and self.work < WORK_BUDGET
                if rank and not (may_detour and proposal.gain >= MIN_DETOUR_GAIN):
                    break
                parts = sides(self.training, rows, proposal.question)
                children = [self._explore(part, depth + 1, detours - bool(rank)) for part in parts]
                self._join(plans, proposal, children)
        self.plans[key] = plans
        return plans

    def _proposals(self, patients: bytes, rows: np.ndarray) -> list[Proposal]:
        if patients not in self.proposals:
            self.work += NODE_WORK + len(rows)
            _, proposals = read_axes(self.training, rows, self.settings.min_leaf)
            self.proposals[patients] = [p for p in credible(proposals) if p.gain >= MIN_GAIN]
        return self.proposals[patients]

    def _join(self, plans: _Plans, proposal: Proposal | None, children: list[_Plans]) -> None:
        """Enter each pairing of the two sides that beats the plan of its size. Ties keep the first."""
        for no_size, no in children[0].items():
            for yes_size, yes in children[1].items():
                size, score = no_size + yes_size, no.score + yes.score
                if size <= self.size and (
                    size not in plans or score > plans[size].score + _ROUNDING
                ):
                    plans[size] = _Plan(score, proposal, (no, yes))


def _carry_out(tree: Tree, address: Address, plan: _Plan) -> Tree:
    if plan.proposal:
        tree = with_split(tree, address, plan.proposal, "guide")
    elif tree[address].decided_by is None:
        tree = tree | {address: replace(tree[address], decided_by="guide")}
    for child, below in zip(tree[address].children(), plan.children, strict=True):
        tree = _carry_out(tree, child, below)
    return tree
