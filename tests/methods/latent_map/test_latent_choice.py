"""The chosen map, and the model that is saved."""

import subprocess
import sys
from dataclasses import replace
from operator import itemgetter

import numpy as np
import pandas as pd
import pytest
from latent_fits import (
    FEBRILE,
    blobs,
    febrile,
    febrile_study,
    fit,
    settings_of,
)
from scipy.spatial.distance import cdist
from support import ROOT, cohort_of, study_of

from cohortatlas.errors import InputError
from cohortatlas.methods.latent_map.fit.choice import CHOSEN, PAPERS, UNDERFITTED, choose_map
from cohortatlas.methods.latent_map.fit.scoring import Scorer
from cohortatlas.methods.latent_map.report import figures
from cohortatlas.models import load_model, save_model, score_patients
from cohortatlas.pipeline.runner import run_steps


def test_test_patients_influence_nothing():
    study, model, choice = itemgetter("study", "model", "choice")(febrile())
    measurements = study.cohort.measurements.copy()
    is_test = np.isin(study.cohort.measured_rows, study.rows("test"))
    measurements["plt"] = measurements["plt"].mask(is_test, 1.5 * measurements["plt"])
    measurements["shock"] = measurements["shock"].mask(is_test, 1 - measurements["shock"])
    scrambled = replace(study, cohort=replace(study.cohort, measurements=measurements))
    other, other_choice = itemgetter("model", "choice")(fit(scrambled, "model", **FEBRILE))
    pd.testing.assert_frame_equal(choice.grid, other_choice.grid, check_exact=True)
    pd.testing.assert_frame_equal(model.predict(study.cohort), other.predict(study.cohort))


def chosen_again(**changes):
    """The choice among the febrile fit's networks, under other settings."""
    names = ("study", "profiles", "baselines", "trained", "scores", "encoders")
    return choose_map(*itemgetter(*names)(febrile()), settings_of(**FEBRILE | changes))


def test_the_papers_rule_and_its_overrides():
    choice = chosen_again(rule="paper")
    grid = choice.grid[choice.grid["map"] == "autoencoder"]
    allowed = grid[(grid["spearman"] >= 0.83) & (grid["ruled_out"] != UNDERFITTED)]
    assert grid.index[grid["chosen"]].tolist() == [allowed["gmm_ratio"].idxmin()]
    assert (grid["ruled_out"][grid["learning_rate"] == 1e-5] == UNDERFITTED).all()
    assert febrile()["choice"].rows[PAPERS] == choice.rows[CHOSEN]

    sliced = fit(febrile_study(), "choice", phenotypes="shock", rule="paper", slices=3)
    assert sliced["choice"].rows == choice.rows
    assert not sliced["encoders"]
    assert chosen_again(rule="paper", min_spearman=1).rows[CHOSEN] == allowed["spearman"].idxmax()
    fixed = chosen_again(choose={"layers": [3], "epochs": 2}).grid.query("chosen")
    assert fixed[["layers", "epochs"]].to_numpy().tolist() == [["[3]", 2]]


def test_the_default_rule_takes_the_best_neighbours_among_maps_that_beat_pca():
    grid = febrile()["choice"].grid
    allowed = grid[grid["spearman"] > grid.set_index("map")["spearman"]["PCA"]]
    assert grid.index[grid["chosen"]].tolist() == [allowed["auc"].idxmax()]
    assert chosen_again(min_spearman=1).rows[CHOSEN] == grid["spearman"].idxmax()


def test_a_network_with_several_roles_is_drawn_once():
    fitted = fit(
        study_of(cohort_of(blobs(300).assign(ill=np.arange(300) % 2))),
        features=["v*"],
        phenotypes="ill",
        layers=[[]],
        activation="relu",
        learning_rate=0.03,
        epochs=2,
        rule="paper",
    )
    assert figures.map_titles(fitted["findings"].frames()["comparison"]) == {
        "Chosen": "Chosen, best distances, tightest\nReLU, no hidden layer",
        "PCA": "PCA",
    }


def test_umap_keeps_test_patients_beside_their_neighbours():
    settings = settings_of(features=["v*"], baselines="umap")
    study = study_of(cohort_of(blobs(300, 2)))
    made = run_steps(study, settings, until="baselines")
    profiles, (_, umap) = made["profiles"], made["baselines"]
    assert Scorer.of(study, profiles, settings, "test").scores(umap.test)["trustworthiness"] > 0.9


def test_a_saved_model_answers_alike_in_any_batch(tmp_path):
    study, model = itemgetter("study", "model")(febrile())
    save_model(model, study.cohort, tmp_path)
    everyone, loaded = model.predict(study.cohort), load_model(tmp_path)
    assert {"x", "y", "risk_shock_low", "risk_shock_high", "risk_mild"} < set(everyone)
    for rows in ([7], [900, 3, 41]):
        some = loaded.predict(study.cohort.take(np.array(rows)))
        pd.testing.assert_frame_equal(
            some, everyone.loc[rows].reset_index(drop=True), check_exact=True
        )


def test_similar_patients_are_the_nearest_training_patients():
    study, model = itemgetter("study", "model")(febrile())
    place = model.place({"Age": 10, "weight": 30, "temp": 38, "plt": 30, "hct": 48})
    past = score_patients(model, study).query("split == 'train'")
    expected = past["id"].array[cdist([place], past[["x", "y"]])[0].argsort()[:20]]
    assert model.similar(place, 20)["id"].tolist() == list(expected)
    table = model.against_the_rest(place, 20).set_index(["group", "feature"])
    assert table["median"]["similar", "plt"] < table["median"]["the rest", "plt"] / 2
    with pytest.raises(InputError, match="temp, plt, hct"):
        model.place({"age": 10, "weight": 30, "temp": None})
    known = {"age": 10, "weight": 30, "temp": 38, "plt": 30}
    assert model.answer(known)["imputed"] == "hct"
    with pytest.raises(InputError, match="give a number for hct"):
        model.place(known | {"htc": 48})


def test_the_model_needs_its_features():
    assert febrile()["model"].needs().required == ("age", "weight", "temp", "plt", "hct")


def test_only_training_loads_torch_and_no_fitting_step_loads_the_report():
    program = """
import sys
from cohortatlas.methods import declared
for step in declared("latent_map").steps[:-1]:
    if not step.name.startswith("train_"):
        step.load()
assert not [name for name in sys.modules if "latent_map.report" in name]
declared("latent_map").steps[-1].load()
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_format_1_model_gives_the_columns_that_it_gave():
    model = load_model(ROOT / "tests/saved_models/format_1/latent_map/model")
    cohort = febrile_study().cohort.take(np.arange(50))
    assert list(model.predict(cohort)) == ["x", "y", "risk_shock", "excluded", "warning"]
    assert list(model.trajectories(cohort)) == ["id", "time", "x", "y"]
    with pytest.raises(InputError, match="give a number for hct"):
        model.place({"age": 10, "weight": 30, "temp": 38, "plt": 30})
