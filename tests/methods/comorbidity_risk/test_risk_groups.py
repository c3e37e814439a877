"""Which groups are kept."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from cohortatlas.methods.comorbidity_risk.coding import People, PredictorCoding
from cohortatlas.methods.comorbidity_risk.explain import explain
from cohortatlas.methods.comorbidity_risk.fit.follow_up import FollowUp
from cohortatlas.methods.comorbidity_risk.fit.sample import Sample
from cohortatlas.methods.comorbidity_risk.fit.search import search_groups
from cohortatlas.methods.comorbidity_risk.forest import descend
from cohortatlas.methods.comorbidity_risk.settings import GroupSettings
from cohortatlas.simulate.population import INTERACTIONS, UNRELATED


def search(has, causes, age=None, **given):
    """In one stratum, all of it training rows."""
    n, names = len(has), [f"d{number}" for number in range(has.shape[1])]
    zeros, ones, nothing = np.zeros(n, np.int8), np.ones(n), np.empty((n, 0))
    sets, status = has @ (1 << np.arange(len(names))), (causes != 0).astype(np.int8)
    people = People(ones if age is None else age, zeros, zeros, sets, nothing, nothing)
    coding = PredictorCoding(names, {}, ["F"], [0], 0, 0)
    outcomes = {"o": FollowUp(status, causes, ones, ones, status)}
    sample = Sample(coding, people, outcomes, zeros, zeros, {}, {}, [["o"]])
    settings = GroupSettings(diseases=names, outcomes={"o": "event"}, **given)
    return search_groups(sample, settings)["o"].set_index("diseases")


def test_every_group_is_tested_against_every_parent():
    rng = np.random.default_rng(0)
    has = rng.random((3_001, 5)) < [0.5, 0.4, 0.3, 0.5, 0.1]
    event = rng.random(3_001) < expit(has @ [1, 1, 0.5, 0, 0] - 2)
    expected = {}
    for group in (group for size in range(1, 5) for group in combinations(range(5), size)):
        if (child := has[:, group].all(axis=1)).sum() >= 51:
            parents = [has[:, [d for d in group if d != added]].all(axis=1) for added in group]
            tables = [stats.contingency.crosstab(child[p], event[p]).count for p in parents]
            p = max(stats.fisher_exact(table, "greater").pvalue for table in tables)
            expected[sum(1 << d for d in group)] = p
    found = search(has, -event.astype(np.int64))
    assert found["p"].notna().equals(found["n"] >= 51)
    logarithms = {group: np.log(p) for group, p in expected.items()}
    assert np.log(found["p"].dropna()).to_dict() == pytest.approx(logarithms, rel=0.03, abs=0.05)
    assert set(found.index[found["kept"]]) == {
        g for g, p in expected.items() if p <= 0.05 / len(expected)
    }


def test_an_unrelated_disease_appears_no_more_often_than_the_error_rate():
    rng, false_finds, true_finds = np.random.default_rng(1), 0, 0
    for _ in range(200):
        has = rng.random((3_000, 4)) < 0.4
        event = rng.random(3_000) < expit(has @ [1.2, 1.2, 0, 0] - 2)
        found = search(has, -event.astype(np.int64))
        false_finds += found["kept"][found.index >= 4].any()
        true_finds += found["kept"][3]
    assert false_finds <= 10
    assert true_finds >= 190


def test_a_group_is_not_kept_because_its_members_are_older():
    rng, n = np.random.default_rng(4), 40_000
    age = rng.uniform(70, 85, n)
    has = rng.random((n, 2)) < expit((age[:, None] - 80) / 3)
    event = rng.random(n) < expit((age - 85) / 7 + 0.4 * has[:, 1])
    assert event[has[:, 0]].mean() > 1.4 * event[~has[:, 0]].mean()
    found = search(has, -event.astype(np.int64), age)
    assert found.index[found["kept"]].tolist() == [2]
    real = found.loc[2]
    assert real["adjusted_ratio_low"] < np.exp(0.4) < real["adjusted_ratio_high"]
    assert real["adjusted_ratio_high"] < real["crude_ratio_low"]
    assert real["comparator_rate"] == pytest.approx(event[~has[:, 1]].mean())


def test_a_diseases_own_admissions_do_not_make_it_worsen_a_group():
    rng = np.random.default_rng(2)
    has = rng.random((20_000, 3)) < 0.4
    chance = np.column_stack([0.1 + 0.2 * has[:, 1], 0.1 + 0.2 * has[:, 0], np.full(20_000, 0.3)])
    found = search(has, (has & (rng.random(has.shape) < chance)) @ np.array([1, 2, 4]))
    assert set(found.index[found["kept"]]) == {1, 2, 4, 3}


def test_forty_diseases():
    rng = np.random.default_rng(3)
    has = rng.random((8_000, 40)) < 0.15
    event = rng.random(8_000) < expit(3 * (has[:, 2] & has[:, 39]) - 2)
    assert search(has, -event.astype(np.int64))["kept"][1 << 2 | 1 << 39]


def test_planted_pairs_are_kept_and_confirmed(region):
    groups = region.exact.frames()["groups"]
    assert not groups["diseases"].str.contains(UNRELATED).any()
    deaths = groups[groups["outcome"] == "death"]
    assert {"+".join(pair) for pair in INTERACTIONS} <= set(deaths["diseases"])
    assert (deaths["held_out"] == "confirmed").mean() > 0.6
    assert set(groups["outcome"]) == {"death", "admission", "own"}


def test_counts_are_those_of_the_training_rows(region):
    table = region.study.part("train").table
    groups = region.exact.frames()["groups"].query("outcome != 'death' and age_band == '70-84'")
    assert len(groups) > 10
    for group in groups.itertuples():
        names = group.diseases.split("+")
        members = table[
            table[names].all(axis=1) & (table["sex"] == group.sex) & table["age"].between(70, 84)
        ]
        columns = [f"admitted_{name}" for name in names] if group.outcome == "own" else ["admitted"]
        assert (group.n, group.events) == (len(members), members[columns].any(axis=1).sum())
        assert group.rate == pytest.approx(group.events / group.n, abs=1e-6)


def test_a_groups_held_out_risk_is_that_of_everyone_else(region):
    table = region.study.cohort.table[region.study.split > 0]
    groups = region.exact.frames()["groups"].query("outcome == 'admission' and age_band == '85+'")
    assert len(groups)
    for group in groups.itertuples():
        has = table[group.diseases.split("+")].all(axis=1)
        members = table[has & (table["sex"] == group.sex) & (table["age"] >= 85)]
        assert group.held_out_rate == pytest.approx(members["admitted"].mean())


def test_what_a_patient_is_told_comes_from_validation_patients(region):
    table, fitted = region.study.part("validation").table, region.model.outcomes["admission"]
    told = explain(region.model, "F", 80, region.model.coding.diseases)["admission"].groups
    assert len(told) > 3
    for group in told:
        has = table[group.diseases].all(axis=1) & (table["sex"] == "F")
        risk = table.loc[has & table["age"].between(70, 84), "admitted"].mean()
        assert group.group.value == pytest.approx(risk)
        assert fitted.quoted_groups()["rate"][group.number] == pytest.approx(risk)


def test_a_models_range_is_the_held_out_risk_of_its_lowest_leaf_and_its_highest(region):
    forest, sample = region.model.outcomes["admission"].forest, region.sample
    rows = sample.rows("admission", "validation", "test")
    people, event = sample.people.take(rows), sample.outcomes["admission"].event[rows]
    person, own = forest.memberships(people)
    filled = forest.imputers.fill(people.levels, person, own, sample.coding.n_levels)
    reached = descend(forest.nodes.splits, forest.roots[own], filled, sample.coding.n_levels)
    groups = region.exact.frames()["groups"].query("outcome == 'admission'")
    for group, root, size in zip(groups.itertuples(), forest.roots, forest.tree_size, strict=True):
        leaves = [node for node in range(root, root + size) if not forest.nodes.children(node)]
        n, events, _ = forest.nodes.counts[leaves].T
        ends = leaves[np.argmin(events / n)], leaves[np.argmax(events / n)]
        expected = [event[person[reached == leaf]].mean() for leaf in ends]
        assert [group.lowest_risk, group.highest_risk] == pytest.approx(expected)
    assert (groups["lowest_risk"] < groups["highest_risk"]).any()
