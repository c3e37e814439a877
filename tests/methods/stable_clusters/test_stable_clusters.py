import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from clouds import SHAPES, cluster_free, heaped_columns, planted
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score
from stable_fits import fit, study_from, table_of
from support import analysis_of, cohort_of, products_of, simulated_cohort, study_of

from cohortatlas.clustering.class_search import from_posteriors, refined
from cohortatlas.clustering.distinct_classes import separations
from cohortatlas.clustering.latent_classes import Observations
from cohortatlas.disclosure.findings import disclose
from cohortatlas.disclosure.policy import EXACT, Policy
from cohortatlas.methods.stable_clusters.fit.evidence import Evidence, error_shares
from cohortatlas.methods.stable_clusters.fit.folds import _row_keys, lay_out_fold
from cohortatlas.methods.stable_clusters.fit.grid import all_proposals
from cohortatlas.methods.stable_clusters.report import figures, private_figures
from cohortatlas.methods.stable_clusters.report.evaluation import Evaluation
from cohortatlas.methods.stable_clusters.settings import MapSettings

MIXED = {"outcomes": ["died"], "truth": "kind", "n_neighbors": 15}


@pytest.fixture(scope="module")
def mixed():
    """Three clusters in numbers with missing values and a category, and an outcome that follows them."""
    rng = np.random.default_rng(3)
    matrix, truth = planted([3, 2, 1], 1500, 8, rng, distance=12)
    matrix[rng.random(matrix.shape) < 0.01] = np.nan
    ward = np.where(rng.random(1500) < 0.9, truth, 0).astype(str)
    died = (rng.random(1500) < 0.2 + 0.2 * truth).astype(int)
    table = table_of(matrix, ward=np.char.add("$ward$ ", ward), died=died, kind=truth)
    study = study_of(cohort_of(table))
    return table, study, *fit(study, **MIXED)


@pytest.mark.parametrize("shape", [*SHAPES, "bent"])
def test_one_population_is_described_as_strata(shape):
    study = study_from(cluster_free(shape, 1000, 4, np.random.default_rng(0)))
    model, found = fit(study, k={"min": 2, "max": 4})
    answers = model.predict(study.cohort)
    assert (found.summary["verdict"], found.summary["n_clusters"]) == ("none", 1)
    assert "strata of a continuum" in found.answer
    assert not re.search(r"clusters? \d", " ".join(found.trust))
    assert (answers[["cluster", "probability"]] == 1).all(axis=None)
    assert answers["division"].nunique() == len(found.frames()["clusters"]) > 1


def test_a_fixed_k_is_honoured_with_and_without_classes():
    rng = np.random.default_rng(0)
    for matrix in (cluster_free("correlated", 600, 5, rng), planted([1, 1], 600, 5, rng)[0]):
        model, found = fit(study := study_from(matrix), k=4)
        assert set(model.predict(study.cohort)["division"]) == {1, 2, 3, 4}
        assert set(found.frames()["cluster_characteristics"]["group"]) == set("1234")


def test_overlapping_classes_are_found_among_skewed_labs_noise_and_flags():
    rng = np.random.default_rng(0)
    normal, truth = planted([1, 1, 1], 1500, 8, rng, distance=4)
    labs = normal @ (np.eye(8) + 0.3)
    labs[:, :3] = np.exp(labs[:, :3] / 3)
    matrix = np.c_[labs, 100 * rng.normal(size=(1500, 6)), rng.random((1500, 3)) < 0.4]
    matrix[rng.random(matrix.shape) < 0.05] = np.nan
    _, found = fit(study_from(matrix, kind=truth), truth="kind")
    assert found.summary["verdict"] != "none"
    assert found.summary["n_clusters"] == 3
    assert found.summary["ari_to_truth"] > 0.8
    assert 0.8 < found.summary["entropy"] < found.summary["mean_posterior"] < 1
    assert any("not used to divide patients: x8, x9" in point for point in found.trust)


