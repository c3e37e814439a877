import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.duration.survfunc import CumIncidenceRight, SurvfuncRight

from cohortatlas.stats.regression import linear_effects, logistic_effects
from cohortatlas.stats.survival import (
    cox_effects,
    cumulative_incidence,
    kaplan_meier,
    proportional_hazards_p,
)


def followed(rng, n, effect=0.7, digits=8):
    design = np.column_stack([rng.random(n) < 0.4, rng.normal(50, 10, n)])
    time = rng.exponential(np.exp(-effect * design[:, 0] - 0.03 * (design[:, 1] - 50)))
    end = rng.uniform(0, 2, n)
    return np.minimum(time, end).round(digits), time <= end, design


@pytest.mark.parametrize("digits", [1, 8])
def test_cox_agrees_with_statsmodels(digits):
    time, event, design = followed(np.random.default_rng(1), 400, digits=digits)
    ours = cox_effects(time, event, design, np.arange(400))
    theirs = sm.PHReg(time, design, event, ties="efron").fit()
    assert ours.coefficients == pytest.approx(theirs.params, rel=1e-5)
    assert ours.errors == pytest.approx(theirs.bse, rel=1e-5)


def test_clustered_cox_errors_agree_with_statsmodels():
    time, event, design = followed(np.random.default_rng(2), 300)
    event[time.argmin()] = True  # Or statsmodels gives NaN for those who left before any event.
    people = np.arange(300) // 3
    theirs = sm.PHReg(time, design, event).fit(groups=people)
    assert cox_effects(time, event, design, people).errors == pytest.approx(theirs.bse, rel=1e-5)


def test_curves_agree_with_statsmodels():
    rng = np.random.default_rng(3)
    time, event, _ = followed(rng, 500, digits=1)
    theirs, people = SurvfuncRight(time, event), np.arange(500)
    ours = kaplan_meier(time, event, theirs.surv_times[:8], people)
    assert ours[:, 0] == pytest.approx(theirs.surv_prob[:8])
    assert (ours[:, 2] - ours[:, 1]) / 3.92 == pytest.approx(theirs.surv_prob_se[:8], rel=0.02)
    status = event * rng.integers(1, 3, 500)
    both = CumIncidenceRight(time, status)
    risks = cumulative_incidence(time, status, np.r_[both.times[2:8], 99], people)
    assert (risks[:6, 2] - risks[:6, 1]) / 3.92 == pytest.approx(both.cinc_se[0][2:8], rel=0.03)
    assert np.isnan(risks[-1]).all()


def test_intervals_cover_the_truth_with_repeated_visits():
    rng, covered = np.random.default_rng(4), []
    people = np.arange(200).repeat(rng.integers(1, 5, 200))
    for _ in range(200):
        group = (rng.random(200) < 0.5)[people]
        # A person's visits share one fate, so rows taken as independent would cover about 75%.
        time, death = rng.exponential(size=(2, 200))[:, people]
        time, end = time / np.exp(0.5 * group), rng.uniform(0, 3, len(people))
        first = np.minimum.reduce([time, death, end])
        status = (first == time) + 2 * (first == death)
        design, rest = group[:, None], ~group
        intervals = [
            cox_effects(first, status == 1, design, people).intervals()[0],
            logistic_effects(death < 1, design, people).intervals()[0],
            linear_effects(death + group, design, people).intervals()[0],
            cumulative_incidence(first[rest], status[rest], np.array([0.5]), people[rest])[0],
        ]
        truths = [0.5, 0, 1, (1 - np.exp(-1)) / 2]
        covered.append([a <= t <= b for (_, a, b), t in zip(intervals, truths, strict=True)])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.04)


def test_only_the_term_without_an_estimate_is_flagged():
    rng = np.random.default_rng(5)
    group, people = rng.integers(3, size=600), np.arange(600)
    event, time = (rng.random(600) < 0.3) & (group != 2), rng.exponential(size=600)
    twin = rng.normal(size=600)
    design = np.column_stack([group == 1, group == 2, twin, 2 * twin, np.ones(600)])
    for fitted in (
        cox_effects(time, event, design, people),
        logistic_effects(event, design, people),
    ):
        assert fitted.converged.tolist() == [True, False, False, False, False]
        assert 0.1 < fitted.errors[0] < 0.3
    assert not cox_effects(time, event & False, design, people).converged.any()


@pytest.mark.parametrize("visits", [1, 3])
def test_the_check_of_proportional_hazards_holds_its_level_and_finds_a_crossing(visits):
    rng, rows = np.random.default_rng(6), np.arange(300).repeat(visits)
    p_values = []
    for _ in range(150):
        time, event, design = followed(rng, 300, digits=2)
        p_values.append(proportional_hazards_p(time[rows], event[rows], design[rows], rows, 1))
    assert 0.01 <= np.mean(np.array(p_values) < 0.05) <= 0.1
    crossing = rng.weibull(np.where(design[:, 0], 2.5, 0.8))[rows]
    assert proportional_hazards_p(crossing, crossing > 0, design[rows], rows, 1) < 1e-4
