import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import balanced_accuracy_score
from support import ROOT, cohort_of

from cohortatlas.config.parse import parse_config
from cohortatlas.errors import InputError
from cohortatlas.io.read import read_cohort
from cohortatlas.methods.answers import Needs
from cohortatlas.methods.guided_tree.report import figures, private_figures
from cohortatlas.methods.guided_tree.tree import leaves
from cohortatlas.models import load_model, save_model


def levels(model, *features):
    asked = [node for node in model.nodes if node.question]
    return [len(node.address) + 1 for node in asked if node.question.feature in features]


def drawn(fitted):
    found = fitted.findings()
    both = [*figures.draw(fitted.public()), *private_figures.draw(found, None, None, None)]
    return {figure.name for figure in both}


def test_the_guide_finds_the_planted_codes(chronic):
    model = chronic.model
    assert levels(model, "icd9cm:250")[0] == 1
    assert min(levels(model, "icd9cm:401", "atc:C09AA")) <= 3
    complex_leaves = [
        leaf.address[-1]
        for leaf in leaves(model.tree)
        if model.class_names[leaf.predicted(model.weights)] == "both_plus"
    ]
    assert {"icd9cm:496", "atc:N05AL"} <= set(complex_leaves)
    assert len(leaves(model.tree)) <= 16


def test_reported_accuracy_is_that_of_the_predictions(chronic):
    test = chronic.study.part("test")
    truth, predicted = np.asarray(test.labels("status")), chronic.model.predict(test)["predicted"]
    found = chronic.findings()
    expected = balanced_accuracy_score(truth, predicted)
    assert found.summary["balanced_accuracy"] == round(expected, 3)
    assert found.summary["draws_accuracy"] == pytest.approx(expected, abs=0.01)
    assert found.summary["natural_accuracy"] == pytest.approx(np.mean(truth == predicted))
    assert found.frames()["splits"]["proposed_first"].iloc[0] == 1


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_guide_keeps_up_with_cart_on_nhanes(fit, data_folder, seed):
    raw = yaml.safe_load((ROOT / "config/examples/nhanes_codes_status.yaml").read_text())
    cohort = read_cohort(parse_config(raw | {"data_folder": data_folder}).cohorts["nhanes"])
    summary = fit(cohort, seed).findings().summary
    assert summary["balanced_accuracy"] >= summary["cart_balanced_accuracy"] - 0.01


def test_held_out_patients_do_not_shape_the_tree(fit, patients):
    fitted = fit(cohort_of(patients))
    held_out = fitted.study.split > 0
    for column in ("age", "marker", "ward", "status"):
        patients.loc[held_out, column] = patients[column].to_numpy()[::-1][held_out]
    # Exact copies of training rows would be moved to their side of the split.
    patients.loc[held_out, "marker"] += 0.001
    again = fit(cohort_of(patients))
    assert again.model == fitted.model
    assert len(again.training.cohort) == (~held_out).sum()


def test_missing_values_follow_one_side_and_the_rules_say_so(fit, patients):
    fitted = fit(cohort_of(patients))
    rules = fitted.findings().frames()["rules"].set_index("predicted")["rule"]
    assert rules["well"] == "age < 60"
    assert rules.str.contains("or unknown").sum() == 1
    warnings = fitted.model.predict(fitted.study.cohort)["warning"]
    assert (warnings.notna() == (patients["marker"].isna() & (patients["age"] >= 60))).all()


def test_a_saved_model_answers_alike_in_any_batch(chronic, tmp_path):
    cohort = chronic.study.cohort
    save_model(chronic.model, cohort, tmp_path)
    everyone = chronic.model.predict(cohort)
    for rows in ([7], [900, 3, 41]):
        answers = load_model(tmp_path).predict(cohort.take(np.array(rows)))
        pd.testing.assert_frame_equal(answers, everyone.iloc[rows].reset_index(drop=True))


