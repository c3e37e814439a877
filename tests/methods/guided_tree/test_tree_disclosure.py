import numpy as np
import pandas as pd
import pytest
from lettering import drawn_texts
from support import cohort_of

from cohortatlas.describe.findings import printed
from cohortatlas.methods.guided_tree.report import figures


def all_text(public):
    """Everything that a reader gets: sentences, the summary, tables and the text in figures."""
    tables = [table.caption + printed(table.rows).to_csv() for table in public.tables]
    drawn = [str(drawn_texts(figure.canvas)) for figure in figures.draw(public)]
    return " ".join([public.answer, *public.trust, str(public.summary), *tables, *drawn])


def test_one_person_with_many_visits_shapes_nothing_and_is_not_named(fit, patients):
    # Several such people, so that one is sure to be among the training patients.
    kinds = np.repeat(["a", "b", "c", "d"], 40)
    visits = {"id": [f"v{n}" for n in range(160)], "age": 117, "marker": 0.5, "person": kinds}
    visits |= {"ward": np.char.add("isolation", kinds), "status": np.char.add("leprosy", kinds)}
    rows = pd.concat([patients.assign(person=patients["id"]), pd.DataFrame(visits)])
    events = pd.DataFrame({"id": rows["id"], "code": np.where(rows["age"] > 100, "030", "401")})
    settings = {"features": ["age", "marker", "ward"], "codes": True}
    fitted = fit(cohort_of(rows, events=events), **settings)
    assert fitted.model.class_names == ["ill", "well", "worse"]
    assert "leprosya" in " ".join(fitted.findings().trust)
    text = all_text(fitted.public()).lower()
    assert not any(secret in text for secret in ("lepro", "isolation", "icd9cm:030"))

    # In a common class they are learned from, but their own features are not.
    rows.loc[rows["age"] > 100, "status"] = "well"
    fitted = fit(cohort_of(rows, events=events), **settings)
    assert not any("isolation" in axis or "030" in axis for axis in fitted.training.axes)
    for address in fitted.model.tree:
        assert len(set(fitted.training.cohort.people[fitted.steering.rows(address)])) >= 20


def test_a_higher_threshold_hides_what_the_tree_learned(fit, patients):
    patients.loc[:44, ["status", "ward"]] = "porphyria", "isolation"
    fitted = fit(cohort_of(patients))
    assert all(word in all_text(fitted.public()) for word in ("porphyria", "isolation"))
    text = all_text(fitted.public(threshold=50))
    assert "porphyria" not in text
    assert "isolation" not in text
    assert "porphyria" not in all_text(fitted.public(threshold=1000))


def test_a_handful_that_a_clinician_splits_off_keeps_its_cut_and_class(fit, patients, tmp_path):
    patients.loc[:3, "age"] = 104
    (path := tmp_path / "d.yaml").write_text("decisions: [{at: [], split: age >= 103}]")
    public = fit(cohort_of(patients), decisions=path).public()
    leaf = printed(public.frames()["rules"]).iloc[-1]
    assert leaf["patients"] == "≤10"
    assert leaf[["predicted", "purity", "rate"]].isna().all()
    assert "≥ 103" not in all_text(public)
    assert "< 103" not in all_text(public)


def test_a_nearly_perfect_tree_keeps_its_headline(fit, patients):
    patients.loc[::45, "status"] = "ill"
    fitted = fit(cohort_of(patients), classes=["well", "ill"])
    exact, public = fitted.findings().frames()["performance"].iloc[0], fitted.public()
    assert 0 < exact["n"] - exact["correct"] < 11
    accuracy = public.summary["balanced_accuracy"]
    assert accuracy == round(accuracy, 2) == pytest.approx(exact["balanced_accuracy"], abs=0.006)
    assert f"accuracy is {accuracy:g} (95% interval" in public.answer
    confusion = printed(public.frames()["confusion"])
    assert confusion.loc[~confusion["right"], "patients"].tolist() == ["≤10", "≤10"]


def test_scores_and_purity_follow_from_the_published_counts(fit):
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    rows = pd.DataFrame({"x": x.round(1), "status": np.where(rng.normal(x) > 0.7, "ill", "well")})
    public = fit(cohort_of(rows), max_leaves=2).public()
    tables = public.frames()
    right = tables["confusion"].query("right")
    recall = (right["patients"] / right["n"]).mean()
    assert public.summary["balanced_accuracy"] == round(recall, 3)
    counts = tables["nodes"].filter(like="patients: ").astype(float)
    assert (counts % 5 == 0).all(axis=None)
    mass = counts / counts.iloc[0]
    assert (
        tables["nodes"]["purity"].tolist()
        == (mass.max(axis=1) / mass.sum(axis=1)).round(2).tolist()
    )
