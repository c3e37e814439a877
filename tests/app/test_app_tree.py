"""Steering a tree in Chromium, keeping it, and saving it for the DAG."""

import re
import shutil
import signal
from contextlib import contextmanager
from urllib.parse import urlencode
from urllib.request import urlopen

import numpy as np
import psutil
import pytest

from app import building
from app.visiting import AWKWARD, DESKTOP, Visit, on_desktop
from cohortatlas.app.analyses import find_analyses
from cohortatlas.app.forms import Form
from cohortatlas.app.tree.page import TreePage
from cohortatlas.app.tree.saving import save_keeping
from cohortatlas.errors import InputError
from cohortatlas.methods.guided_tree.fit.growing import grow_tree
from cohortatlas.methods.guided_tree.tree import Question


def copy_of(served, folder):
    """A results folder with the tree alone, which a test may change."""
    shutil.copytree(served.folder / "results/private/status", folder / "results/private/status")
    return folder / "results"


@pytest.fixture
def results(site, tmp_path):
    return copy_of(site, tmp_path)


def started(results):
    return TreePage(find_analyses(results)["status"])


def do(page, action, target="", **fields):
    return page.respond(Form({"do": action, "on": target, "version": page.draft.version} | fields))


def test_steering_by_clicks_beside_a_stale_tab(shared_tab, results, width):
    saved = results.parent / "status.decisions.yaml"
    with building.serving_here(results) as url, shared_tab.again(width, url) as visit:
        visit.open("status/tree")
        (stale := Visit(visit.page.context.new_page(), url)).open("status/tree")
        grown = visit.texts(".node")
        assert sorted(visit.texts("#outline .legend li")) == sorted(AWKWARD)

        visit.click(".axis[data-on=age] text")
        assert visit.texts(".node")[0].startswith("age ≥ 65? yours")
        assert visit.text("#tally") == "2 leaves, 2 open; not saved"
        visit.click(".tree ul .node")
        assert visit.text("#rule") == "In this node: age ≥ 65"
        for button, question in {
            "#save": "ward = <script>",
            "#stop": "glucose >= 6,5",
            "#undo": "stroke",
        }.items():
            visit.enter("#question", question)
            stale.click(button)
            assert "Nothing was done" in stale.text("#said")
            assert stale.texts(".node") == visit.texts(".node")
            assert (visit.count(".node"), saved.exists()) == (5, False)
        stale.click("#dismiss")
        assert not stale.text("#said")
        stale.page.close()

        visit.enter("#question", "=1+1")
        assert "'=1+1' is not a feature" in visit.text("#question-says")
        visit.click("#undo")
        assert "Glucose <b> (mmol/L) ≥ 6.5?" in visit.texts(".node")[1]
        visit.click("#redo")
        assert "stroke?" in visit.texts(".node")[1]
        visit.click("#save")
        assert saved.read_text() == visit.page.text_content("#decisions")
        steered = visit.count(".node")
        visit.click("#loads summary")
        visit.click("#load0")
        assert visit.texts(".node") == grown
        visit.click("#load1")
        assert visit.count(".node") == steered


def test_steering_real_codes_by_keyboard_alone(shared_tab, real, tmp_path):
    with (
        building.serving_here(copy_of(real, tmp_path)) as url,
        shared_tab.again(DESKTOP, url) as visit,
    ):
        visit.open("status/tree")
        visit.tab_to("#question")
        visit.type("hypertension")
        visit.press("ArrowDown", "Enter")
        assert visit.texts(".node")[0].startswith("I10 Essential (primary) hypertension? yours")
        visit.type("E11.9\n")
        assert visit.texts(".node")[0].startswith("E11 Type 2 diabetes mellitus? yours")
        visit.tab_to("#undo", "Shift+Tab")
        visit.press("Enter")
        visit.press("Enter")
        visit.press("Tab", "Enter")
        assert visit.texts(".node")[0].startswith("I10")


