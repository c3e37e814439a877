"""Results folders made in one process, and a server over them, for tests and the benchmark."""

import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import uvicorn

from cohortatlas.api import fit
from cohortatlas.app.server import create_app
from cohortatlas.clustering.gaussians import Gaussians
from cohortatlas.methods import settings_class
from cohortatlas.models import save_model, score_patients
from cohortatlas.pipeline import figures
from cohortatlas.pipeline.runner import run_steps
from cohortatlas.storage import save


def keep(results, name, study, model, **work):
    """What the DAG leaves of an analysis, as far as the app reads it."""
    folder = Path(results, "private", name)
    save_model(model, study.cohort, folder / "model")
    score_patients(model, study).to_parquet(folder / "patients.parquet")
    for step, value in (work | {"study": study}).items():
        save(value, folder / "work" / step)


def products(method, study, **settings):
    analysis = settings_class(method)(method=method, cohort="cohort", **settings)
    return run_steps(study, analysis, until="model")


def model_of(method, study, **settings):
    return products(method, study, **settings)["model"]


def latent_map(study, **given):
    quick = {"layers": [[]], "learning_rate": 0.03, "epochs": 10, "batch_size": 32, "baselines": []}
    return model_of("latent_map", study, **quick | {"steps": 30} | given)


def code_clusters(study, **given):
    return model_of(
        "code_clusters", study, noise="salt_and_pepper", noise_level=10, repeats=1, **given
    )


def stable_clusters(study, **given):
    """The two halves of a PCA map. The app never lays out a patient, so UMAP would add nothing."""
    from cohortatlas.methods.stable_clusters.model import Model
    from cohortatlas.methods.stable_clusters.settings import MethodSettings
    from cohortatlas.methods.stable_clusters.space import Space

    training = study.part("train")
    space = Space.fit(training, MethodSettings(**given))
    plane = space.points(space.coding.matrix(training))[:, :2]
    return Model(space, None, Gaussians.from_labels(plane, (plane[:, 0] > 0) * 1, 2), False)


def comorbidity_risk(study, **given):
    return model_of("comorbidity_risk", study, folds=2, compared_groups=0, **given)


def publish(results, name, method, cohort, **settings):
    """Fit and save as a user does, but without the figures, which the app never reads."""
    result = fit(method, cohort, name=name, progress=False, **settings)
    with patch.multiple(figures, report_figures=lambda *_: [], private_figures=lambda *_: []):
        result.save(results)


@contextmanager
def serving_here(results):
    """The app's address, served by a thread, which spares importing every library again."""
    config = uvicorn.Config(
        create_app(results, "secret"), log_level="error", lifespan="off", ws="none"
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url, server = (
            f"http://127.0.0.1:{listener.getsockname()[1]}/?token=secret",
            uvicorn.Server(config),
        )
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            yield url
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


@contextmanager
def serving(folder, *arguments):
    """The address that `cohortatlas serve` prints in the folder, and its process."""
    command = [Path(sys.executable).with_name("cohortatlas"), "serve", *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip(), server
        finally:
            server.terminate()
