import os
from pathlib import Path

import pytest
from app.visiting import DESKTOP, PHONE, chromium, new_visit

from cohortatlas.dag.garbage import collect_garbage_rarely

# Tests run in parallel processes, which would otherwise each start a thread for every core.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
collect_garbage_rarely()
SLOWEST = ["slurm", "dag", "mishaps", "stable_clusters", "app", "comorbidity_risk", "latent_map"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Send tests that share fits to one process, and start the slow groups first."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            folder = item.path.parent
            shares_fits = folder.name == "app" or folder.parent.name == "methods"
            item.add_marker(pytest.mark.xdist_group(folder.name if shares_fits else item.path.stem))
    place = {group: number - len(SLOWEST) for number, group in enumerate(SLOWEST)}
    items.sort(key=lambda item: place.get(item.get_closest_marker("xdist_group").args[0], 0))


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets of config/examples."""
    if not (folder := os.environ.get("COHORTATLAS_DATA")):
        pytest.skip("COHORTATLAS_DATA does not name the folder of public data")
    return Path(folder).resolve()


@pytest.fixture(scope="module")
def browser():
    """Not for the session, since Playwright holds the thread's event loop while it runs."""
    with chromium() as launched:
        yield launched


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def tab(request, browser):
    with new_visit(browser, request.param) as visit:
        yield visit
