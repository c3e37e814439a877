"""Misses and false alarms of the rule that names a feature for giving the outcome away.

The plain rival names a feature whose AUC on the training rows reaches the same limit, with
categories and missing values ranked by their rates.
"""

import tempfile
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.harness import Comparison
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.study import select_study
from cohortatlas.cohort.uses import Uses
from cohortatlas.io.notes import Notes
from cohortatlas.io.read import read_cohort
from cohortatlas.methods.guided_tree.settings import Settings
from cohortatlas.pipeline.notices import GIVES_AWAY, find_notices

SIZES, RATES, SEEDS = (200, 1_000, 5_000), (0.1, 0.3), range(5)


def leaks(died: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Return columns that were recorded with or after the outcome."""
    n, draw = len(died), rng.random(len(died))
    place = rng.choice(["home", "nursing", "transfer"], n)
    return {
        "days_followed": np.where(died | (draw < 0.05), rng.integers(1, 365, n), 365),
        "discharge": np.where(died, "expired", place),
        "discharge_of_half": np.where(died & (draw < 0.5), "expired", place),
        "cause": np.where(died, rng.choice(["heart", "cancer", "other"], n), None),
        "miscoded_copy": (died ^ (draw < 0.02)) * 1,
        "comfort_care": (draw < np.where(died, 0.6, 0.005)) * 1,
        "later_visit": np.where(~died & (draw < 0.95), rng.normal(130, 20, n).round(), np.nan),
        "icu_days": np.where(died & (draw < 0.6), rng.integers(1, 9, n), np.nan),
        "autopsy": np.where(died & (draw < 0.4), rng.choice(["heart", "lung", "gut"], n), None),
        "clinic_weight": np.where(~died & (draw < 0.6), rng.normal(80, 15, n).round(), np.nan),
    }


def predictors(died: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Return columns that were known beforehand."""
    n, draw = len(died), rng.random(len(died))

    def ordered(if_died: float, otherwise: float) -> np.ndarray:
        is_ordered = draw < np.where(died, if_died, otherwise)
        return np.where(is_ordered, rng.integers(1, 9, n), np.nan)

    return {
        "noise": rng.normal(size=n).round(2),
        "ward": rng.choice([f"w{number}" for number in range(40)], n),
        "score_auc_80": rng.normal(1.19 * died).round(2),
        "score_auc_90": rng.normal(1.81 * died).round(2),
        "ventilated": (draw < np.where(died, 0.5, 0.05)) * 1,
        "rare_and_grave": (draw < np.where(died, 0.1, 0.005)) * 1,
        "tested_if_ill": np.where(draw < 0.2 + 0.6 * died, rng.normal(died).round(2), np.nan),
        "lactate": ordered(0.6, 0.05),
        "biopsy": ordered(0.4, 0.01),
        "exercise_test": ordered(0.02, 0.4),
    }


def run() -> Iterator[Comparison]:
    for size, kind in product(SIZES, (leaks, predictors)):
        start, found = time.process_time(), []
        for rate, seed in product(RATES, SEEDS):
            rng = np.random.default_rng([size, seed])
            died = rng.random(size) < rate
            found += _named(pd.DataFrame(kind(died, rng)).assign(died=died))
        named = pd.DataFrame(found, columns=["column", "ours", "rival"]).set_index("column")
        wrong = named if kind is predictors else ~named
        by_column = wrong["ours"].groupby("column").sum().loc[lambda count: count > 0].to_dict()
        quality = f"wrong {wrong['ours'].sum()} vs {wrong['rival'].sum()}; ours in {by_column}"
        task = f"{len(named)} {kind.__name__} among {size:,} patients"
        yield Comparison(task, time.process_time() - start, quality=quality)


def _named(table: pd.DataFrame) -> Iterator[tuple[str, bool, bool]]:
    with tempfile.TemporaryDirectory() as folder:
        table.to_parquet(path := Path(folder, "people.parquet"))
        cohort = read_cohort(CohortSpec(patients={"path": path}))
    tree = Settings(method="guided_tree", cohort="panel", group="died")
    study = select_study(cohort, tree, tree, seed=1)
    training = table.iloc[study.rows("train")]
    for name, values in training.drop(columns="died").items():
        uses = Uses.of(tree.model_copy(update={"features": [name]}), cohort.spec)
        ours = any("gives away" in text for text in find_notices(study, Notes(), uses)["first"])
        if values.dtype.kind in "fi":
            values = values.fillna(values.min() - 1)
        else:
            values = training["died"].groupby(values, dropna=False).transform("mean")
        auc = roc_auc_score(training["died"], values)
        yield str(name), ours, max(auc, 1 - auc) >= GIVES_AWAY
