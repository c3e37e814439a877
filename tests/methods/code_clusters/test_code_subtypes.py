"""Which clusters are found."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from code_analyses import Analysis, blocks, drawn
from planted_codes import cohort_from, planted
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score
from support import simulated_cohort

from cohortatlas.disclosure.findings import complete
from cohortatlas.errors import InputError
from cohortatlas.methods.code_clusters.fit.candidates import distinctness
from cohortatlas.methods.code_clusters.fit.conditions import modelled_columns
from cohortatlas.methods.code_clusters.fit.refinement import CodeSets, smallest_good_k
from cohortatlas.methods.code_clusters.fit.traits import Traits
from cohortatlas.methods.code_clusters.mixture import USE_WEIGHTS, Mixture


@pytest.mark.parametrize(
    ("n", "n_codes", "k", "group", "shape"),
    [
        (1_200, 5_000, 5, None, {}),
        (1_500, 100, 3, "status", {"healthy": True, "use": 0}),
        (3_000, 200, 4, None, {"pairs": 2, "background": 12, "use": 0.9}),
        (1_800, 120, 5, "status", {"use_everywhere": True, "use": 0.4}),
    ],
)
def test_planted_subtypes_are_found(n, n_codes, k, group, shape):
    analysis = Analysis(
        planted(n, n_codes, k, seed=100 + k, **shape), group=group, k={"max": k + 1}
    )
    assert analysis.n_clusters == k
    assert analysis.ari() >= 0.85


@pytest.mark.parametrize(("use", "uncoded"), [(0, 0), (1, 0), (0.5, 700)])
def test_independent_codes_give_no_clusters_however_much_use_varies(use, uncoded):
    coded = planted(1_000, 100, 1, seed=3, healthy=True, use=use).codes.matrix
    cohort = cohort_from(sparse.vstack([coded, sparse.csr_array((uncoded, 100))]))
    choice = Analysis(cohort, k={"max": 3}).choice
    assert (choice.support.verdict, choice.support.too_few) == ("none", False)
    assert choice.k > 1


@pytest.mark.parametrize("seed", [1, 2])
def test_two_four_code_subtypes_are_found_among_600_patients(seed):
    analysis = Analysis(drawn(*blocks(600, 2, 4, 0.8, seed)), repeats=3, k={"max": 3})
    assert (analysis.choice.support.verdict, analysis.n_clusters) == ("separated", 2)
    assert analysis.ari() >= 0.9


def test_weak_subtypes_overlap_and_a_small_cohort_is_too_few_to_tell():
    support = Analysis(drawn(*blocks(1_500, 2, 8, 0.22)), k={"max": 3}).choice.support
    assert support.verdict == "overlapping"
    assert Analysis(drawn(*blocks(120, 2, 4, 0.15)), k={"max": 3}).choice.support.too_few


def test_subtypes_that_differ_mildly_in_many_codes_are_found():
    chances, subtype, rng = blocks(1_500, 2, 14, 0.4)
    chances[:, :28] += 0.29
    analysis = Analysis(drawn(chances, subtype, rng), k={"max": 3})
    assert analysis.n_clusters == 2
    assert analysis.ari() >= 0.85


def in_two_systems(codes):
    half = codes.shape[0] // 2
    cohort = cohort_from(sparse.block_diag([codes[:half], codes[half:]]))
    systems = np.repeat(["icd10cm", "icd9cm"], codes.shape[1])
    vocabulary = cohort.codes.vocabulary.assign(system=systems)
    return replace(cohort, codes=replace(cohort.codes, vocabulary=vocabulary))


def test_one_population_in_two_code_systems_is_one_population_and_the_cause_is_named():
    codes = planted(1_200, 50, 1, seed=7, healthy=True).codes.matrix
    found = complete(Analysis(in_two_systems(codes), "findings", k={"max": 4}).findings)
    assert found.summary["verdict"] == "none"
    assert all(words in found.answer for words in ("icd9cm", "icd10cm", "code system itself"))


def test_a_division_that_changes_with_group_is_not_reported_as_stable():
    rng = np.random.default_rng(0)
    liking = rng.gamma(0.4, size=(2_000, 10)).repeat(6, axis=1) / np.tile(np.arange(1, 7), 10)
    tickets = rng.exponential(size=liking.shape) / liking
    three_each = tickets <= np.sort(tickets)[:, [2]]
    readmitted = rng.random(2_000) < 0.1 + 0.3 * three_each[:, 0]
    cohort = cohort_from(three_each, readmitted=readmitted.astype(str))
    both = [
        Analysis(cohort, group=group, repeats=2, k={"max": 6}) for group in (None, "readmitted")
    ]
    labels = [a.choice.clusters.labels(a.representations.codes(a.study)) for a in both]
    assert max(a.choice.support.agreement for a in both) < adjusted_rand_score(*labels) + 0.2


def test_a_condition_that_cuts_across_subtypes_counts_once():
    chances, subtype, rng = blocks(1_500, 3, 4, 0.8)
    chances[:, -4:] = np.where(rng.random((1_500, 1)) < 0.3, 0.85, 0.01)
    cohort = drawn(chances, subtype, rng)
    assert modelled_columns(cohort.codes.matrix).tolist() == list(range(49))
    assert Analysis(cohort, k={"max": 6}).n_clusters == 3


def test_the_smallest_k_within_a_standard_error_of_the_best_is_chosen():
    noise = np.tile([-1.0, 1.0], 50)
    assert smallest_good_k({2: noise + 0.8, 3: noise + 0.95, 4: np.ones(100)}) == 3


def test_graded_traits_are_recovered_and_their_likelihoods_sum_to_one():
    rng = np.random.default_rng(0)
    trait, slopes = rng.normal(size=(4_000, 1)), np.array([1, 1, 1, 0, 0, 0, -1, -1])
    matrix = rng.random((4_000, 8)) < -np.expm1(-np.exp(slopes * trait - 1))
    codes = sparse.csr_array(matrix, dtype=np.float32)
    halves = Mixture.from_labels(codes, (trait[:, 0] > 0) * 1, np.zeros(8))
    traits = Traits.fit(CodeSets.of(codes[matrix.any(axis=1)]), halves)
    loadings = traits.coefficients[:, 2]
    assert loadings * np.sign(loadings[0]) == pytest.approx(slopes, abs=0.25)
    every = sparse.csr_array(np.arange(256)[:, None] >> np.arange(8) & 1, dtype=np.float32)
    assert np.exp(traits.log_likelihoods(every)).sum() == pytest.approx(1, abs=1e-4)


def test_a_fixed_k_is_honoured_where_there_is_nothing_to_find():
    analysis = Analysis(planted(800, 60, 1, seed=3, healthy=True), "findings", k=4)
    found = complete(analysis.findings)
    assert "with k fixed at 4" in found.answer
    assert any(point.startswith("Unstable") and ": strat" in point for point in found.trust)
    answers = analysis.model.predict(analysis.study.cohort)
    assert (set(answers["cluster"]), set(answers["division"])) == ({1}, {1, 2, 3, 4})


def test_the_chronic_cohort_has_its_insulin_oral_drug_and_pregnancy_subtypes():
    cohort = simulated_cohort("chronic", 20_000)
    analysis = Analysis(cohort, group="status", max_codes=200, sample=8_000)
    labels = analysis.choice.clusters.labels(analysis.representations.codes(analysis.study))
    table = pd.crosstab(cohort.labels("true_subtype"), labels)
    assert table.shape == (6, 6)
    assert table.idxmax(axis=1).is_unique
    assert (table.max(axis=1) / table.sum(axis=1) > 0.8).all()


def test_the_user_can_fix_k_and_the_algorithm_and_leave_out_refinement():
    analysis = Analysis(
        planted(1_000, 100, 4, seed=2), k=4, algorithm="ward", refine=False, until="findings"
    )
    assert (analysis.choice.k, analysis.choice.algorithm) == (4, "ward")
    assert "nearest latent centre" in analysis.findings.methods
    assert analysis.ari() >= 0.85


def test_four_profiles_with_k_up_to_20_mark_the_impossible_and_go_on():
    cohort = cohort_from(np.kron(np.eye(4), np.ones((150, 5))))
    analysis = Analysis(cohort, k={"max": 20}, until="findings")
    evidence = analysis.choice.division.evidence.set_index("k")
    assert analysis.n_clusters == 4
    assert (evidence.loc[5:, "ruled_out"] == "too few profiles").all()
    with pytest.raises(InputError, match="too few different sets of codes"):
        Analysis(cohort, k=6)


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
    assert analysis.n_clusters == 6
    assert analysis.ari() >= 0.85


def test_subtypes_of_three_codes_are_told_from_patients_with_none_of_them():
    chances, subtype, rng = blocks(1_500, 4, 3, 0.8, seed=4)
    analysis = Analysis(drawn(chances[:, 3:], subtype, rng), k={"max": 5})
    assert analysis.n_clusters == 4
    assert analysis.ari() >= 0.85


def test_subtypes_are_confirmed_although_patients_are_coded_in_two_systems():
    codes = drawn(*blocks(1_200, 2, 5, 0.8)).codes.matrix
    choice = Analysis(in_two_systems(codes), k={"max": 5}).choice
    assert (choice.support.verdict, choice.k) == ("separated", 4)


def test_a_range_above_the_true_k_is_not_reported_as_one_population():
    found = Analysis(
        planted(1_000, 60, 2, seed=4), k={"min": 6, "max": 7}, until="findings"
    ).findings
    assert found.summary["n_clusters"] == 1
    assert "There may be fewer" in found.answer


def test_milder_and_graver_patients_of_one_subtype_stay_together():
    rng = np.random.default_rng(0)
    subtype = rng.integers(3, size=5_000)
    severity = rng.normal(0.4, 0.9, (5_000, 1))
    own = np.repeat(np.eye(3), 10, axis=1)[subtype] * expit(severity)
    background = -np.expm1(-rng.gamma(2, 0.04, (5_000, 1))) * np.ones(80)
    matrix = rng.random((5_000, 110)) < np.hstack([own, background])
    analysis = Analysis(cohort_from(matrix, subtype=subtype.astype(str)), k={"max": 5})
    assert analysis.n_clusters == 3
    assert analysis.ari() >= 0.85


def test_a_small_subtype_is_not_lost_among_many_with_long_signatures():
    analysis = Analysis(
        planted(2_200, 220, 9, seed=5, signature=20, shared=0, background=2, healthy=True),
        k={"min": 7, "max": 10},
    )
    assert analysis.n_clusters == 9
    assert analysis.ari() >= 0.85


def test_a_small_subtype_does_not_pass_for_heavy_users_where_use_does_not_vary():
    rng = np.random.default_rng(3)
    subtype = rng.choice(4, 2_500, p=[0.3, 0.33, 0.33, 0.04])
    chances = np.hstack([np.kron(np.eye(4)[:, 1:], np.full(10, 0.55)), np.zeros((4, 170))]) + 0.04
    matrix = rng.random((2_500, 200)) < chances[subtype]
    assert Analysis(cohort_from(matrix, subtype=subtype.astype(str)), k={"max": 5}).n_clusters == 4


@pytest.mark.parametrize(
    ("chances", "telling"),
    [
        pytest.param([[0.1] * 8 + [0.01] * 4, [0.1] * 8 + [0.8] * 4], 4, id="own codes"),
        pytest.param([[0.05] * 12, [0.45] * 12], 0, id="heavier use"),
        pytest.param([[0.1] * 8 + [0.4] * 4, [0.1] * 8 + [0.8] * 4], 0, id="graver"),
        pytest.param([[0.4] * 6 + [0.2] * 6, [0.2] * 6 + [0.4] * 6], 6, id="mild but mutual"),
        pytest.param([[0.9] * 6 + [0.01] * 3, [0.9] * 9], 1, id="one more treated diagnosis"),
        pytest.param([[0] * 5, [0.3, 0.4, 0.5, 0.6, 0.7]], 0, id="no codes and everybody else"),
        pytest.param(np.kron([[0, 0], [1, 0], [0, 1]], [0.8] * 4), 4, id="no codes and two subtypes"),
    ],
)  # fmt: skip
def test_distinctness_counts_the_codes_that_tell_clusters_apart(chances, telling):
    k, n_codes = np.shape(chances)
    by_use = np.full((k, 1), 2_000) * USE_WEIGHTS
    mixture = Mixture.of(by_use, 2_000 * np.array(chances, float), np.zeros(n_codes))
    assert distinctness(mixture) == telling
