"""A click on a node at the paper's size, screening, and the guide's whole tree."""

import tempfile
import time
from collections.abc import Callable, Iterator

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import mutual_info_classif
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks.harness import Comparison
from cohortatlas.cohort.read import read_cohort
from cohortatlas.cohort.spec import CohortSpec, SimulationSpec
from cohortatlas.cohort.study import Study, select_study
from cohortatlas.methods.guided_tree.baselines import cart_predictions
from cohortatlas.methods.guided_tree.guide import SHORTLIST
from cohortatlas.methods.guided_tree.model import Model
from cohortatlas.methods.guided_tree.scores import balanced_accuracy
from cohortatlas.methods.guided_tree.settings import Settings
from cohortatlas.methods.guided_tree.steering import Steering
from cohortatlas.methods.guided_tree.training import Training, class_positions, screen
from cohortatlas.methods.guided_tree.tree import leaves
from cohortatlas.simulate.files import with_simulated_tables, write_simulated

ROWS = 93_000
"""So that the root holds 65,000 training patients."""
SETTINGS = Settings(method="guided_tree", cohort="chronic", group="status")


def run() -> Iterator[Comparison]:
    study = _study()
    rows = study.rows("train")
    training = screen(study, rows, SETTINGS)
    codes = training.cohort.codes.matrix
    yield Comparison(
        f"screen {codes.shape[1]:,} codes of {len(rows):,} patients",
        _seconds(lambda: screen(study, rows, SETTINGS), 3),
        _seconds(lambda: mutual_info_classif(codes, training.classes), 1),
    )
    steering = Steering(training, SETTINGS)
    yield Comparison(
        f"the root's projection and proposals, {len(rows):,} patients",
        _seconds(lambda: steering.view(()), 9),
        _seconds(lambda: _stock_view(training), 3),
    )
    seconds = _seconds(steering.finish, 1)
    yield Comparison("the guide's whole tree", seconds, quality=_accuracies(study, steering))


def _study() -> Study:
    simulation = SimulationSpec(kind="chronic", rows=ROWS)
    with tempfile.TemporaryDirectory() as folder:
        write_simulated(simulation, 1, folder)
        cohort = read_cohort(with_simulated_tables(CohortSpec(simulate=simulation), folder))
    return select_study(cohort, SETTINGS, SETTINGS, seed=1)


def _seconds(action: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        action()
        times.append(time.process_time() - start)
    return float(np.median(times))


def _stock_view(training: Training) -> None:
    """scikit-learn's LDA, and a stump on each of its longest axes."""
    matrix, classes = StandardScaler().fit_transform(training.matrix.T), training.classes
    priors = np.full(len(training.class_names), 1 / len(training.class_names))
    lda = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.1, priors=priors, n_components=2)
    lda.fit_transform(matrix, classes)
    stump = DecisionTreeClassifier(max_depth=1, criterion="entropy", class_weight="balanced")
    for axis in np.argsort(-np.linalg.norm(lda.scalings_[:, :2], axis=1))[:SHORTLIST]:
        stump.fit(matrix[:, [axis]], classes)


def _accuracies(study: Study, steering: Steering) -> str:
    training, test = steering.training, study.part("test")
    truth = class_positions(test, SETTINGS.group, training.class_names)
    names = Model.of(steering.tree, training, SETTINGS).predict(test)["predicted"]
    ours = balanced_accuracy(truth, names.map(training.class_names.index).to_numpy())
    cart = balanced_accuracy(truth, cart_predictions(training, len(leaves(steering.tree)), test))
    return f"balanced test accuracy {ours:.3f} vs {cart:.3f} for CART of the same size"
