"""Which device trained a model.

On a cluster, the job that saves a model is not the one that had the GPU. So a job that used one
says so in its output folders, and each later job hands that on.
"""

import json
import sys
from collections.abc import Iterable
from pathlib import Path

RECORD = "gpus.json"


def hand_on_gpus(inputs: Iterable[str], outputs: Iterable[str]) -> None:
    gpus = _recorded(inputs)
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        gpus.add(torch.cuda.get_device_name())
    for folder in map(Path, outputs if gpus else ()):
        if folder.is_dir() and (folder.name == "model" or "work" in folder.parts):
            (folder / RECORD).write_text(json.dumps(sorted(gpus)))


def device_behind(folder: str) -> str:
    return " and ".join(sorted(_recorded([folder]))) or "CPU"


def _recorded(folders: Iterable[str]) -> set[str]:
    records = (Path(folder, RECORD) for folder in folders)
    return {gpu for path in records if path.is_file() for gpu in json.loads(path.read_text())}
