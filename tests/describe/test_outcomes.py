from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from lettering import drawn_texts, faults
from statsmodels.duration.survfunc import SurvfuncRight
from support import analysis_of, cohort_of, study_of

from cohortatlas.api import InputError, fit
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.describe.effects import people_behind_mean
from cohortatlas.describe.outcome_findings import outcome_findings
from cohortatlas.disclosure.findings import complete, disclose
from cohortatlas.disclosure.policy import Policy
from cohortatlas.io.read import read_cohort
from cohortatlas.methods import declared
from cohortatlas.plots import outcomes as figures
from cohortatlas.plots.style import house_style
from cohortatlas.settings.outcomes import Describing

DEATH = {"death": {"event": "died", "time": "months", "horizon": 60}}
ALL = DEATH | {"admitted": "admitted", "stay": "stay", "went": "went"}


@cache
def planted(n=4000, seed=0):
    """Cluster 3 doubles the hazard of death; cluster 1 is only older. Cluster 2 is the largest."""
    rng = np.random.default_rng(seed)
    cluster = rng.choice([1, 2, 3], n, p=[0.3, 0.5, 0.2])
    age = rng.normal(60 + 10 * (cluster == 1), 8).round()
    time = rng.exponential(150 / np.exp(0.05 * (age - 60)) / np.where(cluster == 3, 2, 1))
    end = rng.uniform(20, 120, n)
    columns = {
        "cluster": cluster,
        "age": age,
        "sex": rng.choice(["F", "M"], n),
        "died": 1 * (time <= end),
        "months": np.minimum(time, end).round(),
        "admitted": 1 * (rng.random(n) < np.where(cluster == 3, 0.4, 0.2)),
        "stay": rng.normal(5 + (cluster == 1), 2).round(2),
        "went": rng.choice(["home", "ward"], n, p=[0.7, 0.3]),
    }
    return pd.DataFrame({"id": range(n), **columns})


def described(rows, outcomes, adjust=(), answers=None, cohort=None):
    study = study_of(cohort or cohort_of(rows))
    answers = rows[["cluster"]] if answers is None else answers
    return outcome_findings(study, answers, Describing(outcomes=outcomes, adjust=adjust))


@cache
def everything():
    return described(planted(), ALL, ["age", "sex"])


def test_effects_are_those_of_statsmodels_against_the_largest_cluster():
    rows, effects = planted(), complete(everything()).frames()["effects"]
    rows = rows.assign(t=rows["months"].clip(upper=60), ward=1 * (rows["went"] == "ward"))
    for adjusted, more in ((False, ""), (True, " + age + sex")):
        terms, event = f"C(cluster, Treatment(2)){more}", rows["died"] * (rows["months"] <= 60)
        theirs = {
            "death": smf.phreg(f"t ~ {terms}", rows, status=event.to_numpy(), ties="efron").fit(),
            "admitted": smf.logit(f"admitted ~ {terms}", rows).fit(disp=False),
            "went: ward": smf.logit(f"ward ~ {terms}", rows).fit(disp=False),
            "stay": smf.ols(f"stay ~ {terms}", rows).fit(cov_type="HC1"),
        }
        for name, model in theirs.items():
            at = ["cluster" in term for term in model.model.exog_names]
            expected = np.column_stack([model.params, model.conf_int()])[at]
            ours = effects[(effects["outcome"] == name) & (effects["adjusted"] == adjusted)]
            assert ours["term"].tolist() == ["1", "3"]
            expected = expected if name == "stay" else np.exp(expected)
            assert ours[["estimate", "low", "high"]].to_numpy() == pytest.approx(expected, rel=1e-4)


def test_the_answer_is_the_planted_effect_and_adjustment_removes_the_confounded_one():
    found = complete(everything())
    main = found.summary["main_effect"]
    assert (main["outcome"], main["term"], main["adjusted"]) == ("death", "3", True)
    assert main["low"] < 2 < main["high"]
    assert found.answer.startswith("Patients in cluster 3 had a higher risk of death than those in")
    crude, adjusted = found.frames()["effects"].query("outcome == 'death' and term == '1'")["low"]
    assert adjusted < 1 < crude


