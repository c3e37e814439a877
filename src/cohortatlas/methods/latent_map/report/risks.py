"""The risk shown, the neighbours' risk and logistic regression, all scored on test patients."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.describe.risks import SCORES, Outcomes
from cohortatlas.methods.latent_map.fit.metrics import has_enough_cases
from cohortatlas.methods.latent_map.model import Model
from cohortatlas.methods.latent_map.risk import LOGISTIC, ON_THE_MAP


def risk_accuracy(
    model: Model, patients: Cohort, statuses: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return scores and calibration curves for the phenotypes with enough cases and non-cases."""
    answers, points = model.predict(patients), model.space.points(model.space.values(patients))
    near = model.risks(answers[["x", "y"]].to_numpy())
    scores, curves = [], []
    for name in statuses:
        status, trained_on = statuses[name].to_numpy(), model.status[name].to_numpy()
        if not (has_enough_cases(status) and has_enough_cases(trained_on)):
            continue
        known, shown = ~np.isnan(status), model.risk_models[name].name
        outcomes = Outcomes(status[known] == 1, np.ones(known.sum()), patients.people[known])
        risks = {
            ON_THE_MAP: near[name][known],
            LOGISTIC: _logistic_risk(model, trained_on, points[known]),
        } | {shown: answers[f"risk_{name}"].to_numpy()[known]}
        rival = outcomes.auc(risks[LOGISTIC])
        for source, risk in risks.items():
            keys = {"phenotype": name, "risk_from": source}
            scores.append(keys | {"shown": source == shown} | outcomes.scores(risk, rival))
            curves += [keys | row for row in outcomes.calibration_curve(risk).to_dict("records")]
    if not scores:
        return pd.DataFrame(columns=["phenotype", "risk_from", "shown", *SCORES]), pd.DataFrame()
    return pd.DataFrame(scores), pd.DataFrame(curves)


def _logistic_risk(model: Model, status: np.ndarray, points: np.ndarray) -> np.ndarray:
    known = ~np.isnan(status)
    regression = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1_000))
    regression.fit(model.space.points(model.values[known]), status[known])
    return regression.predict_proba(points)[:, 1]