def test_a_small_cohort_uses_everyone_and_scores_nobody_by_their_own_row():
    wine = load_wine()
    study = study_from(wine.data, kind=wine.target)
    products = products_of("stable_clusters", study, n_neighbors=[], truth="kind")
    summary = disclose(products["findings"], EXACT).summary
    assert (summary["verdict"], summary["cross_fitted"]) == ("overlapping", True)
    assert products["findings"].frames()["clusters"]["n"].sum() == 178

    proposals = all_proposals(products["candidates"], products["classes"])
    folds, choice, model = products["folds"], products["choice"], products["model"]
    evaluation = Evaluation(study, folds, proposals, choice, model, MapSettings(truth="kind"))
    for row, judges in enumerate(evaluation._judges.T):
        assert [row in fold.rows for fold in folds] == [f not in judges for f in range(5)]
    assert summary["ari_to_truth"] == pytest.approx(
        adjusted_rand_score(wine.target, evaluation._unseen_labels[0])
    )

    unnamed = products_of("stable_clusters", study, "model", n_neighbors=[], exclude="kind")
    pd.testing.assert_frame_equal(
        unnamed["model"].predict(study.cohort), model.predict(study.cohort)
    )


def test_a_given_split_is_kept_however_small_the_cohort():
    assert analysis_of("stable_clusters", split={"test": 0.3}).cross_fit_below == 0


def test_too_small_a_cohort_is_called_so():
    _, found = fit(study_from(planted([1, 1], 60, 5, np.random.default_rng(0), 2)[0]), folds=5)
    assert found.summary["too_few_to_tell"]
    assert "too few patients to tell" in found.answer


@pytest.mark.parametrize(
    ("shares", "n", "width"),
    [([1, 1], 500, 5), ([1] * 5, 800, 10), ([90, 5, 5], 2000, 10), ([1, 2, 3, 4], 1000, 60)],
)
def test_planted_clusters_are_found(shares, n, width):
    matrix, truth = planted(shares, n, width, np.random.default_rng(n))
    _, found = fit(study_from(matrix, kind=truth), truth="kind")
    assert found.summary["n_clusters"] == len(shares)
    assert found.summary["ari_to_truth"] > 0.97


def test_long_parallel_clusters_are_not_cut_into_pieces():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=2000)
    matrix = rng.normal(size=(2000, 6)) * [12, 1, 1, 1, 1, 1] + np.outer(truth, [0, 8, 0, 0, 0, 0])
    _, found = fit(study_from(matrix, kind=truth), truth="kind", scale="none")
    assert found.summary["n_clusters"] == 2
    assert found.summary["ari_to_truth"] > 0.97
    assert "Explained largely by x1: clusters 1, 2." in found.trust


def test_the_papers_benchmark_gives_its_ten_classes():
    study = study_of(simulated_cohort("benchmark", 20_000, seed=12))
    _, found = fit(
        study, n_neighbors=15, min_dist=0, k={"min": 9, "max": 11}, folds=2, truth="true_cluster"
    )
    assert found.summary["n_clusters"] == 10
    assert found.summary["ari_to_truth"] >= 0.95
    assert found.summary["pairwise_ari"] >= 0.90
    assert found.summary["pca_ari_to_truth"] < 0.1


def test_a_division_that_restates_sex_is_set_aside_for_the_next():
    rng = np.random.default_rng(0)
    sex = rng.choice(["F", "M"], 1000)
    matrix = rng.normal(size=(1000, 4)) + 0.4 * (sex == "F")[:, None]
    model, found = fit(study := study_from(matrix, sex=sex), scale="range")
    assert found.summary["verdict"] == "none"
    assert "Divisions that merely restate one column were set aside." in found.trust
    assert adjusted_rand_score(sex, model.predict(study.cohort)["division"]) < 0.85


def test_a_column_that_follows_real_classes_does_not_set_them_aside():
    matrix, truth = planted([1, 1], 600, 5, np.random.default_rng(0))
    _, found = fit(study_from(matrix, flag=truth, kind=truth), truth="kind")
    assert (found.summary["n_clusters"], found.summary["ari_to_truth"]) == (2, 1)


@pytest.mark.parametrize("k", [1, 2])
@pytest.mark.parametrize("kind", ["floor", "flag and dose"])
def test_a_heap_of_equal_values_is_no_class(kind, k):
    rng = np.random.default_rng(0)
    truth, severity = rng.integers(k, size=900), rng.normal(size=(900, 1))
    labs = rng.normal(size=(900, 4)) + 4 * truth[:, None] + 0.4 * severity
    heaped = heaped_columns(kind, 0.4 * severity[:, 0] + rng.normal(size=900) + 2 * truth, rng)
    _, found = fit(study_from(np.c_[labs, heaped], kind=truth), truth="kind")
    assert found.summary["n_clusters"] == k
    assert k == 1 or found.summary["ari_to_truth"] > 0.98


