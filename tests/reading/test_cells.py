import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from cohortatlas.cohort.features import feature_columns
from cohortatlas.errors import InputError

PATIENTS = "patients: {path: p.csv, id: id}"


@pytest.mark.parametrize(
    ("cells", "settings", "numbers"),
    [
        (["1,234.5", "−2", "1e3"], "", [1234.5, -2, 1000]),
        (["1 234,5", "1,234"], "", [1234.5, 1.234]),
        (["1.234", "5"], "", [1.234, 5]),
        (["1.234", "5"], "decimal: ','", [1234, 5]),
        (["1,234", "5"], "decimal: '.'", [1234, 5]),
        (["1,234,567", "1,234"], "", [1234567, 1234]),
        (["<5", "7", "-9.0"], "missing: -9, recode: {x: {'<5': 2.5}}", [2.5, 7, np.nan]),
        (["Unable", "7"], "missing: {x: unable}", [np.nan, 7]),
        (["1", "2.0", ""], "yes_no: {x: [1, 2]}", [1, 0, np.nan]),
        (["1", "no", "Yes"], "", [1, 0, 1]),
    ],
)
def test_numbers(column, cells, settings, numbers):
    assert_array_equal(column(cells, settings), numbers)


@pytest.mark.parametrize(
    ("cells", "settings", "message"),
    [
        (["1", "2", "#DIV/0!"], "", "column 'x', row 4: '#DIV/0!'.*`missing`"),
        (["7", "5", "few", "<5", "many"], "", "row 4: 'few'.*`recode`.*'few', 'many'"),
        (["1.5", "2.5", *["not done"] * 9], "", "row 4: 'not done'"),
        ([f"{n}.5 kg" for n in range(12)], "", "row 2: '0.5 kg'"),
        (["1", "inf"], "", "row 3"),
        (["1.5", "2.5", "3,5"], "", "row 4"),
        (["1,234", "5"], "", "row 2.*`decimal"),
        (["a", "b"], "types: {x: number}", "row 2"),
        (["1", "3"], "yes_no: {x: [1, 2]}", "row 3.*neither"),
        (["01/02/2024"], "types: {x: date}", "row 2.*date_order"),
        (["13/02/2024", "14/02/2024", "02/13/2024"], "types: {x: date}", "row 4.*not a date"),
        (["2023-02-29"], "types: {x: date}", "not a date"),
        (["13/02/24"], "types: {x: date}", "century"),
        (["45000"], "types: {x: date}", "not a date"),
        (["30", "999"], "age: x", "row 3.*not an age"),
        (["Oct-19"], "age: x", "neither an age nor a band"),
        (map(str, range(5001)), "types: {x: category}", "the limit is 5,000"),
    ],
)
def test_doubtful_cells_are_refused(column, cells, settings, message):
    with pytest.raises(InputError, match=message):
        column(cells, settings)


def test_a_doubtful_column_stops_only_what_uses_it(read):
    cohort = read(
        PATIENTS,
        p="id,crp,age,type\n1,low,30,1\n2,7,40,2\n"
        + "".join(f"{n},9,50,<LOD\n" for n in (3, 4, 5)),
    )
    assert feature_columns(cohort, None, ["crp"], []) == ["age", "type"]
    with pytest.raises(InputError, match="column 'crp', row 2"):
        feature_columns(cohort, None, [], [])


def test_other_columns_settle_the_decimal_mark(read):
    assert read(PATIENTS, p="id;a;b\n1;1.234;2,5\n").numbers("a") == [1234]
    assert read(PATIENTS, p="id;a;b\n1;1.234;2.5\n").numbers("a") == [1.234]
    with pytest.raises(InputError, match="decimals or thousands"):
        read(PATIENTS, p="id;a;b\n1;1.234;2\n").numbers("a")


@pytest.mark.parametrize(
    "spelling",
    [
        *(
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%Y%m%d",
            "%d/%m/%Y",
            "%m/%d/%Y",
            "%d.%m.%Y",
            "%d-%b-%Y",
            "%d%b%Y",
        ),
        *(
            "%B %d, %Y",
            "%A, %d %B %Y",
            "%Y-%m-%dT%H:%M:%SZ",
            "%m/%d/%Y %I:%M %p",
            "%d%b%Y:%H:%M:%S",
        ),
    ],
)
def test_dates_in_any_spelling_are_dates(column, spelling):
    minutes = np.random.default_rng(0).integers(0, 5 * 10**7, 50)
    moments = pd.Timestamp("1930-01-01") + pd.to_timedelta(minutes, unit="min")
    expected = moments if "%M" in spelling else moments.normalize()
    assert column(moments.strftime(spelling)).tolist() == expected.tolist()


