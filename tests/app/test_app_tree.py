"""Steering a tree in Chromium, and saving it for the DAG."""

import shutil

import pytest
from app.visiting import AWKWARD
from support import snakemake

from cohortatlas.app.analyses import find_analyses
from cohortatlas.app.forms import Form
from cohortatlas.app.tree.page import TreePage
from cohortatlas.app.tree.saving import save_keeping
from cohortatlas.errors import InputError
from cohortatlas.models import load_model

pytestmark = pytest.mark.xdist_group("app")


def test_steering_by_clicks(visit, site):
    visit.open("status/tree")
    grown = visit.texts(".node")
    assert sorted(visit.texts("#outline .legend li")) == sorted(AWKWARD)

    visit.click(".axis[data-value=age] text")
    assert visit.texts(".node")[0].startswith("age ≥ 65? yours")
    assert visit.text("#tally") == "2 leaves, 2 open; not saved"
    visit.click(".tree ul .node")
    assert visit.text("#rule") == "In this node: age ≥ 65"
    visit.enter("#question", "ward = <script>")
    assert visit.count(".node") == 5
    visit.enter("#question", "=1+1")
    assert "'=1+1' is not a feature" in visit.text("#said")
    visit.click("#undo")
    assert visit.count(".node") == 3

    held = []
    visit.page.route("**/tree?*", lambda route: held.append(route), times=1)
    visit.page.click("#finish")
    visit.page.wait_for_selector("#working:has-text('The guide is growing')")
    while not held:
        visit.page.wait_for_timeout(10)
    held[0].continue_()
    visit.page.wait_for_selector("#working", state="hidden")
    assert sorted(visit.texts(".node strong")) == sorted(AWKWARD)

    visit.click("#save")
    saved = site.folder / "status.decisions.yaml"
    assert saved.read_text() == visit.page.text_content("#decisions")
    assert str(saved) in visit.text(".notice")
    visit.click("#undo")
    visit.click("#undo")
    assert visit.texts(".node") == grown


def test_the_dag_replays_a_saved_tree_even_with_open_leaves(site, tmp_path):
    folder = shutil.copytree(site.folder, tmp_path / "copy")
    page = TreePage(find_analyses(folder / "results")["status"])
    page.respond(Form({"do": "clear"}))
    page.respond(Form({"split": "ward = ../a"}))
    page.respond(Form({"split": "sugar", "at": '["not ward = ../a"]'}))
    steered = page.respond(Form({"do": "save"}))["tree"]

    analysis = site.config["analyses"]["status"] | {"decisions": "status.decisions.yaml"}
    model = "results/private/status/work/model"
    snakemake(folder, site.config | {"analyses": {"status": analysis}}, model)
    replayed = load_model(folder / model).tree
    assert len(replayed) == len(steered) == 5
    for address, node in steered.items():
        assert (replayed[address].question, replayed[address].counts) == (
            node.question,
            node.counts,
        )


def test_a_click_in_a_stale_tab_changes_nothing(site):
    page = TreePage(find_analyses(site.folder / "results")["status"])
    shown = page.respond(Form({"do": "stop", "at": '["gone"]'}))
    assert "no longer in the tree" in str(shown["problem"])
    assert shown["tree"] == site.model("status").tree


def test_saving_keeps_every_earlier_file(tmp_path):
    path = tmp_path / "a.yaml"
    path.write_text("by hand")
    kept = [save_keeping(text, path) for text in ("first", "first", "second")]
    assert kept == [tmp_path / "a.yaml.1", None, tmp_path / "a.yaml.2"]
    contents = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert contents == {"a.yaml": "second", "a.yaml.1": "by hand", "a.yaml.2": "first"}
    with pytest.raises(InputError, match="Cannot write"):
        save_keeping("text", tmp_path / "absent" / "a.yaml")
