"""Table 1, whichever way its columns are stored."""

import numpy as np
import pandas as pd

from cohortatlas.api import fit
from cohortatlas.describe.table_one import table_one


def test_true_and_false_are_described_as_ones_and_zeros_are():
    rng = np.random.default_rng(0)
    flags = rng.random((200, 4)) < [0, 0.1, 0.6, 1]
    groups = {"all": np.ones(200, bool), "some": rng.random(200) < 0.3, "none": np.zeros(200, bool)}
    counted, summed = (table_one(own, list("abcd"), groups) for own in (flags, 1.0 * flags))
    pd.testing.assert_frame_equal(counted, summed)
    assert counted["count"][4:8].tolist() == flags[groups["some"]].sum(axis=0).tolist()


def test_a_large_study_is_described_a_variable_at_a_time_to_the_same_table(monkeypatch):
    cohort = {"simulate": {"kind": "chronic", "rows": 600}}
    settings = {"group": "status", "classes": ["healthy", "hypertension"], "resamples": 1}
    whole = fit("guided_tree", cohort, max_leaves=2, **settings).tables["table_one"]
    monkeypatch.setattr("cohortatlas.describe.overview.MAX_CELLS", 1)
    in_parts = fit("guided_tree", cohort, max_leaves=2, **settings).tables["table_one"]
    pd.testing.assert_frame_equal(in_parts, whole)
