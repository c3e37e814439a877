"""A change reruns exactly what depends on it. These are dry runs over one finished run."""

import shutil

import pytest
from support import ROOT, cohortatlas, planned, tiny_config

from cohortatlas.methods import METHODS

pytestmark = pytest.mark.xdist_group("dag")
ANALYSES = tiny_config()["analyses"]
PAGES = {("stage_results", name) for name in ANALYSES} | {("publishing_due", None)}
FIGURES = {(rule, name) for rule in ("draw_figures", "draw_private_figures") for name in ANALYSES}


def analyses_of(method):
    return {name for name, analysis in ANALYSES.items() if analysis["method"] == method}


def owners(jobs):
    return {owner for _, owner in jobs} - {None}


@pytest.fixture
def checkout(tmp_path):
    root = tmp_path / "checkout"
    for folder in ("src", "scripts", "workflow"):
        shutil.copytree(ROOT / folder, root / folder)
    shutil.copy2(ROOT / "Snakefile", root)
    return root


def edit(checkout, module):
    with (checkout / "src/cohortatlas" / module).open("a") as file:
        file.write("\nEDITED = True\n")


def test_a_plot_setting_reruns_only_figures(copy):
    config = tiny_config() | {"figures": {"dpi": 70}}
    assert planned(copy, config) == FIGURES | PAGES
    assert planned(copy, config, "figures") == FIGURES | PAGES | {("figures", None)}


def test_the_threshold_shapes_no_model(copy):
    jobs = planned(copy, tiny_config() | {"disclosure": {"threshold": 50}})
    assert {rule for rule, _ in jobs - PAGES} == {"disclose", "draw_figures"}


def test_the_plot_style_reruns_only_figures(copy, checkout):
    edit(checkout, "plots/style.py")
    assert planned(copy, tiny_config(), root=checkout) == FIGURES | PAGES


@pytest.mark.parametrize("method", METHODS)
def test_a_methods_code_reruns_only_its_analyses(copy, checkout, method):
    edit(checkout, f"methods/{method}/model.py")
    jobs = planned(copy, tiny_config(), root=checkout)
    assert owners(jobs) == analyses_of(method)
    assert "score_patients" in dict(jobs)
    assert "select_rows" not in dict(jobs)


def test_a_k_range_makes_no_new_embedding(copy):
    config = tiny_config()
    clusterings = {name for name, analysis in ANALYSES.items() if "k" in analysis}
    for name in clusterings:
        config["analyses"][name]["k"] = {"min": 2, "max": 11}
    jobs = planned(copy, config)
    assert owners(jobs) == clusterings
    assert "fit_mixtures" in dict(jobs)
    assert not dict(jobs).keys() & {"lay_out_fold", "train_code_networks"}


def test_an_added_analysis_reruns_no_other(copy):
    config = tiny_config()
    config["analyses"] = {"added": next(iter(ANALYSES.values())), **ANALYSES}
    assert owners(planned(copy, config)) == {"added"}


def test_the_seed_reruns_everything(copy):
    config = tiny_config() | {"seed": 2}
    assert owners(planned(copy, config)) >= set(ANALYSES)


def test_a_quiet_dry_run_counts_the_jobs_without_listing_them(finished):
    said = cohortatlas(finished.folder, "run", "--dry-run", "--forceall", "--quiet", "all").stdout
    assert "read_cohort " in said and "rule read_cohort" not in said
