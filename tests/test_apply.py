"""`cohortatlas apply` and the Python API, on the models committed in tests/saved_models."""

import errno
import io
import json
import os
import shutil
import signal
import sys

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from cohortatlas import api
from cohortatlas.cli import main
from cohortatlas.errors import InputError
from cohortatlas.io import parts
from cohortatlas.methods import METHODS
from cohortatlas.models import FORMAT_VERSION

SAVED = ROOT / "tests/saved_models"
NEWEST = {folder.name: folder for folder in sorted(SAVED.glob("format_*/*/"))}
every_method = pytest.mark.parametrize("method", METHODS)


def tables_of(folder):
    def read(kind):
        paths = sorted(folder.glob(f"{kind}_*.csv"))
        return [pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths]

    return read("patients")[0], read("events"), read("measurements")


def opened(method):
    return api.load(NEWEST[method] / "model"), *tables_of(NEWEST[method])


@pytest.fixture
def command(monkeypatch):
    """Runs `cohortatlas apply` on a saved folder, and gives its complaint, if any."""

    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(folder, out):
        arguments = ["cohortatlas", "apply", str(folder / "model"), "--out", str(out)]
        for path in sorted(folder.glob("*_?.csv")):
            arguments += [f"--{path.stem[:-2]}", str(path)]
        monkeypatch.setattr(sys, "argv", arguments)
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code

    return run


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(NEWEST["guided_tree"], tmp_path / "a folder")


