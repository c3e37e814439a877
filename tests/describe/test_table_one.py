"""Table 1, whichever way its columns are stored."""

import numpy as np
import pandas as pd

from cohortatlas.describe.table_one import table_one


def test_true_and_false_are_described_as_ones_and_zeros_are():
    rng = np.random.default_rng(0)
    flags = rng.random((200, 4)) < [0, 0.1, 0.6, 1]
    groups = {"all": np.ones(200, bool), "some": rng.random(200) < 0.3, "none": np.zeros(200, bool)}
    counted, summed = (table_one(own, list("abcd"), groups) for own in (flags, 1.0 * flags))
    pd.testing.assert_frame_equal(counted, summed)
    assert counted["count"][4:8].tolist() == flags[groups["some"]].sum(axis=0).tolist()
