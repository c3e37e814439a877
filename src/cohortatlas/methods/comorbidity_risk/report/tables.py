"""The method's tables."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from cohortatlas.describe.findings import Count, Estimate, Table
from cohortatlas.describe.labels import Labels
from cohortatlas.describe.risks import SCORE_ESTIMATE, calibration_table, decision_table
from cohortatlas.describe.table_one import QUARTILES, characteristics
from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN
from cohortatlas.methods.comorbidity_risk.fit.follow_up import EVENT, STATUSES
from cohortatlas.methods.comorbidity_risk.fit.sample import Sample
from cohortatlas.methods.comorbidity_risk.model import Model
from cohortatlas.methods.comorbidity_risk.report import accuracy
from cohortatlas.methods.comorbidity_risk.report.evaluation import Evaluation
from cohortatlas.methods.comorbidity_risk.report.group_tables import groups_table, trees_table
from cohortatlas.methods.comorbidity_risk.report.names import MISSING


def tables(
    sample: Sample, model: Model, groups: pd.DataFrame, evaluation: Evaluation, labels: Labels
) -> Iterator[Table]:
    """Yield every table, in the order of the page."""
    yield _performance(evaluation.performance, sample, labels)
    yield groups_table(groups)
    yield Table(
        "grid",
        "The combined risk on validation patients, beside two ways of taking it from the leaves of "
        "a patient's trees.",
        evaluation.grid,
        estimates=(Estimate(("brier", "auc"), "_people_scored"),),
    )
    yield _characteristics(sample, labels)
    yield trees_table(model, groups, evaluation.confirmation, labels)
    yield calibration_table(_keys_first(evaluation.calibration))
    yield decision_table(_keys_first(evaluation.decisions))
    yield from accuracy.tables(groups, model.coding)


def _keys_first(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.set_index(["outcome", "by", "subgroup"]).reset_index()


def _sex_holders(sample: Sample, labels: Labels) -> dict[str, int]:
    column = str(labels.cohort.sex_column)
    return {sex: labels.holders_of_category(column, sex) for sex in sample.coding.sexes}


def _performance(rows: pd.DataFrame, sample: Sample, labels: Labels) -> Table:
    holders = rows["subgroup"].map(_sex_holders(sample, labels)).where(rows["by"] == "sex")
    return Table(
        "performance",
        "Scores on test patients, with 95% intervals. `auc_gain` is over logistic regression; Brier "
        "skill is 0 for one risk for all and 1 for perfection; the ideal slope is 1. `n` includes "
        "patients whose outcome is not known or was censored.",
        rows.assign(_holders=holders.fillna(len(sample.people))),
        (Count("n", "n"), Count("events", "events", "n", "_people_without")),
        (SCORE_ESTIMATE,),
        rows_rest_on="_holders",
    )


def _characteristics(sample: Sample, labels: Labels) -> Table:
    coding, people = sample.coding, sample.people
    holders = {f"sex: {sex}": n for sex, n in _sex_holders(sample, labels).items()}
    columns = _levels("sex", people.sex, coding.sexes)
    columns |= _levels("age", people.band, coding.band_names)
    for bit, name in enumerate(coding.diseases):
        columns[name] = people.diseases >> bit & 1 == 1
        holders[name] = labels.holders_of_column(name)
    for name, levels, count in zip(coding.measures, people.levels.T, coding.n_levels, strict=True):
        own = _levels(name, levels, [coding.level_name(name, n) for n in range(count)])
        columns |= own
        holders |= dict.fromkeys(own, labels.holders_of_column(name))
    for name, follow_up in sample.outcomes.items():
        for status in range(EVENT, len(STATUSES)):
            if (rows := follow_up.status == status).any():
                columns[f"{name} ({STATUSES[status]})"] = rows
    behind_labels = np.array([holders.get(name, len(people)) for name in columns])
    table, _ = characteristics(pd.DataFrame(columns), {}, np.arange(len(people)), behind_labels)
    return replace(
        table,
        name="characteristics",
        caption="Everyone analysed, by sex, age, disease, level of each measure, and outcome.",
        rows=table.rows.drop(columns=list(QUARTILES)),
        paper="Table 1",
    )


def _levels(variable: str, levels: np.ndarray, names: list[str]) -> dict[str, np.ndarray]:
    numbers = {f"{variable}: {name}": level for level, name in enumerate(names)}
    numbers[f"{variable}: {MISSING}"] = UNKNOWN
    return {name: rows for name, level in numbers.items() if (rows := levels == level).any()}
