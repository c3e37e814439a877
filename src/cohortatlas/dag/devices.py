"""Which device trained a model.

On a cluster, the job that saves a model is not the one that had the GPU. So a job that used one
says so in its output folders, and each later job hands that on.
"""

import json
from collections.abc import Iterable
from pathlib import Path

from cohortatlas.pipeline.devices import gpus_in_use

RECORD = "gpus.json"


def hand_on_gpus(inputs: Iterable[str], outputs: Iterable[str]) -> None:
    """Record in the output folders the GPUs behind the inputs, and this job's own."""
    gpus = _recorded(inputs).union(gpus_in_use())
    for folder in map(Path, outputs if gpus else ()):
        if folder.is_dir():
            (folder / RECORD).write_text(json.dumps(sorted(gpus)))


def device_behind(folder: str) -> str:
    """Name the GPUs that had a part in making the folder, or else the CPU."""
    return " and ".join(sorted(_recorded([folder]))) or "CPU"


def _recorded(folders: Iterable[str]) -> set[str]:
    records = (Path(folder, RECORD) for folder in folders)
    return {gpu for path in records if path.is_file() for gpu in json.loads(path.read_text())}
