"""Clicks on every page at the papers' sizes, in Chromium, from the click to the next painted frame."""

import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.comorbidity_risk import MEASURES, OUTCOMES, PEOPLE
from benchmarks.harness import Comparison, measure
from cohortatlas.cohort.spec import CohortSpec, PatientsSpec, SimulationSpec
from cohortatlas.cohort.study import Study, select_study
from cohortatlas.io.read import read_cohort
from cohortatlas.methods.guided_tree.settings import GuideSettings, Settings
from cohortatlas.pipeline.runner import run_steps
from cohortatlas.settings.shared import Grouping, Selection
from cohortatlas.simulate import population
from cohortatlas.simulate.files import with_simulated_tables, write_simulated
from tests.app import building
from tests.planted_codes import planted

REPEATS = 7
ON_MAP = "clickDot(turn)"
RECOLOUR = "set('#colour', all('#colour option')[turn + 1].value)"
# A page, what is set up first, the click's name, and the click.
CLICKS = [
    ("tree/tree", "", "the root, of 65,000 patients", "all('.node')[0].click()"),
    ("tree/tree", "", "a split of the root", "all('.margin button')[turn].click()"),
    ("fever/map", "", "a patient among 12,884", ON_MAP),
    ("fever/map", ON_MAP, "a colouring", RECOLOUR),
    ("fever/map", ON_MAP, "a typed value", "set('#value0', 3 + turn)"),
    ("codes/map", "", "a code, of 2,263", "addCode(`C000${turn}`)"),
    ("codes/map", "", "a key in the search for a code", "set('#new_code', `C${turn % 3}`)"),
    ("visits/map", "", "a visit among 55,000 with 970 columns", ON_MAP),
    ("visits/map", ON_MAP, "a colouring", RECOLOUR),
    (
        "visits/map",
        "set('#colour', 'Cluster')",
        "a cluster",
        "all('#legend button')[turn % 2].click()",
    ),
    ("visits/map", "", "a zoom", "all(turn % 2 ? '#zoom-out' : '#zoom-in')[0].click()"),
    ("region/calculator", "set('[name=sex]', 'M'); set('[name=age]', 78)", "a disease", "tick()"),
    (
        "region/dashboard",
        "",
        "a group, of 3.8 million people",
        "all('#groups button')[turn].click()",
    ),
]
TIMED = """async (turn) => {
  const all = (selector) => document.querySelectorAll(selector);
  const fire = (on, event) => all(on)[0].dispatchEvent(event);
  const set = (on, value) => {
    all(on)[0].value = value;
    fire(on, new Event("input", {bubbles: true}));
  };
  const clickDot = (number) => {
    const path = all("#cloud path")[number];
    const [across, down] = path.getAttribute("d").match(/[\\d.]+/g);
    const {x, y} = new DOMPoint(across, down).matrixTransform(path.getScreenCTM());
    fire("#map", new MouseEvent("click", {bubbles: true, clientX: x, clientY: y}));
  };
  const addCode = (code) => ((all("#new_code")[0].value = code), all("[value=add]")[0].click());
  const tick = () => all("[name=disease]")[2 * turn].click();
  const start = performance.now();
  CLICK;
  while (all("form")[0].ariaBusy === "true") await new Promise((go) => setTimeout(go));
  await new Promise((go) => requestAnimationFrame(() => setTimeout(go)));
  return (performance.now() - start) / 1000;
}"""
ANNOUNCED = """async () => {
  const start = performance.now();
  document.getElementById("finish").click();
  while (document.getElementById("working").hidden) await new Promise((go) => setTimeout(go));
  await new Promise((go) => requestAnimationFrame(() => setTimeout(go)));
  return (performance.now() - start) / 1000;
}"""


def run() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        measure(build, Path(folder))
        yield from clicks(Path(folder))


