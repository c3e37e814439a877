"""The method's answer in words and numbers."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.describe.findings import Findings, counted
from cohortatlas.methods.guided_tree import tables
from cohortatlas.methods.guided_tree.evaluation import CART, GAIN_RATIO, GUIDED, Evaluation
from cohortatlas.methods.guided_tree.guide import MAX_P_VALUE, SHORTLIST
from cohortatlas.methods.guided_tree.model import Model
from cohortatlas.methods.guided_tree.outline import outline
from cohortatlas.methods.guided_tree.score_tables import score_tables
from cohortatlas.methods.guided_tree.settings import MethodSettings
from cohortatlas.methods.guided_tree.steering import Steering
from cohortatlas.methods.guided_tree.training import Training
from cohortatlas.methods.guided_tree.tree import leaves
from cohortatlas.results.confusion import COARSE_DIGITS
from cohortatlas.results.counts import SMALLEST_COUNT
from cohortatlas.results.disclosure import disclose_table
from cohortatlas.stats.intervals import interval_text

FEW_TEST_PATIENTS = 30
FIRM_SHARE = 0.75
HEADLINE = ("balanced_accuracy", "balanced_accuracy_low", "balanced_accuracy_high")
ALSO_SUMMARISED = ("draws_accuracy", "draws_f1", "natural_accuracy")


def findings(
    study: Study, training: Training, model: Model, evaluation: Evaluation, settings: MethodSettings
) -> Findings:
    steering = Steering(training, model.guide, model.tree)
    views = {
        number: steering.view(node.address)
        for number, node in enumerate(model.nodes, 1)
        if node.question or number == 1
    }
    performance, confusion = score_tables(evaluation, model.class_names)
    # Text is published as it is, so it may quote only what the table will.
    shown = disclose_table(performance).rows.set_index("tree").astype(float)
    # A ratio of two counts would tell them even where they are rounded.
    shown = shown.round({"natural_accuracy": COARSE_DIGITS})
    nodes = outline(model, training)
    summary = {
        "classes": model.class_names,
        "n_leaves": len(leaves(model.tree)),
        "root_feature": nodes["feature"].iloc[0],
        "clinician_decisions": int((nodes["decided_by"] == "clinician").sum()),
        **shown.loc[GUIDED, [*HEADLINE, *ALSO_SUMMARISED]],
        "cart_balanced_accuracy": shown.at[CART, "balanced_accuracy"],
        "gain_ratio_balanced_accuracy": shown.at[GAIN_RATIO, "balanced_accuracy"],
    }
    points = pd.concat([view.points.assign(node=number) for number, view in views.items()])
    exact = nodes.assign(purity_low=nodes["purity"], purity_high=nodes["purity"])
    return Findings(
        _answer(model, nodes, shown.loc[GUIDED], evaluation),
        [*_comparisons(shown), *_cautions(model, evaluation)],
        _methods(training, settings, summary["clinician_decisions"]),
        summary,
        [
            performance,
            confusion,
            *tables.tree_tables(nodes, model, training, evaluation.stability),
            tables.presence_table(study, training, settings.group),
            *tables.star_tables(views, model.class_names, training),
        ],
        private={"nodes": exact.drop(columns="purity"), "points": points},
        left_out=(evaluation.people_set_aside,),
    )


def _answer(model: Model, nodes: pd.DataFrame, guided: pd.Series, evaluation: Evaluation) -> str:
    if len(nodes) == 1:
        if model.nodes[0].decided_by == "clinician":
            return "The decisions file stops the tree at its root, so it asks no question."
        if sum(model.nodes[0].counts) < (needed := 2 * model.guide.min_leaf):
            return (
                f"There are too few patients for a tree. A split needs {needed} training patients, "
                "which is twice `min_leaf`."
            )
        return "No question was found that tells the classes apart better than chance would."
    first = nodes.dropna(subset="question").sort_values("level", kind="stable")["question"].unique()
    tree = (
        f"A tree of {len(leaves(model.tree))} leaves sorts patients into {len(model.class_names)} "
        f"classes. It asks first about: {'; '.join(first[:3])}."
    )
    if np.isnan(guided["balanced_accuracy"]):
        return (
            f"{tree} Its accuracy is on the private page only, since it gets fewer than "
            f"{SMALLEST_COUNT} test patients wrong, or fewer than {SMALLEST_COUNT} right."
        )
    tested = counted(evaluation.confusions[GUIDED].sum())
    accuracy, low, high = guided[list(HEADLINE)]
    return (
        f"{tree} On {tested} test patients its balanced accuracy is "
        f"{interval_text(accuracy, low, high)}, where guessing gives "
        f"{1 / len(model.class_names):.2f}."
    )


def _comparisons(shown: pd.DataFrame) -> Iterator[str]:
    if np.isnan(shown.at[GUIDED, "balanced_accuracy"]):
        return
    for tree, name in ((CART, "Class-weighted CART"), (GAIN_RATIO, "A gain-ratio tree")):
        if not np.isnan((row := shown.loc[tree])["lead"]):
            lead, low, high = (
                _digits(row[c], sign=True) for c in ("lead", "lead_low", "lead_high")
            )
            yield (
                f"{name} of the same size has a balanced accuracy of "
                f"{_digits(row['balanced_accuracy'])}. The guided tree differs from it by {lead} "
                f"(95% interval {low} to {high})."
            )
    if not np.isnan(natural := shown.at[GUIDED, "natural_accuracy"]):
        yield f"At natural prevalence, {natural:.0%} of test patients are classified correctly."
    yield "The tree weighs classes equally, so it names rare ones more often than they occur."


def _digits(score: float, *, sign: bool = False) -> str:
    """As many as the table has."""
    return np.format_float_positional(score + 0.0, min_digits=COARSE_DIGITS, sign=sign)


def _cautions(model: Model, evaluation: Evaluation) -> Iterator[str]:
    names, sizes = np.array(model.class_names), evaluation.confusions[GUIDED].sum(axis=1)
    reached = [leaf.predicted(model.weights) for leaf in leaves(model.tree)]
    if evaluation.set_aside:
        yield (
            f"Left out of the tree and its scores, with fewer than {SMALLEST_COUNT} training "
            f"patients: {evaluation.set_aside}."
        )
    about_classes = {
        "Predicted by no leaf": np.delete(names, reached),
        f"Scored on fewer than {FEW_TEST_PATIENTS} test patients, and so only roughly": (
            names[(sizes > 0) & (sizes < FEW_TEST_PATIENTS)]
        ),
        "Not scored, for lack of test patients": names[sizes == 0],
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