def test_declared_order_and_century(column):
    dates = column(["01/02/24", "01/02/31"], "date_order: mdy, latest_year: 2030")
    assert dates.tolist() == [pd.Timestamp("2024-01-02"), pd.Timestamp("1931-01-02")]


def test_age_bands(column):
    ages = column(["25-39", "[70-80)", "85+", "> 89", "<1", "44", "90 or older", ""], "age: x")
    assert_array_equal(ages, [32, 75, 85, 90, 0.5, 44, 90, np.nan])


def test_none_is_a_category_and_spellings_merge(column):
    cells = column(["None", "admit", "Admit ", "Admit", "NA"])
    assert cells.value_counts().to_dict() == {"Admit": 3, "None": 1}
    assert column(["NA", "EU"], "not_missing: NA").tolist() == ["NA", "EU"]
    assert column(["1", "1.0", "2"], "types: {x: category}").tolist() == ["1", "1", "2"]


def test_flags_agree_and_one_two_is_refused(read):
    cohort = read(PATIENTS, p="id,a,b,c,d\n1,1,yes,True,1\n2,0,No,FALSE,2\n3,,,,\n")
    for name in "abc":
        assert_array_equal(cohort.flag(name), [1, 0, np.nan])
    with pytest.raises(InputError, match="yes_no"):
        cohort.flag("d")


def test_only_columns_that_describe_patients_are_features(read):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": range(60),
            "shuffled_row": rng.permutation(60),
            "subject_id": rng.integers(10**6, 10**7, 30).repeat(2),
            "note": [f"seen by {n}" for n in range(60)],
            "day": rng.choice(["2020-01-01", "2020-01-02"], 60),
            "unclear_day": rng.choice(["01/02/2020", "03/02/2020"], 60),
            "cost": np.sort(rng.choice(10**6, 60, replace=False)),
            "age": range(20, 80),
            "ward": rng.choice(["a", "b"], 60),
        }
    )
    cohort = read("patients: {path: p.csv, id: id, age: age}", p=frame.to_csv())
    assert feature_columns(cohort, None, [], []) == ["cost", "age", "ward"]
    with pytest.raises(InputError, match="dates or free text"):
        feature_columns(cohort, ["day"], [], [])
    declared = read("patients: {path: p.csv, id: id, types: {shuffled_row: number}}")
    assert "shuffled_row" in feature_columns(declared, None, [], [])


def test_ids(read, codes_by_id):
    config = "patients: {path: p.csv, id: id, missing: 7}\nevents: {path: e.csv, id: id, code: c}"
    cohort = read(config, p="id,x\n007,1\n7,1\n12,1\n", e="id,c\n7,a\n12.0,b\n")
    assert codes_by_id(cohort) == {"007": [], "7": ["text:A"], "12": ["text:B"]}


@pytest.mark.parametrize(
    ("second", "message"),
    [("1.23457E+11", "spreadsheet"), ("", "missing"), ("1", "`person`"), ("1.0", "repeated")],
)
def test_bad_ids_are_refused(read, second, message):
    with pytest.raises(InputError, match=f"row 3.*{message}"):
        read(PATIENTS, p=f"id,x\n1,1\n{second},2\n")


def test_results_beyond_a_limit_are_read_as_it_and_counted(read_noted):
    cohort, notes = read_noted(PATIENTS, p="id,egfr\n1,>90\n2,55\n3,< 15\n4,>90\n")
    assert cohort.numbers("egfr").tolist() == [90, 55, 15, 90]
    assert [(change.column, change.cells) for change in notes.changes] == [("egfr", 3)]


