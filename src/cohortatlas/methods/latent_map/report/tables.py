"""The method's tables. Scores are from held-out patients; descriptions are of everyone included."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import Coding
from cohortatlas.cohort.landmark import known_by
from cohortatlas.cohort.names import find, matching
from cohortatlas.cohort.values import holds_numbers, is_flag
from cohortatlas.describe.findings import Count, Estimate, Table
from cohortatlas.describe.maps import map_table
from cohortatlas.describe.risks import SCORE_ESTIMATE, calibration_table
from cohortatlas.describe.table_one import BOX_QUANTILES, characteristics, quantile_estimates
from cohortatlas.errors import InputError
from cohortatlas.methods.latent_map.features import EXCLUSION_REASONS, signed_log
from cohortatlas.methods.latent_map.fit.metrics import FIDELITY, RATIOS
from cohortatlas.methods.latent_map.fit.phenotypes import conditions_of, derived_from
from cohortatlas.methods.latent_map.fit.profiles import default_rule
from cohortatlas.methods.latent_map.fit.scoring import Scorer
from cohortatlas.methods.latent_map.report.cells import CellMap
from cohortatlas.methods.latent_map.report.evaluation import Evaluation
from cohortatlas.settings.expressions import names_in
from cohortatlas.stats.counting import people_in
from cohortatlas.stats.seeds import at_most, rng_for

MAX_MAPPED_ROWS = 50_000
WIDE_RANGE = 30
"""A feature is drawn as a logarithm if its 99th centile is so many times its median."""
INCLUDED = "included"
SIDES = ["yes", "no or unknown"]


@dataclass(frozen=True)
class Variable:
    """A feature, variable, phenotype or category of the included patients."""

    kind: str
    name: str
    values: np.ndarray
    holders: int
    """The different people in the study who have what its name tells of."""


def tables(evaluation: Evaluation) -> Iterator[Table]:
    """Yield the scores and descriptions, then the numbers behind the figures."""
    caption = (
        "The chosen map and its rivals on test patients. Higher is better for the neighbours' AUC, "
        "the correlations, trustworthiness and recall; lower for Procrustes and the area ratios, "
        "which are to be read against their values with permuted labels."
    )
    rows = evaluation.comparison.dropna(axis=1, how="all")
    yield replace(_map_scores("comparison", caption, rows, evaluation.test), paper="Table 7")
    if len(evaluation.accuracy):
        yield from _risk_tables(evaluation)
    yield _exclusions(evaluation)
    columns = list(_columns(evaluation))
    yield from _characteristics(evaluation, columns)
    caption = "Every setting's scores on validation patients."
    grid = _map_scores("grid", caption, evaluation.choice.grid, evaluation.validation)
    yield replace(grid, paper="Tables 4 and 5", on_page=False)
    yield Table(
        "shepard",
        "Quantiles of test patients' distances on each map, by their distance in features.",
        evaluation.shepard,
        estimates=(
            Estimate(("feature_distance",), "_people", "_feature_spread"),
            *quantile_estimates(BOX_QUANTILES),
        ),
        rows_rest_on="_people",
        paper="Figure 3",
        on_page=False,
    )
    yield from _maps(evaluation, columns)


def _map_scores(name: str, caption: str, rows: pd.DataFrame, scorer: Scorer) -> Table:
    ratios = tuple(column for column in rows if column.startswith((*RATIOS, "auc")))
    return Table(
        name,
        caption,
        rows.assign(_people=scorer.n_people, _people_compared=scorer.n_people_compared),
        estimates=(
            Estimate((*FIDELITY, "variance_explained"), "_people"),
            Estimate(ratios, "_people_compared"),
        ),
    )


def _columns(evaluation: Evaluation) -> Iterator[Variable]:
    space, settings, labels = evaluation.model.space, evaluation.settings, evaluation.labels
    patients = known_by(evaluation.patients, space.as_of)
    for name, values in zip(space.features, space.values(patients).T, strict=True):
        yield _numeric(evaluation, "feature", name, values)
    for name in matching(settings.variables, patients.columns()):
        if find(name, [*space.features, *settings.labels()]):
            continue
        if (levels := _levels(patients, name)) is None:
            yield _numeric(
                evaluation, "variable", name, patients.numbers(name, default_rule(patients, name))
            )
            continue
        coding = Coding({name: levels}, {})
        flags = zip(coding.frame(patients).items(), labels.holders_of_features(coding), strict=True)
        for (label, flag), holders in flags:
            yield Variable("variable", str(label), flag.to_numpy(), holders)
    for name in settings.labels():
        if not find(name, space.features):
            status = evaluation.status[name].to_numpy()
            if name in settings.categories:
                yield Variable("category", name, status, len(np.unique(patients.people)))
            else:
                yield Variable("phenotype", name, status, labels.holders_of_column(name))


def _numeric(evaluation: Evaluation, kind: str, name: str, values: np.ndarray) -> Variable:
    """Return a column of numbers; with two values it becomes yes/no, to be counted."""
    labels, known = evaluation.labels, ~np.isnan(values)
    # Each of an identifier's values is one person's.
    holders = 1 if find(name, labels.cohort.identifiers) else labels.holders_of_column(name)
    if len(np.unique(values[known])) == 2 and not is_flag(values):
        high = values[known].max()
        holders = min(holders, people_in(values == high, evaluation.patients.people))
        name, values = f"{name}: {high:g}", np.where(known, values == high, np.nan)
    return Variable(kind, name, values, holders)


def _levels(patients: Cohort, name: str) -> list[str] | None:
    if holds_numbers(column := patients.column(name)):
        return None
    if not isinstance(column.dtype, pd.CategoricalDtype):
        raise InputError(
            f"`variables` names '{name}', whose dates or free text cannot be published. If it "
            "holds categories, declare that under its table's `types`.",
            public="`variables` names a column of dates or free text.",
        )
    return list(patients.labels(name).categories)


def _risk_tables(evaluation: Evaluation) -> Iterator[Table]:
    scores, curves = (
        rows.assign(phenotype=rows["phenotype"].map(evaluation.marked))
        for rows in (evaluation.accuracy, evaluation.calibration)
    )
    yield Table(
        "risk",
        "The risk that patients are shown, beside that from neighbours on the map and logistic "
        "regression on the features, in test patients, with 95% intervals. The AUC gain is over "
        "logistic regression. A calibration slope and an observed-to-expected ratio of 1 are ideal.",
        scores,
        estimates=(SCORE_ESTIMATE,),
    )
    yield calibration_table(curves)


def _exclusions(evaluation: Evaluation) -> Table:
    marked = {
        f"{reason} {name}": f"{reason} {evaluation.marked(name)}"
        for reason in EXCLUSION_REASONS
        for name in evaluation.model.space.features
    }
    reasons = evaluation.exclusions.fillna(INCLUDED).rename("reason")
    rows = (
        pd.Series(evaluation.labels.cohort.people).groupby(reasons).agg(n="size", _people="nunique")
    )
    return Table(
        "exclusions",
        "Who was excluded, by the first reason that applied.",
        rows.rename(index=marked).reset_index(),
        (Count("n", "_people"),),
    )


def _characteristics(evaluation: Evaluation, columns: list[Variable]) -> Iterator[Table]:
    settings, status = evaluation.settings, evaluation.status
    focus = settings.focus_label()
    categories = list(settings.categories) or ([focus] if focus else [])
    keys = pd.MultiIndex.from_product([categories, SIDES], names=["category", "group"])
    groups = {
        f"{name}: {side}": (status[name].to_numpy() == 1) == (side == SIDES[0])
        for name, side in keys
    }
    frame = pd.DataFrame(
        np.column_stack([c.values for c in columns]), columns=[c.name for c in columns]
    )
    holders = np.array([column.holders for column in columns])
    everyone, by_category = characteristics(frame, groups, evaluation.patients.people, holders)
    caption = "The included patients: a count for yes/no columns, quartiles for others."
    yield replace(everyone, name="characteristics", caption=caption, paper="Table 6")
    rows = by_category.rows.drop(columns="group").set_axis(keys.repeat(len(columns)))
    if len(rows := rows.reset_index().query("feature != category")):
        caption = (
            "The patients in each category beside the rest, with standardised differences (smd)."
        )
        name = "category_characteristics"
        rows = rows.assign(
            category=rows["category"].map({c: evaluation.marked(c) for c in categories})
        )
        yield replace(by_category, name=name, caption=caption, rows=rows, paper="Table 6")


def _seen_in_training(evaluation: Evaluation) -> list[str]:
    """Return the phenotypes whose training labels shaped the map, and would flatter it."""
    settings, focus = evaluation.settings, evaluation.settings.focus_label()
    if not (focus and evaluation.choice.saw_labels):
        return []
    sources = names_in(conditions_of(settings)[focus])
    return derived_from(evaluation.patients, settings, sources)


def _maps(evaluation: Evaluation, columns: list[Variable]) -> Iterator[Table]:
    positions, model = evaluation.positions, evaluation.model
    rows = at_most(MAX_MAPPED_ROWS, np.arange(len(positions)), rng_for(evaluation.seed, "mapped"))
    cell_map = CellMap(positions[rows], evaluation.patients.people[rows])
    yield map_table("map", "Patients in each cell of the map.", cell_map.cells)
    logged = list(compress(model.space.features, model.space.logged))
    seen = _seen_in_training(evaluation)
    means: list[pd.DataFrame] = []
    risks: list[pd.DataFrame] = []
    for column in columns:
        name, values = column.name, column.values[rows]
        if pd.Series(values).nunique() > 2:
            middle, top = np.nanquantile(values, [0.5, 0.99])
            if name in logged and (evaluation.settings.log or top > WIDE_RANGE * middle):
                name, values = f"log(1 + {name})", signed_log(values)
            parts, cells = means, cell_map.means(values)
        else:
            if name in seen:
                values = np.where(evaluation.is_held_out[rows], values, np.nan)
            parts, cells = risks, cell_map.phenotype(values, model.neighbours)
        if len(cells):
            # A row tells both of its cell and of its column's name.
            people = cells["_people"].clip(upper=column.holders)
            parts.append(cells.assign(kind=column.kind, name=name, _people=people))
    if means:
        yield Table(
            "mean_maps",
            "Each variable's mean in the cells of the map, winsorised at its 1st and 99th centiles.",
            pd.concat(means, ignore_index=True),
            estimates=(Estimate(("mean",), "_people_mean", "_spread"),),
            rows_rest_on="_people",
            on_page=False,
        )
    if risks:
        yield Table(
            "risk_maps",
            "The density of cases, as a share of its peak, and the risk around each cell.",
            pd.concat(risks, ignore_index=True),
            (
                Count("_n", "_people_near"),
                Count("_cases", "_people_with", "_n", "_people_without", ("risk",)),
            ),
            # A density is a sum over the cases nearby, so a few of them move it in proportion.
            (Estimate(("density",), "_people_density", spread="density"),),
            rows_rest_on="_people",
            on_page=False,
        )
