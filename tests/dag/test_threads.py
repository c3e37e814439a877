"""Steps that get more threads on a larger input or a larger machine give the same answers."""

from contextlib import contextmanager

import pandas as pd
import pyarrow as pa
import pytest
import torch
import yaml
from support import ROOT
from threadpoolctl import threadpool_limits

from cohortatlas.cohort.spec import CohortSpec, SimulationSpec
from cohortatlas.io.read import read_cohort
from cohortatlas.methods import METHODS
from cohortatlas.models import load_model
from cohortatlas.simulate.files import with_simulated_tables, write_simulated

SAVED = ROOT / "tests/saved_models"
CONFIG = yaml.safe_load((SAVED / "config.yaml").read_text())
# Enough for BLAS and torch to share the work among threads.
ROWS = 20_000


@contextmanager
def threads(count):
    before = torch.get_num_threads(), pa.cpu_count()
    torch.set_num_threads(count), pa.set_cpu_count(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        torch.set_num_threads(before[0]), pa.set_cpu_count(before[1])


@pytest.mark.parametrize("method", METHODS)
def test_reading_and_scoring_do_not_depend_on_threads(method, tmp_path):
    cohort = CONFIG["cohorts"][CONFIG["analyses"][method]["cohort"]]
    simulation = SimulationSpec(**cohort["simulate"] | {"rows": ROWS})
    write_simulated(simulation, 1, tmp_path)
    spec = with_simulated_tables(CohortSpec(simulate=simulation), tmp_path)
    model = load_model(SAVED / "format_1" / method / "model")
    answers = []
    for count in (1, 3):
        with threads(count):
            answers.append(model.predict(read_cohort(spec)))
    pd.testing.assert_frame_equal(*answers, check_exact=True)
