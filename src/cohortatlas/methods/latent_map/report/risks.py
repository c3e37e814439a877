"""Neighbour risk beside logistic regression on the features, both scored on test patients."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cohortatlas.describe.risks import SCORES, Outcomes
from cohortatlas.methods.latent_map.fit.metrics import has_enough_cases
from cohortatlas.methods.latent_map.model import Model

ON_THE_MAP, LOGISTIC = "neighbours on the map", "logistic regression"


def risk_accuracy(
    model: Model, points: np.ndarray, statuses: pd.DataFrame, people: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return scores and calibration curves for the phenotypes with enough cases and non-cases."""
    near = model.risks(model.network.encode(points))
    scores, curves = [], []
    for name in statuses:
        status, trained_on = statuses[name].to_numpy(), model.status[name].to_numpy()
        if not (has_enough_cases(status) and has_enough_cases(trained_on)):
            continue
        known = ~np.isnan(status)
        outcomes = Outcomes(status[known] == 1, np.ones(known.sum()), people[known])
        risks = {
            ON_THE_MAP: near[name][known],
            LOGISTIC: _logistic_risk(model, trained_on, points[known]),
        }
        rival = outcomes.auc(risks[LOGISTIC])
        for source, risk in risks.items():
            keys = {"phenotype": name, "risk_from": source}
            scores.append(keys | outcomes.scores(risk, rival))
            curves += [keys | row for row in outcomes.calibration_curve(risk).to_dict("records")]
    if not scores:
        return pd.DataFrame(columns=["phenotype", "risk_from", *SCORES]), pd.DataFrame()
    return pd.DataFrame(scores), pd.DataFrame(curves)


def _logistic_risk(model: Model, status: np.ndarray, points: np.ndarray) -> np.ndarray:
    known = ~np.isnan(status)
    regression = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1_000))
    regression.fit(model.space.points(model.values[known]), status[known])
    return regression.predict_proba(points)[:, 1]
