import numpy as np
import pandas as pd
import pytest
from lettering import drawn_texts, faults
from support import cohort_of

from cohortatlas.errors import InputError
from cohortatlas.methods.guided_tree.report import figures
from cohortatlas.methods.guided_tree.report.baselines import cart_predictions
from cohortatlas.methods.guided_tree.training import balancing_weights
from cohortatlas.methods.guided_tree.tree import Node
from cohortatlas.plots.style import use_style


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


def test_cart_may_use_missing_values_as_the_guide_does(fit, patients):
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
    found = fit(cohort(patients), max_leaves=2).public()
    assert found.summary["n_leaves"] == 2
    for figure in figures.draw(found):
        assert list(faults(figure.canvas, drawn_texts(figure.canvas))) == [], figure.name
        assert figure.canvas.axes[0].get_position().height > 0.3


@pytest.mark.parametrize("seed", range(4))
def test_nodes_count_the_patients_who_reach_them_despite_missing_values(fit, seed):
    """Missing values may take either side, so the order of the answers matters."""
    rng = np.random.default_rng(seed)
    signs = rng.integers(2, size=(3000, 6))
    status = (signs @ rng.normal(size=(6, 5)) + rng.normal(size=(3000, 5)) / 3).argmax(axis=1)
    patients = pd.DataFrame(signs).add_prefix("x").mask(rng.random(signs.shape) < 0.25)
    steering = fit(cohort_of(patients.assign(status=status)), max_leaves=32).steering
    for address, node in steering.tree.items():
        assert node.counts == steering.training.counts(steering.rows(address))
