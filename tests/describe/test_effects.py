import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.contingency_tables import Table2x2

from cohortatlas.describe.effects import Observed, effect_rows, effects_table
from cohortatlas.disclosure.policy import Policy
from cohortatlas.disclosure.tables import disclose_table


def table_of(events, sizes=(400, 200, 100), visits=1):
    group = np.repeat([0, 1, 2], sizes).repeat(visits)
    values = np.concatenate([np.arange(n) < k for n, k in zip(sizes, events, strict=True)])
    people = np.arange(sum(sizes)).repeat(visits)
    terms = {"2": group == 1, "3": group == 2}
    died = Observed("died", values[people].astype(float))
    return effects_table(effect_rows(died, terms, people, reference=group == 0), "")


def test_a_crude_odds_ratio_is_that_of_the_four_counts():
    row = table_of((41, 52, 30)).rows.iloc[0]
    theirs = Table2x2([[52, 148], [41, 359]])
    expected = [theirs.oddsratio, *theirs.oddsratio_confint()]
    assert row[["estimate", "low", "high"]].tolist() == pytest.approx(expected)


def test_the_report_does_not_change_with_one_event():
    one, other = (disclose_table(table_of((41, n, 30)), Policy()).rows for n in (51, 52))
    pd.testing.assert_frame_equal(one, other)
    assert one["estimate"][0] == 3


@pytest.mark.parametrize("events", [(41, 52, 4), (41, 52, 96)])
def test_an_effect_needs_people_with_and_without_the_event(events):
    shown = disclose_table(table_of(events, visits=4), Policy()).rows
    assert shown[["estimate", "low", "high", "p", "p_holm"]].notna().sum(axis=1).tolist() == [5, 0]
    assert shown["high"][0] / shown["low"][0] == pytest.approx(2.5, abs=0.1)
    assert disclose_table(table_of((4, 52, 30)), Policy()).rows["estimate"].isna().all()


def test_no_events_look_the_same_as_a_few():
    none, few = (disclose_table(table_of((41, 52, n)), Policy()).rows for n in (0, 3))
    pd.testing.assert_frame_equal(none, few)
