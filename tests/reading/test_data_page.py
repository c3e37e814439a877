import pandas as pd
import pytest

from cohortatlas import storage
from cohortatlas.describe.findings import printed
from cohortatlas.disclosure.findings import complete, disclose
from cohortatlas.disclosure.policy import Policy
from cohortatlas.errors import InputError
from cohortatlas.io.notes import ENOUGH_PEOPLE, Notes
from cohortatlas.report.data_page import data_findings

COHORT = """
patients: {path: p.csv, id: id, person: who, join: {path: j.csv, id: id}}
events: {path: e.csv, id: id, code: code, system_column: system}
measurements: {path: m.csv, id: id, name: test, value: value}
accept_loss: 0.5
"""


def csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def text_of(findings):
    return " ".join([findings.answer, *findings.trust, *(t.rows.to_csv() for t in findings.tables)])


def test_one_persons_many_visits_are_not_shown(read_noted, tmp_path):
    # Visits 0 to 39 are one person's, and 40 to 102 are each another's.
    visits = range(103)
    _, notes = read_noted(
        COHORT,
        p=csv(id=visits, who=[0] * 40 + [*range(1, 64)], x=[None] * 40 + [2] * 63),
        j=csv(id=range(125), y=[2] * 70 + [None] * 55),
        e=csv(
            id=[*visits, *range(40), *[999] * 30],
            code=["250"] * 103 + ["Z1"] * 20 + ["Jane Doe"] * 20 + ["250"] * 30,
            system="icd9cm",
        )
        + "".join(f"{n},B20,icd10cm\n" for n in range(40)),
        m=csv(id=[*visits, *range(40)], test=["sodium"] * 103 + ["viral load"] * 40, value=1),
    )
    storage.save(notes, tmp_path / "notes")
    notes = storage.load(Notes, tmp_path / "notes")
    public = disclose(data_findings(notes, private=False), Policy())
    assert public.answer == "The cohort has about 105 visits by about 65 people."
    rows = printed(public.frames()["rows"]).set_index(["table", "fate"])["rows"].to_dict()
    assert rows["j.csv", "dropped: id matches no patient"] == 20
    assert rows["e.csv", "dropped: id matches no patient"] == "≤10 people"
    assert rows["e.csv", "dropped: not a well-formed code"] == "≤10 people"
    columns = printed(public.frames()["columns"]).set_index("column")["missing"]
    assert columns.to_dict() == {"x": "≤10 people", "y": 35, "sodium": "≤10 people"}
    private = text_of(complete(data_findings(notes, private=True)))
    for secret in ("Jane Doe", "viral load", "icd10cm", "103"):
        assert secret in private
        assert secret not in text_of(public)


def test_files_are_told_apart_and_people_are_counted_up_to_a_limit(read_noted, tmp_path):
    for year, people in (("2019", 999), ("2020", 3000)):
        (tmp_path / year).mkdir()
        (tmp_path / year / "dx.csv").write_text(csv(id=sorted([*range(people)] * 9), code="a"))
    tables = ", ".join(f"{{path: {y}/dx.csv, id: id, code: code}}" for y in (2019, 2020))
    _, notes = read_noted(f"events: [{tables}]")
    people = {tally.table: tally.people_read for tally in notes.tallies}
    assert people == {"2019/dx.csv": 999, "2020/dx.csv": ENOUGH_PEOPLE}


@pytest.mark.parametrize(
    ("config", "text", "shown"),
    [
        ("patients: {path: p.csv, id: id, types: {x: number}}", "id,x\n1,2\n2,Jane\n", "'x'"),
        ("patients: {path: p.csv, id: jan}", "Jane,F\nJohn,M\n", "no column 'jan'"),
        ("patients: {path: p.csv}", "Jane,Jane\nJohn,M\n", "same name"),
        (
            "measurements: {path: p.csv, id: id, name: n, value: v, types: {'*': number}}",
            "id,n,v\n1,Jane's test,high\n",
            "column 'v'",
        ),
    ],
)
def test_the_public_reason_for_a_refusal_quotes_no_cell(read, config, text, shown):
    with pytest.raises(InputError, match=r"(?i)jane") as raised:
        read(config, p=text)
    assert shown in raised.value.public
    assert "jane" not in raised.value.public.lower()
