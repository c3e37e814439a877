"""The method's tables."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from cohortatlas.methods.comorbidity_risk import accuracy
from cohortatlas.methods.comorbidity_risk.characteristics import characteristics
from cohortatlas.methods.comorbidity_risk.evaluation import Evaluation
from cohortatlas.methods.comorbidity_risk.group_tables import groups_table, trees_table
from cohortatlas.methods.comorbidity_risk.metrics import SCORES
from cohortatlas.methods.comorbidity_risk.model import Model
from cohortatlas.methods.comorbidity_risk.nesting import guarded
from cohortatlas.methods.comorbidity_risk.sample import Sample
from cohortatlas.results.disclosure import disclose_table, is_small
from cohortatlas.results.findings import Count, Table

# Scores are ratios of counts, which further digits would give away.
DECIMALS = 3


def tables(
    sample: Sample, model: Model, groups: pd.DataFrame, grid: pd.DataFrame, evaluation: Evaluation
) -> Iterator[Table]:
    totals = (("outcome", "model", "by"),)
    performance = Table(
        "performance",
        "Scores on test patients, with 95% intervals. `auc_gain` is over logistic regression; Brier "
        "skill is 0 for one risk for all and 1 for perfection; the ideal slope is 1.",
        evaluation.performance.round(DECIMALS + 1),
        (
            Count("n", adds_up_within=totals),
            Count("events", of="n", derived=tuple(SCORES), adds_up_within=totals),
        ),
    )
    performance = guarded(performance, _nested_differences(sample, performance.rows))
    yield performance
    yield groups_table(groups)
    yield Table(
        "grid",
        "The ways of combining a patient's groups, on validation patients.",
        grid.round(DECIMALS + 2),
    )
    yield characteristics(sample)
    yield trees_table(model, groups)
    # A subgroup's curves show its event rate, so they go if its counts are withheld.
    keys = ["outcome", "by", "subgroup"]
    shown = disclose_table(performance).rows.dropna(subset="events")[keys].drop_duplicates()
    behind_figures = {
        "calibration": (
            shown.merge(evaluation.calibration),
            "Observed against predicted risk.",
            "",
        ),
        "decision_curves": (
            shown.merge(evaluation.decisions),
            "Net benefit at each threshold.",
            "",
        ),
        "imputers": (accuracy.by_imputer(groups), "Accuracy by imputer.", "Figure 3"),
        "accuracy": (accuracy.by_stratum(groups), "Accuracy by sex and age.", "Figure 4"),
        "factors": (
            accuracy.factor_effects(groups, model.coding),
            "Accuracy regressed on four factors.",
            "Figures 5 and 6",
        ),
    }
    for name, (rows, caption, paper) in behind_figures.items():
        yield Table(name, caption, rows.round(DECIMALS), paper=paper, on_page=False)


def _nested_differences(sample: Sample, performance: pd.DataFrame) -> np.ndarray:
    """For each row, a small difference in events from an earlier outcome that nests with its own."""
    events = performance["events"].to_numpy().reshape(len(sample.outcomes), -1)
    differences = np.zeros_like(events)
    had = [follow_up.event for follow_up in sample.outcomes.values()]
    for a, b in combinations(range(len(had)), 2):
        if np.sum(had[a] & had[b]) == min(had[a].sum(), had[b].sum()):
            apart = abs(events[a] - events[b])
            differences[b] = np.where(is_small(apart), apart, differences[b])
    return differences.ravel()
