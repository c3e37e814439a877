import numpy as np
import pandas as pd
import pytest
from cohortatlas.results.confusion import behind_columns
from cohortatlas.results.disclosure import disclose, disclose_table
from lettering import drawn_texts, faults
from support import cohort_of

from cohortatlas.errors import InputError
from cohortatlas.methods.guided_tree import figures
from cohortatlas.methods.guided_tree.report.baselines import cart_predictions
from cohortatlas.methods.guided_tree.report.evaluation import CART, GUIDED, Evaluation
from cohortatlas.methods.guided_tree.report.metrics import tree_scores
from cohortatlas.methods.guided_tree.report.score_tables import score_tables
from cohortatlas.methods.guided_tree.training import balancing_weights
from cohortatlas.methods.guided_tree.tree import Node
from cohortatlas.plots.style import use_style


def patients_of(confusion):
    truth, predicted = np.indices(confusion.shape).reshape(2, -1).repeat(confusion.ravel(), axis=1)
    return truth, predicted, np.arange(len(truth))


def published(confusion, cart=None):
    confusion = np.array(confusion)
    draws = np.stack([confusion] * 2)
    both = {GUIDED: confusion, CART: np.array(cart or confusion)}
    scores = pd.DataFrame(
        [tree_scores(*patients_of(counts), draws) for counts in both.values()], list(both)
    )
    evaluation = Evaluation(
        scores.assign(lead=[None, 0.123]).round(3),
        both,
        draws,
        np.ones(confusion.shape),
        None,
        "",
        0,
    )
    tables = score_tables(evaluation, list("abcdef")[: len(confusion)])
    return [disclose_table(table).rows for table in tables]


def test_two_accuracies_do_not_solve_for_a_small_cell():
    performance, confusion = published([[57, 3], [40, 200]])
    assert confusion["patients"].isna().all()
    assert performance[["correct", "natural_accuracy", "natural_f1"]].isna().all(axis=None)
    assert performance["balanced_accuracy"].tolist() == [0.89, 0.89]


def test_scores_stay_whole_where_they_tell_nothing():
    performance, _ = published([[47, 13], [40, 200]])
    assert performance.loc[0, ["correct", "natural_accuracy"]].tolist() == [247, 0.823]
    performance, _ = published([[57, 3], [400, 2000]])
    assert performance.at[0, "natural_accuracy"] == 0.84


def test_precision_gives_way_to_the_diagonal():
    # With the first column's total known, 225 would have to go, and 2,262 with it.
    _, confusion = published([[9220, 142, 15], [225, 2262, 0], [8, 30, 393]])
    assert confusion["patients"].fillna(-1).tolist() == [9220, 142, 15, 225, 2262, 0, -1, -1, 393]
    assert confusion[["natural_precision", "draws_f1"]].isna().all(axis=None)


def test_a_lead_over_cart_does_not_restore_a_withheld_accuracy():
    performance, _ = published([[57, 3], [0, 240]], cart=[[47, 13], [40, 200]])
    assert performance["balanced_accuracy"].notna().tolist() == [False, True]
    assert performance["lead"].isna().all()


def test_a_cell_that_alone_joins_two_withheld_blocks_follows_from_the_totals():
    withheld = np.zeros((4, 4), bool)
    withheld[:2, 2:] = withheld[2:, :2] = True
    assert not behind_columns(np.where(withheld, 6, 50), withheld)
    withheld[0, 1] = True
    assert behind_columns(np.where(withheld, 6, 50), withheld)


def test_a_handful_that_a_clinician_splits_off_keeps_its_class_private(fit, patients, tmp_path):
    patients.loc[:3, "age"] = 104
    (path := tmp_path / "d.yaml").write_text("decisions: [{at: [], split: age >= 100}]")
    public = disclose(fit(cohort_of(patients), decisions=path).findings())
    leaf = public.frames()["rules"].set_index("rule").loc["age ≥ 100"]
    assert leaf.drop(["node", "rounded"]).isna().all()
    assert next(figures.draw(public)).name == "tree"


def test_a_rare_class_is_not_told_by_its_value_or_by_subtraction(fit, patients):
    patients["status"] = patients["status"].map({"well": 0, "ill": 1, "worse": 2})
    patients.loc[:2, "status"] = 977
    public = disclose(fit(cohort_of(patients)).findings())
    assert "977" not in " ".join(public.trust)
    assert "rarest values of status" in " ".join(public.trust)
    assert set(public.frames()["presence"]["n"] % 10) == {0}


