"""Suppression and rounding of tables and sentences."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

from cohortatlas.describe.findings import Count, Estimate, Findings, Table, printed
from cohortatlas.describe.marks import counted, named, quoted_with_interval, scored
from cohortatlas.describe.rates import rate_counts, rate_rows
from cohortatlas.describe.table_one import characteristics
from cohortatlas.disclosure.findings import complete, disclose
from cohortatlas.disclosure.policy import EXACT, Policy
from cohortatlas.disclosure.tables import coarsened, disclose_table
from cohortatlas.io.write import write_csv
from cohortatlas.report.columns import columns_of

DEFAULT = Policy()


def rates(events, n, people=None):
    values = 1.0 * (np.arange(n) < events)
    people = np.arange(n) if people is None else people
    return Table("rates", "", rate_rows(values, [np.ones(n, bool)], people), rate_counts())


def shown(table, policy=DEFAULT):
    return printed(disclose_table(table, policy).rows).iloc[0]


@pytest.mark.parametrize(
    ("events", "n", "expected"),
    [
        (103, 1002, (1000, 105, 0.105)),
        (11, 200, (200, 10, 0.05)),
        (10, 2000, (2000, "≤10", "<1%")),
        (0, 2000, (2000, "≤10", "<1%")),
        (1997, 2001, (2000, "≥1985", ">99%")),
        (2001, 2001, (2000, "≥1985", ">99%")),
    ],
)
def test_counts_are_rounded_or_bounded_and_rates_follow(events, n, expected):
    assert tuple(shown(rates(events, n))[["n", "events", "rate"]]) == expected


def test_an_interval_is_that_of_the_rounded_counts():
    row = shown(rates(103, 1002))
    assert row[["rate_low", "rate_high"]].tolist() == pytest.approx(
        proportion_confint(105, 1000, method="wilson")
    )


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 400), st.floats(0, 1), st.integers(2, 30), st.integers(1, 20))
def test_every_note_is_true_and_every_number_is_rounded(n, share, threshold, step):
    events = round(n * share)
    row = shown(rates(events, n), Policy(threshold=threshold, round_to=step))
    for column, truth in (("n", n), ("events", events), ("rate", 100 * events / n)):
        cell = row[column]
        if isinstance(cell, str) and "people" not in cell:
            bound = float(cell[1:].rstrip("%"))
            holds = {
                "≤": truth <= bound,
                "≥": truth >= bound,
                "<": truth < bound,
                ">": truth > bound,
            }
            assert holds[cell[0]], (column, cell)
        elif column != "rate" and not isinstance(cell, str):
            assert cell % step == 0 and abs(cell - truth) <= step / 2 and truth >= threshold
    assert isinstance(row["events"], str) == (min(events, n - events) < threshold)


def test_cohorts_that_round_alike_are_published_alike():
    assert shown(rates(178, 1001)).equals(shown(rates(180, 1002)))
    assert shown(rates(0, 999)).equals(shown(rates(7, 1002)))


def test_many_visits_of_few_people_are_suppressed():
    people = np.r_[np.repeat([0, 1], 40), np.arange(2, 922)]
    row = shown(rates(80, 1000, people))
    assert row["events"] == "≤10 people"
    assert row[["rate", "rate_low", "rate_high"]].isna().all()


def test_no_policy_leaves_a_table_exact():
    assert tuple(shown(rates(3, 1002), EXACT)[["n", "events", "rate"]]) == (1002, 3, 3 / 1002)


def test_a_shown_denominator_needs_the_people_behind_its_rest():
    with pytest.raises(ValueError, match="others"):
        Count("events", "events", of="n")


def table_one(columns, group, holders=None):
    holders = np.full(columns.shape[1], len(columns)) if holders is None else holders
    _, table = characteristics(columns, {"in": group}, np.arange(len(columns)), holders)
    return disclose_table(table, DEFAULT).rows.set_index("feature")


def test_a_feature_that_nearly_all_of_a_group_have_leads_and_one_that_few_have_does_not():
    rng, group = np.random.default_rng(0), np.arange(3000) < 60
    columns = pd.DataFrame(
        {
            "telling": np.where(group, np.arange(3000) > 2, rng.random(3000) < 0.05),
            "mild": rng.random(3000) < 0.3 + 0.2 * group,
            "rare": ~group & (rng.random(3000) < 0.01),
        }
    ).astype(float)
    rows = table_one(columns, group)
    assert rows["smd"].idxmax() == "telling"
    assert printed(rows).loc["telling", "mean"] == ">82%"
    assert rows.loc["rare", "smd"] == 0


def test_a_rare_label_loses_its_row_and_a_mean_does_not_tell_a_few_peoples_values():
    row = np.arange(1000)
    columns = pd.DataFrame(
        {"ward: x": 1.0 * (row < 3), "dose": 431.77 * (row == 5), "age": row / 9}
    )
    rows = table_one(columns, row < 500, holders=np.array([3, 1000, 1000]))
    assert list(rows.index) == ["dose", "age"]
    assert rows.loc["dose", ["mean", "smd"]].isna().all()
    assert rows.loc["age", ["mean", "median"]].tolist() == [pytest.approx(27.7, abs=0.5)] * 2


def test_an_outlier_neither_blurs_the_quartiles_nor_shows_through_a_mean():
    values = np.random.default_rng(0).lognormal(0, 0.2, 800)
    values[3] = 9999
    row = table_one(pd.DataFrame({"creatinine": values}), np.arange(800) < 400).iloc[0]
    exact = np.quantile(values[:400], [0.25, 0.5, 0.75])
    assert row[["q1", "median", "q3"]].tolist() == pytest.approx(exact, abs=0.01)
    assert row[["mean", "smd"]].isna().all()


def test_one_persons_visits_look_like_nobodys():
    people = np.r_[np.zeros(31, int), np.arange(1, 1970) // 2 + 1]
    groups = [np.arange(2000) < 1000, np.arange(2000) >= 1000]
    table = Table("t", "", rate_rows(1.0 * (people == 0), groups, people), rate_counts())
    rows = printed(disclose_table(table, DEFAULT).rows)
    assert rows.iloc[0].equals(rows.iloc[1])


def test_marks_are_worded_for_each_reader():
    table = rates(1997, 2001)
    rare, common = named("Zoster", 3), named("Flu", 300)
    rule = named(f"{common} and no {rare}", 200)
    findings = Findings(
        f"{counted(1203, 1203)}, {counted(4, 4)}, {counted(40, 1)}; {rule}",
        [quoted_with_interval(table, 0, "rate", ".1%"), scored(0.8641, 50, ".3f")],
        "",
        {"classes": [rare, common], "n": counted(1203, 1203), "ari": scored(0.91234, 4)},
        [table, Table("names", "", pd.DataFrame({f"n: {rare}": [rule]}))],
    )
    public, private = disclose(findings, DEFAULT), complete(findings)
    assert (
        public.answer == "about 1,205, fewer than 11, a withheld number of; Flu and no (withheld 1)"
    )
    assert private.answer == "1,203, 4, 40; Flu and no Zoster"
    assert public.trust == [">99%", "0.86"]
    assert private.trust == ["99.8% (95% interval 99.5% to 99.9%)", "0.864"]
    assert public.summary == {"classes": ["(withheld 1)", "Flu"], "n": 1205, "ari": None}
    assert private.summary == {"classes": ["Zoster", "Flu"], "n": 1203, "ari": 0.91234}
    assert public.frames()["names"].to_dict("list") == {
        "n: (withheld 1)": ["Flu and no (withheld 1)"]
    }


def test_a_page_prints_no_digit_that_a_score_does_not_have():
    rows = pd.DataFrame({"auc": [0.8641, 0.8641], "_people": [50, 500]})
    table = Table("t", "", rows, estimates=(Estimate(("auc",), "_people"),))
    assert columns_of(disclose_table(table, DEFAULT).rows)[0].cells == ["0.86", "0.864"]


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(pd.DataFrame({"=a": ["=1+1", "-2", "@x", "≤10"]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text("utf-8").split() == ["'=a", "'=1+1", "-2", "'@x", "≤10"]


@pytest.mark.parametrize("tiny", [np.float32(1e-42), 1e-320])
def test_a_vanishing_spread_does_not_overflow(tiny):
    values = np.array([tiny])
    with np.errstate(over="raise"):
        assert coarsened(values, np.array([50], np.float32), Policy(), values).tolist() == [0]