def test_no_difference_is_claimed_for_clusters_that_mean_nothing():
    rng, claims = np.random.default_rng(1), 0
    rows = planted(600)
    cohort = cohort_of(rows)
    for _ in range(40):
        answers = pd.DataFrame({"cluster": rng.integers(1, 6, len(rows))})
        answer = described(rows, ["admitted", "stay", "went"], (), answers, cohort).answer
        claims += not answer.startswith("No outcome differed")
    assert claims <= 5


def test_curves_are_kaplan_and_meiers_and_no_published_step_is_a_few_peoples():
    rows = planted(500)
    found = described(rows, DEATH)
    exact, shown = complete(found).frames(), disclose(found, Policy()).frames()
    for cluster, own in rows.groupby("cluster"):
        curve = SurvfuncRight(own["months"], own["died"])
        points = exact["outcome_curves"].query(f"cluster == {cluster}")
        at = np.searchsorted(curve.surv_times, points["time"], "right") - 1
        assert points["risk"].to_numpy() == pytest.approx(1 - curve.surv_prob[at])
        times = shown["outcome_curves"].query(f"cluster == {cluster}")["time"]
        steps = pd.cut(own.loc[own["died"] == 1, "months"], [-1, *times]).value_counts()
        assert 2 <= len(steps) < 10 and steps.min() >= 11
        at_risk = exact["numbers_at_risk"].query(f"cluster == {cluster} and time == 36")
        assert at_risk["at_risk"].item() == (own["months"] >= 36).sum()
    assert not disclose(found, Policy()).private


def test_death_competes_with_an_outcome_that_comes_from_dates(tmp_path):
    rng, n = np.random.default_rng(2), 6000
    cluster = rng.integers(1, 3, n)
    stroke, death = rng.exponential(2000, n), rng.exponential(np.where(cluster == 1, 500, 1e6))
    start = pd.Timestamp("2010-01-01")
    dates = {
        name: (start + pd.to_timedelta(pd.Series(days).where(is_seen).round(), "D")).dt.date
        for name, days, is_seen in (
            ("stroke_on", stroke, stroke < np.minimum(death, 3000)),
            ("died_on", death, death < 3000),
        )
    }
    rows = pd.DataFrame({"id": range(n), "cluster": cluster, **dates})
    rows.to_csv(tmp_path / "p.csv", index=False)
    spec = {"patients": {"path": tmp_path / "p.csv", "id": "id"}, "index_date": "2010-01-01"}
    spec |= {"death": "died_on", "outcomes": {"stroke": {"date": "stroke_on", "within_days": 1825}}}
    found = complete(described(rows, ["stroke"], cohort=read_cohort(CohortSpec(**spec))))
    truth = [0.2 * (1 - np.exp(-1825 / 400)), 1 - np.exp(-1825 / 2000)]
    assert found.frames()["outcome_risks"]["risk"].tolist() == pytest.approx(truth, abs=0.02)
    assert found.frames()["effects"]["estimate"].item() == pytest.approx(1, abs=0.12)
    assert any("Death competes with stroke" in point for point in found.trust)


def test_uncertain_members_blur_an_effect_and_the_report_shows_by_how_much():
    rows, rng = planted(), np.random.default_rng(3)
    is_unsure = rng.random(len(rows)) < 0.5
    cluster = np.where(is_unsure, rng.permutation(rows["cluster"]), rows["cluster"])
    answers = pd.DataFrame({"cluster": cluster, "probability": np.where(is_unsure, 0.5, 0.95)})
    tables = complete(described(rows, DEATH, ["age"], answers)).frames()
    blurred, certain = (tables[name].iloc[-1] for name in ("effects", "effects_if_certain"))
    assert blurred["high"] < 2 and certain["low"] < 2 < certain["high"]


def test_the_division_is_described_where_there_are_no_clusters():
    answers = pd.DataFrame({"cluster": 1, "division": planted()["cluster"]})
    found = complete(described(planted(), ["admitted"], answers=answers))
    assert "stratum 3" in found.answer and "no evidence of subtypes" in " ".join(found.trust)
    assert found.frames()["outcome_rates"]["division"].tolist() == [1, 2, 3]


@pytest.mark.parametrize("policy", [Policy(), Policy(threshold=500)], ids=["default", "withheld"])
def test_figures_are_legible(policy):
    found = everything()
    with house_style():
        drawn = [*figures.draw(disclose(found, policy)), *figures.draw_private(complete(found))]
        for figure in drawn:
            assert list(faults(figure.canvas, drawn_texts(figure.canvas))) == [], figure.name
    assert len(drawn) == 4 or policy.threshold == 500


