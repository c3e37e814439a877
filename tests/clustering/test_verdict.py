import numpy as np
import pytest
from scipy.stats import sem

from cohortatlas.clustering.verdict import Support


@pytest.mark.parametrize(
    ("support", "verdict", "too_few"),
    [
        (Support(True, 0.9, -0.1, 0.01, 100), "separated", False),
        (Support(True, 0.2, 0.5, 0.01, 5_000), "none", False),
        (Support(False, 0.9, 0.2, 0.02, 5_000), "overlapping", False),
        (Support(False, 0.9, 0.005, 0.001, 100_000), "none", False),
        (Support(False, 0.9, 0.2, 0.15, 400), "none", True),
        (Support(False, 0.9, 0.025, 0.015, 600), "none", False),
        (Support(False, 0.9, 0.025, 0.015, 600, clear_gain=0.04), "none", True),
        (Support(False, 0.9, -0.3, 0.05, 80), "none", True),
        (Support(False, np.nan, np.nan, np.nan, 5_000), "none", False),
    ],
)
def test_evidence_becomes_a_verdict(support, verdict, too_few):
    assert (support.verdict, support.too_few) == (verdict, too_few)
    assert support.n_clusters(3) == (1 if verdict == "none" else 3)
    assert ("too few" in support.answer(3)) == too_few
    assert ("strata of a continuum" in support.answer(3)) == (verdict == "none")


@pytest.mark.parametrize(
    ("agreement", "gain", "is_fixed", "is_one_population"),
    [
        (0.9, -0.1, False, True),
        (0.9, -0.1, True, False),
        (0.4, 0.5, False, False),
        (0.9, 0.01, False, False),
    ],
)
def test_one_population_is_claimed_only_if_a_search_favours_it(
    agreement, gain, is_fixed, is_one_population
):
    answer = Support(False, agreement, gain, 0.01, 5_000).answer(5, is_fixed=is_fixed)
    assert ("one population" in answer) == is_one_population
    assert ("fixed at 5" in answer) == is_fixed


def test_gains_are_summarised_by_their_mean_and_its_error():
    gains = np.random.default_rng(0).normal(0.3, 1, 500)
    support = Support.of(has_gap=False, agreement=0.8, gains=gains, people=500)
    assert (support.gain, support.gain_error) == pytest.approx((gains.mean(), sem(gains)))
