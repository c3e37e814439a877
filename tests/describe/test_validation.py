import shutil
from functools import cache

import docx
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.metrics import adjusted_rand_score, balanced_accuracy_score, roc_auc_score
from support import ROOT, cohortatlas

from cohortatlas.api import InputError, fit, validate
from cohortatlas.cli.validate import validate as validate_command
from cohortatlas.describe import scores
from cohortatlas.describe.effects import Observed
from cohortatlas.disclosure.policy import Policy
from cohortatlas.disclosure.tables import disclose_table
from cohortatlas.pipeline.external import ValidationResult

RISK = {"diseases": ["diabetes", "copd"], "age_bands": [18], "folds": 2, "compared_groups": 0}
TREE = {"group": "status", "features": ["sugar", "weight"], "max_leaves": 2, "resamples": 1}
CLUSTERS = {"n_neighbors": [], "min_dist": 0.1, "folds": 2, "k": 2, "sample": 200}


@cache
def site(seed, n=3000, older=0, sicker=0.0, apart=8):
    rng = np.random.default_rng(seed)
    age, kind = rng.normal(60 + older, 10, n).round(), rng.random(n) < 0.35
    diabetes, copd = rng.random((2, n)) < 0.3
    risk = expit(-2 + sicker + 0.05 * (age - 60) + diabetes + 0.5 * copd + 0.7 * kind)
    columns = {
        "year": rng.choice([2018, 2019, 2022], n),
        "age": age,
        "sex": rng.choice(["F", "M"], n),
        "diabetes": 1 * diabetes,
        "copd": 1 * copd,
        "sugar": rng.normal(5 + 2.0 * kind).round(1),
        "weight": rng.normal(70, 10, n).round(),
        **{f"x{i}": rng.normal(apart * kind * i / 2, 1).round(2) for i in range(3)},
        "status": np.where(kind, "ill", "well"),
        "died": 1 * (rng.random(n) < risk),
    }
    return pd.DataFrame({"id": [f"{seed}-{row}" for row in range(n)], **columns})


def entry(rows):
    return {"patients": {"data": rows, "id": "id", "age": "age", "sex": "sex"}}


def score(tables, measure, cohort="north"):
    return tables["validation"].query(f"cohort == '{cohort}' and measure == '{measure}'").iloc[0]


NORTH = site(2, older=8, sicker=0.7)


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


def coded(rows, codes=("250.00", "401.9", "428.0"), system="icd9cm"):
    found = rows[["id"]].assign(code=np.resize(codes, len(rows)))
    table = {"data": found, "id": "id", "code": "code", "system": system}
    return entry(rows) | {"events": table, "flags": {"coded": {"codes": {system: codes[0]}}}}


IN_ICD_10 = coded(NORTH[:300], ("E11.9", "I10", "I50.9"), "icd10cm")


def tree_on(north, **options):
    options = TREE | {"validate_on": {"north": north}, "progress": False} | options
    return " ".join(fit("guided_tree", coded(site(1, 300)), **options).summary["trust"])


def test_another_cohort_is_checked_against_training_as_new_files_are():
    in_other_unit = entry(NORTH[:300].assign(sugar=18 * NORTH["sugar"]))
    assert "300 rows of cohort north: sugar is mostly outside" in tree_on(in_other_unit)
    with pytest.raises(InputError, match=r"cohort north.*in icd10cm.*accept_differences: true"):
        tree_on(IN_ICD_10, codes=True)
    assert "unlike those of training" in tree_on(IN_ICD_10, codes=True, accept_differences=True)


def test_a_cohort_is_not_held_to_records_that_the_model_does_not_read():
    for north in (IN_ICD_10, entry(NORTH[:300])):
        assert "rows of cohort north" not in tree_on(north)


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


def test_agreement_with_a_refit_is_scikit_learns():
    rng = np.random.default_rng(0)
    given = rng.integers(1, 4, 500)
    afresh = np.where(rng.random(500) < 0.7, 4 - given, rng.integers(1, 5, 500))
    ari = scores.of_refit(given, afresh, np.arange(500), rng)[0]
    assert ari["low"] < ari["estimate"] == pytest.approx(adjusted_rand_score(given, afresh))


def test_intervals_cover_the_truth_with_censoring_competing_deaths_and_repeated_visits():
    def draw(rng, n):
        hazard = rng.lognormal(-1.2, 0.8, n)
        event, death = rng.exponential(1 / hazard), rng.exponential(4, n)
        return hazard / (hazard + 0.25) * (1 - np.exp(-hazard - 0.25)), event, death

    rng = np.random.default_rng(1)
    risk, event, death = draw(rng, 200_000)
    truths = {"auc": roc_auc_score(event < np.minimum(death, 1), risk), "slope": 1}
    truths |= {"intercept": 0, "observed_to_expected": 1}
    covered, people = [], np.arange(700).repeat(2)
    for _ in range(100):
        risk, event, death = (own[people] for own in draw(rng, 700))
        time = np.minimum.reduce(
            [event, death, rng.exponential(3, len(people)), np.ones(len(people))]
        )
        outcome = Observed("", 1.0 * (time == event), time, time == death)
        rows = {
            row["measure"]: row
            for row in scores.of_risks("", *scores.at_horizon(outcome, 1, risk, people))
        }
        covered.append([rows[m]["low"] <= truth <= rows[m]["high"] for m, truth in truths.items()])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.05)


