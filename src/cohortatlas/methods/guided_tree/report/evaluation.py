"""How the finished tree does on test patients, and how firm its splits are."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.errors import InputError
from cohortatlas.methods.guided_tree.fit.guide import credible, read_axes
from cohortatlas.methods.guided_tree.model import Model
from cohortatlas.methods.guided_tree.report import metrics
from cohortatlas.methods.guided_tree.report.baselines import cart_predictions, gain_ratio_tree
from cohortatlas.methods.guided_tree.settings import MethodSettings
from cohortatlas.methods.guided_tree.training import Training, class_positions
from cohortatlas.methods.guided_tree.tree import leaves, route
from cohortatlas.stats.counting import people_in, shares
from cohortatlas.stats.intervals import bootstrap
from cohortatlas.stats.seeds import rng_for

GUIDED, CART, GAIN_RATIO = "Guided tree", "CART", "Gain-ratio tree"
NATURAL = ("natural_accuracy", "natural_accuracy_low", "natural_accuracy_high")
"""Plain rates, which keep all their digits so that they follow from their counts."""


@dataclass(frozen=True)
class Evaluation:
    """The test results of the guided tree and of its baselines."""

    performance: pd.DataFrame
    """A row for the guided tree and for each baseline, by name."""
    truth: np.ndarray
    """Each test row's class."""
    people: np.ndarray
    """Each test row's person."""
    predicted: dict[str, np.ndarray]
    """Each tree's class for each test row."""
    draws: np.ndarray
    """The guided tree's confusion matrix in each balanced draw."""
    stability: pd.DataFrame
    """By node number, the shares of resamples in which the node's feature is proposed again."""

    @property
    def effective_people(self) -> float:
        """How many people in equal classes would measure a balanced score as well as these do."""
        sizes = np.array([people_in(self.truth == c, self.people) for c in np.unique(self.truth)])
        return min(len(sizes) ** 2 / (1 / sizes).sum(), self.people.max() + 1)


def evaluate(
    study: Study, training: Training, model: Model, settings: MethodSettings
) -> Evaluation:
    """Score the tree on test patients beside unguided trees, and resample its splits."""
    names, size = model.class_names, len(leaves(model.tree))
    classes, rows = class_positions(study.cohort, settings.group, names), study.rows("test")
    rows = rows[classes[rows] >= 0]
    if not len(rows):
        raise InputError(
            "No test patient is left to score the tree on. Raise `split: {test: }`.", public=True
        )
    test, truth = study.cohort.take(rows), classes[rows]
    people = test.people
    unguided = Model.of(gain_ratio_tree(training, size, settings), training, model.guide)
    predicted = {
        GUIDED: pd.Index(names).get_indexer(model.predict(test)["predicted"]),
        CART: cart_predictions(training, size, test),
        GAIN_RATIO: pd.Index(names).get_indexer(unguided.predict(test)["predicted"]),
    }
    # The same stream for each tree gives all of them the same draws.
    stream = partial(rng_for, study.seed, "test draws")
    draws, performance = {}, {}
    for tree, answers in predicted.items():
        draws[tree] = metrics.balanced_draws(
            truth, answers, len(names), settings.test_draws, stream()
        )
        performance[tree] = metrics.tree_scores(truth, answers, people, draws[tree])
        if tree != GUIDED:
            performance[tree] |= _lead(truth, predicted[GUIDED], answers, people, stream())
    scores = pd.DataFrame.from_dict(performance, orient="index")
    return Evaluation(
        scores.round(dict.fromkeys(scores.columns.drop(list(NATURAL)), 3)),
        truth,
        people,
        predicted,
        draws[GUIDED],
        pd.DataFrame(
            _stability(training, model, settings.resamples),
            columns=["node", "proposed_first", "proposed"],
        ).set_index("node"),
    )


def _lead(
    truth: np.ndarray,
    guided: np.ndarray,
    other: np.ndarray,
    people: np.ndarray,
    rng: np.random.Generator,
) -> dict[str, float]:
    """Return the guided tree's balanced accuracy less the other's, on the same resampled patients."""
    # A cell for each class and for who is right, so that a resample is counted in one pass.
    cells, n_cells = 3 * truth + 1 + (guided == truth) - (other == truth), 3 * (truth.max() + 1)

    def lead(rows: np.ndarray) -> float:
        behind, level, ahead = np.bincount(cells[rows], minlength=n_cells).reshape(-1, 3).T
        return float(np.nanmean(shares(ahead - behind, behind + level + ahead)))

    low, high = bootstrap(lead, people, rng, draws=1000)
    return {"lead": lead(np.arange(len(truth))), "lead_low": low, "lead_high": high}


def _stability(
    training: Training, model: Model, resamples: int
) -> Iterator[tuple[int, float, float]]:
    reached = route(model.tree, training.values, len(training.classes))
    for number, node in enumerate(model.nodes, 1):
        if node.question:
            rows, rng = reached[node.address], rng_for(training.seed, "resample", *node.address)
            first = among = 0
            for _ in range(resamples):
                sample = np.sort(rng.choice(rows, len(rows)))
                proposals = credible(read_axes(training, sample, model.guide.min_leaf)[1])
                features = [proposal.question.feature for proposal in proposals]
                first += node.question.feature in features[:1]
                among += node.question.feature in features
            yield number, first / resamples, among / resamples
