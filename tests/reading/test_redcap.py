"""Reading REDCap's exports, with their repeating rows and events."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cohortatlas.errors import InputError
from cohortatlas.io.losses import STRANDED
from cohortatlas.io.new_patients import read_new_patients


@pytest.mark.parametrize("role", ["id", "person"])
def test_redcaps_repeating_rows_are_measurements(read, tmp_path, role):
    text = "record_id,redcap_repeat_instrument,redcap_repeat_instance,age,sbp\n"
    text += "a,,,60,\na,vitals,1,,120\na,vitals,2,,140\nb,,,70,\n"
    cohort = read(f"patients: {{path: p.csv, {role}: record_id, age: age}}", p=text)
    for own in (cohort, *read_new_patients(cohort.spec, tmp_path / "p.csv")):
        assert (own.ids.tolist(), own.columns()) == (["a", "b"], ["age", "sbp"])
        assert_array_equal(own.numbers("sbp"), [130, np.nan])


@pytest.mark.parametrize("settings", ["id: id", "person: id", "id: id, where: age > 20"])
def test_a_redcap_record_with_only_repeating_rows_does_not_vanish(read_noted, tmp_path, settings):
    def export(n_stranded):
        rows = [f"{n},,{20 + n},\n{n},1,,120\n" for n in range(40)]
        rows += [f"s{n},1,,150\ns{n},2,,160\n" for n in range(n_stranded)]
        return "id,redcap_repeat_instance,age,sbp\n" + "".join(rows)

    config = f"patients: {{path: p.csv, {settings}}}"
    with pytest.raises(InputError, match=r"only REDCap's repeating rows.*accept_loss: 0\.24"):
        read_noted(config, p=export(12))
    cohort, notes = read_noted(config, p=export(1))
    assert (notes.tallies[0].lost, notes.tallies[0].fates[STRANDED]) == ([STRANDED], 1)
    (new,) = read_new_patients(cohort.spec, tmp_path / "p.csv")
    assert (new.ids.tolist(), new.numbers("sbp")[-1]) == ([*cohort.ids, "s0"], 155)
    assert [np.flatnonzero(rows).tolist() for rows in new.doubts.values()] == [[len(cohort)]]


REPEATS = """id,redcap_repeat_instance,age,sbp,day
1,,50,,
1,1,,120,2020-01-01
2,,60,,
2,1,,140,2020-01-01
"""


@pytest.mark.parametrize(
    ("config", "pressures"),
    [
        ("patients: {path: p.csv, id: id, only: [age, sbp]}", [120, 140]),
        ("patients: {path: p.csv, id: id, where: age > 55}", [140]),
        (
            "patients: {path: p.csv, id: id, where: missing(redcap_repeat_instance)}\n"
            "measurements: {path: p.csv, id: id, time: day, where: not missing(day)}\n"
            "index_date: 2020-03-01",
            [120, 140],
        ),
    ],
)
def test_redcaps_repeating_rows_survive_other_settings(read, tmp_path, config, pressures):
    cohort = read(config, p=REPEATS)
    assert cohort.numbers("sbp").tolist() == pressures
    (again,) = read_new_patients(cohort.spec, path := tmp_path / "p.csv", [], [path])
    assert again.numbers("sbp").tolist() == pressures


@pytest.mark.parametrize("role", ["", ", person: study_no"])
def test_redcaps_events_are_one_persons_visits(read_noted, role):
    rows = "".join(f"{n},{when}_arm_1,{120 + n}\n" for n in range(3) for when in ("start", "end"))
    config = f"patients: {{path: p.csv{role}}}"
    cohort, notes = read_noted(config, p=f"study_no,redcap_event_name,sbp\n{rows}")
    assert cohort.people.tolist() == [0, 0, 1, 1, 2, 2]
    assert "REDCap's events are read as visits" in notes.cautions[0]
