"""Which config a run takes when none is named, and keeping the demo off real results."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cohortatlas.dag import DAG_ROOT
from cohortatlas.dag.paths import PRIVATE, RESULTS
from cohortatlas.errors import InputError
from cohortatlas.pipeline.ledger import Ledger

DEMO = "demo"
DEMO_CONFIG = DAG_ROOT / "config/config.yaml"
OWN_CONFIG = Path("config.yaml")
SPARE_FOLDER = RESULTS / DEMO
"""Where the demo runs if the results folder is taken."""


def default_config() -> Path:
    """Return the folder's own config.yaml if it has one, and otherwise the demo's."""
    return OWN_CONFIG if OWN_CONFIG.is_file() else DEMO_CONFIG


def config_name(files: Sequence[Path | str], config: Mapping[str, Any]) -> str:
    """Name a run's config by its files, or as DEMO unless the demo's file was given real data."""
    paths = [Path(file).resolve() for file in files]
    cohorts = config.get("cohorts")
    is_simulated = isinstance(cohorts, dict) and all("simulate" in str(c) for c in cohorts.values())
    if paths == [DEMO_CONFIG.resolve()] and is_simulated:
        return DEMO
    return ", ".join(map(os.path.relpath, paths))


def holds_other_work(demo: Mapping[str, Any]) -> bool:
    """Return whether the results folder holds anything that the demo did not make."""
    analyses = {work.parent.name for work in PRIVATE.glob("*/work")}
    cohorts = [
        folder for folder in PRIVATE.glob("_cohorts/*") if not (folder / "simulated").is_dir()
    ]
    is_others = Ledger(RESULTS).config not in ("", DEMO)
    return bool(is_others or cohorts or analyses - demo["analyses"].keys())


def refuse_the_demo() -> InputError:
    """Return the error for a run that would put the demo over other results."""
    config = Ledger(RESULTS).config
    return InputError(
        f"{RESULTS.resolve()} holds your own results, which the demo would replace. To go on with "
        f"them, add --configfile {config if config not in ('', DEMO) else 'FILE'}. To see the demo, "
        "run it in an empty folder."
    )
