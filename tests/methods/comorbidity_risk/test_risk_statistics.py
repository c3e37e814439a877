"""Each statistic against an independent implementation, or against a known answer."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse, stats
from scipy.special import expit
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier
from support import cohort_of

from cohortatlas.methods.comorbidity_risk.coding import People
from cohortatlas.methods.comorbidity_risk.fit.follow_up import follow_up
from cohortatlas.methods.comorbidity_risk.fit.group_models import fit_group
from cohortatlas.methods.comorbidity_risk.fit.imputers import fit_imputers
from cohortatlas.methods.comorbidity_risk.fit.significance import fisher_greater
from cohortatlas.methods.comorbidity_risk.fit.trees import grow_trees, screening_p
from cohortatlas.methods.comorbidity_risk.imputation import levels_of
from cohortatlas.methods.comorbidity_risk.settings import Outcome, TreeSettings
from cohortatlas.stats.logistic import fit_logistic

N_LEVELS = np.array([2, 3, 3, 2, 4])


def members(seed, n, missing=0.0):
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=(n, 1)) + rng.normal(size=(n, len(N_LEVELS)))
    levels = (stats.norm.cdf(shared / 2**0.5) * N_LEVELS).astype(np.int8)
    event = rng.random(n) < expit(levels @ [0.8, 0.5, 0, -0.6, 0.1] - 1.5)
    return np.where(rng.random(levels.shape) < missing, -1, levels).astype(np.int8), event


def follow(cohort, outcome):
    """As training rows of one stratum, without diseases."""
    zeros = np.zeros(len(cohort), np.int8)
    return follow_up(cohort, outcome, ["d"], np.arange(len(cohort)), People(*[zeros] * 5), zeros)


def count_table(levels, event):
    cells, cell = np.unique(levels.astype(np.int64), axis=0, return_inverse=True)
    events = np.bincount(cell, event)
    return cells, np.column_stack([np.bincount(cell), events, events])[None], cell


def test_fishers_test_agrees_with_scipy():
    rng = np.random.default_rng(0)
    total = rng.choice([5, 60, 900, 200_000], 400)
    n, marked = rng.integers(1, total + 1), rng.integers(0, total + 1)
    events = rng.hypergeometric(marked, total - marked, n) + rng.choice([0, 0, 30], 400)
    events = np.minimum(events, np.minimum(n, marked))
    expected = stats.hypergeom.sf(events - 1, total, marked, n)
    assert fisher_greater(n, events, total, marked) == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("seed", range(6))
def test_a_tree_on_counts_is_scikit_learns_on_rows(seed):
    levels, event = members(seed, [60, 130, 500, 2_000, 5_000, 20_000][seed])
    cells, counts, cell = count_table(levels, event)
    nodes, _, leaves = grow_trees(cells, counts, np.ones((1, 5), bool), 50)
    stock = DecisionTreeClassifier(min_samples_leaf=50, random_state=0).fit(levels, event)
    assert nodes.risks(leaves[0, cell])[0] == pytest.approx(stock.predict_proba(levels)[:, 1])


@pytest.mark.parametrize("seed", range(4))
def test_screening_on_counts_is_statsmodels_on_rows(seed):
    levels, event = members(seed, 80 * 4**seed)
    cells, counts, _ = count_table(levels, event)
    expected = [sm.Logit(event, sm.add_constant(x)).fit(disp=False).llr_pvalue for x in levels.T]
    assert screening_p(cells, counts, 4)[0] == pytest.approx(expected, rel=1e-5, abs=0)


def test_screening_survives_separation_and_constants():
    cells, counts = np.array([[0, 1], [1, 1]]), np.array([[[100.0, 0, 0], [50, 20, 20]]])
    expected = stats.chi2_contingency([[100, 0], [30, 20]], False, "log-likelihood").pvalue
    assert screening_p(cells, counts, 2)[0] == pytest.approx([expected, 1], rel=1e-4, abs=0)


def test_imputers_regress_on_the_others_only_above_their_collinearity():
    levels, _ = members(0, 20_000)
    levels[:, 1] = np.where(np.arange(20_000) % 9 == 0, levels[:, 1], levels[:, 2])
    fits = {
        kind: fit_imputers(levels, np.arange(20_000) % 2, N_LEVELS, kind)
        for kind in ("multivariate", "hybrid70", "hybrid90", "univariate")
    }
    for measure in range(5):
        others, target = np.delete(levels, measure, axis=1), levels[:, measure]
        stock = LinearRegression().fit(others, target)
        collinearity = 100 * stock.score(others, target)
        assert (70 < collinearity < 90) == (measure in (1, 2))
        for kind, fit in fits.items():
            slopes = np.delete(fit.slopes[-1, measure], measure)
            if kind == "multivariate" or (kind == "hybrid70" and collinearity >= 70):
                assert slopes == pytest.approx(stock.coef_, abs=2e-3)
            else:
                assert not slopes.any()
                assert fit.base[-1, measure] == np.bincount(target).argmax()


@pytest.mark.parametrize("imputer", ["multivariate", "univariate"])
def test_a_fold_is_predicted_by_a_model_that_never_saw_it(imputer):
    levels, event = members(1, 900, missing=0.3)
    settings = TreeSettings(folds=3, imputer=imputer)
    whole = fit_group(levels, event, np.ones(900), N_LEVELS, settings)
    others = fit_group(levels[300:], event[300:], np.ones(600), N_LEVELS, settings)
    first = np.zeros(300, np.int64)
    filled = others.imputer.fill(levels, np.arange(300), first, N_LEVELS)
    expected = others.tree.log_odds(others.tree.leaves(first, filled, N_LEVELS))[0]
    assert len(set(expected)) > 2
    assert whole.log_odds[:300] == pytest.approx(expected)
    known = levels[:300] >= 0
    assert (levels_of(filled, N_LEVELS)[known] == levels[:300][known]).all()


def test_folds_hold_at_least_four_people():
    folds = [
        fit_group(*members(0, n), np.ones(n), N_LEVELS, TreeSettings()).folds for n in (51, 999)
    ]
    assert folds == [12, 100]


def test_weighted_events_give_the_kaplan_meier_risk():
    rng = np.random.default_rng(0)
    death, exit_ = rng.exponential([[80], [50]], (2, 3_000)).round()
    time, died = np.minimum(death, exit_), (death <= exit_).astype(int)
    cohort = cohort_of(pd.DataFrame({"died": died, "months": time}))
    outcome = Outcome(event="died", time="months", horizon=60.5)
    followed = follow(cohort, outcome)
    curve = sm.SurvfuncRight(time, died)
    expected = 1 - curve.surv_prob[curve.surv_times <= 60.5][-1]
    assert np.average(followed.event, weights=followed.weight) == pytest.approx(expected)
    assert followed.event[followed.known].mean() > expected + 0.1


def test_statuses_at_the_horizon():
    table = pd.DataFrame({"died": [0, 1, 1, 0, 1, None], "months": [60, 60, 61, 59, None, 70]})
    outcome = Outcome(event="died", time="months", horizon=60)
    followed = follow(cohort_of(table), outcome)
    assert followed.status.tolist() == [0, 1, 0, 2, 3, 3]
    assert followed.known.tolist() == [True] * 3 + [False] * 3


def test_logistic_regression_agrees_with_statsmodels():
    levels, event = members(0, 2_000)
    design, offset = sm.add_constant(levels.astype(float)), np.linspace(-1, 1, 2_000)
    stock = sm.GLM(event, design, sm.families.Binomial(), offset=offset).fit()
    fit = fit_logistic(sparse.csr_array(design), event, np.ones(2_000), np.full(6, 1e4), offset)
    assert fit.coefficients == pytest.approx(stock.params, abs=1e-4)
    assert np.sqrt(np.diag(fit.covariance)) == pytest.approx(stock.bse, rel=1e-2)
