"""From the groups' trees to one calibrated risk: fitted on training rows, chosen on validation."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from cohortatlas.methods.comorbidity_risk.bands import BandFit
from cohortatlas.methods.comorbidity_risk.coding import Coding
from cohortatlas.methods.comorbidity_risk.follow_up import FollowUp
from cohortatlas.methods.comorbidity_risk.forest import Forest, join
from cohortatlas.methods.comorbidity_risk.metrics import area_under_curve, standard_error
from cohortatlas.methods.comorbidity_risk.model import (
    STACKING,
    WAYS,
    Model,
    OutcomeModel,
    calibration_terms,
)
from cohortatlas.methods.comorbidity_risk.pooled import Terms, terms_for
from cohortatlas.methods.comorbidity_risk.sample import Sample
from cohortatlas.methods.comorbidity_risk.settings import Outcome
from cohortatlas.stats.intervals import RATE_COLUMNS
from cohortatlas.stats.logistic import Logistic, fit_logistic

MAX_POOLED_GROUPS = 300
POOLED_FOLDS = 5
# With this many events for each term, a model's optimism about its own rows is negligible.
AMPLE_EVENTS = 100
CALIBRATION_SD = np.array([2.0, 2.0, 0.5, 0.5])
STANDARD_ERRORS_TO_WIN = 2


def combine(
    sample: Sample,
    searched: dict[str, pd.DataFrame],
    bands: Sequence[dict[str, BandFit]],
    pooled_rows: int,
) -> tuple[Model, pd.DataFrame]:
    """The model, and each way of combining with its validation scores."""
    chosen, grids = {}, []
    for name, outcome in sample.definitions.items():
        models = _candidates(sample, name, outcome, [band[name] for band in bands], pooled_rows)
        grid = _compare(sample, name, models)
        chosen[name] = models[grid["chosen"].argmax()]
        grids.append(grid)
    return Model(sample.coding, chosen, searched), pd.concat(grids, ignore_index=True)


def _candidates(
    sample: Sample, name: str, outcome: Outcome, fits: Sequence[BandFit], pooled_rows: int
) -> list[OutcomeModel]:
    forest = join([fit.forest for fit in fits])
    groups = pd.concat([fit.groups for fit in fits], ignore_index=True)
    rows = np.concatenate([fit.rows for fit in fits])
    used = np.argsort(rows)[:pooled_rows]
    opinions = np.concatenate([fit.opinions for fit in fits])[used]
    people, follow_up = sample.people.take(rows[used]), sample.outcomes[name].take(rows[used])

    strongest = groups.sort_values("p", kind="stable")["diseases"].unique()
    combinations = strongest[np.bitwise_count(strongest) > 1][:MAX_POOLED_GROUPS]
    terms = terms_for(sample.coding, people, combinations)
    design = terms.matrix(people)
    pooled = terms.fit(design, follow_up)
    out_of_fold = _out_of_fold(terms, design, follow_up, pooled)

    models, groups = [], _described(groups, forest, sample.coding)
    for way, columns in WAYS.items():
        offset, corrections = calibration_terms(way, out_of_fold, opinions[:, columns][:, 0])
        fit = fit_logistic(corrections, follow_up.event, follow_up.weight, CALIBRATION_SD, offset)
        models.append(OutcomeModel(outcome, groups, forest, terms, pooled, way, fit))
    return models


def _out_of_fold(
    terms: Terms, design: sparse.csr_array, follow_up: FollowUp, whole: Logistic
) -> np.ndarray:
    log_odds = design @ whole.coefficients
    events = follow_up.event.sum()
    if min(events, len(log_odds) - events) < AMPLE_EVENTS * design.shape[1]:
        for fold in np.array_split(np.arange(len(log_odds)), POOLED_FOLDS):
            others = np.delete(np.arange(len(log_odds)), fold)
            fit = terms.fit(design[others], follow_up.take(others), whole.coefficients)
            log_odds[fold] = design[fold] @ fit.coefficients
    return log_odds


def _described(groups: pd.DataFrame, forest: Forest, coding: Coding) -> pd.DataFrame:
    names = {
        "sex": pd.array([coding.sexes[sex] for sex in groups["sex"]], "str"),
        "age_band": pd.array([coding.band_names[band] for band in groups["band"]], "str"),
        "diseases": pd.array(["+".join(coding.names_in(d)) for d in groups["diseases"]], "str"),
        "n": groups["n"],
        "events": forest.nodes.counts[forest.roots, 1].astype(int),
        **dict(zip(RATE_COLUMNS, forest.nodes.risks(forest.roots), strict=True)),
        "n_diseases": np.bitwise_count(forest.diseases).astype(int),
    }
    scores = groups.drop(columns=["band", "sex", "diseases", "n", "higher", "kept"])
    return pd.DataFrame(names).join(scores.astype({"n_features": int, "folds": int}))


def _compare(sample: Sample, name: str, models: Sequence[OutcomeModel]) -> pd.DataFrame:
    """The lowest Brier score wins, but stacking, which nests the pooled model, stays unless it is
    clearly beaten: a small validation set would otherwise choose by luck."""
    rows = sample.rows(name, "validation")
    people, follow_up = sample.people.take(rows), sample.outcomes[name].take(rows)
    event, weight = follow_up.event, follow_up.weight / follow_up.weight.sum()
    risks = {model.way: model.risk(people) for model in models}
    scores = []
    for way, risk in risks.items():
        gain = (risks[STACKING] - event) ** 2 - (risk - event) ** 2
        error = standard_error(weight * (gain - weight @ gain))
        clear = len(rows) > 1 and weight @ gain > STANDARD_ERRORS_TO_WIN * error
        brier = weight @ (risk - event) ** 2 if len(rows) else np.nan
        auc = area_under_curve(risk, event, weight)[0]
        scores.append((name, way, brier, auc, way == STACKING or clear))
    grid = pd.DataFrame(scores, columns=["outcome", "combination", "brier", "auc", "chosen"])
    return grid.assign(chosen=grid.index == grid["brier"][grid["chosen"]].fillna(0).idxmin())
