"""Every method through every interface, on a clinic of each shape.

python -m benchmarks.shapes tall wide: only those shapes.
"""

import json
import os
import re
import sys
import tempfile
import time
import timeit
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.request import urlopen

import pandas as pd

from benchmarks.clinics import SHAPES, clinic_config, write_clinic
from benchmarks.harness import Comparison, measure
from benchmarks.interfaces import timed
from cohortatlas.api import fit, load
from cohortatlas.app.pages import pages_of
from cohortatlas.methods import METHODS
from tests.app.building import serving

RUN = ("run", "--configfile", "config.json")
FILES = ("--patients", "patients.csv", "--events", "events.csv")
HEADLINES = {"n_clusters", "ari_to_truth", "balanced_accuracy", "spearman", "n_groups"}


def run(names: Iterable[str] = SHAPES) -> Iterator[Comparison]:
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            measure(write_clinic, SHAPES[name], folder := Path(scratch))
            (folder / "config.json").write_text(json.dumps(clinic_config(SHAPES[name])))
            yield timed(f"{name}: the whole DAG", folder, *RUN)
            yield from interfaces(name, folder)


def interfaces(name: str, folder: Path) -> Iterator[Comparison]:
    logs = folder / "results/logs"
    yield from_logs(f"{name}: reading", logs.glob("_cohorts/*/*.log"))
    for method in METHODS:
        summary = json.loads((folder / "results/report" / method / "summary.json").read_text())
        # A score that disclosure control withheld is null.
        shown = [key for key in summary if key in HEADLINES and summary[key] is not None]
        found = ", ".join(f"{key} {summary[key]:.3g}" for key in shown)
        yield from_logs(f"{name}: {method}", logs.glob(f"{method}/[!d]*.log"), found)
    yield from_logs(f"{name}: tables and figures", logs.glob("*/d*.log"))
    yield timed(f"{name}: dry run", folder, *RUN, "--dry-run", "--forceall")
    yield timed(f"{name}: rerun with nothing to do", folder, *RUN)
    for method in METHODS:
        model = f"results/private/{method}/model"
        for command, out in (("apply", "answers.csv"), ("validate", f"validated_{method}")):
            task = f"{name}: {command} {method}, with everyone"
            yield timed(task, folder, command, model, *FILES, "--out", out)
        timing = measure(fitted, folder, method)
        yield Comparison(f"{name}: fit {method}", timing.cpu_seconds, ours_gb=timing.peak_gb)
        seconds = measure(one_patient, folder, model).result
        yield Comparison(f"{name}: Python API of {method}, one patient", seconds)
    yield from app_pages(name, folder)


def from_logs(task: str, logs: Iterable[Path], found: str = "") -> Comparison:
    costs = {}
    for log in logs:
        cost = re.search(r"Done in ([\d.]+) CPU seconds and ([\d,]+) MB", log.read_text())
        costs[f"{log.parent.name}/{log.stem}"] = (
            float(cost[1]),
            int(cost[2].replace(",", "")) / 1024,
        )
    seconds, peaks = zip(*costs.values(), strict=True)
    slowest = max(costs, key=costs.get)
    quality = "; ".join(filter(None, [f"slowest job {slowest}, {max(seconds):.0f} s", found]))
    return Comparison(task, sum(seconds), ours_gb=max(peaks), quality=quality)


def fitted(folder: Path, method: str) -> None:
    """From the files to the summary, with no figures."""
    os.chdir(folder)
    config = json.loads(Path("config.json").read_text())
    settings = config["analyses"][method]
    del settings["method"]
    assert fit(method, config["cohorts"][settings.pop("cohort")], **settings).summary


def one_patient(folder: Path, model_folder: str) -> float:
    """Once the model is loaded."""
    patient, events = (
        pd.read_csv(folder / "patients.csv", nrows=1),
        pd.read_csv(folder / "events.csv", nrows=20),
    )
    events, model = events[events["id"].isin(patient["id"])], load(folder / model_folder)
    times = timeit.repeat(lambda: model.apply(patient, events), timer=time.process_time, number=1)
    return min(times)


def app_pages(name: str, folder: Path) -> Iterator[Comparison]:
    start = time.perf_counter()
    with serving(folder) as (url, _):
        yield Comparison(f"{name}: starting the app, wall time", time.perf_counter() - start)
        for method, page in ((m, title) for m in METHODS for title in pages_of(m)):
            address = url.replace("/?", f"/{method}/{page}?")
            first, again = timeit.repeat(lambda a=address: urlopen(a).read(), number=1, repeat=2)
            task = f"{name}: serving {method}'s {page}, wall time"
            yield Comparison(task, again, quality=f"{first:.1f} s when first opened")


if __name__ == "__main__":
    from benchmarks.__main__ import describe

    for comparison in run(sys.argv[1:]):
        print(describe(comparison), flush=True)
