"""The tables of test results."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cohortatlas.methods.guided_tree.evaluation import GUIDED, Evaluation
from cohortatlas.methods.guided_tree.scores import f1_scores, shares
from cohortatlas.methods.guided_tree.withholding import (
    coarsened,
    columns_would_tell,
    has_few_right_or_wrong,
)
from cohortatlas.results.disclosure import disclose_table
from cohortatlas.results.findings import Count, Table
from cohortatlas.results.intervals import RATE_COLUMNS, with_rates


def score_tables(evaluation: Evaluation, names: list[str]) -> tuple[Table, Table]:
    """Performance and confusion, with no score that would give a withheld cell away."""
    counts = evaluation.confusions[GUIDED]
    confusion = _confusion_table(counts, evaluation.draws, names)
    withheld = disclose_table(confusion).rows["patients"].isna().to_numpy().reshape(counts.shape)
    is_telling = np.array(list(map(has_few_right_or_wrong, evaluation.confusions.values())))
    is_telling[0] |= withheld.diagonal().any()
    if columns_would_tell(counts, withheld):
        is_telling[0] = True
        by_column = dict.fromkeys(["draws_f1", "draws_f1_sd", "natural_precision"], np.nan)
        confusion = replace(confusion, rows=confusion.rows.assign(**by_column))
    return _performance_table(coarsened(evaluation.performance, is_telling)), confusion


def _performance_table(performance: pd.DataFrame) -> Table:
    rows = performance.rename_axis("tree").reset_index()
    scores = tuple(rows.columns.drop(["tree", "n", "correct"]))
    caption = (
        "Test results of the guided tree and of unguided trees of its size: balanced over classes, "
        "over balanced draws (mean and standard deviation), and at natural prevalence. `lead` is the "
        "guided tree's balanced accuracy less that row's. Intervals are 95%. A row has two "
        "decimals and blanks where more would give a small count away."
    )
    counts = (Count("n"), Count("correct", of="n", derived=scores))
    return Table("performance", caption, rows, counts, paper="Table 1")


def _confusion_table(counts: np.ndarray, draws: np.ndarray, names: list[str]) -> Table:
    """One table holds all that derives from these counts, so that it is withheld with them."""
    rates, f1 = shares(draws, draws.sum(axis=2, keepdims=True)), f1_scores(draws)
    is_right = np.eye(len(names), dtype=bool)
    # F1 weighs a column's cells anew, so more digits would help to work out the withheld ones.
    derived = {
        "draws_rate": rates.mean(axis=0).round(3),
        "draws_rate_sd": rates.std(axis=0, ddof=1).round(3),
        "draws_f1": np.where(is_right, f1.mean(axis=0).round(2), np.nan),
        "draws_f1_sd": np.where(is_right, f1.std(axis=0, ddof=1).round(2), np.nan),
        "natural_precision": np.where(is_right, shares(counts, counts.sum(axis=0)), np.nan),
    }
    rows = pd.MultiIndex.from_product([names] * 2, names=["true", "predicted"]).to_frame(False)
    rows = rows.assign(right=is_right.ravel(), n=counts.sum(axis=1).repeat(len(names)))
    rows = with_rates(rows.assign(patients=counts.ravel()), "patients")
    rows = rows.assign(**{name: values.ravel() for name, values in derived.items()})
    totals = (("true",), ("predicted",), ("right",))
    return Table(
        "confusion",
        "Test patients of each true class by predicted class: all of them, and the mean and standard "
        "deviation over balanced draws. Precision is at natural prevalence.",
        rows,
        (
            Count("n", adds_up_within=(("predicted",),)),
            Count("patients", of="n", derived=(*RATE_COLUMNS, *derived), adds_up_within=totals),
        ),
        paper="Tables 2 to 6",
    )
