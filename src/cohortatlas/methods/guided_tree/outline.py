"""The tree as rows and as sentences, for tables and figures."""

import numpy as np
import pandas as pd

from cohortatlas.methods.guided_tree.model import Model
from cohortatlas.methods.guided_tree.training import Training, balancing_weights
from cohortatlas.methods.guided_tree.tree import Address, Question
from cohortatlas.results.counts import SMALLEST_COUNT, STEP, next_ten


def outline(model: Model, training: Training) -> pd.DataFrame:
    """A row for each node, with its purity and the range of it that rounded counts allow."""
    numbers = {node.address: number for number, node in enumerate(model.nodes, 1)}
    counts = np.array([node.counts for node in model.nodes])
    predicted = np.array([node.predicted(model.weights) for node in model.nodes])
    most = next_ten(counts)
    low, high = _purity(np.where(counts < SMALLEST_COUNT, 0, most - STEP + 1), most, predicted)
    questions = [node.question for node in model.nodes]
    rows = {
        "node": list(numbers.values()),
        "parent": pd.array([numbers[at[:-1]] if at else None for at in numbers], "Int64"),
        "level": [len(at) + 1 for at in numbers],
        "feature": [q and q.feature for q in questions],
        "question": [q and in_words(q, True, training) for q in questions],
        "decided_by": [node.decided_by for node in model.nodes],
        "predicted": [model.class_names[position] for position in predicted],
        "purity": _purity(counts, counts, predicted)[0].round(3),
        "purity_low": low.round(3),
        "purity_high": high.round(3),
        "patients": counts.sum(axis=1),
    }
    classes = zip(model.class_names, counts.T, strict=True)
    return pd.DataFrame(rows | {f"patients: {name}": column for name, column in classes})


def _purity(
    fewest: np.ndarray, most: np.ndarray, predicted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Bounds on the predicted class's share of a node, when classes weigh the same in the root."""
    is_predicted = predicted[:, None] == np.arange(most.shape[1])
    light, heavy = fewest * balancing_weights(most[0]), most * balancing_weights(fewest[0])
    worst, best = np.where(is_predicted, light, heavy), np.where(is_predicted, heavy, light)
    low, high = (side[is_predicted] / side.sum(axis=1) for side in (worst, best))
    # The leading class has at least an equal share.
    return np.maximum(low, 1 / most.shape[1]), high


def rule(model: Model, address: Address, training: Training) -> str:
    """Such as `250 Diabetes and no 401 Hypertension and age ≥ 65`."""
    conditions: dict[tuple[str, bool], str] = {}
    without_gaps = set()
    for depth, answer in enumerate(address):
        if question := model.tree[address[:depth]].question:
            yes = answer == question.answer(True)
            # A later bound on the same side of a feature is the tighter one.
            conditions[question.feature, yes] = in_words(question, yes, training)
            if yes != question.gaps_to_yes or not np.isnan(training.values(question.feature)).any():
                without_gaps.add(question.feature)
    parts = [
        text if feature in without_gaps else f"({text} or unknown)"
        for (feature, _), text in conditions.items()
    ]
    return " and ".join(parts) or "everyone"


def in_words(question: Question, yes: bool, training: Training) -> str:
    label, kind = training.features.loc[question.feature, ["label", "kind"]]
    if question.cut is not None:
        return f"{label} {'≥' if yes else '<'} {question.cut:.15g}"
    return label if yes else f"{'not' if kind == 'category' else 'no'} {label}"
