"""From a cohort to a model, findings and figures."""

import tempfile
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import yaml
from pydantic import ValidationError
from scipy.spatial.distance import cdist
from support import ROOT, cohort_of, simulated_cohort, study_of

from cohortatlas import storage
from cohortatlas.cohort.read import read_cohort
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.config import parse_config
from cohortatlas.errors import InputError
from cohortatlas.methods.latent_map import figures, private_figures
from cohortatlas.methods.latent_map.baselines import lay_out_baselines
from cohortatlas.methods.latent_map.choice import CHOSEN, UNDERFITTED, choose
from cohortatlas.methods.latent_map.evaluation import evaluate
from cohortatlas.methods.latent_map.findings import findings
from cohortatlas.methods.latent_map.model import Model
from cohortatlas.methods.latent_map.phenotypes import daily_status, patient_status
from cohortatlas.methods.latent_map.scoring import Judge, score_slice
from cohortatlas.methods.latent_map.settings import Settings, slice_names
from cohortatlas.methods.latent_map.space import (
    Space,
    daily_profiles,
    reduce_profiles,
    worst_status,
)
from cohortatlas.methods.latent_map.stack import train_slice
from cohortatlas.models import load_model, save_model, score_patients
from cohortatlas.results.disclosure import disclose

FEATURES = {"age": "first", "weight": "mean", "temp": "max", "plt": "min", "hct": "max"}
QUICK = {"layers": [[], [3]], "learning_rate": [0.03, 1e-5], "epochs": [2, 12], "batch_size": 32}


def settings_of(**changes):
    basics = {"method": "latent_map", "cohort": "c", "features": FEATURES, "baselines": []}
    return Settings(**basics | QUICK | changes)


def fit(study, settings):
    profiles = reduce_profiles(study, settings)
    points, judge = profiles.points_of("train"), Judge.of(study, profiles, settings, "validation")
    slices = [train_slice(points, settings, name, study.seed) for name in slice_names(settings)]
    baselines = lay_out_baselines(profiles, settings, study.seed)
    scores, runs = (
        [score_slice(part, judge) for part in slices],
        [r for part in slices for r in part],
    )
    choice = choose(scores, runs, baselines, judge, settings)
    model = Model.build(study, profiles, choice.networks[CHOSEN], settings)
    return study, profiles, model, choice, baselines, settings


def reloaded(value):
    with tempfile.TemporaryDirectory() as folder:
        storage.save(value, folder)
        return storage.load(type(value), folder)


def reported(study, settings):
    """The findings and the names of all figures."""
    _, profiles, model, choice, baselines, _ = fit(study, settings)
    model = reloaded(model)
    found = reloaded(findings(evaluate(study, profiles, model, choice, baselines, settings)))
    drawn = [*figures.draw(disclose(found)), *private_figures.draw(found, study, model, None)]
    return found, {figure.name for figure in drawn}


def febrile_study():
    return study_of(simulated_cohort("febrile", 2000))


@cache
def febrile():
    categories = {"severe": "shock or ascites", "low": "plt < 50", "mild": "none of the others"}
    settings = settings_of(phenotypes=["shock"], categories=categories, variables=["alt", "sex"])
    return fit(febrile_study(), settings)


def blobs(rows, columns=3):
    values = np.random.default_rng(0).normal(size=(rows, columns))
    return pd.DataFrame(values, columns=[f"v{i}" for i in range(columns)])


def test_each_feature_has_its_own_rule_and_days_keep_their_own_status():
    days = {
        "id": [1, 1, 1, 1, 2],
        "time": [1, 2, 2, 3, 1],
        "height": [120, None, None, None, 90],
        "plt": [200, 80, 60, None, 300],
        "shock": [0, 0, 1, 0, None],
    }
    flags = {"severe": {"where": "shock or plt < 10"}}
    cohort = cohort_of(measurements=pd.DataFrame(days), flags=flags)
    rules = {"height": "first", "plt": "min"}
    assert worst_status(cohort, rules).tolist() == [[120, 60], [90, 300]]
    profiles = daily_profiles(cohort, rules).reset_index().to_numpy().tolist()
    assert profiles == [[0, 1, 120, 200], [0, 2, 120, 60], [1, 1, 90, 300]]
    status = daily_status(cohort, settings_of(phenotypes="severe"))["severe"]
    np.testing.assert_array_equal(status, [0, 1, np.nan, np.nan])


def test_none_of_the_others_keeps_unknown_unknown():
    cohort = cohort_of(
        pd.DataFrame({"id": range(4), "a": [1, 0, 0, None], "b": [None, 0, None, 1]})
    )
    settings = settings_of(categories={"C": "none of the others", "A": "a", "B": "b"})
    np.testing.assert_array_equal(patient_status(cohort, settings)["C"], [0, 1, np.nan, 0])


