"""How the finished tree does on test patients, and how firm its splits are."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.study import Study
from cohortatlas.cohort.values import holds_numbers
from cohortatlas.errors import InputError
from cohortatlas.methods.guided_tree import metrics
from cohortatlas.methods.guided_tree.baselines import cart_predictions, gain_ratio_tree
from cohortatlas.methods.guided_tree.guide import credible, read_axes
from cohortatlas.methods.guided_tree.model import Model
from cohortatlas.methods.guided_tree.settings import MethodSettings
from cohortatlas.methods.guided_tree.training import Training, class_positions
from cohortatlas.methods.guided_tree.tree import leaves, route
from cohortatlas.results.overlap import numbered
from cohortatlas.stats.counting import cross_count
from cohortatlas.stats.intervals import bootstrap
from cohortatlas.stats.seeds import rng_for

GUIDED, CART, GAIN_RATIO = "Guided tree", "CART", "Gain-ratio tree"
MAX_NAMED = 10


@dataclass(frozen=True)
class Evaluation:
    performance: pd.DataFrame
    """A row for the guided tree and for each baseline, by name."""
    confusions: dict[str, np.ndarray]
    """Of each tree on all test patients, true classes by predicted."""
    draws: np.ndarray
    """The guided tree's in each balanced draw."""
    design_effects: np.ndarray
    """Of the cells of the guided tree's matrix."""
    stability: pd.DataFrame
    """By node number, the shares of resamples in which the node's feature is proposed again."""
    set_aside: str
    """Classes with too few training patients to be learned, in words; empty if there is none."""
    people_set_aside: int


def evaluate(
    study: Study, training: Training, model: Model, settings: MethodSettings
) -> Evaluation:
    names, size = model.class_names, len(leaves(model.tree))
    classes, rows = class_positions(study.cohort, settings.group, names), study.rows("test")
    rows = rows[classes[rows] >= 0]
    if not len(rows):
        raise InputError("No test patient is left to score the tree on. Raise `split: {test: }`.")
    test, truth = study.cohort.take(rows), classes[rows]
    people = numbered(test.identity["person"])
    unguided = Model.of(gain_ratio_tree(training, size, settings), training, model.guide)
    predicted = {
        GUIDED: pd.Index(names).get_indexer(model.predict(test)["predicted"]),
        CART: cart_predictions(training, size, test),
        GAIN_RATIO: pd.Index(names).get_indexer(unguided.predict(test)["predicted"]),
    }
    # The same stream for each tree gives all of them the same draws.
    stream = partial(rng_for, study.seed, "test draws")
    confusions, draws, performance = {}, {}, {}
    for tree, answers in predicted.items():
        confusions[tree] = cross_count(truth, answers, len(names), len(names))
        draws[tree] = metrics.balanced_draws(
            truth, answers, len(names), settings.test_draws, stream()
        )
        performance[tree] = metrics.tree_scores(truth, answers, people, draws[tree])
        if tree != GUIDED:
            performance[tree] |= _lead(truth, predicted[GUIDED], answers, people, stream())
    return Evaluation(
        pd.DataFrame.from_dict(performance, orient="index").round(3),
        confusions,
        draws[GUIDED],
        metrics.design_effects(truth, predicted[GUIDED], people, len(names)),
        pd.DataFrame(
            _stability(training, model, settings.resamples),
            columns=["node", "proposed_first", "proposed"],
        ).set_index("node"),
        _set_aside(study.cohort, settings.group, names),
        study.cohort.identity["person"][classes < 0].nunique(),
    )


def _set_aside(cohort: Cohort, group: str, learned: list[str]) -> str:
    """Rare numbers go unnamed, because they would be patients' extreme values."""
    rare = [name for name in cohort.labels(group).categories if name not in learned]
    if rare and (len(rare) > MAX_NAMED or holds_numbers(cohort.column(group))):
        return f"the rarest values of {group}"
    return ", ".join(rare)


def _lead(
    truth: np.ndarray,
    guided: np.ndarray,
    other: np.ndarray,
    people: np.ndarray,
    rng: np.random.Generator,
) -> dict[str, float]:
    """The guided tree's balanced accuracy less the other's, on the same resampled patients."""

    def lead(rows: np.ndarray) -> float:
        ours, theirs = (metrics.balanced_accuracy(truth[rows], p[rows]) for p in (guided, other))
        return ours - theirs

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
