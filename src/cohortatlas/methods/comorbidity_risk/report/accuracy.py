"""What the cross-validated accuracy of the groups' models depends on."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cohortatlas.describe.findings import Estimate, Table
from cohortatlas.describe.table_one import BOX_QUANTILES
from cohortatlas.methods.comorbidity_risk.coding import PredictorCoding
from cohortatlas.methods.comorbidity_risk.fit.imputers import MIN_COLLINEARITY
from cohortatlas.methods.comorbidity_risk.report.names import EVERYONE
from cohortatlas.stats.intervals import Z_95

MEAN = ("mean", "mean_low", "mean_high")
PEOPLE = ["_members", "_people_scored"]
SPREAD = ["models", *BOX_QUANTILES, *MEAN, *PEOPLE, *(f"_people_{q}" for q in BOX_QUANTILES)]
FACTORS = {"sex": "sex", "age_band": "age", "n_diseases": "diseases", "n_features": "measures"}
MODELS_PER_FACTOR = 3


def tables(groups: pd.DataFrame, coding: PredictorCoding) -> Iterator[Table]:
    """Yield the tables behind the paper's figures of accuracy."""
    groups = groups.dropna(subset="accuracy")
    spread = (
        Estimate(MEAN, "_people_scored"),
        *(Estimate((q,), f"_people_{q}") for q in BOX_QUANTILES),
    )
    effects = (Estimate(("effect", "importance"), "_people_scored"),)
    for name, caption, paper, rows, estimates in (
        ("imputers", "Accuracy by imputer.", "Figure 3", _by_imputer(groups), spread),
        ("accuracy", "Accuracy by sex and age.", "Figure 4", _by_stratum(groups), spread),
        (
            "factors",
            "Accuracy regressed on four factors.",
            "Figures 5 and 6",
            _factor_effects(groups, coding),
            effects,
        ),
    ):
        yield Table(name, caption, rows, (), estimates, "_members", paper=paper, on_page=False)


def _by_imputer(groups: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (outcome, kind, *_spread(compared, f"accuracy_{kind}"))
        for outcome, models in groups.groupby("outcome", sort=False)
        for kind in MIN_COLLINEARITY
        if len(compared := models.dropna(subset=f"accuracy_{kind}"))
    ]
    return pd.DataFrame(rows, columns=["outcome", "imputer", *SPREAD])


def _by_stratum(groups: pd.DataFrame) -> pd.DataFrame:
    keys = ["outcome", "age_band", "sex"]
    strata = groups.groupby(keys, sort=False)
    return pd.DataFrame(
        [(*key, *_spread(models, "accuracy")) for key, models in strata], columns=keys + SPREAD
    )


def _spread(models: pd.DataFrame, column: str) -> list[float]:
    """Return the SPREAD of a column of accuracies."""
    accuracy, shares = models[column], np.array(list(BOX_QUANTILES.values()))
    mean, half = accuracy.mean(), Z_95 * accuracy.sem()
    values = np.clip([*accuracy.quantile(shares), mean, mean - half, mean + half], 0, 1)
    # A quantile is one model's accuracy, or lies between those of two.
    people = models.sort_values(column)["_people_scored"].to_numpy()
    below, above = (side(shares * (len(models) - 1)).astype(int) for side in (np.floor, np.ceil))
    return [
        len(models),
        *values,
        *_people_behind(models),
        *np.minimum(people[below], people[above]),
    ]


def _people_behind(models: pd.DataFrame) -> list[int]:
    """Return lower bounds on the PEOPLE. Groups overlap, so a stratum counts only its largest."""
    return models.groupby(["sex", "age_band"])[["n", "_people_scored"]].max().sum().tolist()


def _factor_effects(groups: pd.DataFrame, coding: PredictorCoding) -> pd.DataFrame:
    """Regress accuracy on the FACTORS, among all models and within each level of each factor."""
    numbered = groups.assign(
        sex=groups["sex"].map(coding.sexes.index),
        age_band=groups["age_band"].map(coding.band_names.index),
    )
    rows = []
    for outcome, models in numbered.groupby("outcome", sort=False):
        subsets = {EVERYONE: models}
        for column, factor in FACTORS.items():
            for _, part in models.groupby(column):
                if len(part) < len(models):
                    subsets[f"{factor} {groups[column][part.index[0]]}"] = part
        for name, part in subsets.items():
            people = _people_behind(part)
            rows += [(outcome, name, *row, *people) for row in _regress(part)]
    return pd.DataFrame(
        rows, columns=["outcome", "within", "factor", "effect", "importance", *PEOPLE]
    )


def _regress(models: pd.DataFrame) -> list[tuple[str, float, float]]:
    """Return each factor's coefficient, and the share of variance that it alone explains."""
    varying = [column for column in FACTORS if models[column].nunique() > 1]
    design = (models[varying] - models[varying].mean()).to_numpy(float)
    accuracy = (models["accuracy"] - models["accuracy"].mean()).to_numpy()
    enough = len(models) >= MODELS_PER_FACTOR * (len(varying) + 1) and accuracy.any()
    if not (varying and enough) or np.linalg.matrix_rank(design) < len(varying):
        return []
    inverse = np.linalg.inv(design.T @ design)
    effects = inverse @ design.T @ accuracy
    importance = effects**2 / np.diag(inverse) / (accuracy @ accuracy)
    return list(zip(map(FACTORS.__getitem__, varying), effects, importance, strict=True))
