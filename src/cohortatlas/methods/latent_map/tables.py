"""The method's tables. Scores are from held-out patients; descriptions are of everyone included."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
import pandas as pd

from cohortatlas.cohort.features import Coding
from cohortatlas.cohort.names import find, matching
from cohortatlas.cohort.values import holds_numbers
from cohortatlas.methods.latent_map.atlas import Atlas
from cohortatlas.methods.latent_map.evaluation import Evaluation
from cohortatlas.methods.latent_map.settings import MethodSettings
from cohortatlas.methods.latent_map.space import signed_log, worst_status
from cohortatlas.results.disclosure import SMALLEST_COUNT, is_small
from cohortatlas.results.findings import Count, Table
from cohortatlas.results.intervals import RATE_COLUMNS
from cohortatlas.results.table_one import table_one, table_one_counts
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
    levels = {
        name: None
        if holds_numbers(patients.column(name))
        else list(patients.labels(name).categories)
        for name in matching(settings.variables, patients.columns())
        if not find(name, taken)
    }
    coding = Coding(levels, {})
    labels = [name for name in evaluation.status if not find(name, space.features)]
    is_category = np.isin(labels, list(settings.categories))
    return {
        "feature": pd.DataFrame(worst_status(patients, space.rules), columns=space.features),
        "variable": pd.DataFrame(coding.matrix(patients), columns=coding.features()["label"]),
        "phenotype": evaluation.status[labels].loc[:, ~is_category],
        "category": evaluation.status[labels].loc[:, is_category],
    }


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
    matrix, names = columns.to_numpy(float), list(columns)
    everyone = table_one(matrix, names, {"all": np.ones(len(matrix), bool)})
    yield Table(
        "characteristics",
        "The included patients: a count for yes/no columns, quartiles for others. If only a few were "
        f"excluded, others are left out at random to make {SMALLEST_COUNT}.",
        everyone.drop(columns=["group", "smd"]),
        table_one_counts(disjoint=False, differences=False),
        paper="Table 6",
    )
    parts = []
    for name in settings.categories or filter(None, [settings.focus_label()]):
        members = status[name].to_numpy() == 1
        # With the rest beside it, disclosure control sees what subtraction would give away.
        part = table_one(matrix, names, {"yes": members, "no or unknown": ~members})
        parts.append(part[part["feature"] != name].assign(category=name))
    if parts:
        rows = pd.concat(parts, ignore_index=True)
        within = (("category", "feature"),)
        yield Table(
            "category_characteristics",
            "The patients in each category beside the rest, with standardised differences (smd).",
            rows[["category", *rows.columns[:-1]]],
            tuple(
                Count(count.column, count.of, count.derived, within)
                for count in table_one_counts(disjoint=True)
            ),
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
            # A cell's mean of a two-valued column is a count in disguise.
            if column.nunique() > 2:
                if name in logged:
                    name, values = f"log(1 + {name})", signed_log(values)
                means.append(atlas.means(values).assign(kind=kind, name=name))
            else:
                high = column.max() if kind in ("feature", "variable") else 1
                status = np.where(np.isnan(values), np.nan, values == high)
                label = name if high == 1 else f"{name}: {high:g}"
                cells = atlas.phenotype(status, evaluation.model.neighbours)
                risks.append(cells.assign(kind=kind, name=label))
    counts = (Count("n", adds_up_within=((),), drop_row=True),)
    yield Table("map", "Patients in each cell of the map.", atlas.counts, counts, on_page=False)
    if means:
        caption = "Each variable's mean in the cells of the map, with its outer 1% drawn in."
        yield Table("mean_maps", caption, pd.concat(means, ignore_index=True), on_page=False)
    if risks:
        caption = "The density of cases, as a share of its peak, and the risk around each cell."
        yield Table("risk_maps", caption, pd.concat(risks, ignore_index=True), on_page=False)
