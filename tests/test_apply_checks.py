"""`apply` checks new patients' files against what training saw."""

import numpy as np
import pandas as pd
import pytest

from cohortatlas import api
from cohortatlas.errors import InputError
from cohortatlas.models import save_model


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """A saved tree for women, from two tables of codes and a joined file; and those tables."""
    rng, n, folder = np.random.default_rng(0), 300, tmp_path_factory.mktemp("clinic")
    ids = [f"{number:05}" for number in range(n)]
    glucose = rng.lognormal(4.7, 0.3, n).round()

    def events(codes):
        return pd.DataFrame({"id": ids * 2, "code": rng.choice(codes, 2 * n)})

    tables = {
        "p": pd.DataFrame({"id": ids, "sex": rng.choice(["F", "M"], n, p=[0.8, 0.2])}),
        "labs": pd.DataFrame({"id": ids, "glucose": glucose}),
        "dx": events(["250.00", "401.9", "428.0"]).assign(version=9),
        "drugs": events(["aspirin", "insulin", "statin", "inhaler"]),
        "tests": events(["ecg", "xray", "scan", "biopsy"]),
    }
    tables["p"]["ill"] = glucose + rng.normal(0, 30, n) > 115
    tables["tests"].loc[:5, "code"] = "?"
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    files = {name: {"path": folder / f"{name}.csv", "id": "id"} for name in tables}
    cohort = {
        "patients": files["p"] | {"sex": "sex", "join": files["labs"]},
        "events": [
            files["dx"] | {"code": "code", "system_column": "version"},
            *(files[name] | {"code": "code", "system": name} for name in ("drugs", "tests")),
        ],
    }
    settings = {"group": "ill", "features": ["glucose"], "codes": True, "where": "sex == 'F'"}
    result = api.fit("guided_tree", cohort, progress=False, max_leaves=2, **settings)
    assert "placeholder ?" in result.summary["trust"][-1]
    study = result._fit.products["study"]
    save_model(result.model.fitted, study.part("train"), folder / "model")
    return api.load(folder / "model"), tables, folder


def scored(clinic, accept=False, **changed):
    model, tables, _ = clinic
    own = tables | changed
    events = [own[name] for name in ("dx", "drugs", "tests")]
    return model.apply(own["p"], events, join=own["labs"], accept_differences=accept)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: {"drugs": t["tests"], "tests": t["drugs"]}, "saw only 0% of the codes"),
        (lambda t: {"dx": t["dx"].assign(code="E11.9", version=10)}, "in icd10cm"),
        (lambda t: {"dx": t["dx"].assign(code="E11.9")}, "not codes of their system"),
        (lambda t: {"drugs": t["drugs"][:0]}, "No patient has codes in drugs"),
        (lambda t: {"dx": t["dx"][:0]}, "No patient has codes in icd9cm"),
        (lambda t: {"dx": t["dx"].assign(id=t["dx"]["id"].astype(int))}, "leading zeros"),
        (lambda t: {"labs": t["labs"][:0], "p": t["p"][:1]}, "no rows below its header"),
        (lambda t: {"labs": t["labs"].assign(id="x" + t["labs"]["id"])}, r"stands for labs\.csv"),
        (lambda t: {"labs": ()}, r"'glucose'.*labs\.csv with --join"),
    ],
)
def test_the_wrong_files_are_refused(clinic, change, message):
    with pytest.raises(InputError, match=message):
        scored(clinic, **change(clinic[1]))


def test_patients_beyond_the_end_of_a_truncated_join_are_marked(clinic):
    warnings = scored(clinic, labs=clinic[1]["labs"][:150])["warning"]
    is_marked = warnings.str.contains("labs.csv, far more often than in training")
    assert is_marked.tolist() == [n >= 150 for n in range(len(warnings))]


def test_differences_can_be_accepted(clinic):
    answers = scored(clinic, accept=True, drugs=clinic[1]["drugs"][:0])
    assert answers["warning"].str.contains("unlike those of training").all()


def test_files_beside_the_given_ones_are_not_read(clinic):
    model, tables, folder = clinic
    tables["p"].to_csv(folder / "new.csv", index=False)
    with pytest.raises(InputError, match="--join"):
        model.apply(folder / "new.csv", [tables[name] for name in ("dx", "drugs", "tests")])


def test_patients_unlike_those_of_training_are_marked(clinic):
    tables = clinic[1]
    warnings = scored(clinic)["warning"]
    assert warnings.str.contains("outside the training patients: sex == 'F'").equals(
        tables["p"]["sex"] == "M"
    )
    assert warnings[tables["p"]["sex"] == "F"].notna().mean() < 0.02
    in_mmol = tables["labs"].assign(glucose=tables["labs"]["glucose"] / 18)
    for size in (1, 300):
        assert (
            scored(clinic, p=tables["p"][:size], labs=in_mmol)["warning"]
            .str.contains("glucose is")
            .all()
        )
    assert (
        scored(clinic, drugs=tables["drugs"][:60])["warning"].str.contains("far fewer codes").all()
    )


def test_a_few_patients_with_everyones_events(clinic):
    few = scored(clinic, p=clinic[1]["p"][:5].replace({"sex": {"F": "Female"}}))
    pd.testing.assert_frame_equal(few, scored(clinic)[:5])


def test_a_constant_column_and_a_lost_code_are_told_but_not_in_samples_of_training(clinic):
    tables = clinic[1]
    warnings = scored(clinic, labs=tables["labs"].assign(glucose=110))["warning"]
    assert warnings.str.contains("glucose is the same for all").all()
    warnings = scored(clinic, dx=tables["dx"].replace("250.00", "401.9"))["warning"]
    assert warnings.str.contains("many had in training: icd9cm:250").all()
    for size in (1, 10, 40):
        warnings = scored(clinic, p=tables["p"].sample(size, random_state=size))["warning"]
        assert not warnings.str.contains("the same for all|many had").any()


def test_a_refusal_names_no_setting_that_apply_lacks(clinic):
    labs = clinic[1]["labs"].astype("str")
    labs.loc[3, "glucose"] = "hoch"
    with pytest.raises(InputError, match=r"'hoch' is not a number.*change the file") as refusal:
        scored(clinic, labs=labs)
    assert "`" not in str(refusal.value)
