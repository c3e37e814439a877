from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from planted_codes import cohort_from, planted
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score
from support import simulated_cohort, study_of

from cohortatlas.cohort.undersample import balanced_training_rows
from cohortatlas.errors import InputError
from cohortatlas.methods.code_clusters import figures, private_figures
from cohortatlas.methods.code_clusters.choice import choose
from cohortatlas.methods.code_clusters.design import DENOISING
from cohortatlas.methods.code_clusters.evaluation import evaluate
from cohortatlas.methods.code_clusters.findings import findings
from cohortatlas.methods.code_clusters.layout import lay_out
from cohortatlas.methods.code_clusters.learning import learn
from cohortatlas.methods.code_clusters.naming import build_model, cluster_names
from cohortatlas.methods.code_clusters.refits import Refits
from cohortatlas.methods.code_clusters.settings import MethodSettings
from cohortatlas.methods.code_clusters.tables import descriptions
from cohortatlas.models import load_model, save_model
from cohortatlas.results.disclosure import disclose, disclose_table

QUICK = {
    "noise": "salt_and_pepper", "noise_level": 10, "latent_size": 10, "repeats": 1, "map_sample": 100,
    "k": {"max": 8},
}  # fmt: skip


class Analysis:
    def __init__(self, cohort, **settings):
        self.settings = settings = MethodSettings(**QUICK | settings)
        self.study = study = study_of(cohort, group=settings.group)
        self.learned = learn(study, balanced_training_rows(study, settings.group), settings)
        self.choice = choose(study, self.learned, settings)

    def finished(self):
        study, learned, choice, settings = self.study, self.learned, self.choice, self.settings
        maps = lay_out(study, learned, settings)
        self.model = build_model(study, len(learned.keys), maps[DENOISING], choice.clusters)
        evaluation = evaluate(study, learned, maps, choice, settings)
        self.findings = findings(study, learned, choice, self.model, evaluation, settings)
        return self

    def ari(self):
        test = self.study.rows("test")
        labels = self.choice.clusters.labels(self.learned.codes(self.study)[test])
        return adjusted_rand_score(self.study.cohort.labels("subtype").codes[test], labels)


@cache
def example():
    return Analysis(planted(2_000, 100, 3, seed=1), group="status", truth="subtype").finished()


@pytest.mark.parametrize(
    ("n", "n_codes", "k", "group", "shape"),
    [
        (2_000, 5_000, 7, None, {}),
        (2_000, 200, 3, "status", {"healthy": True, "use": 0}),
        (3_000, 200, 4, None, {"pairs": 2, "background": 12, "use": 0.9}),
        (2_500, 300, 5, "status", {"use_everywhere": True, "use": 0.4}),
    ],
)
def test_planted_subtypes_are_found(n, n_codes, k, group, shape):
    analysis = Analysis(planted(n, n_codes, k, seed=100 + k, **shape), group=group)
    assert analysis.choice.k == k
    assert analysis.ari() >= 0.85


@pytest.mark.parametrize("use", [0, 0.5, 1])
def test_independent_codes_give_no_clusters_however_much_use_varies(use):
    assert Analysis(planted(2_500, 200, 1, seed=3, healthy=True, use=use)).choice.k == 1


def test_the_chronic_cohort_has_its_insulin_oral_drug_and_pregnancy_subtypes():
    cohort = simulated_cohort("chronic", 20_000)
    analysis = Analysis(cohort, group="status", max_codes=200)
    labels = analysis.choice.clusters.labels(analysis.learned.codes(analysis.study))
    table = pd.crosstab(cohort.labels("true_subtype"), labels)
    assert table.shape == (6, 6)
    assert table.idxmax(axis=1).is_unique
    assert (table.max(axis=1) / table.sum(axis=1) > 0.8).all()


