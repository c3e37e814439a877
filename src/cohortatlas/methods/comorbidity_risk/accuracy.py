"""What the cross-validated accuracy of the groups' models depends on."""

import numpy as np
import pandas as pd

from cohortatlas.describe.table_one import BOX_QUANTILES
from cohortatlas.methods.comorbidity_risk.coding import Coding
from cohortatlas.methods.comorbidity_risk.imputation import MIN_COLLINEARITY
from cohortatlas.methods.comorbidity_risk.names import EVERYONE
from cohortatlas.stats.intervals import Z_95

SPREAD = ["models", *BOX_QUANTILES, "mean", "mean_low", "mean_high"]
FACTORS = {"sex": "sex", "age_band": "age", "n_diseases": "diseases", "n_features": "measures"}
MODELS_PER_FACTOR = 3
# Any finer, and a lone model's accuracy would hint at its counts.
DECIMALS = 2


def by_imputer(groups: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (outcome, kind, *_spread(accuracy))
        for outcome, models in groups.groupby("outcome", sort=False)
        for kind in MIN_COLLINEARITY
        if len(accuracy := models[f"accuracy_{kind}"].dropna())
    ]
    return pd.DataFrame(rows, columns=["outcome", "imputer", *SPREAD])


def by_stratum(groups: pd.DataFrame) -> pd.DataFrame:
    keys = ["outcome", "age_band", "sex"]
    strata = groups.groupby(keys, sort=False)["accuracy"]
    return pd.DataFrame([(*key, *_spread(values)) for key, values in strata], columns=keys + SPREAD)


def _spread(accuracy: pd.Series) -> list[float]:
    mean, half = accuracy.mean(), Z_95 * accuracy.sem()
    values = [*accuracy.quantile(list(BOX_QUANTILES.values())), mean, mean - half, mean + half]
    return [len(accuracy), *np.clip(values, 0, 1).round(DECIMALS)]


def factor_effects(groups: pd.DataFrame, coding: Coding) -> pd.DataFrame:
    """Accuracy regressed on the FACTORS, among all models and within each level of each factor."""
    numbered = groups[["n_diseases", "n_features", "outcome", "accuracy"]].assign(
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
        rows += [(outcome, name, *row) for name, part in subsets.items() for row in _regress(part)]
    return pd.DataFrame(rows, columns=["outcome", "within", "factor", "effect", "importance"])


def _regress(models: pd.DataFrame) -> list[tuple[str, float, float]]:
    """Each factor's coefficient, and the share of variance that it explains beyond the others."""
    varying = [column for column in FACTORS if models[column].nunique() > 1]
    design = (models[varying] - models[varying].mean()).to_numpy(float)
    accuracy = (models["accuracy"] - models["accuracy"].mean()).to_numpy()
    enough = len(models) >= MODELS_PER_FACTOR * (len(varying) + 1) and accuracy.any()
    if not (varying and enough) or np.linalg.matrix_rank(design) < len(varying):
        return []
    inverse = np.linalg.inv(design.T @ design)
    effects = inverse @ design.T @ accuracy
    importance = effects**2 / np.diag(inverse) / (accuracy @ accuracy)
    return list(
        zip(map(FACTORS.__getitem__, varying), effects.round(4), importance.round(3), strict=True)
    )
