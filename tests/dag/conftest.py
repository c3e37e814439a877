import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from support import clinic_config, cohortatlas, snakemake, tiny_config


@dataclass(frozen=True)
class Run:
    folder: Path
    console: str


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """One run of every method. Its users share the xdist group `dag`, and leave it unchanged."""
    folder = tmp_path_factory.mktemp("a finished run")
    (folder / "config.yaml").write_text(yaml.safe_dump(tiny_config(), sort_keys=False))
    run = cohortatlas(folder, "run", "--cores", "2", "--configfile", "config.yaml")
    return Run(folder, run.stdout)


@pytest.fixture
def copy(finished, tmp_path):
    """The finished run, free to change."""
    return shutil.copytree(finished.folder, tmp_path / "a copy")


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """A run of the quickest method on a user's own file. Its users share the group `mishaps`."""
    folder = tmp_path_factory.mktemp("clinic")
    snakemake(folder, clinic_config(folder, status={}))
    return folder


@pytest.fixture
def clinic(undisturbed, tmp_path):
    """A copy of that run, and its config."""
    folder = shutil.copytree(undisturbed, tmp_path / "clinic")
    return folder, yaml.safe_load((folder / "config.yaml").read_text())
