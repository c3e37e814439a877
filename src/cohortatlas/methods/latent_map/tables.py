"""The method's tables. Scores are from held-out patients; descriptions are of everyone included."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import Coding
from cohortatlas.cohort.names import find, matching
from cohortatlas.cohort.values import holds_numbers, is_flag
from cohortatlas.describe.findings import Basis, Count, Table
from cohortatlas.describe.maps import CELL, cell_counts, map_table
from cohortatlas.errors import InputError
from cohortatlas.methods.latent_map.atlas import Atlas
from cohortatlas.methods.latent_map.evaluation import Evaluation
from cohortatlas.methods.latent_map.features import default_rule
from cohortatlas.methods.latent_map.space import signed_log, worst_status
from cohortatlas.results.characteristics import characteristics
from cohortatlas.results.overlap import few_set_apart, numbered
from cohortatlas.stats.intervals import RATE_COLUMNS
from cohortatlas.stats.seeds import at_most, rng_for

MAX_MAPPED_ROWS = 50_000
INCLUDED = "included"
SIDES = ["yes", "no or unknown"]


def tables(evaluation: Evaluation) -> Iterator[Table]:
    yield Table(
        "comparison",
        "The chosen map and its rivals on test patients. Higher is better for the correlations, "
        "trustworthiness and recall; lower for Procrustes and the area ratios, which are to be read "
        "against their values with permuted labels.",
        evaluation.comparison.dropna(axis=1, how="all"),
        paper="Table 7",
    )
    if len(evaluation.accuracy):
        yield from _risk_tables(evaluation)
    yield _exclusions(evaluation)
    columns, people = _columns(evaluation), numbered(evaluation.patients.identity["person"])
    yield from _characteristics(evaluation, pd.concat(columns.values(), axis=1), people)
    caption = "Every setting's scores on validation patients."
    yield Table("grid", caption, evaluation.choice.grid, paper="Tables 4 and 5", on_page=False)
    caption = "Quantiles of test patients' distances on each map, by their distance in features."
    yield Table("shepard", caption, evaluation.shepard, paper="Figure 3", on_page=False)
    yield from _maps(evaluation, columns, people)


def _columns(evaluation: Evaluation) -> dict[str, pd.DataFrame]:
    """A row for each patient, in a frame for each kind of column."""
    patients, space, settings = evaluation.patients, evaluation.model.space, evaluation.settings
    taken = [*space.features, *settings.labels()]
    named = [n for n in matching(settings.variables, patients.columns()) if not find(n, taken)]
    coding = Coding({name: _levels(patients, name) for name in named}, {})
    features = pd.DataFrame(worst_status(patients, space.rules), columns=space.features)
    variables = coding.frame(patients)
    for name in (name for name, levels in coding.levels.items() if levels is None):
        variables[name] = patients.numbers(name, default_rule(patients, name))
    labels = [name for name in evaluation.status if not find(name, space.features)]
    is_category = np.isin(labels, list(settings.categories))
    return {
        "feature": _two_values_as_flags(features),
        "variable": _two_values_as_flags(variables),
        "phenotype": evaluation.status[labels].loc[:, ~is_category],
        "category": evaluation.status[labels].loc[:, is_category],
    }


def _levels(patients: Cohort, name: str) -> list[str] | None:
    if holds_numbers(column := patients.column(name)):
        return None
    if not isinstance(column.dtype, pd.CategoricalDtype):
        raise InputError(
            f"`variables` names '{name}', whose dates or free text cannot be published. If it "
            "holds categories, declare that under its table's `types`."
        )
    return list(patients.labels(name).categories)


def _two_values_as_flags(frame: pd.DataFrame) -> pd.DataFrame:
    """The mean of a two-valued column is a count in disguise."""
    columns = {}
    for name, column in frame.items():
        if column.nunique() == 2 and not is_flag(column.to_numpy()):
            high = column.max()
            name, column = f"{name}: {high:g}", (column == high).astype(float).mask(column.isna())
        columns[name] = column
    return pd.DataFrame(columns, frame.index)


def _risk_tables(evaluation: Evaluation) -> Iterator[Table]:
    yield Table(
        "risk",
        "Risk from neighbours on the map beside logistic regression on the features, in test "
        "patients. A calibration slope and an observed-to-expected ratio of 1 are ideal.",
        evaluation.accuracy,
    )
    yield Table(
        "calibration",
        "Observed rates among test patients, in groups by predicted risk.",
        evaluation.calibration.round(dict.fromkeys(["predicted", *RATE_COLUMNS], 3)),
        # Each group has enough cases and non-cases, but exact sizes would tell how many are missing.
        private=("n", "events"),
        on_page=False,
    )


def _exclusions(evaluation: Evaluation) -> Table:
    """Table 1 counts those included and the data page counts gaps, so neither can hide a reason."""
    reasons = evaluation.exclusions.fillna(INCLUDED)
    counts = reasons.value_counts()
    masks = {reason: (reasons == reason).to_numpy() for reason in counts.index}
    elsewhere = [np.ones(len(reasons), bool), masks.pop(INCLUDED), *evaluation.listed_gaps]
    few = few_set_apart([*elsewhere, *masks.values()], evaluation.people)[len(elsewhere) :]
    rows = pd.DataFrame({"n": counts, "behind_n": pd.Series(few, list(masks))}).sort_index()
    return Table(
        "exclusions",
        "Who was excluded, by the first reason that applied.",
        rows.reset_index(names="reason"),
        (Count("n", people="behind_n"),),
    )


def _characteristics(
    evaluation: Evaluation, columns: pd.DataFrame, people: np.ndarray
) -> Iterator[Table]:
    settings, status = evaluation.settings, evaluation.status
    focus = settings.focus_label()
    categories = list(settings.categories) or ([focus] if focus else [])
    keys = pd.MultiIndex.from_product([categories, SIDES], names=["category", "group"])
    groups = {
        f"{name}: {side}": (status[name].to_numpy() == 1) == (side == SIDES[0])
        for name, side in keys
    }
    everyone, by_category = characteristics(columns, groups, people, linked=list(status))
    caption = "The included patients: a count for yes/no columns, quartiles for others."
    yield replace(everyone, name="characteristics", caption=caption, paper="Table 6")
    rows = by_category.rows.drop(columns="group").set_axis(keys.repeat(columns.shape[1]))
    if len(rows := rows.reset_index().query("feature != category")):
        caption = (
            "The patients in each category beside the rest, with standardised differences (smd)."
        )
        name = "category_characteristics"
        yield replace(by_category, name=name, caption=caption, rows=rows, paper="Table 6")


def _maps(
    evaluation: Evaluation, columns: dict[str, pd.DataFrame], people: np.ndarray
) -> Iterator[Table]:
    positions = evaluation.positions
    rows = at_most(MAX_MAPPED_ROWS, np.arange(len(positions)), rng_for(evaluation.seed, "mapped"))
    atlas = Atlas(positions[rows])
    logged = list(compress(evaluation.model.space.features, evaluation.model.space.logged))
    means, risks = [], []
    for kind, frame in columns.items():
        for name, column in frame.iloc[rows].items():
            values = column.to_numpy()
            if column.nunique() > 2:
                if name in logged:
                    name, values = f"log(1 + {name})", signed_log(values)
                means.append(atlas.means(values).assign(kind=kind, name=name))
            else:
                cells = atlas.phenotype(values, evaluation.model.neighbours)
                risks.append(cells.assign(kind=kind, name=name))
    counts = cell_counts(atlas.cell_of, people[rows])
    yield map_table("map", "Patients in each cell of the map.", counts)
    captions = {
        "mean_maps": "Each variable's mean in the cells of the map, with its outer 1% drawn in.",
        "risk_maps": "The density of cases, as a share of its peak, and the risk around each cell.",
    }
    for (name, caption), parts in zip(captions.items(), (means, risks), strict=True):
        if parts:
            cells = pd.concat(parts).merge(counts[[*CELL, "people"]])
            yield Table(name, caption, cells, bases=(Basis("people"),), on_page=False)