@pytest.mark.parametrize(
    ("cells", "settings", "n_missing"),
    [
        ([120, 135, -9, 90, -9], "", 2),
        ([120, 135, 999, 90], "", 1),
        ([0, 1, 1, -9], "", 1),
        ([70, 80, 95, 60, 75, -1], "", 1),
        ([3, "?", 4], "", 1),
        ([120, 135, -9], "not_missing: -9", 0),
        ([-9, -4, 0, 3], "", 0),
        ([-1, 0, 1, 2, 3, 4], "", 0),
        ([-1, 1, 1], "", 0),
        ([97, 98, 99, 91, 85], "", 0),
        ([400, 650, 999], "", 0),
    ],
)
def test_a_code_for_no_value_is_missing_only_where_it_cannot_be_one(
    column, cells, settings, n_missing
):
    assert column(cells, settings).isna().sum() == n_missing


@pytest.mark.parametrize(
    "cells",
    [["1", "", "1"], ["X", "", "x"], ["Checked", "Unchecked", "Checked"], ["Asthma", "", "Asthma"]],
)
def test_tick_boxes(read, cells):
    rows = "".join(f"{n},{cell}\n" for n, cell in enumerate(cells))
    assert read(PATIENTS, p=f"id,has_asthma\n{rows}").flag("has_asthma").tolist() == [1, 0, 1]


def test_sex_is_a_category_in_one_spelling(column):
    sexes = column(["F", "Female", "f", "Male", "M", "Male", "?", "other"], "sex: x")
    assert sexes.value_counts().tolist() == [3, 3, 1]
    assert column([1, 2, 2], "sex: x").cat.categories.tolist() == ["1", "2"]


def test_serial_dates_are_never_features(read):
    cohort = read(PATIENTS, p="id,admit_date,sas_date,cost\n1,43831,21915,43831\n2,43900,22000,9\n")
    assert cohort.table["admit_date"][0] == pd.Timestamp("2020-01-01")
    assert feature_columns(cohort, None, [], []) == ["cost"]


def test_an_age_that_was_masked_by_shifting_the_birth(read):
    config = "patients: {path: p.csv, birth_date: born, age_at: seen}"
    text = "born,seen\n1851-09-12,2151-09-12\n2100-03-01,2151-09-12\n1800-01-01,2020-01-01\n"
    assert_array_equal(read(config, p=text).numbers("age"), [90, 51, np.nan])


def test_a_per_cent_or_currency_sign_throughout_leaves_numbers(column):
    assert column(["12%", "7.5 %", "<4%"]).tolist() == [12, 7.5, 4]
    assert column(["$1,200.50", "-$3", "$7"]).tolist() == [1200.5, -3, 7]
    for cells in (["0-10%", "20%"], ["$5", "€5"]):
        assert column(cells).tolist() == cells
    assert column(["5%", "10%"], "types: {x: category}").tolist() == ["5%", "10%"]
    with pytest.raises(InputError, match="not a number like the others"):
        column(["0.12", "12%", "0.3"])


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["(3.9)", "(1.5)", "2"], [-3.9, -1.5, 2]),
        (["($1,200.50)", "$ (3.00)", "$4.25"], [-1200.5, -3, 4.25]),
        (["(12%)", "7%"], [-12, 7]),
        (["(2,5)", "(0,5)"], [-2.5, -0.5]),
        (["–3.9", "–1.5", "2"], [-3.9, -1.5, 2]),
    ],
)
def test_negatives_as_spreadsheets_and_papers_write_them(column, cells, numbers):
    assert column(cells, separator=";").tolist() == numbers


def test_brackets_are_counted_and_mean_the_same_in_a_where(read_noted):
    config = "patients: {path: p.csv, id: id, where: 'x < 0'}"
    cohort, notes = read_noted(config, p="id,x\n1,(2.5)\n2,3\n3,(4)\n")
    assert cohort.numbers("x").tolist() == [-2.5, -4]
    assert [(change.column, change.cells) for change in notes.changes] == [("x", 2)]


@pytest.mark.parametrize("form", ["{}*", "'{}", "~{}", "{}·5", "({})"])
def test_numbers_among_other_signs_never_become_categories(column, form):
    with pytest.raises(InputError, match="not a number"):
        column([*map(form.format, range(20, 40)), "-3"] * 3)


@pytest.mark.parametrize("cells", [["0", "1+", "2+", "3+"], ["(1)", "(2)"], ["a", "b", "(1)"]])
def test_a_few_grades_with_signs_stay_categories(column, cells):
    assert column(cells * 5).tolist() == cells * 5
