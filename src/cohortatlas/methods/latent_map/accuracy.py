"""Neighbour risk beside logistic regression on the features, both judged on test patients."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import logit
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cohortatlas.methods.latent_map.metrics import has_enough_cases
from cohortatlas.methods.latent_map.model import Model
from cohortatlas.stats.intervals import RATE_COLUMNS, bootstrap, proportion
from cohortatlas.stats.seeds import rng_for

ON_THE_MAP, LOGISTIC = "neighbours on the map", "logistic regression"
SCORES = ["auc", "auc_low", "auc_high", "brier_skill", "calibration_slope", "observed_to_expected"]


def risk_accuracy(
    model: Model, points: np.ndarray, statuses: pd.DataFrame, people: np.ndarray, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Scores and calibration, for the phenotypes with enough cases and non-cases to tell."""
    near = model.risks(model.network.encode(points))
    scores, groups = [], []
    for name in statuses:
        status, trained_on = statuses[name].to_numpy(), model.status[name].to_numpy()
        if not (has_enough_cases(status) and has_enough_cases(trained_on)):
            continue
        risks = {ON_THE_MAP: near[name], LOGISTIC: _logistic_risk(model, trained_on, points)}
        known = ~np.isnan(status)
        for source, risk in risks.items():
            keys = {"phenotype": name, "risk_from": source}
            tested = status[known], risk[known], people[known]
            scores.append(keys | _scores(*tested, np.nanmean(trained_on), seed))
            groups += [keys | group for group in calibration(*tested)]
    return pd.DataFrame(scores, columns=["phenotype", "risk_from", *SCORES]), pd.DataFrame(groups)


def auc(status: np.ndarray, risk: np.ndarray, rows: np.ndarray | slice = slice(None)) -> float:
    is_case = status[rows] == 1
    cases, others = is_case.sum(), (~is_case).sum()
    wins = rankdata(risk[rows])[is_case].sum() - cases * (cases + 1) / 2
    return wins / (cases * others) if cases and others else np.nan


def calibration(
    status: np.ndarray, risk: np.ndarray, people: np.ndarray
) -> Iterator[dict[str, float]]:
    """Tenths of risk, joined until each group has enough cases and non-cases to publish."""
    lowest = -np.inf
    for cut in [*np.unique(np.quantile(risk, np.arange(1, 10) / 10)), np.inf]:
        members = (risk > lowest) & (risk <= cut)
        rest_suffices = cut == np.inf or has_enough_cases(status[risk > cut])
        if has_enough_cases(status[members]) and rest_suffices:
            counts = {"n": members.sum(), "events": int(status[members].sum())}
            rates = zip(RATE_COLUMNS, proportion(status[members], people[members]), strict=True)
            yield {"predicted": risk[members].mean(), **counts, **dict(rates)}
            lowest = cut


def _logistic_risk(model: Model, status: np.ndarray, points: np.ndarray) -> np.ndarray:
    known = ~np.isnan(status)
    regression = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1_000))
    regression.fit(model.space.points(model.values[known]), status[known])
    return regression.predict_proba(points)[:, 1]


def _scores(
    status: np.ndarray, risk: np.ndarray, people: np.ndarray, base_rate: float, seed: int
) -> dict[str, float]:
    low, high = bootstrap(partial(auc, status, risk), people, rng_for(seed, "bootstrap"))
    log_odds = logit(risk.clip(1e-9, 1 - 1e-9))[:, None]
    slope = LogisticRegression(C=np.inf).fit(log_odds, status).coef_.item()
    skill = 1 - np.square(risk - status).sum() / np.square(base_rate - status).sum()
    values = np.round([auc(status, risk), low, high, skill, slope, status.sum() / risk.sum()], 3)
    return dict(zip(SCORES, values, strict=True))
