"""The home page and the three kinds of map, in Chromium."""

import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from PIL import Image
from planted_codes import cohort_from
from scipy.spatial.distance import cdist

from app.visiting import AWKWARD, on_desktop, on_phone
from cohortatlas.app.formats import percent
from cohortatlas.app.maps.colours import NO, YES, shades
from cohortatlas.app.maps.contrast import Features
from cohortatlas.app.maps.division import Division
from cohortatlas.app.maps.page import MapPage
from cohortatlas.plots.style import cluster_colour


def past_of(site, name):
    return site.answers(name).query("split == 'train'")


def legend_of(labels):
    return [f"{label} ({count:,})" for label, count in sorted(labels.value_counts().items())]


def centre_of(visit, selector):
    box = visit.page.locator(selector).bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


@on_phone
def test_colours_and_combined_categories_count_the_right_patients(visit, site):
    past = site.patients.loc[past_of(site, "fever").index]
    visit.open("")
    assert visit.texts(".analysis h2") == ["codes", "fever", "mortality", "status", "visits"]
    visit.open("fever/map")
    visit.choose("#colour", "ward")
    assert visit.texts("#legend li") == legend_of(past["ward"])
    assert sorted(past["ward"].unique()) == sorted(AWKWARD)

    visit.click("[name=phenotype][value=died]")
    visit.click("[name=phenotype][value='<script>']")
    visit.choose("[name=joint]", "all")
    visit.enter("[name=condition]", "age >")
    assert visit.is_in_sight("#condition-says .problem")
    visit.page.locator("[value=combine]").scroll_into_view_if_needed()
    assert visit.is_in_sight("[value=combine]")
    assert visit.texts("#legend li") == [f"unknown ({len(past):,})"]
    visit.fill("[name=condition]", "ward == '=1+1' or age > 80")
    meets = (past["died"] + past["<script>"] == 2) & ((past["ward"] == "=1+1") | (past["age"] > 80))
    assert visit.texts("#legend li") == legend_of(meets.map({False: "no", True: "yes"}))
    assert not visit.count(".says .problem")


@on_desktop
def test_a_patient_picked_on_a_zoomed_map_has_their_own_risk_and_neighbours(visit, site):
    past = past_of(site, "fever")
    visit.open("fever/map")
    visit.click("#zoom-in")
    visit.click("#zoom-in")
    assert visit.page.get_attribute("#map .dots", "viewBox").split()[2] == "250"
    clicked = centre_of(visit, "#map") + np.array([40, 30])
    visit.page.mouse.click(*clicked)
    visit.settle()
    assert centre_of(visit, ".patient path") == pytest.approx(clicked, abs=24)
    picked = past.loc[visit.text("#who").removeprefix("Patient ")]
    risk, low, high = map(percent, picked.filter(like="risk_died"))
    assert visit.texts("#facts dd") == [f"{risk} 95% interval {low} to {high}"]

    before = centre_of(visit, ".patient path")
    visit.page.mouse.down()
    visit.page.mouse.move(*(clicked - 50))
    visit.page.mouse.up()
    visit.settle()
    assert centre_of(visit, ".patient path") == pytest.approx(before - 50, abs=1)
    assert visit.text("#who") == f"Patient {picked.name}"

    others = past.drop(picked.name)
    distances = np.hypot(others["x"] - picked["x"], others["y"] - picked["y"])
    near = visit.text("#ids").split(", ")
    assert distances[near].tolist() == pytest.approx(distances.nsmallest(50).tolist())
    died = site.patients["died"]
    sides = [died[near], died[others.index.drop(near)]]
    expected = [f"{side.mean():.1%} {side.sum():,} of {len(side):,}" for side in sides]
    assert visit.texts("#compared tr:has(th:text-is('died')) td")[:2] == expected
    visit.click("#follow")
    visit.choose("#count", "20")
    assert [visit.count(s) for s in (".trail circle", ".course", ".near circle")] == [3, 5, 20]


