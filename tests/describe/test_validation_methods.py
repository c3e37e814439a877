"""Validating trees, clusters and maps elsewhere."""

import pandas as pd
import pytest
from sites import NORTH, TREE, entry, score, site
from sklearn.metrics import balanced_accuracy_score
from support import ROOT

from cohortatlas.api import fit, validate

CLUSTERS = {"n_neighbors": [], "min_dist": 0.1, "folds": 2, "k": 2, "sample": 200}


def test_a_tree_is_scored_on_the_rows_that_its_analysis_would_select():
    options = {"where": "age >= 50", "outcomes": ["died"], "progress": False}
    result = fit(
        "guided_tree", entry(site(1)), validate_on={"north": entry(NORTH)}, **TREE, **options
    )
    rows = NORTH.join(result.model.apply(NORTH)[["predicted", "leaf"]]).query("age >= 50")
    is_right = rows["status"] == rows["predicted"]
    assert score(result.tables, "accuracy")["estimate"] == pytest.approx(is_right.mean())
    balanced = score(result.tables, "balanced_accuracy")
    assert balanced["estimate"] == pytest.approx(
        balanced_accuracy_score(rows["status"], rows["predicted"])
    )
    leaves = result.tables["validation_leaves"].query("cohort == 'north'")
    assert leaves["rate"].tolist() == pytest.approx(is_right.groupby(rows["leaf"]).mean().tolist())
    effects = result.tables["validation_effects"].query("cohort == 'development'")
    assert effects["estimate"].tolist() == result.tables["effects"]["estimate"].tolist()
    other = validate(result.model, NORTH, outcomes=["copd"], adjust=["age"]).tables[
        "validation_effects"
    ]
    assert set(other["cohort"]) == {"new"} and other["adjusted"].tolist() == [False, True]


def test_clusters_hold_where_they_exist_and_not_where_they_do_not():
    features = {
        "features": ["x*", "sugar"],
        "scale": "none",
        "outcomes": ["died"],
        "progress": False,
    }
    others = {"north": entry(NORTH[:800]), "flat": entry(site(3, 800, apart=0).assign(sugar=5.0))}
    result = fit("stable_clusters", entry(site(1, 800)), validate_on=others, **CLUSTERS, **features)
    assert score(result.tables, "ari")["low"] > 0.95
    assert score(result.tables, "profile_correlation")["estimate"] > 0.95
    assert score(result.tables, "ari", "flat")[
        "estimate"
    ] < 0.3 or "flat showed no distinct" in str(result.summary)
    sizes = result.tables["validation_sizes"].query("cohort == 'north'")["n"]
    assert sizes.tolist() == NORTH[:800]["status"].value_counts().tolist()


def test_a_map_is_not_credited_with_a_phenotype_that_its_features_define():
    flags = {"flags": {"high": {"where": "sugar > 6"}}}
    grid = {"layers": [[]], "learning_rate": 0.03, "epochs": 2, "batch_size": 32, "baselines": []}
    options = {"features": ["sugar", "x1", "x2"], "phenotypes": ["high", "died"], "progress": False}
    others = {"north": entry(NORTH[:600]) | flags}
    result = fit("latent_map", entry(site(1, 800)) | flags, validate_on=others, **grid, **options)
    assert result.tables["validation"].query("measure == 'auc'")["outcome"].tolist() == ["died"]
    spearman = score(result.tables, "spearman")
    assert (
        spearman["low"] < spearman["estimate"] == pytest.approx(spearman["development"], abs=0.05)
    )


@pytest.mark.parametrize("method", ["stable_clusters", "code_clusters", "latent_map"])
def test_a_format_1_folder_is_validated(method):
    folder = ROOT / "tests/saved_models/format_1" / method
    files = [sorted(folder.glob(f"{kind}_*.csv")) for kind in ("events", "measurements")]
    result = validate(folder / "model", folder / "patients_1.csv", *files)
    expected = pd.read_csv(folder / "expected.csv")
    if method == "latent_map":
        assert score(result.tables, "spearman", "new")["low"] > 0
    else:
        sizes = expected["cluster"].value_counts().sort_index()
        assert result.tables["validation_sizes"]["n"].tolist() == sizes.tolist()
