"""The method's tables. Scores are from held-out patients; descriptions are of everyone included."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import Coding
from cohortatlas.cohort.names import find, matching
from cohortatlas.cohort.values import holds_numbers
from cohortatlas.errors import InputError
from cohortatlas.methods.latent_map.atlas import Atlas
from cohortatlas.methods.latent_map.characteristics import characteristics
from cohortatlas.methods.latent_map.evaluation import Evaluation
from cohortatlas.methods.latent_map.features import default_rule
from cohortatlas.methods.latent_map.settings import MethodSettings
from cohortatlas.methods.latent_map.space import signed_log, worst_status
from cohortatlas.results.disclosure import SMALLEST_COUNT, is_small
from cohortatlas.results.findings import Count, Table
from cohortatlas.results.intervals import RATE_COLUMNS
from cohortatlas.seeds import at_most, rng_for

MAX_MAPPED_ROWS = 50_000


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
    yield _exclusions(evaluation.exclusions)
    rows = _described_rows(evaluation)
    columns = {kind: frame.iloc[rows] for kind, frame in _columns(evaluation).items()}
    everything = pd.concat(columns.values(), axis=1)
    yield from _characteristics(evaluation.settings, everything, evaluation.status.iloc[rows])
    caption = "Every setting's scores on validation patients."
    yield Table("grid", caption, evaluation.choice.grid, paper="Tables 4 and 5", on_page=False)
    caption = "Quantiles of test patients' distances on each map, by their distance in features."
    yield Table("shepard", caption, evaluation.shepard, paper="Figure 3", on_page=False)
    yield from _maps(evaluation, evaluation.positions[rows], columns)


def _described_rows(evaluation: Evaluation) -> np.ndarray:
    """All included patients, unless their number would give away that of a few who are excluded."""
    rows, excluded = np.arange(len(evaluation.positions)), evaluation.exclusions.notna().sum()
    set_aside = SMALLEST_COUNT - excluded if is_small(excluded) else 0
    return at_most(len(rows) - set_aside, rows, rng_for(evaluation.seed, "described"))


def _columns(evaluation: Evaluation) -> dict[str, pd.DataFrame]:
    """A row for each patient, in a frame for each kind of column."""
    patients, space, settings = evaluation.patients, evaluation.model.space, evaluation.settings
    taken = [*space.features, *settings.labels()]
    named = [n for n in matching(settings.variables, patients.columns()) if not find(n, taken)]
    coding = Coding({name: _levels(patients, name) for name in named}, {})
    features = pd.DataFrame(worst_status(patients, space.rules), columns=space.features)
    variables = pd.DataFrame(coding.matrix(patients), columns=coding.features()["label"])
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
        if column.nunique() == 2 and not column.dropna().isin([0, 1]).all():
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
        # Each group has enough cases and non-cases, but exact sizes would tell how many are missing.
        evaluation.calibration.drop(columns=["n", "events"]).round(
            dict.fromkeys(["predicted", *RATE_COLUMNS], 3)
        ),
        on_page=False,
    )


def _exclusions(exclusions: pd.Series) -> Table:
    counts = exclusions.fillna("included").value_counts().sort_index()
    return Table(
        "exclusions",
        "Who was excluded, by the first reason that applied.",
        counts.rename_axis("reason").rename("n").reset_index(),
        (Count("n", adds_up_within=((),)),),
    )


def _characteristics(
    settings: MethodSettings, columns: pd.DataFrame, status: pd.DataFrame
) -> Iterator[Table]:
    focus = settings.focus_label()
    categories = list(settings.categories) or ([focus] if focus else [])
    everyone, by_category = characteristics(columns, status, categories)
    yield Table(
        "characteristics",
        "The included patients: a count for yes/no columns, quartiles for others. If only a few were "
        f"excluded, others are left out at random to make {SMALLEST_COUNT}.",
        everyone,
        paper="Table 6",
    )
    if len(by_category):
        yield Table(
            "category_characteristics",
            "The patients in each category beside the rest, with standardised differences (smd). A "
            "category is left out if its size would give away a small count.",
            by_category,
            paper="Table 6",
        )


def _maps(
    evaluation: Evaluation, positions: np.ndarray, columns: dict[str, pd.DataFrame]
) -> Iterator[Table]:
    everyone = np.arange(len(positions))
    rows = at_most(MAX_MAPPED_ROWS, everyone, rng_for(evaluation.seed, "mapped"))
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
    counts = (Count("n", adds_up_within=((),), drop_row=True),)
    yield Table("map", "Patients in each cell of the map.", atlas.counts, counts, on_page=False)
    if means:
        caption = "Each variable's mean in the cells of the map, with its outer 1% drawn in."
        yield Table("mean_maps", caption, pd.concat(means, ignore_index=True), on_page=False)
    if risks:
        caption = "The density of cases, as a share of its peak, and the risk around each cell."
        yield Table("risk_maps", caption, pd.concat(risks, ignore_index=True), on_page=False)
