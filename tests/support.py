"""Building cohorts as users do, from files, and running the DAG."""

import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import yaml

from cohortatlas.cohort.read import read_cohort
from cohortatlas.cohort.spec import CohortSpec, SimulationSpec
from cohortatlas.cohort.study import select_study
from cohortatlas.settings import Grouping, Selection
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
