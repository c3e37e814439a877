import numpy as np
import pandas as pd
import pytest
from clouds import SHAPES, cluster_free, planted
from sklearn.metrics import adjusted_rand_score
from stable_fits import fit, study_from, table_of
from support import cohort_of, simulated_cohort, study_of

from cohortatlas.disclosure.policy import Policy
from cohortatlas.methods.stable_clusters.fit.evidence import error_shares
from cohortatlas.methods.stable_clusters.report import figures, private_figures
from cohortatlas.plots.figure import save_figures

pytestmark = pytest.mark.xdist_group("stable_clusters")


@pytest.fixture(scope="module")
def mixed():
    """Three clusters in numbers with gaps and a category, and an outcome that follows them."""
    rng = np.random.default_rng(3)
    matrix, truth = planted([3, 2, 1], 1500, 8, rng, distance=12)
    matrix[rng.random(matrix.shape) < 0.01] = np.nan
    ward = np.where(rng.random(1500) < 0.9, truth, 0).astype(str)
    died = (rng.random(1500) < 0.2 + 0.2 * truth).astype(int)
    table = table_of(matrix, ward=np.char.add("$ward$ ", ward), died=died, kind=truth)
    study = study_of(cohort_of(table))
    return table, study, *fit(study, outcomes=["died"], truth="kind")


def test_at_most_two_of_forty_cluster_free_cohorts_get_clusters():
    found = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        matrix = cluster_free(SHAPES[seed % 4], 1000, [2, 4, 10][seed % 3], rng)
        found.append(fit(study_from(matrix), scale="none", k={"min": 2, "max": 4})[0].n_clusters)
    assert np.sum(np.array(found) > 1) <= 2


@pytest.mark.parametrize(
    ("shares", "n", "width"),
    [([1, 1], 500, 5), ([1] * 5, 800, 10), ([90, 5, 5], 2000, 10), ([1, 2, 3, 4], 1500, 60)],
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
    _, found = fit(study, scale="none", min_dist=[0], k={"min": 9, "max": 11}, truth="true_cluster")
    assert found.summary["n_clusters"] == 10
    assert found.summary["ari_to_truth"] >= 0.95
    assert found.summary["pairwise_ari"] >= 0.90
    assert found.summary["pca_ari_to_truth"] < 0.1


def test_two_sexes_are_not_two_clusters_and_the_note_says_why():
    rng = np.random.default_rng(0)
    study = study_from(rng.normal(size=(1000, 4)), sex=rng.choice(["F", "M"], 1000))
    model, found = fit(study)
    assert found.summary["n_clusters"] == 1
    assert "Parts of that division merely restate sex." in found.trust
    assert found.answer.endswith("largely a matter of sex.")
    answers = model.predict(study.cohort)
    assert (answers["cluster"] == 1).all()
    assert answers["x"].std() > 0


def test_a_split_by_what_is_missing_is_noted():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(1500, 6))
    matrix[rng.random(1500) < 0.4, 1:] = np.nan
    _, found = fit(study_from(matrix * [0.1, 1, 1, 1, 1, 1]), scale="none", min_dist=[0])
    assert found.summary["n_clusters"] == 1
    assert any("which values are missing" in point for point in found.trust)


def test_the_grids_shares_of_the_error_rate_add_up_to_one(mixed):
    grid = mixed[-1].frames()["grid"]
    assert error_shares(grid).groupby(grid["map"]).sum().tolist() == pytest.approx([0.5, 0.5])


def test_outcomes_and_truth_are_never_features(mixed):
    *_, model, _ = mixed
    assert set(model.space.coding.levels) == {"ward", *(f"x{i}" for i in range(8))}


def test_test_patients_do_not_influence_the_model(mixed):
    table, study, model, found = mixed
    changed = table.copy()
    changed.loc[study.rows("test"), ["x0", "x1", "ward"]] = [500.0, np.nan, "new ward"]
    other, other_found = fit(study_of(cohort_of(changed)), outcomes=["died"], truth="kind")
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
    assert (grid.loc[grid["k"] > 4, "ruled_out"] == "too few distinct patients").all()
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
def test_every_figure_is_drawn_from_disclosed_tables(size, mixed, tmp_path):
    study = study_of(cohort_of(mixed[0][:size]))
    model, found = fit(study, Policy(), outcomes=["died", "x7"], truth="kind")
    assert found.summary["n_clusters"] == (1 if size == 30 else 3)
    public = save_figures(figures.draw(found), tmp_path, dpi=50, simulated=True)
    private = private_figures.draw(found, study, model, pd.DataFrame())
    assert {caption.table for caption in public} <= found.frames().keys()
    assert len(save_figures(private, tmp_path, dpi=50, simulated=True)) == 3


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
