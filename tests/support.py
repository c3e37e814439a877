"""Building cohorts as users do, from files, and running the DAG."""

import json
import os
import re
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from cohortatlas.api import fit
from cohortatlas.cohort.spec import CohortSpec, SimulationSpec
from cohortatlas.cohort.study import select_study
from cohortatlas.io.read import read_cohort
from cohortatlas.io.write import write_csv
from cohortatlas.methods import settings_class
from cohortatlas.pipeline.runner import run_steps
from cohortatlas.settings.shared import Grouping, Selection
from cohortatlas.simulate.files import with_simulated_tables, write_simulated

ROOT = Path(__file__).parents[1]


def cohort_of(patients=None, *, events=None, measurements=None, system="icd9cm", flags=None):
    """From data frames. Columns named id, person, age, sex, code and time take those roles."""
    tables = {"patients": patients, "events": events, "measurements": measurements}
    roles = {
        "patients": ["id", "person", "age", "sex"],
        "events": ["id", "code"],
        "measurements": ["id", "time"],
    }
    spec = {"flags": flags or {}}
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in tables.items():
            if frame is not None:
                frame.to_csv(path := Path(folder, f"{name}.csv"), index=False)
                spec[name] = {"path": path} | {role: role for role in roles[name] if role in frame}
        if events is not None:
            spec["events"]["system"] = system
        return read_cohort(CohortSpec(**spec))


@cache
def simulated_cohort(kind, rows, seed=1, **options):
    simulation = SimulationSpec(kind=kind, rows=rows, **options)
    with tempfile.TemporaryDirectory() as folder:
        write_simulated(simulation, seed, folder)
        return read_cohort(with_simulated_tables(CohortSpec(simulate=simulation), folder))


def study_of(cohort, seed=1, where=None, group=None, classes=None):
    return select_study(
        cohort, Selection(where=where), Grouping(group=group, classes=classes), seed
    )


def analysis_of(method, **settings):
    return settings_class(method)(method=method, cohort="cohort", **settings)


def products_of(method, study, until=None, **settings):
    """What the method's own steps give on the study, by name: `model`, `findings` and so on."""
    return run_steps(study, analysis_of(method, **settings), until=until)


def snakemake(folder, config, *arguments, check=True):
    """Run the DAG in the folder; stdout and stderr come back together."""
    Path(folder, "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    command = [sys.executable, "-m", "snakemake", "--snakefile", ROOT / "Snakefile", *arguments]
    command += ["--cores", "2", "--directory", folder, "--configfile", Path(folder, "config.yaml")]
    run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert run.returncode == 0 or not check, run.stdout[-4000:]
    return run


def tiny_config():
    """Each method's tests/methods/<method>/tiny.yaml, as one config."""
    config = {"seed": 1, "figures": {"dpi": 60}, "cohorts": {}, "analyses": {}}
    for path in sorted(ROOT.glob("tests/methods/*/tiny.yaml")):
        for section, entries in yaml.safe_load(path.read_text()).items():
            config[section] |= entries
    return config


def cohortatlas(folder, *arguments, check=True, **options):
    """Run the command in the folder; stdout and stderr come back together."""
    command = [Path(sys.executable).with_name("cohortatlas"), *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    run = subprocess.run(command, cwd=folder, **pipes, **options)
    assert run.returncode == 0 or not check, run.stdout[-4000:]
    return run


def planned(folder, config, *arguments, root=ROOT):
    """The jobs of a dry run, as (rule, analysis or cohort). `root` may be an edited checkout."""
    Path(folder, "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    command = [sys.executable, "-m", "snakemake", "--snakefile", root / "Snakefile", *arguments]
    command += ["--dry-run", "--configfile", "config.yaml"]
    environment = os.environ | {"PYTHONPATH": str(root / "src")}
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-2000:] + run.stderr[-2000:]
    jobs = re.findall(r"^(?:rule|checkpoint) (\w+):\n((?: .*\n)+)", run.stdout, re.MULTILINE)
    owner = re.compile(r"wildcards:.*?(?:analysis|cohort)=([\w.-]+)")
    return {(rule, next(iter(owner.findall(lines)), None)) for rule, lines in jobs if rule != "all"}


def clinic_config(folder, **analyses):
    """Quick guided trees on a user's own file, in which `sugar` gives away `status`."""
    rng = np.random.default_rng(0)
    ill = rng.random(600) < 0.4
    patients = {
        "id": [f"p{number}" for number in range(len(ill))],
        "site": rng.choice(["north", "south"], len(ill)),
        "sugar": rng.normal(5 + 3 * ill).round(1),
        "weight": rng.normal(70, 10, len(ill)).round(),
        "status": np.where(ill, "ill", "well"),
    }
    pd.DataFrame(patients).to_csv(Path(folder, "my patients.csv"), index=False)
    tree = {"method": "guided_tree", "cohort": "clinic", "group": "status", "max_leaves": 2}
    tree |= {"features": ["sugar", "site"], "resamples": 2}
    return {
        "figures": {"dpi": 50},
        "cohorts": {"clinic": {"patients": {"path": "my patients.csv", "id": "id"}}},
        "analyses": {name: tree | settings for name, settings in analyses.items()},
    }


def report_tables(folder):
    """Every table and patients.parquet that a run wrote, by path."""
    results = Path(folder, "results")
    tables = {path: pd.read_csv(path) for path in results.glob("*/*/tables/*.csv")}
    tables |= {path: pd.read_parquet(path) for path in results.glob("private/*/patients.parquet")}
    return {str(path.relative_to(results)): table for path, table in tables.items()}


def assert_fit_gives_the_same(folder, name, scratch):
    """Hold an analysis of the tiny config, run in the folder, to the same one fitted here."""
    settings = dict(tiny_config()["analyses"][name])
    cohort = settings.pop("cohort")
    result = fit(cohort=tiny_config()["cohorts"][cohort], name=name, progress=False, **settings)
    private = folder / "results/private" / name
    pd.testing.assert_frame_equal(result.patients, pd.read_parquet(private / "patients.parquet"))
    assert result.summary | {"cohort": cohort} == json.loads((private / "summary.json").read_text())
    assert result.tables.keys() == {path.stem for path in private.glob("tables/*.csv")}
    for table, rows in result.tables.items():
        write_csv(rows, scratch / "table.csv", simulated=True)
        assert (scratch / "table.csv").read_text() == (private / f"tables/{table}.csv").read_text()
