"""Unguided trees with as many leaves, fitted to the same weighted training patients."""

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.methods.guided_tree.features import restricted
from cohortatlas.methods.guided_tree.fit.guide import Proposal, proposal_for, sides, with_split
from cohortatlas.methods.guided_tree.fit.splits import best_by_ratio, gain_ratio
from cohortatlas.methods.guided_tree.settings import GuideSettings
from cohortatlas.methods.guided_tree.steering import Steering
from cohortatlas.methods.guided_tree.training import Training
from cohortatlas.methods.guided_tree.tree import Address, Tree
from cohortatlas.stats.seeds import seed_for


def cart_predictions(training: Training, size: int, cohort: Cohort) -> np.ndarray:
    """Predict with scikit-learn's class-weighted CART, which is given every feature, unscreened."""
    if size == 1:
        return np.zeros(len(cohort), int)
    cart = DecisionTreeClassifier(
        max_leaf_nodes=size, class_weight="balanced", random_state=seed_for(training.seed, "cart")
    )
    columns = restricted(training.coding, training.coding.levels)
    # scikit-learn takes no NaN in a sparse matrix. A column with missing values comes twice, with
    # them below and above all others, so that CART too may send them to the better side.
    known = columns.matrix(training.cohort)
    has_missing = np.isnan(known).any(axis=0)
    far = 2 * np.nanmax(np.abs(known), axis=0) + 1
    sources = np.concatenate([np.arange(len(far)), np.flatnonzero(has_missing)])
    fills = np.concatenate(
        [np.where(has_missing, -far, np.median(known, axis=0)), far[has_missing]]
    )

    def matrix(patients: Cohort) -> sparse.csr_array:
        dense = columns.matrix(patients)[:, sources]
        filled = sparse.csr_array(np.where(np.isnan(dense), fills, dense))
        whole = sparse.hstack([filled, patients.codes.select(list(training.coding.codes))], "csr")
        whole.indices, whole.indptr = sparse.safely_cast_index_arrays(whole)
        return whole

    return cart.fit(matrix(training.cohort), training.classes).predict(matrix(cohort))


def gain_ratio_tree(training: Training, size: int, settings: GuideSettings) -> Tree:
    """Grow a tree by C4.5's choice among the screened features, splitting where it gains most."""
    tree = Steering(training, settings).tree
    unread: dict[Address, np.ndarray] = {(): np.arange(len(training.classes))}
    waiting: dict[Address, tuple[Proposal, np.ndarray]] = {}
    for _ in range(size - 1):
        for address, rows in unread.items():
            if proposal := _highest_ratio(training, rows, settings.min_leaf):
                waiting[address] = proposal, rows
        if not waiting:
            break
        address = max(waiting, key=lambda at: waiting[at][0].gain)
        best, rows = waiting.pop(address)
        tree = with_split(tree, address, best, "guide")
        parts = sides(training, rows, best.question)
        unread = dict(zip(tree[address].children(), parts, strict=True))
    return tree


def _highest_ratio(training: Training, rows: np.ndarray, min_leaf: int) -> Proposal | None:
    tried = (proposal_for(training, rows, axis, min_leaf) for axis in training.axes)
    if not (proposals := [proposal for proposal in tried if proposal]):
        return None
    ratios = [gain_ratio(p.division.yes, p.division.no, training.weights) for p in proposals]
    return proposals[best_by_ratio(np.array([p.gain for p in proposals]), np.array(ratios))]
