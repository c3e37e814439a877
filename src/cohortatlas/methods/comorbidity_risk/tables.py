"""The method's tables."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cohortatlas.methods.comorbidity_risk import accuracy
from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN
from cohortatlas.methods.comorbidity_risk.evaluation import Evaluation
from cohortatlas.methods.comorbidity_risk.follow_up import STATUSES
from cohortatlas.methods.comorbidity_risk.group_tables import groups_table, trees_table
from cohortatlas.methods.comorbidity_risk.metrics import SCORES
from cohortatlas.methods.comorbidity_risk.model import Model
from cohortatlas.methods.comorbidity_risk.sample import Sample
from cohortatlas.results.disclosure import disclose_table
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
    yield performance
    yield groups_table(groups)
    yield Table(
        "grid",
        "The ways of combining a patient's groups, on validation patients.",
        grid.round(DECIMALS + 2),
    )
    yield Table(
        "characteristics",
        "Everyone analysed, by sex, age, disease, level of each measure, and outcome.",
        characteristics(sample),
        (Count("n", derived=("share",), adds_up_within=(("section", "variable"),)),),
        paper="Table 1",
    )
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


def characteristics(sample: Sample) -> pd.DataFrame:
    coding, people = sample.coding, sample.people
    variables = {
        ("person", "sex"): (people.sex, coding.sexes),
        ("person", "age"): (people.band, coding.band_names),
    }
    for bit, name in enumerate(coding.diseases):
        variables["disease", name] = ((people.diseases >> bit & 1).astype(np.int8), ["no", "yes"])
    for name, levels, count in zip(coding.measures, people.levels.T, coding.n_levels, strict=True):
        variables["measure", name] = (levels, [coding.level_name(name, n) for n in range(count)])
    for name, follow_up in sample.outcomes.items():
        variables["outcome", name] = (follow_up.status, list(STATUSES))

    rows = []
    for key, (values, labels) in variables.items():
        missing, *counts = np.bincount(values - UNKNOWN, minlength=len(labels) + 1)
        levels = [*zip(labels, counts, strict=True), ("not known", missing)]
        rows += [(*key, label, n, n / len(people)) for label, n in levels if n]
    return pd.DataFrame(rows, columns=["section", "variable", "level", "n", "share"])