@pytest.mark.parametrize("seed", [0, 1])
def test_missing_values_written_as_zero_are_no_class(seed):
    rng = np.random.default_rng(seed)
    labs = 30 + 3 * (rng.normal(size=(600, 6)) + 0.7 * rng.normal(size=(600, 1)))
    labs[rng.random(600) < 0.25, :2] = 0
    labs[:, :2] *= rng.random((600, 2)) > 0.07
    assert fit(study_from(labs))[1].summary["verdict"] == "none"


def test_the_reported_fold_is_checked_for_heaps_and_restatements():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(400, 1))
    is_heap = rng.random(400) < 0.3
    heaped = np.where(is_heap, 1, rng.normal(36 + 3 * z[:, 0], 2))
    matrix = np.c_[rng.normal(size=(400, 4)) + z, heaped]
    study, settings = study_from(matrix), MapSettings(n_neighbors=[], folds=2, scale="standard")
    folds = [lay_out_fold(study, part, settings) for part in (0, 1)]
    divisions = [rng.random(400) < 0.5, is_heap]
    proposals = [
        [SimpleNamespace(k=2, row_labels=labels[fold.rows])]
        for fold, labels in zip(folds, divisions, strict=True)
    ]
    for reported in (0, 1):
        evidence = Evidence(
            study, folds, proposals, pd.DataFrame({"best_fold": [reported]}), {0: 1}
        )
        assert evidence.cuts_at_a_heap(0) == evidence.restates_one_column(0) == bool(reported)


def test_missing_values_in_correlated_labs_do_not_bring_classes_closer():
    rng = np.random.default_rng(0)
    normal, truth = planted([1, 1], 4000, 8, rng, distance=4)
    labs = normal @ (np.eye(8) + 2)
    labs, apart = (labs - labs.mean(0)) / labs.std(0), []
    for numbers in (labs, np.where(rng.random(labs.shape) < 0.1, np.nan, labs)):
        data = Observations(numbers, np.zeros((4000, 0), bool), np.zeros(0, int), np.zeros(8))
        classes = refined(from_posteriors(np.eye(2)[truth], data, "shared covariance"), data)
        apart.append(separations(classes, data, classes.probabilities(data))[0, 1])
    assert 0.9 * apart[0] < apart[1] < apart[0]


def test_the_grids_shares_of_the_error_rate_add_up_to_one(mixed):
    assert error_shares(mixed[-1].frames()["grid"]).sum() == pytest.approx(1)


def test_outcomes_and_truth_are_never_features(mixed):
    *_, model, _ = mixed
    assert set(model.space.coding.levels) == {"ward", *(f"x{i}" for i in range(8))}


def test_test_patients_do_not_influence_the_model(mixed):
    table, study, model, found = mixed
    changed = table.copy()
    changed.loc[study.rows("test"), ["x0", "x1", "ward"]] = [500.0, np.nan, "new ward"]
    other, other_found = fit(study_of(cohort_of(changed)), **MIXED)
    pd.testing.assert_frame_equal(other.predict(study.cohort), model.predict(study.cohort))
    pd.testing.assert_frame_equal(other_found.frames()["grid"], found.frames()["grid"])


def test_an_answer_does_not_depend_on_the_batch(mixed):
    _, study, model, _ = mixed
    together = model.predict(study.cohort)
    order = np.random.default_rng(0).permutation(len(together))
    shuffled = model.predict(study.cohort.take(order)).set_axis(order).sort_index()
    alone = pd.concat([model.predict(study.cohort.take(np.array([row]))) for row in range(30)])
    pd.testing.assert_frame_equal(shuffled, together, check_exact=True)
    pd.testing.assert_frame_equal(alone.reset_index(drop=True), together[:30], check_exact=True)


def test_tiny_noise_changes_no_cluster(mixed):
    table, study, model, _ = mixed
    noisy = table.assign(x0=table["x0"] + 1e-4, x3=table["x3"] - 1e-4)
    assert model.predict(cohort_of(noisy))["cluster"].equals(model.predict(study.cohort)["cluster"])


