"""The whole of the combined risk as a table, from which a reader can work out any patient's."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cohortatlas.describe.findings import Estimate, Table
from cohortatlas.describe.labels import Labels
from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN, People, members_by_set
from cohortatlas.methods.comorbidity_risk.fit.sample import Sample
from cohortatlas.methods.comorbidity_risk.model import Model
from cohortatlas.methods.comorbidity_risk.report.names import CURVE, INTERVAL, LOG_CURVE, YES_NO
from cohortatlas.methods.comorbidity_risk.smooth import AGE_UNIT, MIDDLE_AGE, SmoothRisk
from cohortatlas.stats import survival

CAUSES = {"event": survival.EVENT, "competing death": survival.COMPETING}
COLUMNS = ["outcome", "cause", "period", "kind", "term", "at", "coefficient", "error"]
CAPTION = (
    "The whole model. For a cause and an interval, which ends `at` that time, add the interval's "
    "coefficient to these of its period: each curve's at the patient's value (a natural cubic "
    "spline through the points, in log(value) for a log curve, and flat beyond the ends), or its "
    "`missing` one; those of their sex, their diseases and each combination that they have in "
    f"full; and each `with age` one times (age − {MIDDLE_AGE}) / {AGE_UNIT}. The hazard is 1 / (1 + "
    "exp(−sum)). Start with risk 0 and S = 1. In each interval, add S × the event's hazard to the "
    "risk, then multiply S by (1 − hazard) for each cause. `error` is a standard error. "
    "A coefficient that rests on few people, or on none, is blank in a report: take it as 0."
)

Term = tuple[str, str, float, np.ndarray, np.ndarray | None, int]
"""A kind, a name, a value, its row of the design, who has it, and the people behind its label."""


def model_table(sample: Sample, model: Model, labels: Labels, pooled_rows: int) -> Table:
    """Return every coefficient that enters a risk."""
    rows = []
    for names in sample.same_event:
        training = sample.followed(names[-1], "train")[:pooled_rows]
        people, ending = sample.people.take(training), sample.outcomes[names[-1]].ending[training]
        for name in names:
            if smooth := model.outcomes[name].smooth:
                terms = list(_terms(smooth, people, sample, labels))
                rows += [(name, *row) for row in _coefficients(smooth, terms, ending)]
    return Table(
        "model",
        CAPTION,
        pd.DataFrame(rows, columns=[*COLUMNS, "_people", "_holders"]),
        estimates=(Estimate(("coefficient", "error"), "_people"),),
        rows_rest_on="_holders",
        on_page=False,
    )


def _coefficients(
    smooth: SmoothRisk, terms: list[Term], ending: np.ndarray
) -> Iterator[tuple[object, ...]]:
    layout = smooth.layout
    for (cause, code), fit in zip(CAUSES.items(), smooth.causes, strict=False):
        had_it = ending == code
        fewer = min(had_it.sum(), (~had_it).sum())
        for period, (intervals, matrix) in enumerate(layout.by_period, start=1):
            if intervals[0] >= smooth.n_intervals:
                break
            for at in intervals:
                values = fit.coefficients[at], np.sqrt(fit.covariance[at, at])
                yield cause, period, INTERVAL, "time", layout.ends[at], *values, fewer, len(ending)
            design = np.array([term[3] for term in terms]) @ matrix
            estimates = zip(design @ fit.coefficients, np.sqrt(fit.variance(design)), strict=True)
            for (kind, name, at, _, rows, holders), values in zip(terms, estimates, strict=True):
                people = fewer if rows is None else min(len(rows), fewer)
                yield cause, period, kind, name, at, *values, people, holders


def _terms(smooth: SmoothRisk, people: People, sample: Sample, labels: Labels) -> Iterator[Term]:
    terms, coding, everyone = smooth.terms, sample.coding, len(people)
    columns, unit = terms.columns, np.eye(terms.size)
    for number, (name, curve) in enumerate(
        zip(["age", *coding.measures], terms.curves, strict=True)
    ):
        own = unit[np.r_[number, columns[f"bends {number}"]]]
        values = people.values[:, number - 1] if number else people.age
        kind = YES_NO if curve.knots.tolist() == [0, 1] else LOG_CURVE if curve.is_logged else CURVE
        for knot, heights in zip(curve.knots, curve.heights, strict=True):
            # A knot tells that some people's values lie on each side of it. Age's ends are fixed.
            is_fixed = not number and knot in curve.knots[[0, -1]]
            beyond = everyone if is_fixed else min(np.sum(values <= knot), np.sum(values >= knot))
            yield kind, name, knot, heights @ own, None, beyond
        if number:
            lacking = np.flatnonzero(people.levels[:, number - 1] == UNKNOWN)
            column = columns["missing"][number - 1]
            yield "missing", name, np.nan, unit[column], lacking, labels.holders_of_column(name)

    holding, sex_column = members_by_set(people.diseases), str(labels.cohort.sex_column)
    flags = [
        ("sex", sex, np.flatnonzero(people.sex == at), labels.holders_of_category(sex_column, sex))
        for at, sex in enumerate(coding.sexes[1 : len(terms.sex_shares)], start=1)
    ]
    flags += [
        ("disease", name, holding(1 << bit), labels.holders_of_column(name))
        for bit, name in enumerate(coding.diseases)
    ]
    places = zip(np.r_[columns["sexes"], columns["diseases"]], columns["with age"], strict=True)
    for (kind, name, rows, holders), (plain, with_age) in zip(flags, places, strict=True):
        yield kind, name, np.nan, unit[plain], rows, holders
        yield f"{kind} with age", name, np.nan, unit[with_age], rows, holders
    for diseases, column in zip(terms.combinations.tolist(), columns["combinations"], strict=True):
        rows, (name,) = holding(diseases), coding.joined_names([diseases])
        yield "combination", name, np.nan, unit[column], rows, len(rows)
