"""`fit`, as a notebook uses it. That it gives the DAG's answers is tested in dag/test_whole_dag.py."""

import json
import re

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from support import ROOT

from cohortatlas.api import InputError, fit, load

TREE = {"group": "status", "max_leaves": 2, "resamples": 2, "figures": {"dpi": 50}}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    ill = rng.random(603) < 0.4
    columns = {"sugar": rng.normal(5 + 3 * ill).round(1), "status": np.where(ill, "<ill>", "well")}
    columns["band"] = pd.cut(rng.random(603), [0, 0.5, 1])
    return pd.DataFrame(columns, pd.Index([f"p{n}" for n in range(603)], name="id"))


def tree_of(frame, **settings):
    return fit("guided_tree", {"patients": {"data": frame, "id": "id"}}, **TREE | settings)


@pytest.fixture(scope="module")
def result(frame):
    return tree_of(frame, progress=False)


def test_a_data_frame_gives_its_files_answers_with_progress(frame, result, tmp_path, capsys):
    frame.to_csv(tmp_path / "patients.csv")
    from_file = fit(
        "guided_tree", {"patients": {"path": tmp_path / "patients.csv", "id": "id"}}, **TREE
    )
    assert "3/3 steps" in capsys.readouterr().err
    assert from_file.summary == result.summary
    pd.testing.assert_frame_equal(from_file.patients, result.patients)
    assert result.patients["id"].tolist() == frame.index.tolist()


def test_pandas_own_types_keep_their_meaning(frame):
    odd = frame.assign(
        site=pd.Categorical(np.arange(603) % 3),
        month=pd.period_range("2020-01", periods=603, freq="M"),
        dummy=pd.arrays.SparseArray(np.arange(603) % 2),
    )
    odd.attrs["read"] = pd.Timestamp("2024-01-01")
    model = tree_of(odd, exclude=odd.columns[:1], progress=False).model
    types = model.manifest.cohort.patients.types
    assert [types[name] for name in ("site", "month", "dummy")] == ["category", "date", "number"]


def test_a_result_shows_itself_and_leaves_the_notebooks_style_alone(result):
    style = dict(mpl.rcParams)
    page = result._repr_html_()
    assert "balanced accuracy" in page and "data:image/png" in page and "<ill>" not in page
    assert result.figures["tree"]._repr_png_().startswith(b"\x89PNG")
    assert dict(mpl.rcParams) == style


def test_the_model_scores_new_patients_before_and_after_saving(frame, result, tmp_path):
    page = result.save(tmp_path)
    assert page == tmp_path / "report/index.html"
    new = frame.drop(columns="status")[:50]
    for model in (result.model, load(tmp_path / "private/guided_tree/model")):
        assert model.apply(new)["predicted"].tolist() == result.patients["predicted"][:50].tolist()
    assert json.loads((tmp_path / "private/guided_tree/summary.json").read_text()) == result.summary
    assert (tmp_path / "private").stat().st_mode & 0o077 == 0


def test_saving_again_keeps_other_results_and_the_earlier_one(frame, tmp_path):
    for name, leaves in (("a", 2), ("b", 2), ("a", 3)):
        page = tree_of(frame, name=name, max_leaves=leaves, disclosure="none").save(tmp_path)
    assert re.findall(r'<section id="(\w+)"', page.read_text()) == ["a", "b"]
    assert len(list(tmp_path.glob("private/_earlier/*/private/a/model/model.json"))) == 1
    exact, public = (tmp_path / side / "a/tables/confusion.csv" for side in ("private", "report"))
    assert public.read_text() == exact.read_text()


@pytest.mark.parametrize(
    ("cohort", "settings", "message"),
    [
        (lambda frame: frame, {}, "must name its tables"),
        (lambda frame: {"patients": {"data": frame.to_numpy()}}, {}, "a pandas data frame"),
        (lambda frame: {"patients": frame}, {"max_leaf": 3}, "Did you mean 'max_leaves'"),
        (lambda frame: {"patients": {"data": frame, "id": "ID2"}}, {}, r"patients\.parquet"),
        (lambda frame: {"patients": frame}, {"disclosure": False}, "must be the word none"),
    ],
)
def test_mistakes_are_named(frame, cohort, settings, message):
    with pytest.raises(InputError, match=message) as error:
        fit("guided_tree", cohort(frame), **TREE | settings)
    assert "/tmp" not in str(error.value)


def test_the_manuals_example_runs_on_public_data(data_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nhanes_mortality").symlink_to(data_folder / "nhanes_mortality")
    page = (ROOT / "docs/notebook.md").read_text(encoding="utf-8")
    names = {}
    for cell in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(cell, names)
    assert 0.8 < names["auc"] < 0.9
    assert names["risks"]["risk_death"].is_monotonic_increasing
    assert (tmp_path / "study/report/index.html").is_file()
