"""Scores of risks, against scikit-learn, statsmodels and the bootstrap."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn.metrics import brier_score_loss, roc_auc_score

from cohortatlas.describe.risks import Outcomes, calibration_table, decision_table
from cohortatlas.disclosure.policy import Policy
from cohortatlas.disclosure.tables import disclose_table

N = 1_500
RNG = np.random.default_rng(0)
RISK, WEIGHT = RNG.uniform(0.02, 0.7, N).round(2), RNG.uniform(1, 2, N)
EVENT = RNG.random(N) < RISK
TRUTH = Outcomes(EVENT, WEIGHT, np.arange(N))


def scores_of(truth, risk=RISK):
    return truth.scores(risk, truth.auc(risk.round(1)))


def test_scores_agree_with_scikit_learn():
    scores, flat = scores_of(TRUTH), np.full(N, np.average(EVENT, weights=WEIGHT))
    brier, flat_brier = (brier_score_loss(EVENT, r, sample_weight=WEIGHT) for r in (RISK, flat))
    auc, rival = (roc_auc_score(EVENT, r, sample_weight=WEIGHT) for r in (RISK, RISK.round(1)))
    assert (scores["auc"], scores["auc_gain"]) == pytest.approx((auc, auc - rival))
    assert scores["brier_skill"] == pytest.approx(1 - brier / flat_brier)


def test_the_aucs_interval_agrees_with_the_bootstrap():
    draws = [
        roc_auc_score(EVENT[rows], RISK[rows], sample_weight=WEIGHT[rows])
        for rows in np.random.default_rng(1).integers(N, size=(300, N))
    ]
    scores = scores_of(TRUTH)
    assert scores["auc_high"] - scores["auc"] == pytest.approx(1.96 * np.std(draws), rel=0.15)


def test_the_slope_and_its_interval_are_statsmodels_under_uneven_weights():
    scores = scores_of(Outcomes(EVENT, WEIGHT**8, np.arange(N)))
    stock = sm.GLM(
        EVENT, sm.add_constant(logit(RISK)), sm.families.Binomial(), var_weights=WEIGHT**8
    )
    robust = stock.fit(cov_type="HC0")
    assert scores["slope"] == pytest.approx(robust.params[1], abs=1e-3)
    assert scores["slope_high"] - scores["slope"] == pytest.approx(1.96 * robust.bse[1], rel=0.02)


def test_repeating_each_persons_visit_narrows_no_interval():
    rows, ones = np.arange(N).repeat(4), np.ones(4 * N)
    once = Outcomes(EVENT, ones[:N], np.arange(N))
    visits, strangers = (Outcomes(EVENT[rows], ones, who) for who in (rows, np.arange(4 * N)))
    single, repeated, independent = (
        scores_of(once),
        scores_of(visits, RISK[rows]),
        scores_of(strangers, RISK[rows]),
    )
    for score in ("auc", "auc_gain", "brier_skill", "slope"):
        width, *others = (
            s[f"{score}_high"] - s[f"{score}_low"] for s in (single, repeated, independent)
        )
        assert others == pytest.approx([width, width / 2], rel=0.05)
    assert repeated["_people_scored"] == single["_people_scored"] == EVENT.sum()
    columns = ["observed_low", "observed_high", "_people_with"]
    assert visits.calibration_curve(RISK[rows])[columns].to_numpy() == pytest.approx(
        once.calibration_curve(RISK)[columns].to_numpy()
    )


def test_net_benefit_follows_its_definition():
    for point in TRUTH.decision_curve(RISK).itertuples():
        gain = np.where(EVENT, 1, -point.threshold / (1 - point.threshold))
        expected = np.average(gain * (point.threshold <= RISK), weights=WEIGHT)
        assert point.net_benefit == pytest.approx(expected)


def test_no_net_benefit_is_published_where_few_would_be_treated():
    risk = np.minimum(RISK, 0.55)
    risk[:6] = 0.9
    exact = TRUTH.decision_curve(risk)
    shown = disclose_table(decision_table(exact), Policy()).rows["net_benefit"]
    is_few = exact["threshold"] > 0.55
    assert shown[is_few].isna().all()
    assert shown[~is_few].tolist() == pytest.approx(
        exact["net_benefit"][~is_few].tolist(), abs=0.005
    )


def test_calibration_bins_hold_everyone_in_any_order():
    order = np.random.default_rng(2).permutation(N)
    shuffled = Outcomes(EVENT[order], WEIGHT[order], np.arange(N)).calibration_curve(RISK[order])
    curve = TRUTH.calibration_curve(RISK)
    assert shuffled.to_numpy() == pytest.approx(curve.to_numpy())
    assert (curve["n"].sum(), curve["events"].sum()) == (N, EVENT.sum())
    assert (disclose_table(calibration_table(curve), Policy()).rows["events"] % 5 == 0).all()


@pytest.mark.parametrize(("cases", "shift"), [(2, 2.0), (5, 1.0), (8, 2.5), (12, 5.0)])
def test_the_aucs_interval_holds_with_few_events_or_none_out_of_order(cases, shift):
    rng, event, covered = np.random.default_rng(cases), np.arange(40) < cases, []
    outcomes = Outcomes(event, np.ones(40), np.arange(40))
    for _ in range(200):
        risk = expit(rng.normal(shift * event))
        scores = outcomes.scores(risk, outcomes.auc(risk))
        assert scores["auc_low"] < scores["auc_high"]
        covered.append(scores["auc_low"] <= norm.cdf(shift / 2**0.5) <= scores["auc_high"])
    assert np.mean(covered) >= 0.93
