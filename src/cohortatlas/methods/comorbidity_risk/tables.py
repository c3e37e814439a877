"""The method's tables."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from cohortatlas.describe.findings import Basis, Count, Table
from cohortatlas.describe.table_one import QUARTILES
from cohortatlas.methods.comorbidity_risk import accuracy
from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN
from cohortatlas.methods.comorbidity_risk.evaluation import Evaluation, subgroups
from cohortatlas.methods.comorbidity_risk.follow_up import CENSORED, EVENT, NOT_KNOWN, STATUSES
from cohortatlas.methods.comorbidity_risk.group_tables import groups_table, trees_table
from cohortatlas.methods.comorbidity_risk.metrics import SCORES
from cohortatlas.methods.comorbidity_risk.model import Model
from cohortatlas.methods.comorbidity_risk.sample import Sample
from cohortatlas.results.characteristics import GAP, characteristics
from cohortatlas.results.overlap import few_set_apart

# Scores are ratios of counts, which further digits would give away.
DECIMALS = 3
SUBGROUP = ["outcome", "by", "subgroup"]


def tables(
    sample: Sample, model: Model, groups: pd.DataFrame, grid: pd.DataFrame, evaluation: Evaluation
) -> Iterator[Table]:
    behind = _set_apart(sample)
    yield Table(
        "performance",
        "Scores on test patients, with 95% intervals. `auc_gain` is over logistic regression; Brier "
        "skill is 0 for one risk for all and 1 for perfection; the ideal slope is 1. `n` includes "
        "patients whose outcome is not known or was censored.",
        evaluation.performance.round(DECIMALS + 1).merge(behind),
        (
            Count("n", people="behind_n"),
            Count("events", of="n", derived=tuple(SCORES), people="behind_events"),
        ),
    )
    yield groups_table(groups)
    yield Table(
        "grid",
        "The ways of combining a patient's groups, on validation patients.",
        grid.round(DECIMALS + 2),
    )
    yield _characteristics(sample)
    yield trees_table(model, groups)
    # A subgroup's curves show its event rate.
    bases = (Basis("behind_n"), Basis("behind_events"))
    rows = behind.merge(evaluation.calibration).round(DECIMALS)
    yield Table("calibration", "Observed against predicted risk.", rows, (), bases, on_page=False)
    bases_of_benefit = (*bases, Basis("behind_benefit", ("net_benefit",)))
    rows = behind.merge(evaluation.decisions).round(DECIMALS)
    caption = "Net benefit at each threshold."
    yield Table("decision_curves", caption, rows, (), bases_of_benefit, on_page=False)
    behind_figures = {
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


def _set_apart(sample: Sample) -> pd.DataFrame:
    """The few whom each subgroup's size and events set apart, given that outcomes may nest."""
    test = np.flatnonzero(sample.in_parts("test"))
    by, names, members = zip(*subgroups(sample, test), strict=True)
    had = [(follow_up.event & follow_up.known)[test] for follow_up in sample.outcomes.values()]
    events = [rows & event for event in had for rows in members]
    n, *few = few_set_apart([*members, *events], np.arange(len(test))).reshape(-1, len(members))
    rows = pd.DataFrame({"by": by, "subgroup": names, "behind_n": n})
    return pd.concat(
        rows.assign(outcome=name, behind_events=own)[[*SUBGROUP, "behind_n", "behind_events"]]
        for name, own in zip(sample.outcomes, few, strict=True)
    )


def _characteristics(sample: Sample) -> Table:
    coding, people = sample.coding, sample.people
    columns = _levels("sex", people.sex, coding.sexes)
    columns |= _levels("age", people.band, coding.band_names)
    columns |= {name: people.diseases >> bit & 1 == 1 for bit, name in enumerate(coding.diseases)}
    for name, levels, count in zip(coding.measures, people.levels.T, coding.n_levels, strict=True):
        columns |= _levels(name, levels, [coding.level_name(name, n) for n in range(count)])
    for name, follow_up in sample.outcomes.items():
        for status in (EVENT, CENSORED, NOT_KNOWN):
            if (rows := follow_up.status == status).any():
                columns[f"{name} ({STATUSES[status]})"] = rows
    everyone = np.arange(len(people.sex))
    table, _ = characteristics(pd.DataFrame(columns), {}, everyone, linked=list(columns))
    return replace(
        table,
        name="characteristics",
        caption="Everyone analysed, by sex, age, disease, level of each measure, and outcome.",
        rows=table.rows.drop(columns=list(QUARTILES)),
        paper="Table 1",
    )


def _levels(variable: str, levels: np.ndarray, names: list[str]) -> dict[str, np.ndarray]:
    named = {f"{variable}: {name}": level for level, name in enumerate(names)}
    named[f"{variable}: {GAP}"] = UNKNOWN
    return {name: rows for name, level in named.items() if (rows := levels == level).any()}