def test_no_mistake_click_or_reload_loses_a_typed_patient(visit, site):
    def typed():
        return [visit.value(f"#value{n}") for n in range(3)], visit.text("#facts, #ids")

    model = site.model("fever")
    visit.open("fever/map")
    visit.fill("#value0", 71)
    assert "give a number for sugar, $x$" in visit.text("#values-says")
    visit.fill("#value1", "7,25")
    assert "missing values filled in ($x$)" in visit.text("#answer .warning")
    visit.fill("#value2", 3300)
    assert visit.is_in_sight("#value2-says .problem")
    assert not visit.count("#facts, .patient")
    visit.fill("#value2", 33)
    patient, before = {"age": 71, "sugar": 7.25, "$x$": 33}, typed()
    assert visit.text("#ids").split(", ") == model.similar(model.place(patient))["id"].tolist()
    assert visit.text("#facts strong") == percent(model.answer(patient)["risk_died"])

    visit.enter("#id", "<script>")
    assert "has the id '<script>'" in visit.text("#id-says")
    visit.click("#map", position={"x": 3, "y": 3})
    visit.reload()
    assert typed() == before
    visit.follow(".brand")
    visit.page.go_back()
    visit.settle()
    assert typed() == before
    visit.enter("#id", "p7")
    assert float(visit.value("#value1")) == site.patients.at["p7", "sugar"]
    visit.fill("#value1", 9)
    assert visit.text("#who").startswith("Changed copy of p7")
    assert visit.value("#id") == ""
    visit.click("#map")
    visit.click("[value=clear]")
    visit.click("#earlier >> text=Typed in")
    assert typed() == before

    kept = visit.page.evaluate("JSON.stringify([sessionStorage, localStorage, history.state])")
    assert not [text for text in (kept, *visit.requests) if "7,25" in text or "p7" in text]
    assert not visit.page.context.cookies()


@on_desktop
def test_codes_are_found_as_one_types_by_keyboard_alone(visit, site):
    model = site.model("codes")
    visit.open("codes/map")
    visit.tab_to("#new_code")
    visit.type("250.0\nA10BA02\nnonsense\nhypertension")
    assert visit.texts("#suggestions li")[0].startswith("401 Hypertension")
    visit.press("ArrowDown", "Enter")
    codes = ["icd9cm:250", "atc:A10BA", "icd9cm:401"]
    assert [text.split()[0] for text in visit.texts("#held li")] == ["250", "A10BA", "401"]
    assert "“nonsense” is not counted" in visit.text(".unfound")
    assert visit.count(".trail circle") == 4
    part = model.place([codes])["division"][0]
    assert visit.text("#facts dt").endswith(f" {part}: {model.names[part - 1]}")
    near = visit.text("#ids").split(", ")
    assert (site.answers("codes").loc[near, "division"] == part).mean() > 0.5

    visit.tab_to("#held li:last-child button")
    visit.press("Enter")
    assert (visit.count("#held li"), visit.count("#new_code:focus")) == (2, 1)
    visit.tab_to("#map", "Shift+Tab")
    visit.press("+", "ArrowLeft", "Enter")
    assert visit.text("#who").startswith("Patient ")
    visit.tab_to("#part2")
    visit.press("Enter")
    assert visit.text("#cluster h2").endswith(model.names[1])
    assert visit.count("#part2:focus") == 1


@on_phone
def test_real_codes_strata_and_the_many_patients_without_codes(real_visit, real):
    visit, past = real_visit, past_of(real, "codes")
    visit.open("codes/map")
    assert visit.count("#legend li") == 6
    visit.page.locator("#legend").scroll_into_view_if_needed()
    assert all(visit.is_in_sight(f"#part{n}") for n in range(1, 7))
    for text in ("E11.9", "essential hypertension", "statin"):
        visit.enter("#new_code", text)
    visit.click(".unfound li button")
    diabetes, hypertension, drug = (text.split()[0] for text in visit.texts("#held li"))
    assert (diabetes, hypertension, drug[-6:]) == ("E11", "I10", "STATIN")
    assert not visit.count(".unfound")

    # The file is in the order of the survey's cycles.
    heap = past[past["x"] == past["x"].mode()[0]]
    visit.enter("#id", heap.index[0])
    assert visit.text("#ties").startswith(f"{len(heap) - 1:,} patients")
    ranks = heap.index.get_indexer(visit.text("#ids").split(", ")) / len(heap)
    assert 0.38 < ranks.mean() < 0.62
    assert ranks.min() > 0
    differences = visit.texts("#contrast td:last-child, #smaller td:last-child")
    sizes = [abs(float(text.replace("−", "-"))) for text in differences if text[-1:].isdigit()]
    assert len(sizes) >= 12
    assert sizes == sorted(sizes, reverse=True)


