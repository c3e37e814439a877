"""A tree's questions and rules in words, for the report and the app."""

import math
from collections.abc import Callable

import numpy as np

from cohortatlas.methods.guided_tree.training import Training
from cohortatlas.methods.guided_tree.tree import Address, Question, Tree


def rule(
    tree: Tree,
    address: Address,
    training: Training,
    mark: Callable[[Address, str], str] = lambda _, text: text,
) -> str:
    """Word the way to a node, as in `250 Diabetes and no 401 Hypertension and age ≥ 65`.

    `mark` is applied to each condition, with the address of the node that asks it.
    """
    conditions: dict[tuple[str, bool], str] = {}
    known = set()
    for depth, answer in enumerate(address):
        if question := tree[address[:depth]].question:
            yes = answer == question.answer(True)
            # A later bound on the same side of a feature is the tighter one.
            text = in_words(question, yes, training)
            conditions[question.feature, yes] = mark(address[:depth], text)
            if yes != question.gaps_to_yes or not np.isnan(training.values(question.feature)).any():
                known.add(question.feature)
    parts = [
        text if feature in known else f"({text} or unknown)"
        for (feature, _), text in conditions.items()
    ]
    return " and ".join(parts) or "everyone"


def in_words(question: Question, yes: bool, training: Training) -> str:
    """Word one answer to a question. A cut between whole numbers is given as a whole number."""
    label, kind = training.features.loc[question.feature, ["label", "kind"]]
    if kind == "rank" and not yes:
        return label.replace(" ≥ ", " < ", 1)
    if question.cut is None:
        return label if yes else f"{'not' if kind == 'category' else 'no'} {label}"
    is_whole = not (training.values(question.feature) % 1 > 0).any()
    cut = math.ceil(question.cut) if is_whole else question.cut
    return f"{label} {'≥' if yes else '<'} {cut:.15g}"
