import pytest
from support import ROOT, cohort_of

from cohortatlas.errors import InputError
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
    replay(chronic.steering.decisions())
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