def test_a_rare_category_is_not_a_class_less_its_other_categories(fit, patients):
    is_well = patients["status"] == "well"
    patients["ward"] = np.where(is_well == (patients.index % 5 > 0), "east", "west")
    patients.loc[patients.index[is_well][:3], "ward"] = "isolation"
    presence = disclose(fit(cohort_of(patients)).findings()).frames()["presence"]
    shown = presence.pivot_table("patients", "class", "feature").astype(float)
    true = pd.crosstab(patients["status"], "ward = " + patients["ward"])[shown.columns]
    assert shown.count(axis=1).to_dict() == {"ill": 2, "well": 1, "worse": 2}
    assert (shown.fillna(true) == true).all(axis=None)


def test_a_measurement_is_refused_as_a_group(fit):
    patients = pd.DataFrame({"status": np.arange(2000) % 60, "x": np.arange(2000) % 7})
    with pytest.raises(InputError, match="at most 40"):
        fit(cohort_of(patients))


def test_many_cuts_of_many_noisy_numbers_seldom_grow_a_tree(fit):
    rng = np.random.default_rng(0)
    patients = pd.DataFrame(rng.normal(size=(700, 50)).round(3)).add_prefix("x")
    patients = patients.join(pd.DataFrame(rng.integers(2, size=(700, 12))).add_prefix("y"))
    cohort = cohort_of(patients)
    trees = [fit(cohort, group=f"y{n}", features="x*").model.nodes for n in range(12)]
    assert sum(len(nodes) > 1 for nodes in trees) <= 1


def test_too_few_patients_are_not_reported_as_no_signal(fit, patients):
    few = patients.assign(status=patients["age"] >= 55)[:50]
    assert "A split needs 40 training patients" in fit(cohort_of(few)).findings().answer


def test_cart_may_use_gaps_as_the_guide_does(fit, patients):
    patients["status"] = np.where(patients["marker"].fillna(9) > 1, "ill", "well")
    training = fit(cohort_of(patients)).training
    assert (cart_predictions(training, 2, training.cohort) == training.classes).all()


def test_equal_classes_tie_whatever_the_rounding():
    counts = [49, 50, 727]
    assert Node((), counts).predicted(balancing_weights(np.array(counts))) == 0


def thirty_classes(patients):
    names = ["<script>", "=1+1", "$x$", "../a", *(f"class number {n}" for n in range(26))]
    return cohort_of(
        patients.assign(
            status=np.array(names)[patients["age"].rank(method="first").astype(int) % 900 // 30]
        )
    )


def codes_alone(patients):
    codes = np.where(patients["age"] < 60, "401", "250")
    events = pd.DataFrame({"id": patients["id"], "code": codes})
    return cohort_of(
        patients[["id"]].assign(status=np.where(patients["age"] < 50, "no", "yes")), events=events
    )


@pytest.mark.parametrize("cohort", [thirty_classes, codes_alone])
def test_odd_cohorts_are_drawn(fit, patients, cohort):
    use_style()
    found = fit(cohort(patients), max_leaves=2).findings()
    assert found.summary["n_leaves"] == 2
    for figure in figures.draw(disclose(found)):
        assert list(faults(figure.canvas, drawn_texts(figure.canvas))) == [], figure.name
        assert figure.canvas.axes[0].get_position().height > 0.3


@pytest.mark.parametrize("seed", range(4))
def test_nodes_count_the_patients_who_reach_them_despite_gaps(fit, seed):
    """Gaps may take either side, so the same answers in another order reach other patients."""
    rng = np.random.default_rng(seed)
    signs = rng.integers(2, size=(3000, 6))
    status = (signs @ rng.normal(size=(6, 5)) + rng.normal(size=(3000, 5)) / 3).argmax(axis=1)
    patients = pd.DataFrame(signs).add_prefix("x").mask(rng.random(signs.shape) < 0.25)
    steering = fit(cohort_of(patients.assign(status=status)), max_leaves=32).steering
    for address, node in steering.tree.items():
        assert node.counts == steering.training.counts(steering.rows(address))
