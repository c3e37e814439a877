"""The home page and the three kinds of map, in Chromium."""

import numpy as np
import pandas as pd
import pytest
from app.visiting import AWKWARD

from cohortatlas.app.formats import percent
from cohortatlas.app.maps.colours import shades
from cohortatlas.plots.style import cluster_colour

pytestmark = pytest.mark.xdist_group("app")


def past_of(site, name):
    return site.answers(name).query("split == 'train'")


def legend_of(labels):
    return [f"{label} ({count:,})" for label, count in sorted(labels.value_counts().items())]


def test_home_leads_to_every_page(visit):
    visit.open("")
    assert visit.texts(".analysis h2") == ["codes", "fever", "mortality", "status", "visits"]
    assert visit.count("a.button") == 6
    visit.click("text=Calculate a risk")
    visit.click("nav >> text=Dashboard")
    assert visit.page.title() == "mortality dashboard · cohortatlas"


def test_colours_and_combined_categories_count_the_right_patients(visit, site):
    past = site.patients.loc[past_of(site, "fever").index]
    visit.open("fever/map")
    visit.choose("#colour", "ward")
    assert visit.texts("#legend li") == legend_of(past["ward"])
    assert sorted(past["ward"].unique()) == sorted(AWKWARD)

    visit.click("[name=phenotype][value=died]")
    visit.click("[name=phenotype][value='<script>']")
    visit.click("[value=combine]")
    words = {False: "no", True: "yes"}
    assert visit.texts("#legend li") == legend_of((past["died"] + past["<script>"] > 0).map(words))
    visit.choose("[name=joint]", "all")
    visit.enter("[name=condition]", "ward == '=1+1' or age > 80")
    meets = (past["died"] + past["<script>"] == 2) & ((past["ward"] == "=1+1") | (past["age"] > 80))
    assert visit.texts("#legend li") == legend_of(meets.map(words))


def test_a_picked_patient_has_the_pipelines_risk_and_their_true_neighbours(visit, site):
    past = past_of(site, "fever")
    visit.open("fever/map")
    visit.click("#focus")
    picked = past.loc[visit.page.input_value("#id")]
    marker, frame = (visit.page.locator(s).bounding_box() for s in (".patient path", "#focus"))
    for start, size in (("x", "width"), ("y", "height")):
        assert marker[start] + marker[size] / 2 == pytest.approx(
            frame[start] + frame[size] / 2, abs=15
        )
    assert visit.texts("#facts dd") == [f"{picked['risk_died']:.1%}"]

    others = past.drop(picked.name)
    distances = np.hypot(others["x"] - picked["x"], others["y"] - picked["y"])
    near = visit.text("#ids").split(", ")
    assert distances[near].tolist() == pytest.approx(distances.nsmallest(50).tolist())
    died = site.patients["died"]
    sides = [died[near], died[others.index.drop(near)]]
    expected = [f"{side.mean():.1%} {side.sum():,} of {len(side):,}" for side in sides]
    assert visit.texts("#contrast tr:has(th:text-is('died')) td")[:2] == expected

    visit.click("#follow")
    visit.choose("#count", "20")
    assert [visit.count(s) for s in (".trail circle", ".course", ".near circle")] == [3, 5, 20]
    visit.enter("#id", "<script>")
    assert "has the id '<script>'" in visit.text("#said")


def test_a_typed_patient_is_placed_as_the_model_places_them(visit, site):
    model = site.model("fever")
    visit.open("fever/map")
    visit.enter("#value0", 70)
    assert "give a number for sugar, $x$" in visit.text("#said")
    visit.enter("#value1", 7.5)
    visit.enter("#value2", 33)
    position = model.place({"age": 70, "sugar": 7.5, "$x$": 33})
    assert visit.text("#ids").split(", ") == model.similar(position)["id"].tolist()
    assert not visit.count(".warning")
    visit.enter("#value2", 3300)
    assert "far outside the training range" in visit.text(".warning")


def test_the_map_shows_the_risk_that_predict_gives(visit, site):
    model, answer = site.model("fever"), site.answers("fever").iloc[0]
    visit.open("fever/map")
    visit.enter("#id", answer.name)

    def is_shown(row):
        risk, low, high = map(percent, row.filter(like="risk_died"))
        return visit.texts("#facts dd") == [risk] and f"{low} to {high}" in visit.text("#facts")

    assert is_shown(answer)
    visit.enter("#value1", "")
    typed = {"age": float(visit.page.input_value("#value0"))}
    typed["$x$"] = float(visit.page.input_value("#value2"))
    assert is_shown(model.answer(typed))
    assert "missing values filled in (sugar)" in visit.text(".warning")


def test_a_patient_moves_with_each_code(visit, site):
    model, places = site.model("codes"), []
    codes = model.keys[:3]
    visit.open("codes/map")
    for code in codes:
        visit.enter("#new_code", code.partition(":")[2].lower())
        places.append(visit.page.get_attribute(".patient", "transform"))
    assert len(set(places)) > 1
    assert visit.count(".trail circle") == 4
    assert visit.text("#facts dt").startswith(f"Cluster {model.place([codes])['cluster'][0]}:")

    visit.enter("#new_code", "../a")
    assert "has the code '../a'" in visit.text("#patient .problem")
    assert visit.count("#held li") == 3
    visit.click("#held li:last-child button")
    assert visit.page.get_attribute(".patient", "transform") == places[1]


def test_clusters_keep_their_colours_and_a_test_patient_can_be_found(visit, site):
    answers = site.answers("visits")
    visit.open("visits/map")
    clusters = past_of(site, "visits")["cluster"]
    assert visit.texts("#legend li") == legend_of("Cluster " + clusters.astype(str))
    assert visit.page.get_attribute("#legend li:last-child circle", "fill") == cluster_colour(2)
    held_out = answers.query("split == 'test'").iloc[0]
    visit.enter("#id", held_out.name)
    assert visit.text("#facts dt") == f"Cluster {held_out['cluster']}"
    visit.click("[value=clear]")
    assert not visit.count(".patient")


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
