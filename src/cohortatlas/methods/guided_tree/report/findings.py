"""The method's answer in words and numbers."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.describe.findings import Findings, Table
from cohortatlas.describe.labels import Labels
from cohortatlas.describe.marks import counted, quoted, quoted_with_interval
from cohortatlas.methods.guided_tree.fit.guide import MAX_P_VALUE, SHORTLIST
from cohortatlas.methods.guided_tree.model import Model
from cohortatlas.methods.guided_tree.report.evaluation import Evaluation, evaluate
from cohortatlas.methods.guided_tree.report.score_tables import confusion_table, performance_table
from cohortatlas.methods.guided_tree.report.tables import TreeTables
from cohortatlas.methods.guided_tree.settings import MethodSettings
from cohortatlas.methods.guided_tree.steering import Steering
from cohortatlas.methods.guided_tree.training import MIN_PEOPLE, Training
from cohortatlas.methods.guided_tree.tree import leaves
from cohortatlas.stats.counting import people_in

FEW_TEST_PEOPLE = 30
FIRM_SHARE = 0.75
MAX_NAMED = 10
SUMMARISED = (
    *("balanced_accuracy", "balanced_accuracy_low", "balanced_accuracy_high"),
    *("draws_accuracy", "draws_f1", "natural_accuracy"),
)
OWN_DIGITS = ".3f"
"""Prints a score with the digits that its cell has, and pads it with no zeros."""


def findings(study: Study, training: Training, model: Model, settings: MethodSettings) -> Findings:
    """Test the tree, and describe it in tables and sentences."""
    evaluation = evaluate(study, training, model, settings)
    steering = Steering(training, model.guide, model.tree)
    views = {
        number: steering.view(node.address)
        for number, node in enumerate(model.nodes, 1)
        if node.question or number == 1
    }
    tables = TreeTables(study, training, model, settings.group)
    performance, nodes = performance_table(evaluation), tables.nodes.rows
    steered = sum(node.decided_by == "clinician" for node in model.nodes)
    summary = {
        "classes": tables.class_names,
        "n_leaves": len(leaves(model.tree)),
        "root_feature": nodes["feature"].iloc[0],
        "clinician_decisions": steered,
        **{score: quoted(performance, 0, score) for score in SUMMARISED},
        "cart_balanced_accuracy": quoted(performance, 1, "balanced_accuracy"),
        "gain_ratio_balanced_accuracy": quoted(performance, 2, "balanced_accuracy"),
    }
    points = pd.concat([view.points.assign(node=number) for number, view in views.items()])
    return Findings(
        _answer(model, training, nodes, performance),
        [
            *_comparisons(performance),
            *_set_aside(study, model, settings.group),
            *_cautions(model, evaluation, np.array(tables.class_names)),
        ],
        _methods(training, settings, steered),
        summary,
        [
            performance,
            confusion_table(evaluation, tables.class_names),
            *tables.of_tree(evaluation.stability),
            tables.presence(),
            *tables.of_stars(views),
        ],
        private={"points": points},
    )


def _answer(model: Model, training: Training, nodes: pd.DataFrame, performance: Table) -> str:
    if len(nodes) == 1:
        if model.nodes[0].decided_by == "clinician":
            return "The decisions file stops the tree at its root, so it asks no question."
        if training.cohort.people.max() + 1 < (needed := 2 * model.guide.min_leaf):
            return (
                f"There are too few patients for a tree. A split needs {needed} training patients, "
                "which is twice `min_leaf`."
            )
        return "No question was found that tells the classes apart better than chance would."
    tested = counted(*performance.rows.loc[0, ["n", "_people"]])
    unit = "visits" if training.has_visits else "patients"
    nodes = nodes.assign(asks=[n.question and n.question.answer(True) for n in model.nodes])
    first = nodes.dropna(subset="asks").sort_values("level", kind="stable").drop_duplicates("asks")
    return (
        f"A tree of {len(leaves(model.tree))} leaves sorts patients into {len(model.class_names)} "
        f"classes. It asks first about: {'; '.join(first['question'][:3])}. Its balanced accuracy "
        f"is {quoted_with_interval(performance, 0, 'balanced_accuracy', OWN_DIGITS)} on "
        f"{tested} test {unit}, where guessing gives "
        f"{1 / len(model.class_names):.2f}."
    )


def _comparisons(performance: Table) -> Iterator[str]:
    for row, name in enumerate(("Class-weighted CART", "A gain-ratio tree"), 1):
        yield (
            f"{name} of the same size has a balanced accuracy of "
            f"{quoted(performance, row, 'balanced_accuracy', OWN_DIGITS)}. The guided tree differs "
            f"from it by {quoted_with_interval(performance, row, 'lead', '+' + OWN_DIGITS)}."
        )
    natural = quoted(performance, 0, "natural_accuracy", ".0%")
    yield f"At natural prevalence, {natural} of test patients are classified correctly."
    yield "The tree weighs classes equally, so it names rare ones more often than they occur."


def _set_aside(study: Study, model: Model, group: str) -> Iterator[str]:
    labels, classes = Labels(study.cohort), study.cohort.labels(group).categories
    if rare := [labels.category(group, name) for name in classes if name not in model.class_names]:
        names = ", ".join(rare) if len(rare) <= MAX_NAMED else f"the rarest values of {group}"
        yield (
            f"Left out of the tree and its scores, with fewer than {MIN_PEOPLE} people in "
            f"training: {names}."
        )


def _cautions(model: Model, evaluation: Evaluation, names: np.ndarray) -> Iterator[str]:
    sizes = [people_in(evaluation.truth == c, evaluation.people) for c in range(len(names))]
    reached = [leaf.predicted(model.weights) for leaf in leaves(model.tree)]
    about_classes = {
        "Predicted by no leaf": np.delete(names, reached),
        f"Scored roughly or not at all, with fewer than {FEW_TEST_PEOPLE} people in the test set": (
            names[np.less(sizes, FEW_TEST_PEOPLE)]
        ),
    }
    for caution, classes in about_classes.items():
        if len(classes):
            yield f"{caution}: {', '.join(classes)}."
    if len(proposed := evaluation.stability["proposed"]):
        yield (
            f"{(proposed >= FIRM_SHARE).sum()} of the {len(proposed)} splits are proposed again in "
            f"at least {FIRM_SHARE:.0%} of resamples. Other samples may give other trees."
        )
    if any(node.decided_by == "clinician" for node in model.nodes):
        yield "The test results hold only if they played no part in the decisions file's choices."
    yield "If the classes were derived from these same features, the tree only restates their rules."


def _methods(training: Training, settings: MethodSettings, steered: int) -> str:
    balanced = {"weights": "weighted to count equally", "undersample": "balanced by undersampling"}
    chosen = f"A decisions file fixed {steered} nodes. Elsewhere, the" if steered else "The"
    return (
        f"Patients were split into training, validation and test sets, and the training classes of "
        f"{settings.group} were {balanced[settings.balance]}. Of {len(training.features):,} features "
        f"that occur in training, the {len(training.axes)} of highest entropy gain were kept. At each "
        "node they were standardised, projected by linear discriminant analysis with shrinkage, and "
        f"drawn in star coordinates; thresholds were set by gain ratio. {chosen} {SHORTLIST} longest "
        f"axes were proposed as splits if they left {settings.min_leaf} patients on each side and "
        f"passed a G test (p < {MAX_P_VALUE}, corrected for the thresholds tried). Trees of up to "
        f"{settings.max_leaves} leaves that depart from the proposal of highest gain at most "
        f"{settings.detours} times below the root were searched within a fixed budget, and the "
        "one of highest balanced training accuracy, less a small cost for each leaf, was kept. It was "
        f"scored on all test patients and on {settings.test_draws} balanced draws of them, beside CART "
        "and a gain-ratio tree of the same size. Splits were proposed again in "
        f"{settings.resamples} bootstrap samples of each node. The method follows Soguero-Ruiz et al. "
        "(2020)."
    )