@on_phone
def test_a_clicked_cluster_has_its_name_profile_and_the_reports_outcomes(visit, site):
    past = past_of(site, "visits").join(site.patients)
    visit.open("visits/map")
    assert visit.text("#verdict")
    assert visit.texts("#legend li")[0].endswith(f"1: Frail ({(past['division'] == 1).sum():,})")
    assert visit.page.get_attribute("#part2 circle", "fill") == cluster_colour(2)
    visit.click("#part2")
    assert visit.is_in_sight("#cluster h2")
    own = past[past["division"] == 2]
    died = site.patients["died"][site.answers("visits")["division"] == 2].mean()
    effect = site.table("visits", "effects").iloc[0]
    level, against = visit.texts("#outcomes td")
    assert level.startswith(f"{died:.1%}")
    assert against.startswith("odds ratio {estimate:.2f} {low:.2f} to {high:.2f}".format(**effect))
    telling = past[["diabetes", "stroke", "<script>"]].corrwith(past["division"]).abs().idxmax()
    assert visit.texts("#profile td")[0].endswith(f"{own[telling].sum():,} of {len(own):,}")


@on_desktop
def test_a_colour_covers_as_much_of_a_crowded_map_as_it_is_common(visit, site):
    visit.open("visits/map")
    visit.choose("#colour", "gout")
    picture = Image.open(io.BytesIO(visit.page.locator("#map").screenshot())).convert("RGB")
    pixels = np.asarray(picture).reshape(-1, 3) / 255
    apart = cdist(pixels, [to_rgb(NO), to_rgb(YES)])
    on_top = apart.argmin(axis=1)[apart.min(axis=1) < 0.2]
    assert on_top.mean() == pytest.approx(site.patients["gout"].mean(), abs=0.07)


@pytest.mark.parametrize("seed", range(5))
def test_the_largest_differences_of_all_columns_and_codes_come_first(seed):
    rng = np.random.default_rng(seed)
    numbers = pd.DataFrame(rng.lognormal(5, rng.random(20), (400, 20))).rename(columns=str)
    numbers = numbers.mask(rng.random(numbers.shape) < 0.2)
    has = rng.random((400, 400)) < rng.random(400) ** 3
    has[:30, rng.integers(400, size=3)] |= rng.random((30, 3)) < 0.4
    codes = cohort_from(has).codes
    every = numbers.join(pd.DataFrame(has * 1.0, columns=codes.vocabulary["code"]))
    ours, rest = every[:30], every[31:]
    smd = (ours.mean() - rest.mean()) / ((ours.var(ddof=0) + rest.var(ddof=0)) / 2) ** 0.5
    found = Features(numbers, codes).contrast(np.arange(30), [30]).largest
    assert [abs(row["smd"]) for row, _ in found] == smd.abs().nlargest(12).round(2).tolist()
    assert all(row["smd"] == round(smd[row["feature"]], 2) for row, _ in found)


@pytest.mark.parametrize("seed", range(20))
def test_a_legend_holds_every_patient_once(seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(rng.normal(0, 4), rng.random() * 2, 300).round(rng.integers(4))
    values[rng.random(300) < rng.random()] = 0
    values[rng.random(300) < 0.1] = np.nan
    for column in (values, pd.Categorical(values)):
        assert (sum(shade.members.astype(int) for shade in shades(column)) == 1).all()


def test_every_cluster_has_the_colour_of_the_figures_however_many_there_are():
    numbers = np.repeat(np.arange(2, 26), np.arange(24) + 1)
    clusters = pd.Categorical.from_codes(numbers - 1, range(1, 26), ordered=True)
    assert [shade.colour for shade in shades(clusters)] == list(map(cluster_colour, range(2, 26)))


@pytest.mark.parametrize(("gap_p", "words"), [(1e-9, "are separated"), (0.4, "separates some")])
def test_a_map_claims_no_more_gaps_than_the_report(site, monkeypatch, gap_p, words):
    page = MapPage(analysis := site.pages.analyses["visits"])
    rows = [{"cluster": 1, "gap_p": 1e-9}, {"cluster": 2, "gap_p": gap_p}]
    monkeypatch.setattr(type(analysis), "table", lambda _, name: rows * (name == "clusters"))
    monkeypatch.setitem(analysis.summary, "too_few_to_tell", False)
    model = SimpleNamespace(verdict="separated", n_clusters=2)
    assert words in Division(analysis, model, page.patients, page.rows, page.past.features).verdict


def test_a_confirmed_value_is_placed_and_the_next_patient_is_asked_again(visit):
    visit.open("fever/map")
    for _ in range(2):
        visit.tab_to("#value0")
        visit.type("60\t31")
        assert visit.is_in_sight("#value1-says .confirm")
        assert not visit.count("#facts, #focus .patient")
        visit.press("ArrowDown", "Enter")
        assert "sugar is far outside the training range" in visit.text("#answer .warning")
        assert visit.count("#focus .patient")
        visit.click("[value=clear]")
    visit.click("[data-do=return]")
    assert visit.count(".confirm")
    assert not visit.count("#facts")
