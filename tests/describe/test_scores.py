"""The measures of a validation, and their intervals."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from cohortatlas.describe import scores
from cohortatlas.describe.effects import Observed
from cohortatlas.disclosure.policy import Policy
from cohortatlas.disclosure.tables import disclose_table


def test_agreement_with_a_refit_is_scikit_learns():
    rng = np.random.default_rng(0)
    given = rng.integers(1, 4, 500)
    afresh = np.where(rng.random(500) < 0.7, 4 - given, rng.integers(1, 5, 500))
    ari = scores.of_refit(given, afresh, np.arange(500), rng)[0]
    assert ari["low"] < ari["estimate"] == pytest.approx(adjusted_rand_score(given, afresh))


def test_intervals_cover_the_truth_with_censoring_competing_deaths_and_repeated_visits():
    def draw(rng, n):
        hazard = rng.lognormal(-1.2, 0.8, n)
        event, death = rng.exponential(1 / hazard), rng.exponential(4, n)
        return hazard / (hazard + 0.25) * (1 - np.exp(-hazard - 0.25)), event, death

    rng = np.random.default_rng(1)
    risk, event, death = draw(rng, 200_000)
    truths = {"auc": roc_auc_score(event < np.minimum(death, 1), risk), "slope": 1}
    truths |= {"intercept": 0, "observed_to_expected": 1}
    covered, people = [], np.arange(700).repeat(2)
    for _ in range(100):
        risk, event, death = (own[people] for own in draw(rng, 700))
        time = np.minimum.reduce(
            [event, death, rng.exponential(3, len(people)), np.ones(len(people))]
        )
        outcome = Observed("", 1.0 * (time == event), time, time == death)
        rows = {
            row["measure"]: row
            for row in scores.of_risks("", *scores.at_horizon(outcome, 1, risk, people))
        }
        covered.append([rows[m]["low"] <= truth <= rows[m]["high"] for m, truth in truths.items()])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.05)


def test_the_interval_of_balanced_accuracy_covers_the_truth_with_a_small_class():
    rng, classes, covered = np.random.default_rng(2), np.repeat([0, 1], [300, 15]), []
    for _ in range(200):
        is_right = rng.random(315) < np.where(classes, 0.9, 0.7)
        row = scores.of_classes("", ["a", "b"], classes, is_right, np.arange(315))[0]
        covered.append(row["low"] <= 0.8 <= row["high"])
    assert np.mean(covered) == pytest.approx(0.95, abs=0.04)


def test_the_reports_accuracies_do_not_change_with_one_patient():
    def shown(right):
        is_right = np.r_[np.arange(60) < right, np.arange(40) < 37]
        rows = scores.of_classes(
            "g", ["a", "b"], np.repeat([0, 1], [60, 40]), is_right, np.arange(100)
        )
        table = scores.scores_table(scores.scores_frame(rows).assign(cohort="c"), pd.DataFrame())
        return disclose_table(table, Policy()).rows

    pd.testing.assert_frame_equal(shown(41), shown(42))
    assert shown(41)["low"][0] < (41 / 60 + 37 / 40) / 2 < shown(41)["high"][0]
