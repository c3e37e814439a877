"""Logistic regression and gradient boosting to compare with, fitted to the same people."""

import numpy as np
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier

from cohortatlas.cohort.study import Study
from cohortatlas.methods.comorbidity_risk.forest import holds
from cohortatlas.methods.comorbidity_risk.pooled import terms_for
from cohortatlas.methods.comorbidity_risk.sample import Sample
from cohortatlas.stats.seeds import seed_for


def logistic_risk(sample: Sample, outcome: str, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """On the same inputs as the method, without the combinations of diseases."""
    people = sample.people.take(train)
    terms = terms_for(sample.coding, people, combinations=np.empty(0, np.int64))
    fit = terms.fit(terms.matrix(people), sample.outcomes[outcome].take(train))
    return expit(terms.matrix(sample.people.take(test)) @ fit.coefficients)


def boosting_risk(
    study: Study, sample: Sample, outcome: str, train: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """On the measures' raw values."""
    rows, coding = np.r_[train, test], sample.coding
    people = sample.people.take(rows)
    columns = [
        people.age,
        people.sex,
        holds(people.diseases, 1 << np.arange(len(coding.diseases))),
        *(coding.measure(study.cohort, name)[sample.study_rows[rows]] for name in coding.measures),
    ]
    features = np.column_stack(columns)
    features = features[:, ~np.isnan(features[: len(train)]).all(axis=0)]
    follow_up = sample.outcomes[outcome].take(train)
    booster = HistGradientBoostingClassifier(
        max_depth=4,
        max_iter=200,
        early_stopping=True,
        random_state=seed_for(study.seed, "boosting"),
    )
    booster.fit(features[: len(train)], follow_up.event, follow_up.weight)
    return booster.predict_proba(features[len(train) :])[:, 1] if len(test) else np.empty(0)
