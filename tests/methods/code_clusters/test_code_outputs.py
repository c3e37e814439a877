"""The saved model, and what is published."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from code_analyses import QUICK, Analysis, blurred, example
from matplotlib.text import Text
from planted_codes import cohort_from, planted
from scipy import sparse
from support import products_of, study_of

from cohortatlas.describe.findings import printed
from cohortatlas.disclosure.findings import complete, disclose
from cohortatlas.disclosure.policy import Policy
from cohortatlas.methods.code_clusters.fit.evidence import Refits
from cohortatlas.methods.code_clusters.fit.naming import cluster_names
from cohortatlas.methods.code_clusters.report import figures, private_figures
from cohortatlas.methods.code_clusters.report.evaluation import evaluate
from cohortatlas.methods.code_clusters.report.profile_figures import profiles
from cohortatlas.methods.code_clusters.report.profiles import Partition
from cohortatlas.models import load_model, save_model


def test_findings_cover_everyone_and_name_clusters_by_their_own_codes():
    found = complete(example().findings)
    clusters = found.frames()["clusters"]
    assert clusters["n"].sum() == 2_000
    assert clusters["n"].is_monotonic_decreasing
    assert (clusters["jaccard"] > 0.9).all()
    assert set(clusters["name"].iloc[-1].split(" + ")) <= {f"C{j:04}" for j in range(12, 20)}
    assert found.summary["cluster_names"] == example().model.names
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
    other = Analysis(scrambled, truth="subtype", **same).model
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
    analysis = Analysis(cohort, until="findings")
    answers = analysis.model.predict(cohort)
    assert len(answers[:600].drop_duplicates()) == len(answers[600:700].drop_duplicates()) == 1
    assert analysis.findings.frames()["clusters"]["n"][answers["cluster"][0] - 1] >= 600
    assert np.isfinite(answers[["x", "y", "probability"]]).all(axis=None)


@pytest.mark.parametrize(
    "matrix", [np.ones((100, 3)), np.eye(100)], ids=["identical", "one of a kind"]
)
def test_cohorts_with_nothing_to_find_still_get_every_figure(matrix):
    analysis = Analysis(cohort_from(matrix), until="findings")
    assert analysis.findings.summary["n_clusters"] == 1
    drawn = [
        *figures.draw(disclose(analysis.findings, Policy())),
        *private_figures.draw(complete(analysis.findings), analysis.study, analysis.model, None),
    ]
    assert {"map", "validity_indices", "map_points"} <= {figure.name for figure in drawn}


def test_a_cluster_without_test_patients_is_not_called_unstable():
    study, representations, choice = example().study, example().representations, example().choice
    matrix, test = study.cohort.codes.matrix.toarray(), study.rows("test")
    labels = choice.clusters.labels(representations.codes(study))
    matrix[test[labels[test] == 2]] = matrix[np.argmax(labels == 0)]
    study = replace(study, cohort=cohort_from(matrix, **study.cohort.table))
    jaccard = evaluate(study, representations, example().maps, choice, example().settings).jaccard
    assert np.isnan(jaccard).tolist() == [False, False, True]


def test_reported_stability_is_with_the_partner_at_the_same_k(monkeypatch):
    analysis = example()
    test = analysis.representations.codes(analysis.study)[analysis.study.rows("test")]
    labels = analysis.choice.clusters.labels(test)
    refits = Refits([{3: np.minimum(labels, 1), 4: labels}])
    monkeypatch.setattr(Refits, "of", lambda *_: refits)
    made = (analysis.representations, analysis.maps, analysis.choice, analysis.settings)
    sizes = np.bincount(labels)
    assert refits.recovery(labels, 3).tolist() == [1, 1, 1]
    assert evaluate(analysis.study, *made).jaccard == pytest.approx(
        [1, sizes[1] / sizes[1:].sum(), 0]
    )


def test_a_code_that_most_of_a_cluster_lack_does_not_name_it_alone():
    codes = np.zeros((200, 2))
    codes[:25, 0] = codes[100:, 1] = 1
    titles, labels = [["cold", "diabetes"]] * 2, np.repeat([0, 1], 100)
    names = cluster_names(sparse.csr_array(codes), labels, titles)
    assert names == ["Few codes, often cold", "diabetes"]


def test_a_code_that_all_of_a_cluster_have_leads_its_profile_with_its_bound():
    model, found = blurred().model, disclose(blurred().findings, Policy())
    cluster = int(np.argmax(model.clusters.index_codes >= 0))
    code = model.keys[model.clusters.columns[model.clusters.index_codes[cluster]]]
    [panel] = profiles(
        found.frames()["cluster_profiles"], "cluster", {cluster + 1: ""}, ""
    ).canvas.axes
    texts = [text.get_text() for text in panel.texts]
    assert texts[texts.index(f"1  {code.partition(':')[2]}") + 1] in (">98%", ">99%")
    synthetic = found.frames()["synthetic_patients"].query("step == 1").set_index("cluster")
    assert (synthetic.loc[cluster + 1, "falls_in"] == cluster + 1).all()


@cache
def with_frequent_visitor():
    """One person has 40 visits, all in training, with codes C0060 to C0064 and a group to themself."""
    others = planted(700, 60, 2, seed=4)
    matrix = sparse.block_diag([others.codes.matrix, np.ones((40, 5))])
    status = [*others.table["subtype"], *["transplant"] * 40]
    cohort = cohort_from(matrix, status=status)
    person = cohort.identity["person"].mask(np.arange(740) >= 700, "700")
    cohort = replace(cohort, identity=cohort.identity.assign(person=person))
    study = study_of(cohort, group="status")
    study = replace(study, split=np.where(np.arange(740) >= 700, 0, study.split))
    return products_of("code_clusters", study, **QUICK | {"group": "status", "k": 3})["findings"]


def words_of(found):
    parts = [found.answer, found.methods, *found.trust, str(found.summary)]
    parts += [table.caption + printed(table.rows).to_csv() for table in found.tables]
    for figure in figures.draw(found):
        parts += [figure.caption, *(text.get_text() for text in figure.canvas.findobj(Text))]
    return "\n".join(parts)


def test_one_person_with_many_visits_is_never_named():
    private, public = complete(with_frequent_visitor()), disclose(with_frequent_visitor(), Policy())
    assert "C006" in private.answer
    assert "transplant" in set(private.frames()["clusters_by_group"]["group"])
    assert not re.search("C006|transplant|\ue000", words_of(public))
    assert "740 visits" in public.answer
    tables = public.frames()
    assert printed(tables["clusters"])["n"].iloc[1] == "≤10 people"
    for name in ("cluster_profiles", "synthetic_patients"):
        assert set(tables[name]["cluster"]) == {1, 3}


def test_a_larger_threshold_hides_more():
    usual, strict = (disclose(example().findings, Policy(threshold=n)) for n in (11, 100))
    assert usual.summary["cluster_names"] == example().model.names
    assert "C00" not in strict.summary["cluster_names"][2]
    for name, column in (
        ("clusters", "n"),
        ("cluster_profiles", "count"),
        ("synthetic_patients", "x"),
    ):
        assert 0 < strict.frames()[name][column].count() < usual.frames()[name][column].count()


def test_people_behind_a_profile_match_a_count_by_hand():
    rng = np.random.default_rng(0)
    matrix, people = rng.random((300, 4)) < [0, 0.2, 0.9, 1], rng.integers(80, size=300)
    labels = rng.integers(2, size=300)
    parts = Partition("cluster", [1, 2], np.ones(2), labels, sparse.csr_array(matrix * 1.0), people)
    visits = pd.DataFrame(matrix[labels == 1]).groupby(people[labels == 1])
    assert parts.people_with_code[1].tolist() == visits.any().sum().tolist()
    assert parts.people_without_code(labels == 1).tolist() == (~visits.all()).sum().tolist()
