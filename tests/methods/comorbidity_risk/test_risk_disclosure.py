"""What the report may say of rare labels and of small counts."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from support import cohort_of, study_of

from cohortatlas.describe.findings import printed
from cohortatlas.disclosure.findings import disclose
from cohortatlas.disclosure.policy import Policy
from cohortatlas.methods.comorbidity_risk.report import figures

RARE_SEX, RARE_TEST, LATE_TEST = "zebrafish", "quokka_titre", "wombat_count"


@pytest.fixture(scope="module")
def rare(analyse):
    """One person has a sex of their own, and 20 visits. Two tests are each one person's, and the
    second is taken too late to count. One person who is too young has 30 visits."""
    rng, n = np.random.default_rng(0), 4_000
    a, b, x = rng.random((3, n)) < [[0.4], [0.05], [0.5]]
    table = pd.DataFrame({"id": range(n), "person": range(n), "a": a, "b": b, "x": x * 1})
    table = table.assign(age=rng.integers(40, 70, n), sex=rng.choice(["F", "M"], n))
    table["died"] = rng.random(n) < 0.01 + 0.4 * a * x + 0.4 * b
    table.loc[:19, "person"], table.loc[20:49, ["person", "age"]] = 0, [20, 18]
    people = table["person"][study_of(cohort_of(table)).rows("train")]
    table.loc[people.index[people > 49][0], "sex"] = RARE_SEX
    table.loc[:19, "sex"] = RARE_SEX + "_visitor"
    tests = pd.DataFrame(
        {"id": [60, 61], "time": [0, 9], RARE_TEST: [3, None], LATE_TEST: [None, 1]}
    )
    return analyse(
        study_of(cohort_of(table, measurements=tests)),
        diseases=["a", "b"],
        outcomes={"death": "died"},
        measures={"x": [1], RARE_TEST: [2], LATE_TEST: [2]},
        min_group=20,
        folds=3,
    )


def words_of(findings):
    texts = [findings.answer, *findings.trust, findings.methods, json.dumps(findings.summary)]
    return " ".join(texts + [t.caption + printed(t.rows).to_csv() for t in findings.tables])


def drawn_words(findings):
    return {
        figure.name: " ".join(
            [figure.caption, *(t.get_text() for t in figure.canvas.findobj(Text))]
        )
        for figure in figures.draw(findings)
    }


def test_one_persons_sex_or_test_is_never_named(rare):
    public = disclose(rare.findings, Policy())
    published = words_of(public) + " ".join(drawn_words(public).values())
    for label in (RARE_SEX, RARE_TEST, LATE_TEST):
        assert label in words_of(rare.exact)
        assert label not in published
    assert {"F", "M"} <= set(public.frames()["performance"]["subgroup"])


def test_one_persons_many_visits_are_not_counted(rare):
    assert "younger than 25 (30 rows)" in words_of(rare.exact)
    assert "younger than 25 (a withheld number of rows)" in words_of(
        disclose(rare.findings, Policy())
    )


def test_published_counts_are_rounded_and_rates_follow_from_them(rare):
    tables = disclose(rare.findings, Policy()).frames()
    for name in ("performance", "groups", "trees", "calibration", "characteristics"):
        counts = tables[name].filter(["n", "events", "known", "count"]).stack().dropna()
        assert len(counts)
        assert ((counts >= 10) & (counts % 5 == 0)).all()
    groups = tables["groups"].dropna(subset="events")
    assert groups["rate"].tolist() == pytest.approx((groups["events"] / groups["n"]).tolist())
    assert not {"p", "folds"} & set(groups)


def test_a_larger_threshold_hides_more(rare):
    usual, strict = (disclose(rare.findings, Policy(threshold=n)) for n in (11, 100))
    for name, rows in usual.frames().items():
        numbers = [t.select_dtypes("number").count().sum() for t in (rows, strict.frames()[name])]
        is_ample = name in ("grid", "factors", "characteristics", "risks", "model")
        assert numbers[1] < numbers[0] or is_ample, name
        assert numbers[1] <= numbers[0]
    assert set(usual.frames()["groups"]["diseases"]) >= {"a", "b"}
    assert set(strict.frames()["groups"]["diseases"]) == {"a"}


def test_a_subgroup_without_a_score_says_why(rare):
    drawn = drawn_words(disclose(rare.findings, Policy(threshold=60)))
    assert "≤59 events: no score" in drawn["performance_death"]


def test_a_leaf_with_few_events_is_drawn_with_what_is_known_of_it(rare):
    public = disclose(rare.findings, Policy())
    leaf = printed(public.frames()["trees"]).set_index("rule").loc["x < 1"]
    assert (leaf["held_out_events"], leaf["held_out_rate"][0]) == ("≤10", "<")
    drawn = drawn_words(public)
    assert (
        f"risk {leaf['held_out_rate']}, n = {leaf['held_out_n']}\n(≤10 events)"
        in drawn["tree_death"]
    )
    assert f"lowest {leaf['held_out_rate']}" in drawn["prediction_ranges"]


def test_sentences_and_the_summary_quote_the_tables(rare):
    public = disclose(rare.findings, Policy())
    overall = public.frames()["performance"].iloc[0]
    assert public.summary["auc_death"] == overall["auc"] != rare.exact.summary["auc_death"]
    assert f"AUC of {overall['auc']}" in public.answer