def test_the_user_can_fix_k_and_the_algorithm_and_leave_out_refinement():
    analysis = Analysis(
        planted(1_000, 100, 4, seed=2), k=4, algorithm="ward", refine=False
    ).finished()
    assert (analysis.choice.k, analysis.choice.algorithm) == (4, "ward")
    assert "nearest latent centre" in analysis.findings.methods
    assert analysis.ari() >= 0.85


def test_findings_cover_everyone_and_name_clusters_by_their_own_codes():
    found = example().findings
    clusters = found.frames()["clusters"]
    assert clusters["n"].sum() == 2_000
    assert clusters["n"].is_monotonic_decreasing
    assert (clusters["jaccard"] > 0.9).all()
    assert set(clusters["name"].iloc[-1].split(" + ")) <= {f"C{j:04}" for j in range(12, 20)}
    assert found.summary["ari_to_truth"] == pytest.approx(example().ari())


def test_test_patients_have_no_influence():
    study, matrix = example().study, example().study.cohort.codes.matrix.toarray()
    matrix[study.rows("test")] = (
        np.random.default_rng(0).random(matrix[study.rows("test")].shape) < 0.3
    )
    scrambled = cohort_from(matrix, **study.cohort.table)
    other = Analysis(scrambled, group="status").finished().model
    assert other.names == example().model.names
    pd.testing.assert_frame_equal(
        other.predict(study.cohort), example().model.predict(study.cohort), check_exact=True
    )


def test_a_saved_model_answers_alike_alone_shuffled_and_from_a_list_of_keys(tmp_path):
    cohort = example().study.cohort
    save_model(example().model, cohort, tmp_path)
    model, everyone = load_model(tmp_path), example().model.predict(cohort)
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


def test_four_profiles_with_k_up_to_20_mark_the_impossible_and_go_on():
    cohort = cohort_from(np.kron(np.eye(4), np.ones((150, 5))))
    analysis = Analysis(cohort, k={"max": 20}).finished()
    evidence = analysis.choice.evidence.set_index("k")
    assert analysis.choice.k == 4
    assert (evidence.loc[5:, "ruled_out"] == "too few profiles").all()
    with pytest.raises(InputError, match="too few different sets of codes"):
        Analysis(cohort, k=6)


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


def test_too_few_patients_are_refused_with_the_remedy():
    with pytest.raises(InputError, match="at least 50 training patients"):
        Analysis(planted(30, 30, 2, seed=1))
    matrix = planted(300, 30, 2, seed=1).codes.matrix
    with pytest.raises(InputError, match="under `classes`"):
        Analysis(cohort_from(matrix, status=["a"] * 297 + ["b"] * 3), group="status")


def test_subtypes_marked_only_by_a_diagnosis_and_its_drug_are_found():
    rng = np.random.default_rng(0)
    subtype = rng.integers(6, size=2_000)
    chances = np.hstack([np.kron(np.eye(6), [0.95, 0.95]), np.full((6, 40), 0.04)])
    matrix = rng.random((2_000, 52)) < chances[subtype]
    analysis = Analysis(cohort_from(matrix, subtype=subtype.astype(str)))
    assert analysis.choice.k == 6
    assert analysis.ari() >= 0.85


@pytest.mark.parametrize(("dissolved", "expected"), [({3}, 2), ({2}, 3), ({2, 3}, 3)])
def test_a_k_that_refits_lose_is_ruled_out_unless_all_are(monkeypatch, dissolved, expected):
    def jaccard(refits, labels, k):
        return np.r_[np.ones(k - 1), 0.4 if k in dissolved else 0.6]

    analysis = example()
    monkeypatch.setattr(Refits, "jaccard", jaccard)
    assert choose(analysis.study, analysis.learned, MethodSettings(k={"max": 3})).k == expected


@pytest.mark.parametrize(("dissolved", "expected"), [([0, 1, 1, 1], 5), ([0, 1, 1, 2], 2)])
def test_a_cluster_that_dissolves_does_not_cost_several_that_last(monkeypatch, dissolved, expected):
    def jaccard(refits, labels, k):
        return np.where(np.arange(k) < dissolved[k - 2], 0.4, 0.9)

    monkeypatch.setattr(Refits, "jaccard", jaccard)
    assert Analysis(planted(1_500, 100, 5, seed=2), k={"max": 5}).choice.k == expected


