from unittest.mock import Mock

import pytest
from support import ROOT, cohort_of

from cohortatlas.errors import InputError
from cohortatlas.methods.guided_tree.fit import search
from cohortatlas.methods.guided_tree.fit.guide import read_axes
from cohortatlas.methods.guided_tree.settings import GuideSettings
from cohortatlas.methods.guided_tree.steering import Steering
from cohortatlas.methods.guided_tree.tree import leaves, walk

EXAMPLE = ROOT / "config/examples/chronic_decisions.yaml"


def shape(tree):
    return [(node.address, node.question, node.counts) for node in walk(tree)]


@pytest.fixture
def steering(chronic):
    return Steering(chronic.training, GuideSettings(detours=0))


@pytest.fixture
def replay(steering, tmp_path):
    def follow(text, on=steering):
        (path := tmp_path / "decisions.yaml").write_text(text, encoding="utf-8")
        on.replay(path)
        return on.tree

    return follow


def entries(*lines):
    return "format_version: 1\ndecisions:\n" + "".join(f"  - {{{line}}}\n" for line in lines)


def test_the_root_shows_diabetes_as_its_longest_axis(steering):
    view = steering.view(())
    assert view.axes["feature"][0] == view.proposals[0].question.feature == "icd9cm:250"
    assert view.points["class"].value_counts().nunique() == 1


def test_the_written_decisions_replay_to_the_same_tree(chronic, steering, replay):
    replay(chronic.decisions)
    steering.finish()
    assert shape(steering.tree) == shape(chronic.steering.tree)


def test_clicks_saved_midway_finish_as_they_would_have(steering, replay):
    steering.split((), "401")
    steering.split(("icd9cm:401",), "age")
    steering.stop(("not icd9cm:401",))
    saved = steering.decisions()
    steering.finish()
    clicked = steering.tree
    replay(saved)
    steering.finish()
    assert steering.tree == clicked
    assert clicked[("not icd9cm:401",)].question is None


def test_a_finished_tree_replays_with_only_the_clinicians_splits_credited(steering, replay):
    steering.split((), "401")
    steering.finish()
    finished = steering.tree
    assert replay(steering.decisions()) == finished
    assert [at for at, node in finished.items() if node.decided_by == "clinician"] == [()]


def test_an_edited_split_is_the_clinicians_even_if_still_marked_as_the_guides(replay):
    assert replay(entries("at: [], split: 250, by: guide"))[()].decided_by == "guide"
    assert replay(entries("at: [], split: sex = F, by: guide"))[()].decided_by == "clinician"


def test_undo_and_a_new_split_drop_what_was_below(steering):
    bare = steering.tree
    steering.finish()
    steering.split((), "sex = M")
    assert list(steering.tree) == [(), ("not sex = M",), ("sex = M",)]
    for _ in range(3):
        steering.undo()
    assert steering.tree == bare


def test_the_example_is_followed_beyond_max_leaves(chronic):
    steering = Steering(chronic.training, GuideSettings(max_leaves=2))
    steering.replay(EXAMPLE)
    steering.finish()
    assert len(leaves(steering.tree)) == 5
    for leaf in ("icd9cm:250", "atc:N05AL"), ("icd9cm:250", "not atc:N05AL", "icd9cm:496"):
        predicted = steering.tree[leaf].predicted(chronic.training.weights)
        assert chronic.training.class_names[predicted] == "both_plus"


def test_an_address_fixes_the_splits_along_it(replay):
    tree = replay(entries("at: [age < 40.5, not 401], stop: yes"))
    assert tree[("age < 40.5", "not icd9cm:401")].decided_by == "clinician"


def test_a_feature_that_screening_dropped_can_be_chosen(steering):
    training = steering.training
    code = training.features.drop(training.axes).query("kind == 'code'")["gain"].idxmax()
    steering.split((), code)
    assert sum(steering.tree[(code,)].counts) == training.cohort.codes.counts()[code]