def test_awkward_outcomes_and_clusters_get_tables_and_no_estimate():
    rows = planted(300).assign(never=0, empty=np.nan, word="home", seven=7)
    rows.loc[rows["cluster"] == 3, "died"] = 0
    rows.loc[:1, "cluster"] = [4, 5]
    outcomes = {name: name for name in ("never", "empty", "word", "seven")} | DEATH
    outcomes |= {
        "unseen": {"event": "empty", "time": "months"},
        "no": {"event": "never", "time": "stay"},
    }
    found = described(rows.assign(stay=rows["stay"].abs()), outcomes, ["sex", "age"])
    effects = complete(found).frames()["effects"].query("outcome != 'seven'")
    assert set(effects.query("converged")["outcome"]) == {"death"}
    assert not effects.query("term == '3'")["converged"].any()
    assert list(figures.draw(disclose(found, Policy()))) and list(
        figures.draw_private(complete(found))
    )


def tree(**settings):
    rows = planted(1500).assign(marker=lambda own: own["cluster"] + own["stay"] / 100)
    cohort = {"patients": {"data": rows, "id": "id"}}
    options = {"group": "cluster", "max_leaves": 3, "resamples": 1, "detours": 0, "progress": False}
    return rows, fit("guided_tree", cohort, **options, **settings)


def test_a_trees_leaves_are_compared_among_test_patients_and_never_ask_of_an_outcome():
    rows, result = tree(outcomes=DEATH | {"stay": "stay"})
    test = result.patients["split"] == "test"
    means = rows["stay"][test].groupby(result.patients["leaf"][test]).mean()
    assert result.tables["outcome_means"]["mean"].tolist() == pytest.approx(means.tolist())
    assert not {"died", "months", "stay"} & set(result.model.fitted.coding.levels)
    assert result.summary["answer"].startswith("Test patients in leaf")
    assert "(marker" in result.summary["answer"].partition(" had ")[0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"outcomes": {"d": {"event": "stay", "time": "months"}}}, "must be yes/no"),
        ({"outcomes": {"d": {"event": "died", "horizon": 5}}}, "needs a `time`"),
        ({"outcomes": DEATH, "adjust": "months"}, "cannot be in adjust"),
        ({"outcomes": DEATH, "adjust": "agee"}, "Did you mean 'age'"),
        ({"outcomes": [DEATH]}, "name each outcome"),
        ({"adjust": "age"}, "adjust needs outcomes"),
    ],
)
def test_a_mistake_is_refused_in_plain_words(settings, words):
    with pytest.raises(InputError, match=words):
        tree(**settings)


@pytest.mark.parametrize(
    ("settings", "outcome", "is_told"),
    [
        ({}, "died", True),
        ({"exclude": "die*"}, "died", False),
        ({}, "stroke", False),
        ({}, "diabetes", True),
        ({"features": ["sbp", "lab_*"]}, "died", False),
        ({"features": ["sbp", "lab_*"]}, "diabetes", False),
        ({"features": ["sbp", "lab_*"]}, "lab_later", True),
        ({"features": ["sbp", "lab_*"]}, "hypertension", True),
    ],
)
@pytest.mark.parametrize("method", ["stable_clusters", "guided_tree", "code_clusters"])
def test_fitting_depends_on_an_outcome_only_if_it_would_be_a_feature(
    method, settings, outcome, is_told
):
    spec = CohortSpec(
        patients={"path": "p.csv"},
        index_date="2010-01-01",
        outcomes={"stroke": {"date": "stroke_on", "within_days": 9}},
        flags={"hypertension": {"where": "sbp > 140"}, "diabetes": {"codes": {"icd9cm": "250"}}},
    )
    if method == "code_clusters":
        settings, is_told = {}, False

    def read(**more):
        analysis = analysis_of(
            method, **settings, **more, **{"group": "g"} if "tree" in method else {}
        )
        return [step.own_settings(analysis, spec) for step in declared(method).steps[:-1]]

    assert (read() != read(outcomes=[outcome])) == is_told


def test_a_mean_that_one_outlier_makes_rests_on_few_people():
    costs, people = np.random.default_rng(0).normal(100, 10, 200), np.arange(200)
    assert people_behind_mean(costs, people) > 150
    costs[0] = 1e6
    assert people_behind_mean(costs, people) == 1
