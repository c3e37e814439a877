"""Each statistic against an independent implementation, or against a known answer."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier
from support import cohort_of

from cohortatlas.methods.comorbidity_risk.coding import People
from cohortatlas.methods.comorbidity_risk.fit.follow_up import FollowUp, follow_up
from cohortatlas.methods.comorbidity_risk.fit.group_models import fit_group, tree_nodes
from cohortatlas.methods.comorbidity_risk.fit.imputers import fit_imputers
from cohortatlas.methods.comorbidity_risk.fit.incidence import (
    incidence,
    mixed_incidence,
    with_incidence,
)
from cohortatlas.methods.comorbidity_risk.fit.significance import (
    log_rank_sums,
    p_greater,
    pooled_ratio,
)
from cohortatlas.methods.comorbidity_risk.fit.trees import grow_trees, screening_p
from cohortatlas.methods.comorbidity_risk.forest import descend
from cohortatlas.methods.comorbidity_risk.imputation import levels_of
from cohortatlas.methods.comorbidity_risk.settings import Outcome, TreeSettings
from cohortatlas.stats.logistic import fit_logistic, posterior_mode
from cohortatlas.stats.survival import cumulative_incidence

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
    people = People(*[zeros] * 4, *[np.empty((len(cohort), 0))] * 2)
    return follow_up(cohort, outcome, ["d"], np.arange(len(cohort)), people, zeros, 0)


def untimed(event):
    status = event.astype(np.int8)
    return FollowUp(status, -status, np.ones(len(event)), np.zeros(len(event)), status)


def sums_of(time, event, inside, year):
    """The log-rank sums of one disease."""
    data = time, -event.astype(np.int8), -1, inside.astype(np.int64), year.astype(np.int16)
    return log_rank_sums(np.argsort(time), *data, 1)[0]


def count_table(levels, event):
    cells, cell = np.unique(levels.astype(np.int64), axis=0, return_inverse=True)
    events = np.bincount(cell, event)
    return cells, np.column_stack([np.bincount(cell), events])[None], cell


@pytest.mark.parametrize(
    ("total", "n", "events"), [(200, 51, 40), (5_000, 60, 25), (900, 400, 450)]
)
def test_without_times_and_ages_the_far_tail_is_within_a_small_factor_of_fishers(total, n, events):
    for level in (1e-2, 1e-4, 1e-6):
        own = int(stats.hypergeom.isf(level, total, events, n))
        event = np.r_[np.arange(n) < own, np.arange(total - n) < events - own]
        sums = sums_of(np.zeros(total), event, np.arange(total) < n, np.zeros(total))
        ratio = p_greater(*sums[1:5]) / stats.hypergeom.sf(own - 1, total, events, n)
        assert 0.4 < ratio < 2.5


def test_the_log_rank_test_and_its_ratio_within_ages_are_statsmodels():
    rng, n = np.random.default_rng(0), 2_000
    year = rng.integers(4, size=n)
    inside = rng.random(n) < 0.1 + 0.1 * year
    death, exit_ = rng.exponential(100 / (1 + 0.5 * inside) / (1 + year)), rng.exponential(50, n)
    time, event = np.minimum(death, exit_).round(1), death <= exit_
    _, observed, expected, variance, _, above, below = sums_of(time, event, inside, year)
    chi_square = sm.duration.survdiff(time, event, inside, strata=year)[0]
    assert (observed - expected) ** 2 / variance == pytest.approx(chi_square)
    cox = sm.PHReg(time, inside * 1.0, event, strata=year, ties="efron").fit()
    stock = np.exp([*cox.params, *cox.conf_int()[0]])
    assert pooled_ratio(above, below, variance) == pytest.approx(stock, rel=0.02)


def test_each_node_has_its_own_members_cumulative_incidence(mortal):
    rng, n = np.random.default_rng(1), 600
    levels = rng.integers(2, size=(n, 1)).astype(np.int8)
    times = rng.exponential([60 / (1 + 3 * levels[:, 0]), np.full(n, 70), np.full(n, 90)]).round()
    time, status = times.min(axis=0), times.argmin(axis=0)
    table = pd.DataFrame({"ill": status == 1, "died": status == 2, "months": time}).astype(int)
    outcome = Outcome(event="ill", time="months", horizon=30.5)
    followed = follow(mortal(table), outcome)
    splits = np.array([[0, 0, 1], [-1, 0, 0], [-1, 0, 0]])
    nodes = with_incidence(splits, 1 + levels[:, 0].astype(int), followed, followed.event)
    for node, rows in enumerate([levels[:, 0] >= 0, levels[:, 0] == 0, levels[:, 0] == 1]):
        stock = cumulative_incidence(
            time[rows], status[rows], np.array([30.5]), np.arange(rows.sum())
        )
        assert nodes.estimates[node, 0] == pytest.approx(stock[0, 0])
        assert nodes.estimates[node] == pytest.approx(stock[0], abs=2e-3)
    assert np.average(followed.event, weights=followed.weight) == pytest.approx(
        nodes.estimates[0, 0]
    )


@pytest.mark.parametrize(
    ("died", "months", "risk"),
    [
        ([1, 0] * 50, [5, 20] * 50, np.nan),
        ([1, 0] * 50 + [1], [5, 20] * 50 + [21], np.nan),
        ([1] * 99 + [0], [5] * 99 + [2], 1),
        ([1, 0] * 50, [5, 20] * 49 + [5, 60], 0.5),
    ],
)
def test_a_risk_is_unknown_if_the_survivors_all_left_before_the_horizon(died, months, risk):
    table = pd.DataFrame({"died": died, "months": months})
    followed = follow(cohort_of(table), Outcome(event="died", time="months", horizon=60))
    root = with_incidence(
        np.array([[-1, 0, 0]]), np.zeros(len(died), int), followed, followed.event
    )
    for found in (
        root.estimates[0],
        incidence(followed, followed.event)[2:],
        mixed_incidence(followed)[2:],
    ):
        assert found[0] == pytest.approx(risk, nan_ok=True)
        assert np.isnan(found).tolist() == [np.isnan(risk)] * 3


@pytest.mark.parametrize("seed", range(6))
def test_a_tree_on_counts_is_scikit_learns_on_rows(seed):
    levels, event = members(seed, [60, 130, 500, 2_000, 5_000, 20_000][seed])
    cells, counts, cell = count_table(levels, event)
    _, totals, _, leaves = grow_trees(cells, counts, np.ones((1, 5), bool), 50)
    stock = DecisionTreeClassifier(min_samples_leaf=50, random_state=0).fit(levels, event)
    assert (totals[:, 1] / totals[:, 0])[leaves[0, cell]] == pytest.approx(
        stock.predict_proba(levels)[:, 1]
    )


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
    whole = fit_group(levels, event, untimed(event), N_LEVELS, settings)
    others = fit_group(levels[300:], event[300:], untimed(event[300:]), N_LEVELS, settings)
    first = np.zeros(300, np.int64)
    filled = others.imputer.fill(levels, np.arange(300), first, N_LEVELS)
    seen = levels[300:], event[300:], untimed(event[300:]), N_LEVELS
    nodes = tree_nodes(others.splits, others.imputer, *seen)
    expected = nodes.risks(descend(others.splits, first, filled, N_LEVELS))[0]
    assert len(set(expected)) > 2
    assert whole.held_out[:300] == pytest.approx(expected)
    known = levels[:300] >= 0
    assert (levels_of(filled, N_LEVELS)[known] == levels[:300][known]).all()


def test_folds_hold_at_least_four_people():
    folds = [
        fit_group(*members(0, n), untimed(members(0, n)[1]), N_LEVELS, TreeSettings()).folds
        for n in (51, 999)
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
    assert followed.status.tolist() == [0, 1, 0, 3, 4, 4]
    assert followed.known.tolist() == [True] * 3 + [False] * 3


def test_logistic_regression_agrees_with_statsmodels():
    levels, event = members(0, 2_000)
    design, offset = sm.add_constant(levels.astype(float)), np.linspace(-1, 1, 2_000)
    stock = sm.GLM(event, design, sm.families.Binomial(), offset=offset).fit()
    fit = fit_logistic(design, event, np.ones(2_000), np.full(6, 1e4), offset)
    assert fit.converged
    assert fit.coefficients == pytest.approx(stock.params, abs=1e-3)
    assert np.sqrt(np.diag(fit.covariance)) == pytest.approx(stock.bse, rel=1e-2)


def test_a_loss_without_a_minimum_is_reported_as_not_converged():
    def downhill(at):
        return -at[0], -np.ones(1), np.ones((1, 1))

    assert not posterior_mode(downhill, np.full(1, np.inf), np.zeros(1)).converged
