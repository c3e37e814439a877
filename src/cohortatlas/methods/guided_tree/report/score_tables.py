"""The tables of test results, and the formulas by which their scores follow from counts."""

import numpy as np
import pandas as pd

from cohortatlas.describe.findings import Count, Estimate, Table, formula_name
from cohortatlas.describe.rates import PEOPLE_COLUMNS, people_behind, rate_counts, rate_rows
from cohortatlas.methods.guided_tree.report.evaluation import GUIDED, NATURAL, Evaluation
from cohortatlas.methods.guided_tree.report.metrics import f1_scores
from cohortatlas.stats.counting import cross_count, people_in, shares
from cohortatlas.stats.intervals import RATE_COLUMNS

SHARE_SPREAD = 0.5
"""The largest standard deviation of a yes/no variable, by which estimated shares are rounded."""
MAX_SCORE_RANGE = 0.01
"""If suppressed counts leave a score more open than this, its estimate is given instead."""


def performance_table(evaluation: Evaluation) -> Table:
    """Return each tree's scores, with the counts of each class from which they follow."""
    truth, people = evaluation.truth, evaluation.people
    rows = evaluation.performance.rename_axis("tree").reset_index()
    scores = tuple(rows.columns.drop(["tree", "n", "correct", *NATURAL]))
    answers = list(evaluation.predicted.values())
    rows[list(PEOPLE_COLUMNS)] = [people_behind(said == truth, people) for said in answers]
    counts, behind = list(rate_counts("correct", rates=NATURAL)), {}
    for c in np.unique(truth):
        members = truth == c
        parts = {
            "n": [members] * len(answers),
            "right": [members & (said == c) for said in answers],
            "wrong": [members & (said != c) for said in answers],
            "said": [said == c for said in answers],
        }
        for part, masks in parts.items():
            behind[f"_{part} {c}"] = [mask.sum() for mask in masks]
            behind[f"_people {part} {c}"] = [people_in(mask, people) for mask in masks]
        counts += [
            Count(f"_n {c}", f"_people n {c}"),
            Count(f"_right {c}", f"_people right {c}", f"_n {c}", f"_people wrong {c}"),
            Count(f"_said {c}", f"_people said {c}"),
        ]
    rows = rows.join(pd.DataFrame(behind))
    return Table(
        "performance",
        "Test results of the guided tree and of unguided trees of its size: balanced over classes, "
        "over balanced draws (mean and standard deviation), and at natural prevalence. `lead` is the "
        "guided tree's balanced accuracy less that row's. Intervals are 95%.",
        rows.assign(_people_balanced=evaluation.effective_people, _spread=SHARE_SPREAD),
        tuple(counts),
        (Estimate(scores, "_people_balanced", "_spread"),),
        formula=formula_name(scores_from_counts),
        paper="Table 1",
    )


def scores_from_counts(least: pd.DataFrame, most: pd.DataFrame) -> pd.DataFrame:
    """Return balanced accuracy, the leads and F1, wherever the counts' bounds settle them."""
    (n_low, right_low, said_low), (n_high, right_high, said_high) = (
        [bound.filter(regex=f"^_{part} ").to_numpy(float) for part in ("n", "right", "said")]
        for bound in (least, most)
    )
    accuracy = settled(shares(right_low, n_high).mean(1), shares(right_high, n_low).mean(1))
    accuracy = accuracy.round(3)
    lead = np.r_[np.nan, accuracy[0] - accuracy[1:]]
    f1_low, f1_high = shares(right_low, n_high + said_high), shares(right_high, n_low + said_low)
    scores = {"natural_f1": settled(2 * f1_low.mean(1), 2 * f1_high.mean(1))}
    for name, value, lowest in (("balanced_accuracy", accuracy, 0), ("lead", lead, -1)):
        # An interval keeps its reach on each side, and moves with its estimate.
        for end in ("", "_low", "_high"):
            scores[name + end] = (value + least[name + end] - least[name]).clip(lowest, 1)
    return pd.DataFrame(scores, least.index).round(3) + 0.0


def settled(low: np.ndarray, high: np.ndarray, within: float = MAX_SCORE_RANGE) -> np.ndarray:
    """Return the middle of each share's range, or NaN where the range is too wide."""
    high = np.minimum(high, 1)
    return np.where(high - low <= within, np.minimum((low + high) / 2, 1), np.nan)


def confusion_table(evaluation: Evaluation, names: list[str]) -> Table:
    """Return a row for each true and predicted class; those where the two agree score the class."""
    truth, said, people = evaluation.truth, evaluation.predicted[GUIDED], evaluation.people
    size, draws = len(names), evaluation.draws
    counts, is_right = cross_count(truth, said, size, size), np.eye(size, dtype=bool)
    rates, f1 = shares(draws, draws.sum(axis=2, keepdims=True)), f1_scores(draws)
    derived = {
        "draws_rate": rates.mean(axis=0).round(3),
        "draws_rate_sd": rates.std(axis=0, ddof=1).round(3),
        "draws_f1": np.where(is_right, f1.mean(axis=0).round(2), np.nan),
        "draws_f1_sd": np.where(is_right, f1.std(axis=0, ddof=1).round(2), np.nan),
        "natural_precision": np.where(is_right, shares(counts, counts.sum(0)).round(2), np.nan),
        "_said": np.tile(counts.sum(axis=0), (size, 1)),
        "_people_said": np.tile([people_in(said == c, people) for c in range(size)], (size, 1)),
    }
    classes = [truth == c for c in range(size)]
    by_predicted = [rate_rows((said == c).astype(float), classes, people) for c in range(size)]
    cells = pd.concat(by_predicted).sort_index(kind="stable", ignore_index=True)
    rows = pd.MultiIndex.from_product([names] * 2, names=["true", "predicted"]).to_frame(False)
    rows = rows.assign(right=is_right.ravel()).join(cells.rename(columns={"events": "patients"}))
    rows = rows.assign(
        **{name: values.ravel() for name, values in derived.items()},
        _people_fewer=rows[["_people_with", "_people_without"]].min(axis=1),
        _spread=SHARE_SPREAD,
    )
    return Table(
        "confusion",
        "Test patients of each true class by predicted class: all of them, and the mean and standard "
        "deviation over balanced draws. Precision is at natural prevalence.",
        rows,
        (
            *rate_counts("patients", rates=(*RATE_COLUMNS, "draws_rate")),
            Count("_said", "_people_said"),
        ),
        (
            Estimate(("draws_rate_sd",), "_people_fewer"),
            Estimate(("draws_f1_sd",), "_people_with"),
            Estimate(("draws_f1", "natural_precision"), "_people_with", "_spread"),
        ),
        formula=formula_name(precision_from_counts),
        paper="Tables 2 to 6",
    )


def precision_from_counts(least: pd.DataFrame, most: pd.DataFrame) -> pd.DataFrame:
    """Return each class's precision, wherever the counts' bounds settle it."""
    precision = settled(
        shares(least["patients"].to_numpy(), most["_said"].to_numpy()),
        shares(most["patients"].to_numpy(), least["_said"].to_numpy()),
    )
    return pd.DataFrame({"natural_precision": np.where(least["right"], precision.round(2), np.nan)})
