"""Validating a risk model elsewhere, through `fit`, `validate` and the command."""

import shutil
from functools import cache

import docx
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sites import NORTH, RISK, entry, score, site
from sklearn.metrics import roc_auc_score
from support import cohortatlas

from cohortatlas.api import InputError, fit, validate
from cohortatlas.cli.validate import validate as validate_command
from cohortatlas.pipeline.external import ValidationResult


@cache
def risk_model():
    options = {"outcomes": {"death": "died"}, "split": {"test_where": "year >= 2022"}}
    return fit(
        "comorbidity_risk",
        entry(site(1)),
        validate_on={"north": entry(NORTH)},
        progress=False,
        figures={"dpi": 50},
        **RISK,
        **options,
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return (
        risk_model().save(tmp_path_factory.mktemp("risk")).parents[1]
        / "private/comorbidity_risk/model"
    )


def test_risks_are_scored_as_other_libraries_score_them():
    result = risk_model()
    risk, died = result.model.apply(NORTH)["risk_death"], NORTH["died"]
    line = sm.Logit(died, sm.add_constant(logit(risk))).fit(disp=False).params
    shift = sm.Logit(died, np.ones(len(died)), offset=logit(risk)).fit(disp=False).params
    expected = {"auc": roc_auc_score(died, risk), "observed_to_expected": died.sum() / risk.sum()}
    expected |= {
        "recalibration_intercept": line.iloc[0],
        "slope": line.iloc[1],
        "intercept": shift.iloc[0],
    }
    for measure, value in expected.items():
        assert score(result.tables, measure)["estimate"] == pytest.approx(value, abs=2e-3), measure
    later = site(1)["year"] == 2022
    auc = roc_auc_score(site(1)["died"][later], result.patients["risk_death"][later])
    assert score(result.tables, "auc", "test")["estimate"] == pytest.approx(auc)


def test_a_sicker_and_older_site_is_reported_as_such():
    result = risk_model()
    assert score(result.tables, "intercept")["low"] > 0.3
    assert (
        score(result.tables, "brier_skill_recalibrated")["estimate"]
        > score(result.tables, "brier_skill")["estimate"] + 0.02
    )
    population = result.tables["validation_population"].set_index(["cohort", "feature"])
    assert population.loc[("north", "age"), "smd"] == pytest.approx(0.8, abs=0.1)
    assert population.loc["test", "smd"].abs().max() < 0.15
    assert population.loc[("development", "age"), "n"] == (site(1)["year"] < 2022).sum()
    trust = " ".join(result.summary["trust"])
    assert "In cohort north, the risks of death are miscalibrated" in trust
    assert "cohort north, the largest standardised differences are in age" in trust


def test_the_command_gives_the_same_from_the_model_folder_alone(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "model")
    NORTH.to_csv(tmp_path / "north.csv", index=False)
    cohortatlas(tmp_path, "validate", "model", "--patients", "north.csv", "--name", "north")
    exact, shown = (
        pd.read_csv(tmp_path / f"validation/{own}/validation/tables/validation.csv")
        for own in ("private", "report")
    )
    expected = risk_model().tables["validation"].query("cohort == 'north'")
    numbers = ["estimate", "low", "high", "development"]
    assert exact[numbers].to_numpy() == pytest.approx(expected[numbers].to_numpy(), nan_ok=True)
    assert shown["estimate"][0] == round(exact["estimate"][0], 3)
    assert "validation_risks.png" in (tmp_path / "validation/report/index.html").read_text()
    for audience, auc in (("report", shown["estimate"][0]), ("private", exact["estimate"][0])):
        word = docx.Document(tmp_path / f"validation/{audience}/validation/manuscript.docx")
        text = " ".join(paragraph.text for paragraph in word.paragraphs)
        assert f"AUC of {auc:.2f}" in text and len(word.inline_shapes) >= 2
        assert ("is private" in text) == (audience == "private")
    assert "validation/manuscript.docx" in (tmp_path / "validation/report/index.html").read_text()
    assert (tmp_path / "validation/private").stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match="already holds other files"):
        validate(folder, NORTH).save(tmp_path)


def test_the_command_sums_up_the_warnings(folder, tmp_path, capsys, monkeypatch):
    NORTH.assign(age=NORTH["age"].mask(np.arange(len(NORTH)) < 3, 124)).to_csv(tmp_path / "n.csv")
    monkeypatch.setattr(ValidationResult, "save", lambda _, out: out / "index.html")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    validate_command(folder, tmp_path / "out", tmp_path / "n.csv")
    assert "warning (3): age is far outside the training range" in capsys.readouterr().err


def test_a_folder_without_its_development_patients_is_still_validated(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "model", ignore=shutil.ignore_patterns("development"))
    result = validate(tmp_path / "model", NORTH, name="north")
    auc = score(result.tables, "auc")
    assert auc["estimate"] == score(risk_model().tables, "auc")["estimate"]
    assert np.isnan(auc["development"])
    assert "holds nothing of its development patients" in result.summary["trust"][0]


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        (NORTH.drop(columns="died"), {}, "lacks `died`"),
        (NORTH.drop(columns="copd"), {}, "copd"),
        (NORTH[:10], {}, "fewer than 20"),
        (NORTH, {"where": "year > 2030"}, "No row meets"),
        (NORTH, {"name": "../x"}, "name"),
        (NORTH, {"outcomes": ["copd"]}, "Only clusters and leaves"),
    ],
)
def test_what_cannot_be_validated_is_refused_in_plain_words(rows, options, words):
    with pytest.raises(InputError, match=words):
        validate(risk_model().model, rows, **options)