def test_awkward_names_survive_the_file(fit, patients, replay):
    training = fit(cohort_of(patients.rename(columns={"marker": "not x >= 1"}))).training
    steering = Steering(training, GuideSettings())
    steering.split((), "ward = a, [b]: #c")
    steering.finish()
    grown = steering.tree
    assert any(node.question and node.question.feature == "not x >= 1" for node in walk(grown))
    assert shape(replay(steering.decisions(), steering)) == shape(grown)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (entries("at: [], split: 'atc:A10BA2'"), "decision 1, at the root.*mean 'atc:A10BA'"),
        (entries("at: [], split: status"), "'status' is not a feature"),
        (entries("at: [250], split: 250"), "does not divide"),
        (entries("at: [], split: age >= 200"), "does not divide"),
        (entries("at: [], split: 250 >= 2"), "takes no threshold"),
        (entries("at: [], split: age > 65"), "`> 65` is `>= 66`"),
        (entries("at: [], split: age >= 65 years"), "a plain number"),
        (entries("at: [age], stop: true"), "needs a threshold"),
        (entries("at: [250], stop: true", "at: [], split: 401"), "root splits on 'icd9cm:401'"),
        (entries("at: [], split: age", "at: [age < 3], stop: true"), "root splits on 'age >= "),
        (entries("at: [], stop: true", "at: [250], stop: true"), "is told to stop"),
        (entries("at: [], stop: true", "at: [], split: 250"), "decides the same node"),
        (entries("at: [], stop: true, split: 250"), "give either"),
        (entries("at: [], splt: 250"), "`splt`"),
        ("format_version: 1\ndecisions:\n- at: []\n  stop: true\n  at: [250]\n", "repeated"),
        ("format_version: 2\ndecisions: []", "upgrade"),
        ("decisions: [", "not valid YAML"),
        ("", "must have two keys"),
    ],
)
def test_a_choice_that_does_not_fit_is_explained(steering, replay, text, message):
    before = steering.tree
    with pytest.raises(InputError, match=message):
        replay(text)
    assert steering.tree == before


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ("sex=f", "sex = F"),
        ("sex == F", "sex = F"),
        ("sex != F", "not sex = F"),
        ("age≥65", "age >= 65"),
        ("not age >= 65", "age < 65"),
        ("no 250", "not icd9cm:250"),
        ("250 = no", "not icd9cm:250"),
        ("icd9cm:250 == 1", "icd9cm:250"),
    ],
)
def test_answers_may_be_written_in_other_ways(replay, written, answer):
    assert replay(entries(f"at: ['{written}'], stop: true"))[(answer,)].decided_by == "clinician"


def test_a_code_may_be_named_as_the_figures_name_it(steering):
    steering.split((), steering.training.features.at["icd9cm:401", "label"])
    assert steering.tree[()].question.feature == "icd9cm:401"


@pytest.mark.parametrize("root", ["", "root"])
def test_a_file_written_from_memory(replay, root):
    tree = replay(f"decisions:\n- at: {root}\n  split: sex = F\n- at: sex = M\n  stop: yes\n")
    assert tree[("not sex = F",)].decided_by == "clinician"


def test_the_search_stops_at_its_budget_with_a_tree_no_worse_than_the_greedy(chronic, monkeypatch):
    def grow(detours, budget):
        monkeypatch.setattr(search, "WORK_BUDGET", budget)
        monkeypatch.setattr(search, "read_axes", reader := Mock(wraps=read_axes))
        steering = Steering(chronic.training, GuideSettings(detours=detours))
        steering.finish()
        masses = (chronic.training.weights * leaf.counts for leaf in leaves(steering.tree))
        work = sum(search.NODE_WORK + len(call.args[1]) for call in reader.call_args_list)
        return work, sum(mass.max() - search.LEAF_COST for mass in masses)

    work, score = grow(0, 0)
    assert grow(3, work) == (work, score)
    more_work, better_score = grow(3, work + 1)
    assert work < more_work < 2 * work
    assert better_score >= score
