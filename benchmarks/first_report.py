"""The wait for a report: whole runs of `cohortatlas run`, beside release 0.1.0.

python -m benchmarks.first_report tree paper: only those studies. It needs the git history.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.clinics import SHAPES, Shape, clinic_config, write_clinic
from benchmarks.harness import Comparison
from cohortatlas.dag import DAG_ROOT

RELEASE = "0bb3954"
CACHES = ("NUMBA_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "MPLCONFIGDIR")
# Snakemake imports every installed plugin, and ours needs today's package.
NO_PLUGIN = "from snakemake_interface_logger_plugins.base import LogHandlerBase as LogHandler\n"

Study = Callable[[Path, Path], Path]
"""From the checkout and an empty folder, the config to run there."""


def clinic(shape: Shape, *methods: str) -> Study:
    def study(_: Path, folder: Path) -> Path:
        write_clinic(shape, folder)
        config = clinic_config(shape)
        config["analyses"] = {m: config["analyses"][m] for m in methods or config["analyses"]}
        return _written(config, folder)

    return study


def febrile_map(_: Path, folder: Path) -> Path:
    features = {"age": "first", "weight": "mean", "temp": "max", "plt": "min", "hct": "max"}
    analysis = {"cohort": "febrile", "features": features, "phenotypes": ["shock", "dengue"]}
    cohorts = {"febrile": {"simulate": {"kind": "febrile", "rows": 5_000}}}
    analyses = {"fever": {"method": "latent_map"} | analysis}
    return _written({"cohorts": cohorts, "analyses": analyses}, folder)


def _written(config: object, folder: Path) -> Path:
    (path := folder / "config.json").write_text(json.dumps(config))
    return path


STUDIES: dict[str, tuple[str, Study]] = {
    "demo": ("the demo", lambda checkout, _: checkout / "config/config.yaml"),
    "five": ("five methods on 2,000 patients", clinic(SHAPES["small"])),
    "tree": ("one tree on 1,000 patients", clinic(Shape(patients=1_000), "guided_tree")),
    "map": ("a default latent_map of 5,000 patients", febrile_map),
    "paper": ("config/paper.yaml", lambda checkout, _: checkout / "config/paper.yaml"),
}


@dataclass(frozen=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    peak_gb: float
    """Of all the run's processes together, with pages that they share counted once."""


def run(names: Iterable[str] = ("demo", "five", "tree", "map")) -> Iterator[Comparison]:
    """The first study runs twice: with nothing compiled, as after installing, and then again."""
    names = list(names)
    with tempfile.TemporaryDirectory() as scratch:
        checkouts = [DAG_ROOT, _released(Path(scratch, "release"))]
        # As pip does on installing.
        sources = [checkout / "src" for checkout in checkouts]
        subprocess.run([sys.executable, "-m", "compileall", "-q", *sources], check=True)
        for position, name in enumerate([names[0], *names]):
            task, study = STUDIES[name]
            ours, release = (
                _cost(checkout, study, Path(scratch, f"caches_{side}"))
                for side, checkout in enumerate(checkouts)
            )
            yield Comparison(
                f"{task}{', first run' * (position == 0)}, wall time",
                ours.wall_seconds,
                release.wall_seconds,
                ours_gb=ours.peak_gb,
                stock_gb=release.peak_gb,
                quality=f"CPU {ours.cpu_seconds:.0f} s vs {release.cpu_seconds:.0f} s",
            )


def _released(folder: Path) -> Path:
    (plugin := folder / "src/snakemake_logger_plugin_cohortatlas").mkdir(parents=True)
    (plugin / "__init__.py").write_text(NO_PLUGIN)
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=DAG_ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def _cost(checkout: Path, study: Study, caches: Path) -> Cost:
    environment = os.environ | {name: str(caches / name) for name in CACHES}
    environment["PYTHONPATH"] = str(checkout / "src")
    with tempfile.TemporaryDirectory() as folder, Path(folder, "console").open("w+") as console:
        command = [Path(sys.executable).with_name("cohortatlas"), "run", "--configfile"]
        command.append(study(checkout, Path(folder)))
        cpu, started, peak = sum(os.times()[2:4]), time.perf_counter(), 0.0
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=console, stderr=console)
        while process.poll() is None:
            peak = max(peak, _memory_gb(process))
            with suppress(psutil.TimeoutExpired):
                process.wait(1)
        if process.returncode:
            raise RuntimeError(Path(console.name).read_text()[-2000:])
        return Cost(time.perf_counter() - started, sum(os.times()[2:4]) - cpu, peak)


def _memory_gb(process: psutil.Process) -> float:
    with suppress(psutil.Error):
        return sum(p.memory_full_info().pss for p in [process, *process.children(True)]) / 2**30
    return 0


if __name__ == "__main__":
    from benchmarks.__main__ import describe

    for comparison in run(sys.argv[1:]):
        print(describe(comparison), flush=True)
