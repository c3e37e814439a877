"""The saved model, and what is published."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from code_analyses import QUICK, Analysis, continuum, example
from matplotlib.text import Text
from planted_codes import cohort_from, planted
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier
from support import ROOT, products_of, study_of

from cohortatlas.describe.findings import printed
from cohortatlas.disclosure.findings import complete, disclose
from cohortatlas.disclosure.policy import Policy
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


@pytest.mark.parametrize("analysis", [example, continuum])
def test_test_patients_and_known_classes_have_no_influence(analysis):
    study, model, settings = analysis().study, analysis().model, analysis().settings
    matrix = study.cohort.codes.matrix.toarray()
    matrix[study.rows("test")] = (
        np.random.default_rng(0).random(matrix[study.rows("test")].shape) < 0.3
    )
    classes = np.resize(["a", "b"], len(matrix))
    scrambled = cohort_from(matrix, **study.cohort.table.assign(subtype=classes))
    same = {"group": settings.group, "k": settings.k}
    other = Analysis(scrambled, "model", truth="subtype", **same).model
    assert other.names == model.names
    pd.testing.assert_frame_equal(
        other.predict(study.cohort), model.predict(study.cohort), check_exact=True
    )


@pytest.mark.parametrize("analysis", [example, continuum])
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
    assert analysis.findings.frames()["clusters"]["n"][answers["division"][0] - 1] >= 600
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
    jaccard = evaluate(
        study, representations, example().maps, choice, example().model.map, example().settings
    ).jaccard
    assert np.isnan(jaccard).tolist() == [False, False, True]


def test_stability_falls_when_a_refit_chooses_another_k():
    analysis, clusters = example(), example().choice.clusters
    merged = replace(clusters, mixture=clusters.mixture.merged(1, 2))
    choice = replace(analysis.choice, refits=[merged])
    made = (analysis.representations, analysis.maps, choice, analysis.model.map, analysis.settings)
    sizes = clusters.mixture.sizes
    expected = [1, sizes[1] / sizes[1:].sum(), 0]
    assert evaluate(analysis.study, *made).jaccard == pytest.approx(expected, abs=0.08)


def test_a_continuum_is_one_cluster_whose_strata_are_still_drawn_and_described():
    analysis = continuum()
    found, answers = complete(analysis.findings), analysis.model.predict(analysis.study.cohort)
    assert (found.summary["verdict"], found.summary["n_clusters"]) == ("none", 1)
    assert set(answers["cluster"]) == {1}
    assert found.frames()["clusters"]["n"].tolist() == np.bincount(answers["division"])[1:].tolist()
    assert answers["division"].nunique() > 1
    assert "strata of a continuum" in found.answer
    assert "strata of a continuum" in next(figures.draw(found)).caption


def test_confirmed_clusters_are_the_division():
    answers = example().model.predict(example().study.cohort)
    assert example().findings.summary["verdict"] == "separated"
    assert answers["cluster"].equals(answers["division"])


@pytest.mark.parametrize("analysis", [example, continuum])
def test_typed_patients_are_drawn_among_the_cluster_that_they_are_given(analysis):
    model, rng = analysis().model, np.random.default_rng(0)
    typed = model.place([rng.choice(model.keys[:30], rng.integers(5)) for _ in range(200)])
    past = model.predict(analysis().study.part("train"))
    nearby = KNeighborsClassifier(5).fit(past[["x", "y"]], past["division"])
    assert nearby.score(typed[["x", "y"]], typed["division"]) >= 0.95


def test_a_format_1_model_with_index_codes_gives_each_patient_their_rarest():
    model = load_model(ROOT / "tests/saved_models/format_1/code_clusters/model")
    indexed = replace(model, clusters=replace(model.clusters, index_codes=np.array([2, -1, 0])))
    common, other, rare = (model.keys[column] for column in model.clusters.columns[:3])
    answers = indexed.place([[common], [common, rare], [other], []])
    assert list(answers) == ["x", "y", "cluster", "probability", "warning"]
    assert answers["cluster"].tolist() == [3, 1, 2, 2]
    assert (answers["probability"] == 1).all()


def names_of(chances, titles):
    """Of clusters of 100 patients, who have each code in exactly these shares."""
    codes = np.vstack([np.arange(100)[:, None] < 100 * np.array(row) for row in chances])
    labels = np.repeat(np.arange(len(chances)), 100)
    return cluster_names(sparse.csr_array(codes * 1.0), labels, len(chances), titles)


def test_few_codes_is_said_only_of_patients_who_have_few():
    assert names_of([[0.25, 0], [0, 1]], ["cold", "gout"]) == ["Few codes, often cold", "gout"]
    equally_many = [[0.1] * 9 + [0], [0] * 9 + [1]]
    assert names_of(equally_many, list("abcdefghij")) == ["Assorted codes", "j"]


def test_names_are_short_and_tell_alike_clusters_apart():
    titles = [
        "I10 Essential (primary) hypertension",
        "E78 Disorders of lipoprotein metabolism",
        "gout",
    ]
    assert names_of([[0, 0, 0], [0, 0, 0], [1, 0.9, 0], [1, 0.9, 0.3]], titles) == [
        "Few codes",
        "Few codes (2)",
        "I10 Essential hypertension + E78 Disorders of lipoprotein…",
        "I10 Essential hypertension, often gout",
    ]


def test_telling_twins_apart_does_not_take_a_third_clusters_name():
    titles = [letter * 25 for letter in "abcd"]
    chances = [[1, 0.8, 0.7, 0.55], [1, 0.8, 0, 0], [1, 0, 0.8, 0], *[[0, 0, 0, 0]] * 6]
    initials = [name[::28] for name in names_of(chances, titles)[:3]]
    assert initials == ["ad", "ab", "ac"]


def test_a_code_that_all_of_a_cluster_have_leads_its_profile_with_its_bound():
    found = disclose(with_frequent_visitor(), Policy())
    rows = found.frames()["cluster_profiles"].query("cluster == 1")
    [panel] = profiles(rows, "cluster", {1: ""}, "").canvas.axes
    texts = [text.get_text() for text in panel.texts]
    assert texts[texts.index("1  C0059") + 1] in (">95%", ">96%", ">97%", ">98%", ">99%")


@cache
def with_frequent_visitor():
    """One person has 40 visits, all in training, with codes C0060 to C0064 and a group to themself."""
    others = planted(700, 60, 2, seed=4)
    codes = others.codes.matrix.toarray()
    codes[:, 59] = others.table["subtype"] == "0"
    matrix = sparse.block_diag([sparse.csr_array(codes), np.ones((40, 5))]).toarray()
    # Visits with the same codes would count once.
    matrix[np.arange(700, 740), np.arange(19, 59)] = 1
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