def test_exclusions_have_reasons_and_flat_or_empty_columns_are_dropped():
    table = blobs(300).assign(flat=1, empty=np.nan, sign=np.arange(300) % 20 == 5)
    table.loc[0, "v0"], table.loc[1, "v1"] = 99, np.nan
    study, _, model, *_ = fit(study_of(cohort_of(table)), settings_of(features=list(table)))
    patients = score_patients(model, study)
    assert model.space.features == ["v0", "v1", "v2", "sign"]
    assert patients["excluded"].dropna().tolist() == ["outlying v0", "no value of v1"]
    assert patients.index[patients["split"] == "unused"].tolist() == [0, 1]
    assert patients["x"][:2].isna().tolist() == [False, True]
    assert patients["warning"][0] == "far outside the training range"
    for fence, kept in ((None, 299), ({"v1": 3}, 299), ({"v0": 3}, 298)):
        assert len(reduce_profiles(study, settings_of(features=["v*"], fence=fence)).rows) == kept


@pytest.mark.parametrize(("excluded", "described"), [(0, 200), (3, 200), (8, 190), (15, 185)])
def test_a_few_exclusions_cannot_be_found_by_subtraction(excluded, described):
    table = blobs(200)
    table.iloc[:excluded, 0] = np.nan
    fitted = fit(study_of(cohort_of(table)), settings_of(features=["v*"], fence=None, epochs=1))
    found = findings(evaluate(*fitted))
    assert found.frames()["characteristics"]["n"][0] == 200 - excluded
    assert disclose(found).frames()["characteristics"]["n"][0] == described


def test_a_few_exclusions_do_not_follow_from_a_columns_gaps():
    table = blobs(200)
    table.iloc[:15, 0] = table.iloc[15:18, 1] = np.nan
    fitted = fit(study_of(cohort_of(table)), settings_of(features=["v*"], fence=None, epochs=1))
    assert disclose(findings(evaluate(*fitted))).frames()["characteristics"]["n"][0] == 180


def test_gaps_that_the_data_page_counts_are_no_cover_for_a_rare_reason():
    table = blobs(300).clip(-3, 3)
    table.iloc[:15, 0], table.iloc[15:18, 1], table.iloc[18:38, 2] = np.nan, 1e6, 1e6
    fitted = fit(study_of(cohort_of(table)), settings_of(features=["v*"], fence=100, epochs=1))
    shown = disclose(findings(evaluate(*fitted))).frames()["exclusions"].set_index("reason")["n"]
    assert shown.dropna().to_dict() == {"included": 262, "no value of v0": 15}
    assert len(shown) == 4


def test_default_features_are_well_filled_numbers_that_give_no_phenotype_away():
    table = blobs(300, 7).assign(id=range(300), site=["a", "b"] * 150, sign=[0, 0, 1] * 100)
    table.loc[:150, "v2"] = table.loc[:5, "v0"] = np.nan
    flags = {"high": {"where": "v3 > 1"}, "ill": {"where": "high or sign"}}
    cohort = cohort_of(table, flags=flags)
    labels = {"phenotypes": "ill", "categories": {"low": "v4 < 0"}}
    settings = settings_of(features=None, variables="v5", exclude="v6", **labels)
    assert reduce_profiles(study_of(cohort), settings).space.rules == {"v0": "mean", "v1": "mean"}
    assert list(settings.unlabelled(cohort.spec).flags) == ["high", "ill"]


