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
from support import cohort_of, study_of

from cohortatlas.errors import InputError
from cohortatlas.methods.latent_map.fit.choice import CHOSEN, UNDERFITTED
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


def test_the_rule_of_choice_and_its_overrides():
    study, choice = itemgetter("study", "choice")(febrile())
    grid = choice.grid[choice.grid["map"] == "autoencoder"]
    allowed = grid[(grid["spearman"] >= 0.83) & (grid["ruled_out"] != UNDERFITTED)]
    assert grid.index[grid["chosen"]].tolist() == [allowed["gmm_ratio"].idxmin()]
    assert (grid["ruled_out"][grid["learning_rate"] == 1e-5] == UNDERFITTED).all()

    def chosen(**changes):
        grid = fit(study, "choice", phenotypes="shock", **changes)["choice"].grid
        return grid[grid["chosen"]].iloc[0]

    assert chosen(slices=3).name == choice.rows[CHOSEN]
    assert chosen(min_spearman=1).name == allowed["spearman"].idxmax()
    assert chosen(choose={"layers": [3], "epochs": 2})[["layers", "epochs"]].tolist() == ["[3]", 2]


def test_a_network_with_several_roles_is_drawn_once():
    fitted = fit(
        febrile_study(),
        phenotypes="shock",
        layers=[[]],
        activation="relu",
        learning_rate=0.03,
        epochs=2,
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
    assert {"x", "y", "risk_shock", "risk_mild"} < set(everyone)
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


def test_the_model_needs_its_features():
    assert febrile()["model"].needs().required == ("age", "weight", "temp", "plt", "hct")


def test_only_training_loads_torch_and_no_fitting_step_loads_the_report():
    program = """
import sys
from cohortatlas.methods import declared
for step in declared("latent_map").steps[:-1]:
    if step.name != "train_latent_slice":
        step.load()
assert not [name for name in sys.modules if "latent_map.report" in name]
declared("latent_map").steps[-1].load()
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