def test_new_patients_get_an_answer_and_a_warning(fit, patients):
    events = pd.DataFrame({"id": patients["id"][::2], "code": "401"})
    columns = ["age", "marker", "ward"]
    model = fit(cohort_of(patients, events=events), features=columns, codes=True).model
    new = {"id": list("abcd"), "age": [30, 30, 30, 70], "marker": [1.5, 1.5, 1.5, 99]}
    new["ward"] = ["east", "east", "north", "east"]
    events = pd.DataFrame({"id": ["a", "b"], "code": ["401", "042"]})
    answers = model.predict(cohort_of(pd.DataFrame(new), events=events))
    assert answers["predicted"].tolist() == ["well", "well", "well", "worse"]
    expected = ["", "unseen code", "unseen category", "far outside the training range"]
    assert answers["warning"].fillna("").tolist() == expected


def test_what_a_flag_is_derived_from_is_no_feature(fit, patients):
    events = pd.DataFrame({"id": patients["id"], "code": np.tile(["250.01", "401", "496"], 300)})
    flags = {
        "diabetes": {"codes": {"icd9cm": ["250.0"]}},
        "twin": {"codes": {"icd9cm": ["250"]}},
        "risk": {"where": "diabetes == 1 or age > 80"},
    }
    cohort = cohort_of(patients, events=events, flags=flags)
    listed = ["age", "marker", "twin"]
    fitted = fit(cohort, group="risk", features=listed, codes=True, exclude_codes="*:49*")
    assert list(fitted.training.features.index) == ["marker", "icd9cm:401"]


def test_a_class_of_three_is_set_aside_and_named(fit, patients):
    patients.loc[:2, "status"] = "rare"
    fitted = fit(cohort_of(patients))
    assert fitted.model.class_names == ["ill", "well", "worse"]
    assert any(point.endswith("in training: rare.") for point in fitted.findings().trust)
    with pytest.raises(InputError, match="Leave the smallest class out"):
        fit(cohort_of(patients), balance="undersample")


def test_thirty_patients_are_refused(fit, patients):
    with pytest.raises(InputError, match="at least 11 training patients each"):
        fit(cohort_of(patients[:30]))


def test_noise_grows_no_tree(fit, patients):
    patients["status"] = np.random.default_rng(1).choice(["a", "b"], len(patients))
    fitted = fit(cohort_of(patients))
    assert fitted.findings().answer.startswith("No question was found")
    assert {"tree", "star_root", "star_root_points"} <= drawn(fitted)


def test_two_classes_and_one_feature_are_drawn(fit, patients):
    fitted = fit(cohort_of(patients), classes=["well", "ill"], features="age")
    assert fitted.model.class_names == ["well", "ill"]
    assert {"tree", "star_root", "confusion", "tree_exact"} <= drawn(fitted)


def test_the_model_requires_only_the_columns_that_it_asks_about(fit, patients):
    model = fit(cohort_of(patients)).model
    assert model.needs() == Needs(("age", "marker"), ("ward",))
    assert model.predict(cohort_of(patients[["id", "age", "marker"]]))["predicted"].notna().all()


@pytest.mark.parametrize("balance", ["weights", "undersample"])
def test_a_leaf_gives_the_real_rate_of_its_class(fit, patients, balance):
    risk = np.where(patients["age"] >= 70, 0.4, 0.03)
    patients["status"] = np.where(np.random.default_rng(2).random(900) < risk, "back", "home")
    fitted = fit(cohort_of(patients), balance=balance)
    train = fitted.study.part("train")
    answers = fitted.model.predict(train)
    rates = (answers["predicted"] == np.asarray(train.labels("status"))).groupby(answers["leaf"])
    rules = fitted.findings().frames()["rules"].set_index("node")
    assert rules["rate"].to_dict() == pytest.approx(rates.mean().to_dict())
    assert (rules.query("predicted == 'back'").eval("purity - rate") > 0.2).any()


def test_a_cut_between_whole_numbers_reads_as_a_whole_number(fit, patients):
    patients["stays"] = np.where(patients["age"] < 60, 0, patients["age"] % 3 + 1)
    fitted = fit(cohort_of(patients), features="stays")
    assert fitted.model.nodes[0].question.cut == 0.5
    assert fitted.findings().frames()["nodes"].at[0, "question"] == "stays ≥ 1"
