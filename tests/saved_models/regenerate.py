"""Write the small models that tests/test_apply.py loads: python tests/saved_models/regenerate.py

Each format's folder is frozen once it is released, since it proves that later releases still load
its models. Raising FORMAT_VERSION starts a new folder.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from cohortatlas.dag.paths import MODEL, PATIENTS
from cohortatlas.methods import METHODS
from cohortatlas.models import FORMAT_VERSION, read_manifest

HERE = Path(__file__).resolve().parent
NEW_PATIENTS = 25


def keep(run: Path, method: str, folder: Path) -> None:
    """The model, the rows of some test patients, and the pipeline's answers for them."""
    model = run / MODEL.format(analysis=method)
    shutil.copytree(model, folder / "model", ignore=shutil.ignore_patterns(".*"))
    answers = pd.read_parquet(run / PATIENTS.format(analysis=method))
    answers = answers[answers["split"] == "test"].head(NEW_PATIENTS)
    answers.assign(split="new").to_csv(folder / "expected.csv", index=False, float_format="%.10g")

    spec = read_manifest(model).cohort
    kinds = {"patients": [spec.patients], "events": spec.events, "measurements": spec.measurements}
    for kind, tables in kinds.items():
        for number, table in enumerate(tables, 1):
            rows = pd.read_csv(run / table.path, dtype=str, keep_default_na=False)
            rows = rows[rows[table.id].isin(answers["id"])]
            rows.to_csv(folder / f"{kind}_{number}.csv", index=False)


def main(methods: list[str]) -> None:
    with tempfile.TemporaryDirectory() as run:
        command = [Path(sys.executable).with_name("cohortatlas"), "run"]
        command += [PATIENTS.format(analysis=method) for method in methods]
        subprocess.run([*command, "--configfile", HERE / "config.yaml"], cwd=run, check=True)
        for method in methods:
            folder = HERE / f"format_{FORMAT_VERSION}" / method
            shutil.rmtree(folder, ignore_errors=True)
            keep(Path(run), method, folder)


if __name__ == "__main__":
    main(sys.argv[1:] or list(METHODS))