def test_unsaved_work_survives_ctrl_c(results):
    with building.serving(results.parent) as (url, server):
        port = int(re.fullmatch(r"http://127\.0\.0\.1:(\d+)/\?token=[\w-]{43}", url)[1])
        sockets = psutil.Process(server.pid).net_connections()
        assert {s.laddr.ip for s in sockets if s.laddr.port == port} == {"127.0.0.1"}
        address = url.replace("/?", "/status/tree?")
        version = re.search(r'name="version" value="(\w+)"', urlopen(address).read().decode())[1]
        urlopen(
            address, urlencode({"do": "split", "on": "stroke", "version": version}).encode()
        ).read()
        server.send_signal(signal.SIGINT)
    draft = started(results).draft
    assert [node.decided_by for node in draft.tree.values()] == ["clinician", None, None]
    assert draft.tree[()].question.feature == "stroke"
    assert "unsaved work" in draft.remark
    assert draft.version != version
    assert (results / "private/_drafts/status.yaml").stat().st_mode & 0o777 == 0o600


def test_a_saved_tree_is_offered_again_and_replays_with_who_decided(results):
    page = started(results)
    do(page, "split", "ward = ../a")
    do(page, "finish")
    do(page, "clear", at='["ward = ../a"]')
    steered, file = do(page, "save")["tree"], page.draft.saved_file
    replayed = grow_tree(page.training, page.model.guide, [file])[0].tree
    assert replayed.keys() == steered.keys()
    deciders = [node.decided_by or "clinician" for node in steered.values()]
    assert [replayed[address].decided_by for address in steered] == deciders
    assert sorted(re.findall(r"^ +by: (\w+)$", file.read_text(), re.M)) == sorted(deciders)
    assert 2 == deciders.count("clinician") < len(deciders)

    page = started(results)
    assert (page.draft.tree, page.draft.is_other_saved()) == (page.model.tree, True)
    assert do(page, "load", file.name)["tree"] == replayed


def test_a_file_of_the_first_release_loads_and_a_draft_that_does_not_fit_is_kept(results):
    entry = "format_version: 1\ndecisions:\n  - at: []\n    split: {}\n"
    (results.parent / "status.decisions.yaml.1").write_text(entry.format("stroke"))
    (results / "private/_drafts").mkdir()
    (results / "private/_drafts/status.yaml").write_text(entry.format("gone"))
    page = started(results)
    assert "does not fit" in page.draft.remark
    assert do(page, "load", "status.decisions.yaml.1")["tree"][()].question.feature == "stroke"
    assert "gone" in (results / "private/_drafts/status.yaml.1").read_text()
    assert "no longer there" in str(
        do(page, "load", "results/private/_drafts/status.yaml")["problem"]
    )


def test_saving_keeps_every_earlier_file(tmp_path):
    path = tmp_path / "a.yaml"
    path.write_text("by hand")
    kept = [save_keeping(text, path) for text in ("first", "first", "second")]
    assert kept == [tmp_path / "a.yaml.1", None, tmp_path / "a.yaml.2"]
    contents = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert contents == {"a.yaml": "second", "a.yaml.1": "by hand", "a.yaml.2": "first"}
    with pytest.raises(InputError, match="Cannot write"):
        save_keeping("text", tmp_path / "absent" / "a.yaml")


def test_a_threshold_on_a_label_is_not_called_an_unknown_feature(results):
    page = started(results)
    page.respond(form := Form({"do": "ask", "on": "glucose > 6", "version": page.draft.version}))
    assert "A threshold is" in form.mistakes["question"]


def test_a_branch_says_if_it_takes_those_without_a_value(results, monkeypatch):
    page = started(results)
    question = Question("sugar", 6, gaps_to_yes=True)
    assert page.answer(question, True) == "yes"
    monkeypatch.setattr(type(page.training), "values", lambda *_: np.array([5, np.nan, 7]))
    assert [page.answer(question, yes) for yes in (True, False)] == ["yes or unknown", "no"]


@on_desktop
def test_unsaved_and_saved_work_are_offered_after_a_restart(shared_tab, results, width):
    @contextmanager
    def restarted():
        with building.serving_here(results) as url, shared_tab.again(width, url) as visit:
            visit.open("status/tree")
            yield visit

    with restarted() as visit:
        visit.enter("#question", "stroke")
        steered = visit.texts(".node")[0]
    with restarted() as visit:
        assert "This is your unsaved work" in visit.text(".notice")
        assert visit.texts(".node")[0] == steered
        visit.click("#save")
    with restarted() as visit:
        assert visit.texts(".node")[0] != steered
        visit.click("#load-saved")
        assert visit.texts(".node")[0] == steered
