"""The tables of test results."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from cohortatlas.describe.findings import Basis, Count, Table
from cohortatlas.methods.guided_tree.evaluation import GUIDED, Evaluation
from cohortatlas.methods.guided_tree.metrics import f1_scores
from cohortatlas.results.confusion import (
    COARSE_DIGITS,
    behind_columns,
    behind_own_scores,
    behind_scores,
)
from cohortatlas.results.counts import STEP, fewest
from cohortatlas.results.disclosure import disclose_table
from cohortatlas.stats.counting import shares
from cohortatlas.stats.intervals import RATE_COLUMNS, with_rates

NATURAL = ("natural_accuracy", "natural_accuracy_low", "natural_accuracy_high")
LEADS = ("lead", "lead_low", "lead_high")
BY_COLUMN = ("draws_f1", "draws_f1_sd", "natural_precision")


def score_tables(evaluation: Evaluation, names: list[str]) -> tuple[Table, Table]:
    """Performance and confusion, whose scores are equations in the same counts."""
    counts, *others = evaluation.confusions.values()
    confusion, by_rows = (
        _confusion_table(evaluation, names, totals)
        for totals in (("true", "predicted", "right"), ("true", "right"))
    )
    withheld = _withheld(confusion)
    few_in_columns, few_in_all = (
        behind_columns(counts, withheld),
        behind_own_scores(counts, withheld),
    )
    # Only F1 and precision tell the columns' totals, and a class's recall is worth more than they.
    if _withheld(by_rows).trace() < withheld.trace():
        confusion, few_in_columns, few_in_all = by_rows, 1, 1
    rows = confusion.rows.assign(behind_columns=few_in_columns)
    return (
        _performance_table(evaluation.performance, [few_in_all, *map(behind_scores, others)]),
        replace(confusion, rows=rows, bases=(Basis("behind_columns", BY_COLUMN),)),
    )


def _withheld(confusion: Table) -> np.ndarray:
    cells = disclose_table(confusion).rows["patients"].isna().to_numpy()
    return cells.reshape(-1, math.isqrt(len(cells)))


def _performance_table(performance: pd.DataFrame, behind: list[int]) -> Table:
    rows = performance.rename_axis("tree").reset_index()
    scores = tuple(rows.columns.drop(["tree", "n", "correct"]))
    n, correct = rows.loc[0, ["n", "correct"]]
    rows = rows.assign(
        behind_scores=behind,
        # From this many patients, the last digit that is left stands for ten or more.
        behind_natural=np.multiply(behind, n < STEP * 10**COARSE_DIGITS),
        # A lead, added to its row's accuracy, gives that of the first row.
        behind_leads=behind[0],
        behind_guided=fewest([correct, n - correct]),
    )
    return Table(
        "performance",
        "Test results of the guided tree and of unguided trees of its size: balanced over classes, "
        "over balanced draws (mean and standard deviation), and at natural prevalence. `lead` is the "
        "guided tree's balanced accuracy less that row's. Intervals are 95%.",
        rows,
        (Count("n"), Count("correct", of="n", rates=NATURAL, derived=scores)),
        (
            Basis("behind_scores", ("correct",)),
            Basis("behind_scores", scores, COARSE_DIGITS),
            Basis("behind_natural", (*NATURAL, "natural_f1")),
            Basis("behind_leads", LEADS, COARSE_DIGITS),
            Basis("behind_guided", LEADS),
        ),
        paper="Table 1",
    )


def _confusion_table(evaluation: Evaluation, names: list[str], totals: tuple[str, ...]) -> Table:
    """One table holds all that derives from these counts, so that it is withheld with them.

    `totals` names the columns by which a reader can add the cells up.
    """
    counts, draws = evaluation.confusions[GUIDED], evaluation.draws
    rates, f1 = shares(draws, draws.sum(axis=2, keepdims=True)), f1_scores(draws)
    is_right = np.eye(len(names), dtype=bool)
    # F1 weighs a column's cells anew, so more digits would help to work out the withheld ones.
    derived = {
        "draws_rate": rates.mean(axis=0).round(3),
        "draws_rate_sd": rates.std(axis=0, ddof=1).round(3),
        "draws_f1": np.where(is_right, f1.mean(axis=0).round(2), np.nan),
        "draws_f1_sd": np.where(is_right, f1.std(axis=0, ddof=1).round(2), np.nan),
        "natural_precision": np.where(
            is_right, shares(counts, counts.sum(axis=0)).round(2), np.nan
        ),
    }
    rows = pd.MultiIndex.from_product([names] * 2, names=["true", "predicted"]).to_frame(False)
    rows = rows.assign(right=is_right.ravel(), n=counts.sum(axis=1).repeat(len(names)))
    rows = with_rates(
        rows.assign(patients=counts.ravel()), "patients", evaluation.design_effects.ravel()
    )
    rows = rows.assign(**{name: values.ravel() for name, values in derived.items()})
    return Table(
        "confusion",
        "Test patients of each true class by predicted class: all of them, and the mean and standard "
        "deviation over balanced draws. Precision is at natural prevalence.",
        rows,
        (
            Count("n", adds_up_within=(("predicted",),)),
            Count(
                "patients",
                of="n",
                rates=(*RATE_COLUMNS, "draws_rate"),
                derived=tuple(derived),
                adds_up_within=tuple((key,) for key in totals),
            ),
        ),
        paper="Tables 2 to 6",
    )