def test_the_interval_of_balanced_accuracy_covers_the_truth_with_a_small_class():
    rng, classes, covered = np.random.default_rng(2), np.repeat([0, 1], [300, 15]), []
    for _ in range(200):
        is_right = rng.random(315) < np.where(classes, 0.9, 0.7)
        row = scores.of_classes("", ["a", "b"], classes, is_right, np.arange(315))[0]
        covered.append(row["low"] <= 0.8 <= row["high"])
    assert np.mean(covered) == pytest.approx(0.95, abs=0.04)


def test_the_reports_accuracies_do_not_change_with_one_patient():
    def shown(right):
        is_right = np.r_[np.arange(60) < right, np.arange(40) < 37]
        rows = scores.of_classes(
            "g", ["a", "b"], np.repeat([0, 1], [60, 40]), is_right, np.arange(100)
        )
        table = scores.scores_table(scores.scores_frame(rows).assign(cohort="c"), pd.DataFrame())
        return disclose_table(table, Policy()).rows

    pd.testing.assert_frame_equal(shown(41), shown(42))
    assert shown(41)["low"][0] < (41 / 60 + 37 / 40) / 2 < shown(41)["high"][0]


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


def test_outcomes_are_derived_from_the_new_files_dates(tmp_path):
    def dated(rows, year):
        days = np.random.default_rng(0).integers(1, 700, len(rows))
        on = (pd.Timestamp(f"{year}-01-01") + pd.to_timedelta(days, "D")).strftime("%F")
        return rows.assign(died_on=on.where(rows["died"] == 1)).drop(columns="died")

    cohort = entry(dated(site(1), 2010)) | {
        "index_date": "2010-01-01",
        "follow_up_end": "2014-01-01",
    }
    cohort["outcomes"] = {"death": {"date": "died_on", "within_days": 730}}
    model = fit(
        "comorbidity_risk", cohort, outcomes={"death": "death"}, progress=False, **RISK
    ).model
    later = dated(NORTH, 2020)
    with pytest.raises(InputError, match="--follow-up-end"):
        validate(model, later, index_date="2020-01-01")
    result = validate(
        model, later, index_date="2020-01-01", follow_up_end="2024-01-01", name="north"
    )
    risk = model.apply(later, index_date="2020-01-01")["risk_death"]
    assert score(result.tables, "auc")["estimate"] == pytest.approx(
        roc_auc_score(NORTH["died"], risk)
    )
    later.loc[:39, "died_on"] = "2019-06-01"
    result = validate(model, later, index_date="2020-01-01", follow_up_end="2024-01-01")
    assert "follow-up ended before the index date (40)" in " ".join(result.summary["trust"])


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


def test_rows_that_a_validation_cannot_score_are_told(tmp_path):
    site(1, 300).to_csv(path := tmp_path / "development.csv", index=False)
    cohort = {"patients": {"path": path, "id": "id"}}
    model, rows = fit("guided_tree", cohort, progress=False, **TREE).model, site(2, 200)

    def trust(patients):
        return " ".join(validate(model, patients).summary["trust"])

    told = trust(rows.assign(status=[None] * 20 + ["lost"] * 30 + list(rows["status"][50:])))
    assert "20 rows are not scored, because `status` is blank" in told
    assert "30 rows are not scored, because `status` is none of" in told
    assert "fewer than two of the model's classes" in trust(rows.assign(status="ill"))
    with pytest.raises(InputError, match="Code them as in training"):
        trust(rows.replace({"status": {"well": "healthy"}}))
    assert "this same file" in trust(path) and "this same file" not in told


def test_follow_up_in_another_unit_is_refused_but_a_longer_or_healthier_study_is_not():
    def followed(seed, end=60, mean=100):
        rows = site(seed, 1200)
        time = np.random.default_rng(seed).exponential(mean / (1 + rows["diabetes"]))
        return rows.assign(died=1 * (time < end), t=np.minimum(time, end))

    outcomes = {"death": {"event": "died", "time": "t", "horizon": 36}}
    result = fit("comorbidity_risk", entry(followed(1)), outcomes=outcomes, progress=False, **RISK)
    rows = followed(2)
    for factor in (30.4, 4.35, 1 / 12):
        with pytest.raises(InputError, match=r"`t` seems to be in another unit.*--accept-diff"):
            validate(result.model, rows.assign(t=rows["t"] * factor))
    accepted = validate(result.model, rows.assign(t=rows["t"] * 30), accept_differences=True)
    assert "do not recalibrate" in accepted.summary["trust"][0]
    before = result.model.development().questions.follow_up["died t"]
    for other in (rows, followed(3, end=400), followed(3, end=6), followed(3, mean=600)):
        assert not before.is_in_another_unit(other["died"].to_numpy(), other["t"].to_numpy())