def test_strange_patients_get_a_flagged_answer(mixed):
    table, _, model, _ = mixed
    strange = table[:3].drop(columns=["died", "kind"])
    strange.loc[0, "ward"], strange.loc[1, "x2"] = "roof", 1e6
    answers = model.predict(cohort_of(strange))
    assert answers["warning"].fillna("").tolist() == [
        "unseen category",
        "far outside the training range",
        "",
    ]
    assert answers[["x", "y", "cluster", "probability"]].notna().all(axis=None)


def test_tables_agree_with_the_patients_answers(mixed):
    table, study, model, found = mixed
    test = study.rows("test")
    clusters = model.predict(study.part("test"))["cluster"].to_numpy()
    tables = found.frames()
    assert tables["clusters"]["n"].tolist() == np.bincount(clusters)[1:].tolist()
    assert np.allclose(tables["outcomes"]["rate"], table["died"][test].groupby(clusters).mean())
    assert found.summary["ari_to_truth"] == pytest.approx(
        adjusted_rand_score(table["kind"][test], clusters)
    )
    assert tables["clusters"]["jaccard"].min() > 0.9


def test_four_distinct_profiles_mark_impossible_settings():
    profiles = np.kron(np.eye(4), np.ones(6))
    study = study_from(profiles[np.arange(800) % 4], constant=1, empty=np.nan)
    model, found = fit(study, k={"min": 2, "max": 20})
    grid = found.frames()["grid"]
    assert (grid.query("k > 4 and map == 'PCA'")["ruled_out"] == "too few distinct patients").all()
    assert found.summary["n_clusters"] == 4
    assert len(model.predict(study.cohort).drop_duplicates(["x", "y", "cluster"])) == 4


def test_identical_patients_without_codes_share_a_place_and_count_in_full():
    rng = np.random.default_rng(0)
    patients = pd.DataFrame({"id": range(1200)})
    events = pd.DataFrame(
        {"id": rng.integers(600, size=3000), "code": rng.integers(100, 140, 3000)}
    )
    study = study_of(cohort_of(patients, events=events))
    model, found = fit(study, n_neighbors=[2, 15])
    assert len(model.predict(study.cohort)[600:].drop_duplicates()) == 1
    assert found.frames()["clusters"]["n"].sum() == len(study.rows("test"))


@pytest.mark.parametrize("size", [30, 1500])
def test_every_figure_is_drawn_from_disclosed_tables(size, mixed):
    study = study_of(cohort_of(mixed[0][:size]))
    model, found = fit(study, Policy(), outcomes=["died", "x7"], truth="kind")
    assert found.summary["n_clusters"] == 3 or size == 30
    public = list(figures.draw(found))
    private = list(private_figures.draw(found, study, model, pd.DataFrame()))
    for figure in public + private:
        figure.canvas.draw_without_rendering()
    assert {figure.numbers for figure in public} <= found.frames().keys()
    assert len(private) == 3


def test_the_grid_says_why_a_setting_with_low_agreement_was_ruled_out():
    grid = fit(study_from(np.random.default_rng(0).normal(size=(400, 20))))[1].frames()["grid"]
    assert "low agreement" in set(grid["ruled_out"])
    assert (grid.loc[grid["ruled_out"].isna(), "pairwise_ari"] >= 0.5).all()


def test_an_outcome_of_two_categories_gets_one_panel():
    rng = np.random.default_rng(0)
    went = rng.choice(["home", "ward"], 800, p=[0.7, 0.3])
    _, found = fit(
        study_from(planted([1, 1], 800, 4, rng)[0], went=went), Policy(), outcomes="went", k=2
    )
    drawn = {figure.name: figure.canvas for figure in figures.draw(found)}
    titles = [ax.get_title() for ax in drawn["sizes_and_outcomes"].axes]
    assert titles == ["Share of patients", "went: ward"]


def test_row_keys_find_and_order_the_distinct_rows_as_numpy_does():
    values = [-np.inf, -2.5, -1e-300, -0.0, 0.0, 1e-300, 1, 3e8, np.nan]
    matrix = np.asfortranarray(np.random.default_rng(0).choice(values, (2000, 3)))
    expected = np.unique(np.where(np.isnan(matrix), np.inf, matrix), axis=0, return_inverse=True)
    assert np.array_equal(np.unique_inverse(_row_keys(matrix))[1], expected[1])
