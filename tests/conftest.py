import os
import shutil
from pathlib import Path

import pytest
from app.visiting import Visit
from playwright.sync_api import sync_playwright

from cohortatlas.dag.usage import collect_garbage_rarely

# Tests run in parallel processes, which would otherwise each start a thread for every core.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
collect_garbage_rarely()


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets of config/examples."""
    if not (folder := os.environ.get("COHORTATLAS_DATA")):
        pytest.skip("COHORTATLAS_DATA does not name the folder of public data")
    return Path(folder).resolve()


@pytest.fixture(scope="module")
def browser():
    """Not for the session, since Playwright holds the thread's event loop while it runs."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(params=[1280, 360], ids=["desktop", "phone"])
def tab(request, browser):
    """No script in it may fail, no dialog may open, and no host may be asked."""
    with browser.new_context(viewport={"width": request.param, "height": 800}) as context:
        yield (visit := Visit(context.new_page()))
    assert not visit.faults
    assert all(url.startswith(visit.allowed) for url in visit.requests)
