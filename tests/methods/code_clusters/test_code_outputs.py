"""The saved model, and what is published."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from code_analyses import Analysis, blurred, example
from cohortatlas.results.disclosure import disclose, disclose_table
from planted_codes import cohort_from, planted
from scipy import sparse
from support import study_of

from cohortatlas.methods.code_clusters import figures, private_figures
from cohortatlas.methods.code_clusters.design import DENOISING
from cohortatlas.methods.code_clusters.evaluation import evaluate
from cohortatlas.methods.code_clusters.naming import cluster_names
from cohortatlas.methods.code_clusters.profile_figures import profiles
from cohortatlas.methods.code_clusters.tables import descriptions
from cohortatlas.models import load_model, save_model


def test_findings_cover_everyone_and_name_clusters_by_their_own_codes():
    found = example().findings
    clusters = found.frames()["clusters"]
    assert clusters["n"].sum() == 2_000
    assert clusters["n"].is_monotonic_decreasing
    assert (clusters["jaccard"] > 0.9).all()
    assert set(clusters["name"].iloc[-1].split(" + ")) <= {f"C{j:04}" for j in range(12, 20)}
    assert found.summary["ari_to_truth"] == pytest.approx(example().ari())


@pytest.mark.parametrize("analysis", [example, blurred])
def test_test_patients_and_known_classes_have_no_influence(analysis):
    study, model, settings = analysis().study, analysis().model, analysis().settings
    matrix = study.cohort.codes.matrix.toarray()
    matrix[study.rows("test")] = (
        np.random.default_rng(0).random(matrix[study.rows("test")].shape) < 0.3
    )
    classes = np.resize(["a", "b"], len(matrix))
    scrambled = cohort_from(matrix, **study.cohort.table.assign(subtype=classes))
    same = {"group": settings.group, "k": settings.k}
    other = Analysis(scrambled, truth="subtype", **same).finished().model
    assert other.names == model.names
    pd.testing.assert_frame_equal(
        other.predict(study.cohort), model.predict(study.cohort), check_exact=True
    )


@pytest.mark.parametrize("analysis", [example, blurred])
def test_a_saved_model_answers_alike_alone_shuffled_and_from_a_list_of_keys(analysis, tmp_path):
    cohort = analysis().study.cohort
    save_model(analysis().model, cohort, tmp_path)
    model, everyone = load_model(tmp_path), analysis().model.predict(cohort)
    for rows in (np.array([7]), np.random.default_rng(0).permutation(len(cohort))[:300]):
        expected = everyone.iloc[rows].reset_index(drop=True)
        pd.testing.assert_frame_equal(model.predict(cohort.take(rows)), expected, check_exact=True)
        keys = [cohort.codes.take(np.array([row])).counts().index for row in rows[:5]]
        pd.testing.assert_frame_equal(model.place(keys), expected[:5], check_exact=True)


def test_an_unseen_code_is_flagged_and_changes_nothing_else():
    matrix = np.zeros((2, 101))
    matrix[:, :3] = matrix[1, 100] = 1
    answers = example().model.predict(cohort_from(matrix))
    assert answers["warning"].fillna("").tolist() == ["", "unseen code"]
    assert len(answers.drop(columns="warning").drop_duplicates()) == 1
    assert example().model.place([["local:new"]])["warning"].item() == "unseen code"


def test_patients_without_codes_share_one_place_and_count_in_full():
    coded = planted(600, 60, 2, seed=4).codes.matrix
    cohort = cohort_from(sparse.vstack([sparse.csr_array((600, 60)), coded[[0] * 100], coded]))
    analysis = Analysis(cohort).finished()
    answers = analysis.model.predict(cohort)
    assert len(answers[:600].drop_duplicates()) == len(answers[600:700].drop_duplicates()) == 1
    assert analysis.findings.frames()["clusters"]["n"][answers["cluster"][0] - 1] >= 600
    assert np.isfinite(answers[["x", "y", "probability"]]).all(axis=None)


@pytest.mark.parametrize(
    "matrix", [np.ones((100, 3)), np.eye(100)], ids=["identical", "one of a kind"]
)
def test_cohorts_with_nothing_to_find_still_get_every_figure(matrix):
    analysis = Analysis(cohort_from(matrix)).finished()
    assert analysis.findings.summary["n_clusters"] == 1
    drawn = [
        *figures.draw(disclose(analysis.findings)),
        *private_figures.draw(analysis.findings, analysis.study, analysis.model, None),
    ]
    assert {"map", "validity_indices", "map_points"} <= {figure.name for figure in drawn}


def test_a_cluster_without_test_patients_is_not_called_unstable():
    study, learned, choice = example().study, example().learned, example().choice
    matrix, test = study.cohort.codes.matrix.toarray(), study.rows("test")
    labels = choice.clusters.labels(learned.codes(study))
    matrix[test[labels[test] == 2]] = matrix[np.argmax(labels == 0)]
    study = replace(study, cohort=cohort_from(matrix, **study.cohort.table))
    maps = dict.fromkeys([DENOISING, *learned.comparisons], example().model.map)
    jaccard = evaluate(study, learned, maps, choice, example().settings).jaccard
    assert np.isnan(jaccard).tolist() == [False, False, True]


def test_no_table_gives_away_the_size_of_a_very_small_cluster():
    model, cohort = example().model, example().study.cohort
    clusters = model.predict(cohort)["cluster"].to_numpy()
    rows = np.sort(np.r_[np.flatnonzero(clusters < 3), np.flatnonzero(clusters == 3)[:6]])
    tables = descriptions(study_of(cohort.take(rows)), model, np.ones(3), "status")
    tables = {table.name: disclose_table(table).rows for table in tables}
    assert tables["clusters"]["n"].isna().tolist() == [False, True, True]
    assert set(tables["cluster_profiles"].dropna(subset="rate")["cluster"]) == {1}
    assert set(tables["cluster_profiles"].dropna(subset="training_rank")["cluster"]) == {1, 2}
    assert set(tables["synthetic_patients"]["cluster"]) == {1, 2}
    assert tables["clusters_by_group"].empty


def test_ratios_are_too_coarse_to_be_solved_for_counts():
    tables = example().findings.frames()
    for values in (tables["clusters"]["jaccard"], tables["profile_correlations"]["r"]):
        pd.testing.assert_series_equal(values, values.round(2), check_exact=True)


def test_a_code_that_most_of_a_cluster_lack_does_not_name_it_alone():
    codes = np.zeros((200, 2))
    codes[:25, 0] = codes[100:, 1] = 1
    titles, labels = pd.Series(["cold", "diabetes"]), np.repeat([0, 1], 100)
    names = cluster_names(sparse.csr_array(codes), labels, 2, titles)
    assert names == ["Few codes, often cold", "diabetes"]


def test_a_withheld_leading_code_is_still_listed_and_its_total_is_not_published():
    model, cohort = blurred().model, blurred().study.cohort
    indexed = model.clusters.indexed()
    own, rarer = sorted(indexed, key=indexed.get)[-2:]
    code, other = (model.keys[indexed[cluster]] for cluster in (own, rarer))
    both = np.flatnonzero(cohort.codes.select([code, other]).sum(axis=1) == 2)
    matrix = np.delete(cohort.codes.matrix.toarray(), both[7:], axis=0)
    study = study_of(cohort_from(matrix, status=np.resize(["a", "b"], len(matrix))))
    tables = descriptions(study, model, np.ones(model.n_clusters), "status")
    tables = {table.name: disclose_table(table).rows for table in tables}

    rows, groups = tables["cluster_profiles"], tables["group_profiles"]
    hidden = rows.loc[(rows["code"] == code) & rows["count"].isna(), "cluster"]
    assert set(hidden) == {own + 1, rarer + 1}
    assert groups.loc[groups["code"] == code, "count"].isna().all()
    assert groups.loc[groups["code"] == other, "count"].notna().all()
    [panel] = profiles(rows, "cluster", {own + 1: ""}, "").canvas.axes
    assert f"1  {code.partition(':')[2]} (withheld)" in [text.get_text() for text in panel.texts]
    synthetic = tables["synthetic_patients"].query("step == 1").set_index("cluster")
    assert (synthetic.loc[own + 1, "falls_in"] == own + 1).all()
