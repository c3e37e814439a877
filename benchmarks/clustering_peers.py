"""stable_clusters beside PhenoCluster and StepMix, on 3,000 patients by 27 columns.

The peers need an older pandas, so they get an environment of their own:

    python3 -m venv .venv-peers && .venv-peers/bin/pip install phenocluster==0.4.0 stepmix==3.0.0
    PEERS_PYTHON=.venv-peers/bin/python make bench ONLY=clustering_peers

Without PEERS_PYTHON, only our side is timed.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from benchmarks.cluster_cohorts import planted_labs
from benchmarks.harness import Comparison, measure
from cohortatlas.clustering.class_search import STARTS, ClassSearch, refined
from cohortatlas.clustering.latent_classes import Observations
from cohortatlas.stats.seeds import rng_for

SEED, PATIENTS, K, DISTANCE = 12, 3_000, 4, 5
STEPMIX_STEPS, STEPMIX_TOLERANCE = 1_000, 1e-10
# Idle threads of BLAS spin, which would be charged to the peers. Our jobs use one thread too.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def run() -> Iterator[Comparison]:
    named = os.environ.get("PEERS_PYTHON")
    peers = Path(named).absolute() if named else None
    with tempfile.TemporaryDirectory() as folder:
        yield latent_classes(Path(folder), peers)
        yield whole_study(Path(folder), peers)


def whole_study(folder: Path, peers: Path | None) -> Comparison:
    """Time each tool's command on one file, with every process that it starts."""
    rng = rng_for(SEED)
    table, truth = planted_labs(PATIENTS, K, DISTANCE, rng)
    table["died"] = 1 * (rng.random(PATIENTS) < 0.1 + 0.1 * truth)
    table.to_csv(folder / "patients.csv", index_label="id")

    def quality(found: pd.Series) -> str:
        ari = adjusted_rand_score(truth[found.index.astype(int)], found)
        return f"k = {found.nunique()}, ARI {ari:.3f} on {len(found):,} patients"

    task = "3,000 patients x 27 columns and an outcome, file to report"
    # The first run after installing also compiles, so it is told apart.
    first, ours = (measure(cohortatlas_study, folder / name) for name in ("first", "second"))
    our_quality = f"first run {first.cpu_seconds:.1f} s; {quality(ours.result)}"
    if not peers:
        return Comparison(task, ours.cpu_seconds, quality=our_quality)
    theirs = measure(phenocluster_study, folder, peers, list(table.columns.drop("died")))
    both = f"{our_quality}; PhenoCluster's quick profile {quality(theirs.result)}"
    return Comparison(task, ours.cpu_seconds, theirs.cpu_seconds, quality=both)


def cohortatlas_study(folder: Path) -> pd.Series:
    """Run the defaults, which include stability, in a new folder, and return each id's cluster."""
    analysis = {"method": "stable_clusters", "cohort": "labs", "outcomes": ["died"]}
    cohort = {"patients": {"path": "../patients.csv", "id": "id"}}
    config = {"cohorts": {"labs": cohort}, "analyses": {"classes": analysis}}
    folder.mkdir()
    (folder / "ours.json").write_text(json.dumps(config))
    _call(folder, Path(sys.executable).with_name("cohortatlas"), "run", "--configfile", "ours.json")
    patients = pd.read_parquet(folder / "results/private/classes/patients.parquet")
    return patients.set_index("id")["cluster"]


def phenocluster_study(folder: Path, peers: Path, features: list[str]) -> pd.Series:
    """Run the `quick` profile, which has no stability runs, and return each id's phenotype.

    Only the blanks of its template are filled in, and survival is off since there are no times.
    """
    command, path = peers.with_name("phenocluster"), folder / "theirs.yaml"
    _call(folder, command, "create-config", "--profile", "quick", "--output", path)
    config = yaml.safe_load(path.read_text())
    config["global"]["output_dir"] = "theirs"
    config["data"]["continuous_columns"] = [name for name in features if name.startswith("x")]
    config["data"]["categorical_columns"] = [name for name in features if not name.startswith("x")]
    config["outcome"]["outcome_columns"] = ["died"]
    config["survival"]["enabled"] = False
    # The template's tolerances, such as 1e-07, are text to YAML, and then every fit fails.
    for name in ("abs_tol", "rel_tol"):
        config["model"]["stepmix"][name] = float(config["model"]["stepmix"][name])
    path.write_text(yaml.safe_dump(config))
    _call(folder, command, "run", "--data", "patients.csv", "--config", path)
    return pd.read_csv(folder / "theirs/data/phenotypes_data.csv", index_col="id")["phenotype"]


def latent_classes(folder: Path, peers: Path | None) -> Comparison:
    """Time the same model on the same values, with as many starts and StepMix's tolerance."""
    data, task = mixed_observations(), f"latent classes, {STARTS} starts"
    with threadpool_limits(1):
        start = time.process_time()
        model = ClassSearch(data, "varying variances", rng_for(SEED)).fit(K)
        converged = refined(model, data, STEPMIX_STEPS, STEPMIX_TOLERANCE)
        seconds = time.process_time() - start
    ours, sooner = (own.log_likelihoods(data).mean() for own in (converged, model))
    quality = f"mean log-likelihood {ours:.5f} ({sooner:.5f} at our own tolerance)"
    if not peers:
        return Comparison(task, seconds, quality=quality)
    np.savez(folder / "values.npz", numbers=data.numbers, flags=data.indicators[:, 1::2])
    script = Path(__file__).with_name("peer_stepmix.py")
    printed = _call(folder, peers, "-I", script, "values.npz", K, STARTS)
    their_seconds, their_fit = json.loads(printed.splitlines()[-1])
    return Comparison(task, seconds, their_seconds, quality=f"{quality}; StepMix {their_fit:.5f}")


def mixed_observations() -> Observations:
    """Return the panel's labs, with a tenth missing, and its flags."""
    table, _ = planted_labs(PATIENTS, K, DISTANCE, rng_for(SEED))
    numbers = table.filter(regex="^x").apply(lambda x: np.log(x) if x.min() > 0 else x)
    flags = table.filter(like="flag").to_numpy()
    return Observations(
        ((numbers - numbers.mean()) / numbers.std()).to_numpy(),
        np.stack([flags == 0, flags == 1], axis=2).reshape(len(table), -1),
        np.arange(flags.shape[1]).repeat(2),
        np.zeros(numbers.shape[1]),
    )


def _call(folder: Path, *command: object) -> str:
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=os.environ | ONE_THREAD,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError((done.stdout + done.stderr)[-2000:])
    return done.stdout