def test_a_cluster_that_a_refit_finds_at_the_next_k_is_stable():
    labels = np.repeat([0, 1], 50)
    copies = np.arange(100) < 2
    refit = {2: copies.astype(int), 3: np.where(copies, 2, labels), 5: labels}
    assert Refits([refit]).jaccard(labels, 2).tolist() == [48 / 50, 1]


def test_a_range_above_the_true_k_is_not_reported_as_one_population():
    found = Analysis(planted(1_000, 60, 2, seed=4), k={"min": 6, "max": 7}).finished().findings
    assert found.summary["n_clusters"] == 1
    assert "There may be fewer" in found.answer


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
    assert set(tables["synthetic_patients"]["cluster"]) == {1}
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


@cache
def blurred():
    """Six graded traits each drive one code strongly and five weakly, so there are no borders."""
    rng = np.random.default_rng(0)
    traits = np.repeat(rng.normal(size=(6_000, 6)), 6, axis=1)
    matrix = np.tile([1.5] + [0.6] * 5, 6) * traits + rng.normal(size=traits.shape) > 1.5
    return Analysis(cohort_from(matrix), k={"max": 7}).finished()


def test_a_blurred_mixture_gives_way_to_index_codes_and_the_report_says_so():
    analysis = blurred()
    assert analysis.findings.summary["by_index_codes"]
    assert "not natural kinds" in " ".join(analysis.findings.trust)
    leading = {name.split(" + ")[0] for name in analysis.model.names}
    assert len(leading & {f"C{j:04}" for j in range(0, 36, 6)}) == analysis.choice.k - 1 >= 4


def test_clear_subtypes_keep_the_mixture_and_so_can_the_user():
    assert not example().choice.is_indexed
    settings = blurred().settings.model_copy(update={"index_codes": False})
    choice = choose(blurred().study, blurred().learned, settings)
    assert choice.k > 1
    assert not choice.is_indexed


def test_a_saved_model_keeps_its_index_codes(tmp_path):
    model, cohort = blurred().model, blurred().study.cohort
    save_model(model, cohort, tmp_path)
    pd.testing.assert_frame_equal(load_model(tmp_path).predict(cohort), model.predict(cohort))


def test_milder_and_graver_patients_of_one_subtype_stay_together():
    rng = np.random.default_rng(0)
    subtype = rng.integers(3, size=5_000)
    severity = rng.normal(0.4, 0.9, (5_000, 1))
    own = np.repeat(np.eye(3), 10, axis=1)[subtype] * expit(severity)
    background = -np.expm1(-rng.gamma(2, 0.04, (5_000, 1))) * np.ones(80)
    matrix = rng.random((5_000, 110)) < np.hstack([own, background])
    analysis = Analysis(cohort_from(matrix, subtype=subtype.astype(str)))
    assert analysis.choice.k == 3
    assert analysis.ari() >= 0.85


def test_a_small_subtype_is_not_lost_among_many_with_long_signatures():
    analysis = Analysis(
        planted(2_200, 600, 9, seed=5, signature=20, shared=0, background=2, healthy=True),
        k={"max": 11},
    )
    assert analysis.choice.k == 9
    assert analysis.ari() >= 0.85


def test_a_small_subtype_does_not_pass_for_heavy_users_where_use_does_not_vary():
    rng = np.random.default_rng(3)
    subtype = rng.choice(4, 2_500, p=[0.3, 0.33, 0.33, 0.04])
    chances = np.hstack([np.kron(np.eye(4)[:, 1:], np.full(10, 0.55)), np.zeros((4, 170))]) + 0.04
    matrix = rng.random((2_500, 200)) < chances[subtype]
    assert Analysis(cohort_from(matrix, subtype=subtype.astype(str))).choice.k == 4