@pytest.mark.parametrize(
    "saved", sorted(SAVED.glob("format_*/*/")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_a_committed_model_still_gives_its_answers(saved, command, tmp_path):
    out = tmp_path / "answers.csv"
    assert not command(saved, out)
    expected = pd.read_csv(saved / "expected.csv")
    pd.testing.assert_frame_equal(pd.read_csv(out)[expected.columns], expected, atol=1e-4)
    assert out.stat().st_mode & 0o077 == 0
    assert list(tmp_path.iterdir()) == [out]


@every_method
def test_an_answer_does_not_depend_on_the_batch(method, monkeypatch):
    model, patients, events, measurements = opened(method)
    together = model.apply(patients, events, measurements)
    id_column = model.manifest.cohort.patients.id
    for row in range(3):
        own = [
            [table[table[id_column] == patients[id_column][row]] for table in tables]
            for tables in (events, measurements)
        ]
        alone = model.apply(patients[row : row + 1], *own)
        assert alone.to_csv(index=False) == together[row : row + 1].to_csv(index=False)

    monkeypatch.setattr(parts, "PART_PATIENTS", 7)
    order = np.random.default_rng(0).permutation(len(patients))
    shuffled = model.apply(patients.iloc[order], [table[::-1] for table in events], measurements)
    assert shuffled.to_csv(index=False) == together.iloc[order].to_csv(index=False)


@pytest.mark.parametrize(
    ("method", "answers"),
    [
        ("code_clusters", ["status"]),
        ("comorbidity_risk", ["died"]),
        ("guided_tree", ["status"]),
        ("latent_map", ["shock"]),
        ("stable_clusters", ["disposition", "true_phenotype"]),
    ],
)
def test_outcomes_and_groups_need_not_be_present(method, answers):
    model, patients, events, measurements = opened(method)
    assert set(answers) <= {column for table in (patients, *measurements) for column in table}
    people, *days = (t.drop(columns=answers, errors="ignore") for t in (patients, *measurements))
    blind = model.apply(people, events, days)
    pd.testing.assert_frame_equal(blind, model.apply(patients, events, measurements))


@pytest.mark.parametrize("method", ["code_clusters", "guided_tree"])
def test_an_unseen_code_gets_an_answer_and_a_warning(method):
    model, patients, events, measurements = opened(method)
    novel = events[0].head(1).assign(**{"code": "E999"})
    answers = model.apply(patients, [pd.concat([events[0], novel]), *events[1:]], measurements)
    (answer,) = answers[answers["id"].isin(novel["id"])].to_dict("records")
    assert "unseen code" in answer["warning"]
    assert pd.notna(answer.get("cluster", answer.get("predicted")))


@pytest.mark.parametrize(
    ("method", "column"),
    [("comorbidity_risk", "sbp"), ("latent_map", "weight"), ("stable_clusters", "heart_rate")],
)
def test_a_value_far_out_of_range_is_flagged(method, column):
    model, patients, events, measurements = opened(method)
    for table in (patients, *measurements):
        if column in table:
            table[column] = "9000"
    answers = model.apply(patients, events, measurements)
    answered = answers.filter(["x", "risk_death"]).notna().all(axis=1)
    assert answered.any()
    assert answers["warning"][answered].str.contains("outside the training range").all()


def test_every_missing_column_is_named_at_once():
    model, patients, *_ = opened("stable_clusters")
    with pytest.raises(InputError, match=r"lack: 'age', 'insurance', 'sbp'\.$"):
        model.apply(patients.drop(columns=["age", "insurance", "sbp", "history_1"]))


def test_a_bad_cell_in_a_data_frame_is_named():
    model, patients, *_ = opened("stable_clusters")
    patients["sbp"] = pd.Series([120, "high", *[130.5] * (len(patients) - 2)], dtype=object)
    with pytest.raises(InputError, match=r"^patients.parquet, column 'sbp', row 2"):
        model.apply(patients)


def test_a_forgotten_table_is_not_taken_for_no_codes():
    model, patients, *_ = opened("code_clusters")
    with pytest.raises(InputError, match="events"):
        model.apply(patients)


@pytest.mark.parametrize(
    "out", ["patients_1.csv", "link.txt", "model/contents.json", "model/a.csv"]
)
def test_inputs_are_never_overwritten(folder, command, out):
    (folder / "link.txt").symlink_to("events_1.csv")
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    assert "Choose another name" in command(folder, folder / out)
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


@every_method
@pytest.mark.parametrize("out", ["answers.csv", "answers.parquet"])
def test_a_file_written_in_parts_is_the_same(method, out, command, tmp_path, monkeypatch, capsys):
    def written():
        assert not command(NEWEST[method], tmp_path / out)
        read = pd.read_csv if out.endswith("csv") else pd.read_parquet
        return read(tmp_path / out), sorted(capsys.readouterr().err.splitlines())

    whole, account = written()
    monkeypatch.setattr(parts, "PART_PATIENTS", 9)
    in_parts, same_account = written()
    pd.testing.assert_frame_equal(in_parts, whole, check_exact=True)
    assert same_account == account


def test_a_mistake_in_the_last_part_leaves_the_old_file(command, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_PATIENTS", 9)
    folder = shutil.copytree(NEWEST["stable_clusters"], tmp_path / "copy")
    patients = pd.read_csv(folder / "patients_1.csv", dtype=str)
    patients.loc[2, "history_1"] = "a column that the model does not use"
    patients.loc[24, "sbp"] = "high"
    patients.to_csv(folder / "patients_1.csv", index=False)
    (out := tmp_path / "out.csv").write_text("old")
    assert "column 'sbp', row 26" in command(folder, out)
    assert (out.read_text(), sorted(tmp_path.iterdir())) == ("old", [folder, out])


@pytest.mark.parametrize("subcommand", ["init", "apply", "validate"])
def test_a_read_only_disk_is_named_in_plain_words(subcommand, tmp_path, monkeypatch):
    def refusing(call, is_writing):
        def on_disk(path, *arguments, **options):
            if str(path).startswith(str(tmp_path)) and is_writing(*arguments):
                raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))
            return call(path, *arguments, **options)

        return on_disk

    saved = NEWEST["stable_clusters"]
    given = [saved / "model", "--patients"] * (subcommand != "init") + [saved / "patients_1.csv"]
    arguments = [
        subcommand,
        *given,
        "--out",
        tmp_path / "out",
        *["--no-refit"] * (subcommand == "validate"),
    ]
    monkeypatch.setattr(sys, "argv", ["cohortatlas", *map(str, arguments)])
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(os, "mkdir", refusing(os.mkdir, lambda *_: True))
    monkeypatch.setattr(io, "open", refusing(io.open, lambda mode="r", *_: "w" in mode))
    with pytest.raises(SystemExit, match=r"^Cannot .*out: Read-only file system\.$"):
        main()
    assert not list(tmp_path.iterdir())


def test_ids_stay_text_and_no_cell_is_a_formula(folder, command):
    patients = pd.read_csv(folder / "patients_1.csv", dtype=str)
    patients.iloc[:2, 0] = ["007", "=1+1"]
    patients.to_csv(folder / "patients_1.csv", index=False)
    assert not command(folder, folder / "out.csv")
    assert list(pd.read_csv(folder / "out.csv", dtype=str)["id"][:2]) == ["007", "'=1+1"]


def test_a_newer_format_is_refused(folder, command):
    manifest = json.loads((folder / "model/model.json").read_text())
    manifest |= {"format_version": FORMAT_VERSION + 1, "written_by": "cohortatlas 9.0", "cohort": 0}
    (folder / "model/model.json").write_text(json.dumps(manifest))
    assert "cohortatlas 9.0 in a newer format" in command(folder, folder / "out.csv")


@pytest.mark.parametrize("file", ["model.json", "contents.json", "arrays.safetensors"])
def test_a_damaged_model_is_refused(folder, file):
    path = folder / "model" / file
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(InputError, match="damaged or incomplete"):
        api.load(folder / "model")


def test_a_model_without_a_profile_refuses_events_without_rows():
    model, patients, events, measurements = opened("code_clusters")
    with pytest.raises(InputError, match="No patient has codes"):
        model.apply(patients, [events[0][:0], *events[1:]], measurements)