def clicks(results: Path) -> Iterator[Comparison]:
    with building.serving(results, ".") as (url, server), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for path, setup, name, click in CLICKS:
            page.goto(url.replace("/?", f"/{path}?"), timeout=120_000)
            page.evaluate(TIMED.replace("CLICK", ""), 0)
            page.evaluate(TIMED.replace("CLICK", setup), 0)
            yield _timed(page, f"{path}: {name}", click, psutil.Process(server.pid))
        page.goto(url.replace("/?", "/tree/tree?"))
        page.evaluate(TIMED.replace("CLICK", ""), 0)
        yield _guide(page, psutil.Process(server.pid))


def _guide(page: Page, server: psutil.Process) -> Comparison:
    """The one long action: the guide's whole search, from a bare root."""
    page.evaluate(TIMED.replace("CLICK", "all('#clear')[0].click()"), 0)
    before = _cpu_seconds(server)
    announced = page.evaluate(ANNOUNCED)
    page.wait_for_selector("#working", state="hidden", timeout=600_000)
    quality = f"the search then takes {(_cpu_seconds(server) - before)[0]:.1f} CPU seconds"
    return Comparison(
        "tree/tree: the guide says it is working, wall time", announced, quality=quality
    )


def _timed(page: Page, task: str, click: str, server: psutil.Process) -> Comparison:
    before = _cpu_seconds(server)
    seconds = [page.evaluate(TIMED.replace("CLICK", click), turn) for turn in range(REPEATS)]
    served, in_all = 1000 * (_cpu_seconds(server) - before) / REPEATS
    quality = (
        f"slowest {1000 * max(seconds):.0f} ms; CPU {served:.0f} ms, {in_all:.0f} with Chromium"
    )
    return Comparison(f"{task}, median wall time", float(np.median(seconds)), quality=quality)


def _cpu_seconds(server: psutil.Process) -> np.ndarray:
    """The server's, and that of the server and the browser together."""
    everyone = psutil.Process().children(recursive=True)
    return np.array([sum(sum(p.cpu_times()[:2]) for p in part) for part in ([server], everyone)])


def build(results: Path) -> None:
    """Models of full size, trained briefly: the weights do not change the cost of a click."""
    study = _simulated(kind="chronic", rows=93_000)
    settings = Settings(method="guided_tree", cohort="cohort", group="status", detours=0)
    made = run_steps(study, settings, until="model")
    # The page then searches as far as it does by default.
    tree = replace(made["model"], guide=GuideSettings())
    building.keep(results, "tree", study, tree, training=made["training"])

    study = _simulated(kind="febrile")
    features = {"age": "first", "weight": "mean", "temp": "max", "plt": "min", "hct": "max"}
    model = building.latent_map(study, features=features, phenotypes=["shock"], epochs=3)
    building.keep(results, "fever", study, model)

    study = _study(planted(8_664, 2_263, 6, seed=1))
    model = building.code_clusters(study, latent_size=20, max_epochs=3, k={"min": 6, "max": 6})
    building.keep(results, "codes", study, model)

    study = _simulated(kind="emergency", rows=55_000, columns=970)
    building.keep(results, "visits", study, building.stable_clusters(study))

    (people,) = population.simulate(PEOPLE, seed=1).values()
    people.to_parquet(path := results / "people.parquet")
    study = _study(read_cohort(CohortSpec(patients=PatientsSpec(path=path, age="age", sex="sex"))))
    model = building.comorbidity_risk(
        study, diseases=list(population.DISEASES), outcomes=OUTCOMES, measures=MEASURES
    )
    building.keep(results, "region", study, model)


def _simulated(**options) -> Study:
    simulation = SimulationSpec(**options)
    with tempfile.TemporaryDirectory() as folder:
        write_simulated(simulation, 1, folder)
        return _study(read_cohort(with_simulated_tables(CohortSpec(simulate=simulation), folder)))


def _study(cohort) -> Study:
    return select_study(cohort, Selection(), Grouping(), seed=1)
