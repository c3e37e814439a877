"""Ordered categories, through the methods that take categories."""

import numpy as np
import pandas as pd
import pytest

from cohortatlas.api import fit
from cohortatlas.methods.guided_tree.fit.decisions import parse_answer

GRADES = ["none", "mild", "moderate", "severe", "critical"]


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 400
    grade = rng.integers(5, size=n)
    columns = {"x": rng.normal(grade), "y": rng.normal(size=n)}
    columns["status"] = np.where(rng.random(n) < np.where(grade >= 3, 0.9, 0.1), "ill", "well")
    return pd.DataFrame(columns).assign(
        grade=pd.Categorical.from_codes(grade, GRADES, ordered=True)
    )


def test_a_tree_cuts_them_at_a_level(table):
    options = {"group": "status", "max_leaves": 2, "resamples": 1, "progress": False}
    result = fit("guided_tree", {"patients": {"data": table}}, **options)
    assert set(result.tables["rules"]["rule"]) == {"grade ≥ severe", "grade < severe"}
    new = pd.DataFrame({"grade": ["Critical", "none", "severe", "moderate"]})
    assert result.model.apply(new)["predicted"].tolist() == ["ill", "well", "ill", "well"]
    features = result._fit.products["training"].features
    for text, feature, yes in (
        ("grade < mild", "grade >= mild", False),
        ("grade ≥ Mild", "grade >= mild", True),
        ("not grade >= mild", "grade >= mild", False),
        ("grade = mild", "grade = mild", True),
    ):
        question, answer = parse_answer(text, features)
        assert (question.feature, answer) == (feature, yes)


def test_clusters_measure_distance_along_them_and_describe_each_level(table):
    options = {"n_neighbors": [], "folds": 2, "k": 2, "exclude": "status", "progress": False}
    result = fit("stable_clusters", {"patients": {"data": table}}, **options)
    new = pd.DataFrame({"grade": GRADES, "x": 2, "y": 0})
    (cohort,) = result.model.read(new, (), (), None)
    space = result.model.fitted.space
    points = space.points(space.coding.matrix(cohort))
    assert (np.diff(np.linalg.norm(points - points[0], axis=1)) > 0.1).all()
    shown = result.tables["characteristics"]["feature"]
    assert shown[shown.str.startswith("grade")].tolist() == [f"grade: {g}" for g in GRADES]