def test_a_daily_sign_counts_if_it_was_ever_present():
    days = blobs(600).assign(id=np.arange(600) // 3, time=np.arange(600) % 3)
    days = days.assign(rash=days.index % 6 == 0, cough=days.index % 12 == 0)
    settings = settings_of(features=None, variables="cough", fence=None, epochs=1)
    found = findings(evaluate(*fit(study_of(cohort_of(measurements=days)), settings)))
    counts = found.frames()["characteristics"].set_index("feature")["count"]
    assert counts.dropna().to_dict() == {"rash": 100, "cough": 50}


def test_a_sign_is_never_fenced_even_if_a_quartile_falls_between_no_and_yes():
    training = cohort_of(blobs(40).assign(sign=np.arange(40) < 10))
    space = Space.fit(training, settings_of(features=["v0", "sign"], fence={"sign": 1.5}))
    assert space.features == ["v0", "sign"]
    assert space.exclusions(worst_status(training, space.rules)).isna().all()


def test_a_sorted_file_does_not_decide_among_identical_patients():
    table = blobs(2400, 2).gt(0).assign(ill=np.arange(2400) < 1200)
    fitted = fit(study_of(cohort_of(table)), settings_of(features=["v*"], phenotypes="ill"))
    model = fitted[2]
    for place in np.unique(model.positions, axis=0):
        assert 0.25 < model.similar(place)["ill"].mean() < 0.75
    risks = findings(evaluate(*fitted)).frames()["risk_maps"].query("name == 'ill'")["risk"]
    assert len(risks) == 4
    np.testing.assert_allclose(
        risks.sort_values(), sorted(table.groupby(["v0", "v1"])["ill"].mean()), atol=0.006
    )


def test_free_text_is_not_published_and_two_values_are_counted():
    table = blobs(200).assign(note=[f"seen by {i}" for i in range(200)], side=[1] * 197 + [2] * 3)
    study = study_of(cohort_of(table))
    with pytest.raises(InputError, match="free text"):
        reported(study, settings_of(features=["v*"], variables="note", epochs=1))
    fitted = fit(study, settings_of(features=["v*"], variables="side", fence=None, epochs=1))
    found = findings(evaluate(*fitted))
    assert found.frames()["characteristics"]["feature"].iloc[-1] == "side: 2"
    assert "side" not in set(disclose(found).frames()["characteristics"]["variable"])


def test_test_patients_influence_nothing():
    study, _, model, choice, _, settings = febrile()
    measurements = study.cohort.measurements.copy()
    is_test = np.isin(study.cohort.measured_rows, study.rows("test"))
    measurements["plt"] = measurements["plt"].mask(is_test, 1.5 * measurements["plt"])
    measurements["shock"] = measurements["shock"].mask(is_test, 1 - measurements["shock"])
    scrambled = replace(study, cohort=replace(study.cohort, measurements=measurements))
    _, _, other, other_choice, *_ = fit(scrambled, settings)
    pd.testing.assert_frame_equal(choice.grid, other_choice.grid, check_exact=True)
    pd.testing.assert_frame_equal(model.predict(study.cohort), other.predict(study.cohort))


def test_the_rule_of_choice_and_its_overrides():
    study, _, _, choice, *_ = febrile()
    grid = choice.grid[choice.grid["map"] == "autoencoder"]
    allowed = grid[(grid["spearman"] >= 0.83) & (grid["ruled_out"] != UNDERFITTED)]
    assert grid.index[grid["chosen"]].tolist() == [allowed["gmm_ratio"].idxmin()]
    assert (grid["ruled_out"][grid["learning_rate"] == 1e-5] == UNDERFITTED).all()

    def chosen(**changes):
        grid = fit(study, settings_of(phenotypes="shock", **changes))[3].grid
        return grid[grid["chosen"]].iloc[0]

    assert chosen(slices=3).name == choice.rows[CHOSEN]
    assert chosen(min_spearman=1).name == allowed["spearman"].idxmax()
    assert chosen(choose={"layers": [3], "epochs": 2})[["layers", "epochs"]].tolist() == ["[3]", 2]


def test_a_network_with_several_roles_is_drawn_once():
    fitted = fit(
        febrile_study(),
        settings_of(
            phenotypes="shock", layers=[[]], activation="relu", learning_rate=0.03, epochs=2
        ),
    )
    assert figures.map_titles(evaluate(*fitted).comparison) == {
        "Chosen": "Chosen, best distances, tightest\nReLU, no hidden layer",
        "PCA": "PCA",
    }


def test_umap_keeps_test_patients_beside_their_neighbours():
    settings = settings_of(features=["v*"], baselines="umap")
    study = study_of(cohort_of(blobs(300, 2)))
    profiles = reduce_profiles(study, settings)
    _, umap = lay_out_baselines(profiles, settings, study.seed)
    assert Judge.of(study, profiles, settings, "test").scores(umap.test)["trustworthiness"] > 0.9


def test_a_saved_model_answers_alike_in_any_batch(tmp_path):
    study, _, model, *_ = febrile()
    save_model(model, study.cohort, tmp_path)
    everyone, loaded = model.predict(study.cohort), load_model(tmp_path)
    assert {"x", "y", "risk_shock", "risk_mild"} < set(everyone)
    for rows in ([7], [900, 3, 41]):
        some = loaded.predict(study.cohort.take(np.array(rows)))
        pd.testing.assert_frame_equal(
            some, everyone.loc[rows].reset_index(drop=True), check_exact=True
        )


def test_similar_patients_are_the_nearest_training_patients():
    study, _, model, *_ = febrile()
    place = model.place({"Age": 10, "weight": 30, "temp": 38, "plt": 30, "hct": 48})
    past = score_patients(model, study).query("split == 'train'")
    expected = past["id"].array[cdist([place], past[["x", "y"]])[0].argsort()[:20]]
    assert model.similar(place, 20)["id"].tolist() == list(expected)
    table = model.against_the_rest(place, 20).set_index(["group", "feature"])
    assert table["median"]["similar", "plt"] < table["median"]["the rest", "plt"] / 2
    with pytest.raises(InputError, match="temp, plt, hct"):
        model.place({"age": 10, "weight": 30, "temp": None})


def test_findings_recover_the_planted_shock_and_disclose_no_small_count():
    found = findings(evaluate(*febrile()))
    assert found.summary["auc"] > 0.85
    assert (
        found.summary["spearman_low"] < found.summary["spearman"] < found.summary["spearman_high"]
    )
    assert set(found.frames()["risk"]["phenotype"]) == {"shock", "severe"}
    for table in disclose(found).tables:
        counts = table.rows.filter(["n", "known", "count", "events"]).astype(float)
        assert not ((counts > 0) & (counts < 11)).any(axis=None), table.name
        assert "id" not in table.rows


@pytest.mark.parametrize(
    ("table", "changes"),
    [
        (blobs(60), {"features": None}),
        (blobs(200, 40), {"layers": None, "epochs": 1, "learning_rate": 0.01}),
        (blobs(200).assign(rare=np.arange(200) == 5, never=0), {"phenotypes": ["rare", "never"]}),
        (blobs(300, 2).gt(0).assign(ill=np.arange(300) % 2), {"phenotypes": "ill"}),
        (blobs(100), {"baselines": "tsne"}),
    ],
    ids=["few", "wide", "no cases", "four profiles", "t-SNE"],
)
def test_awkward_cohorts_get_a_report(table, changes):
    found, drawn = reported(
        study_of(cohort_of(table)), settings_of(**{"features": ["v*"]} | changes)
    )
    assert "nan" not in found.answer
    assert {"map", "front", "shepard", "similar_patients"} <= drawn


@pytest.mark.parametrize(
    ("rows", "changes", "message"),
    [
        (30, {}, "5 validation patients"),
        (100, {"features": ["v0"]}, "two features"),
        (100, {"features": ["v0", "v1"], "log": "v2"}, "not a feature"),
        (100, {"layers": None, "choose": {"layers": [9]}}, "one of the grid's values"),
        (100, {"show_patients": ["x"]}, "Entry 1 of `show_patients`"),
    ],
)
def test_refusals_name_the_cause(rows, changes, message):
    with pytest.raises(InputError, match=message):
        reported(study_of(cohort_of(blobs(rows))), settings_of(**{"features": ["v*"]} | changes))


@pytest.mark.parametrize(
    "changes",
    [
        {"focus": "other"},
        {"phenotypes": "a", "categories": {"A": "b"}},
        {"categories": {"C": "none of the others"}},
        {"categories": {"A": "a +"}},
        {"choose": {"epochs": 7}},
    ],
)
def test_mistaken_settings_are_refused(changes):
    with pytest.raises(ValidationError):
        settings_of(**changes)


def test_identical_held_out_patients_are_refused_before_training():
    table = blobs(100)
    table.iloc[study_of(cohort_of(table)).rows("validation")] = 0
    with pytest.raises(InputError, match="not all alike"):
        reduce_profiles(study_of(cohort_of(table)), settings_of(features=["v*"]))


def test_training_depends_only_on_the_flags_that_it_reads():
    flags = {"old": {"where": "age > 9"}, "kept": {"where": "old"}, "severe": {"where": "shock"}}
    spec = CohortSpec(simulate={"kind": "febrile"}, flags=flags)
    assert list(settings_of(where="kept", phenotypes="severe").unlabelled(spec).flags) == [
        "old",
        "kept",
    ]
    assert list(settings_of(features=["age", "sev*"]).unlabelled(spec).flags) == ["severe"]


def test_trajectories_of_real_patients(data_folder):
    raw = yaml.safe_load((ROOT / "config/examples/dengue_vuong2024.yaml").read_text())
    raw["analyses"]["course"] |= QUICK | {"baselines": [], "show_patients": ["02-0001"]}
    config = parse_config(raw | {"data_folder": data_folder})
    found, drawn = reported(
        study_of(read_cohort(config.cohorts["dengue"])), config.analyses["course"]
    )
    # Day 5 has no platelet count, and day 14 no viraemia.
    assert found.private["trajectories"]["time"].tolist() == [2, 3, 4, 6, 7]
    assert found.private["trajectories"]["status"].isna().all()
    assert "trajectories" in drawn
