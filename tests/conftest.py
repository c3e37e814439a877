import os
from pathlib import Path

import pytest

# Tests run in parallel processes, which would otherwise each start a thread for every core.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets of config/examples."""
    if not (folder := os.environ.get("COHORTATLAS_DATA")):
        pytest.skip("COHORTATLAS_DATA does not name the folder of public data")
    return Path(folder).resolve()
