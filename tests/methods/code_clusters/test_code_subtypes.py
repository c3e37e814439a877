"""Which clusters are found."""

import numpy as np
import pandas as pd
import pytest
from code_analyses import Analysis, blurred, example
from planted_codes import cohort_from, planted
from scipy.special import expit
from support import simulated_cohort

from cohortatlas.errors import InputError
from cohortatlas.methods.code_clusters.fit.choice import choose
from cohortatlas.methods.code_clusters.fit.evidence import Refits
from cohortatlas.methods.code_clusters.mixture import USE_WEIGHTS, Mixture
from cohortatlas.methods.code_clusters.settings import MethodSettings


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
    evidence = analysis.choice.evidence.set_index("k")
    assert analysis.choice.k == 4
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
    assert analysis.choice.k == 6
    assert analysis.ari() >= 0.85


@pytest.mark.parametrize(("dissolved", "expected"), [({3}, 2), ({2}, 3), ({2, 3}, 3)])
def test_a_k_that_refits_lose_is_ruled_out_unless_all_are(monkeypatch, dissolved, expected):
    def recovery(refits, labels, k):
        return np.r_[np.ones(k - 1), 0.4 if k in dissolved else 0.6]

    analysis = example()
    monkeypatch.setattr(Refits, "recovery", recovery)
    assert (
        choose(analysis.study, analysis.representations, MethodSettings(k={"max": 3})).k == expected
    )


@pytest.mark.parametrize(("dissolved", "expected"), [([0, 1, 1, 1], 5), ([0, 1, 1, 2], 2)])
def test_a_cluster_that_dissolves_does_not_cost_several_that_last(monkeypatch, dissolved, expected):
    def recovery(refits, labels, k):
        return np.where(np.arange(k) < dissolved[k - 2], 0.4, 0.9)

    monkeypatch.setattr(Refits, "recovery", recovery)
    assert Analysis(planted(1_500, 100, 5, seed=2), k={"max": 5}).choice.k == expected


def test_a_cluster_that_a_refit_finds_at_the_next_k_is_stable():
    labels = np.repeat([0, 1], 50)
    copies = np.arange(100) < 2
    refit = {2: copies.astype(int), 3: np.where(copies, 2, labels), 5: labels}
    assert Refits([refit]).recovery(labels, 2).tolist() == [48 / 50, 1]


def test_a_range_above_the_true_k_is_not_reported_as_one_population():
    found = Analysis(
        planted(1_000, 60, 2, seed=4), k={"min": 6, "max": 7}, until="findings"
    ).findings
    assert found.summary["n_clusters"] == 1
    assert "There may be fewer" in found.answer


def test_a_blurred_mixture_gives_way_to_index_codes_and_the_report_says_so():
    analysis = blurred()
    assert analysis.findings.summary["by_index_codes"]
    assert "not natural kinds" in " ".join(analysis.findings.trust)
    leading = {name.split(" + ")[0] for name in analysis.model.names}
    assert len(leading & {f"C{j:04}" for j in range(0, 36, 6)}) == analysis.choice.k - 1 >= 4


def test_clear_subtypes_keep_the_mixture_and_so_can_the_user():
    assert not example().choice.is_indexed
    settings = blurred().settings.model_copy(update={"index_codes": False})
    choice = choose(blurred().study, blurred().representations, settings)
    assert choice.k > 1
    assert not choice.is_indexed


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


def test_a_blurred_mixture_gives_way_even_if_refits_leave_only_a_clear_split(monkeypatch):
    rng = np.random.default_rng(0)
    traits = np.repeat(rng.normal(size=(6_000, 6)), 6, axis=1)
    matrix = np.tile([1.5] + [0.6] * 5, 6) * traits + rng.normal(size=traits.shape) > 1.5
    apart = rng.random((6_000, 4)) < np.where(rng.random((6_000, 1)) < 0.03, 0.8, 0.002)
    monkeypatch.setattr(Refits, "recovery", lambda _, labels, k: np.full(k, 0.9 if k == 2 else 0.4))
    assert Analysis(cohort_from(np.hstack([matrix, apart])), k={"max": 7}).choice.is_indexed


def test_a_trace_of_a_subtypes_codes_does_not_make_the_healthy_its_milder_form():
    sizes = np.array([[3_000], [6_000], [600]])
    chances = np.hstack([np.repeat([[0.006], [0.001], [0.8]], 4, axis=1), np.full((3, 20), 0.1)])
    mixture = Mixture.of(sizes * USE_WEIGHTS, sizes * chances, np.zeros(24))
    assert mixture.distinctness()[1] > 0.5
