"""A click on a node at the paper's size, screening, and the guide's whole tree."""

import tempfile
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import mutual_info_classif
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks.harness import Comparison, Timing, measure
from cohortatlas.cohort.spec import CohortSpec, SimulationSpec
from cohortatlas.cohort.study import Study, select_study
from cohortatlas.io.read import read_cohort
from cohortatlas.methods import declared
from cohortatlas.methods.guided_tree.fit.guide import SHORTLIST
from cohortatlas.methods.guided_tree.model import Model
from cohortatlas.methods.guided_tree.report.baselines import cart_predictions
from cohortatlas.methods.guided_tree.report.metrics import balanced_accuracy
from cohortatlas.methods.guided_tree.settings import Settings
from cohortatlas.methods.guided_tree.steering import Steering
from cohortatlas.methods.guided_tree.training import Training, class_positions
from cohortatlas.methods.guided_tree.tree import leaves
from cohortatlas.pipeline.runner import run_steps
from cohortatlas.simulate.files import with_simulated_tables, write_simulated

ROWS = 93_000
"""So that the root holds 65,000 training patients."""
BEST = 20
T = TypeVar("T")
SETTINGS = Settings(method="guided_tree", cohort="chronic", group="status")


def run() -> Iterator[Comparison]:
    study = measure(_study).result
    task = "screening {:,} patients by {:,} codes".format(*study.part("train").codes.matrix.shape)
    ours, stock = measure(_our_screen, study), measure(_stock_screen, study)
    shared = len(set(ours.result[1]) & set(stock.result[1]))
    yield _compared(task, ours, stock, f"{shared} of the best {BEST} codes are the same")
    ours, stock = measure(_our_view, study), measure(_stock_view, study)
    quality = f"first split on {ours.result[1]} vs {stock.result[1]}"
    yield _compared("the root's projection and proposals", ours, stock, quality)
    whole = measure(_whole_tree, study)
    seconds, quality = whole.result
    yield Comparison("the guide's whole tree", seconds, ours_gb=whole.peak_gb, quality=quality)


def _compared(task: str, ours: Timing, stock: Timing, quality: str) -> Comparison:
    peaks = {"ours_gb": ours.peak_gb, "stock_gb": stock.peak_gb}
    return Comparison(task, ours.result[0], stock.result[0], **peaks, quality=quality)


def _study() -> Study:
    simulation = SimulationSpec(kind="chronic", rows=ROWS)
    with tempfile.TemporaryDirectory() as folder:
        write_simulated(simulation, 1, folder)
        cohort = read_cohort(with_simulated_tables(CohortSpec(simulate=simulation), folder))
    return select_study(cohort, SETTINGS, SETTINGS, seed=1)


def _training(study: Study) -> Training:
    return run_steps(study, SETTINGS, until="training")["training"]


def _timed(action: Callable[[], T], repeats: int) -> tuple[float, T]:
    """The median time, and the result."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = action()
        times.append(time.process_time() - start)
    return float(np.median(times)), result


def _our_screen(study: Study) -> tuple[float, list[str]]:
    seconds, training = _timed(lambda: _training(study), 3)
    gains = training.features["gain"]
    return seconds, list(
        gains[gains.index.isin(study.cohort.codes.vocabulary.index)].nlargest(BEST).index
    )


def _stock_screen(study: Study) -> tuple[float, list[str]]:
    """It has no class weights, so it ranks the codes of small classes lower."""
    training = _training(study)
    codes = training.cohort.codes
    seconds, gains = _timed(lambda: mutual_info_classif(codes.matrix, training.classes), 1)
    return seconds, list(codes.vocabulary.index[np.argsort(-gains)[:BEST]])


def _our_view(study: Study) -> tuple[float, str]:
    steering = Steering(_training(study), SETTINGS)
    seconds, view = _timed(lambda: steering.view(()), 9)
    return seconds, view.proposals[0].question.feature


def _stock_view(study: Study) -> tuple[float, str]:
    training = _training(study)
    return _timed(lambda: _best_stump(training), 3)


def _best_stump(training: Training) -> str:
    """scikit-learn's LDA, and a stump on each of its longest axes."""
    matrix, classes = StandardScaler().fit_transform(training.matrix.T), training.classes
    priors = np.full(len(training.class_names), 1 / len(training.class_names))
    lda = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.1, priors=priors, n_components=2)
    lda.fit_transform(matrix, classes)
    stump = DecisionTreeClassifier(max_depth=1, criterion="entropy", class_weight="balanced")

    def entropy_left(axis: int) -> float:
        nodes = stump.fit(matrix[:, [axis]], classes).tree_
        return nodes.impurity[1:] @ nodes.weighted_n_node_samples[1:]

    longest = np.argsort(-np.linalg.norm(lda.scalings_[:, :2], axis=1))[:SHORTLIST]
    return training.axes[min(longest, key=entropy_left)]


def _whole_tree(study: Study) -> tuple[float, str]:
    training, grow = _training(study), declared("guided_tree").step("grow_tree")
    own = grow.own_settings(SETTINGS, study.cohort.spec)
    seconds, made = _timed(lambda: grow.run([training], SETTINGS, own, study.seed, None), 1)
    return seconds, _accuracies(study, training, made["model"])


def _accuracies(study: Study, training: Training, model: Model) -> str:
    test = study.part("test")
    truth = class_positions(test, SETTINGS.group, training.class_names)
    names = model.predict(test)["predicted"]
    ours = balanced_accuracy(truth, names.map(training.class_names.index).to_numpy())
    cart = balanced_accuracy(truth, cart_predictions(training, len(leaves(model.tree)), test))
    return f"balanced test accuracy {ours:.3f} vs {cart:.3f} for CART of the same size"
