import pandas as pd

from cohortatlas.report.data_page import write_data_page

COHORT = """
patients: {path: p.csv, id: id}
events: {path: e.csv, id: id, code: code, system: icd9cm, before_index: true}
index_date: seen
"""


def test_the_public_page_gives_no_small_count_and_no_cell_away(read_noted, tmp_path):
    patients = pd.DataFrame({"id": range(103), "seen": [None] * 3 + ["2020-01-01"] * 100})
    patients["<b>few"], patients["many"] = [1] * 101 + [None] * 2, [1] * 73 + [None] * 30
    events = pd.DataFrame({"id": 50, "code": ["250"] * 60 + ["-9"] * 25 + ["Jane Doe"] * 12})
    _, notes = read_noted(COHORT, p=patients.to_csv(index=False), e=events.to_csv(index=False))
    for kind in ("public", "private"):
        write_data_page({"c": notes}, {"c": False}, tmp_path / kind, private=kind == "private")

    rows = pd.read_csv(tmp_path / "public/c/tables/rows.csv").set_index(["table", "fate"])["rows"]
    assert rows["p.csv"].dropna().to_dict() == {"kept": 100}
    assert rows["e.csv"].to_dict() == {
        "read": 97,
        "kept": 60,
        "dropped: not a well-formed code": 12,
        "dropped: placeholder -9, not a code": 25,
    }
    columns = pd.read_csv(tmp_path / "public/c/tables/columns.csv", index_col="column")
    assert columns["gaps"].dropna().to_dict() == {"seen": 0, "many": 30}
    assert columns["percent_gaps"].isna().tolist() == [False, True, False]
    public = "".join(path.read_text() for path in (tmp_path / "public").rglob("*.*"))
    assert "Jane" not in public
    assert "103" not in public
    assert "<b>" not in (tmp_path / "public/index.html").read_text()
    assert "Jane Doe" in (tmp_path / "private/index.html").read_text()
