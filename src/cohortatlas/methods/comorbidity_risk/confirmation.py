"""Whether held-out people bear out each kept group."""

import numpy as np
import pandas as pd

from cohortatlas.methods.comorbidity_risk.coding import stratum_number
from cohortatlas.methods.comorbidity_risk.groups import against_parents, allowing_for_follow_up
from cohortatlas.methods.comorbidity_risk.model import OutcomeModel
from cohortatlas.methods.comorbidity_risk.pairs import count_pairs
from cohortatlas.methods.comorbidity_risk.sample import Sample
from cohortatlas.results.counts import SMALLEST_COUNT

CONFIRMATION_P = 0.05


def confirm(sample: Sample, outcome: str, model: OutcomeModel) -> pd.DataFrame:
    """The same test on everyone held out. None of them had a say in which groups are kept."""
    rows, forest = sample.rows(outcome, "validation", "test"), model.forest
    largest = int(np.bitwise_count(forest.diseases).max(initial=1))
    pairs = count_pairs(sample, outcome, rows, largest, SMALLEST_COUNT)
    pairs = pairs[pairs["diseases"].isin(forest.diseases)]
    tests = against_parents(pairs)
    tests["p"] = allowing_for_follow_up(
        tests, CONFIRMATION_P, sample, outcome, "validation", "test"
    )
    strata = stratum_number(tests["band"].to_numpy(), tests["sex"].to_numpy())
    kept = pd.MultiIndex.from_arrays([forest.stratum, forest.diseases])
    tests = tests.set_index([strata, "diseases"]).reindex(kept)
    verdicts = {
        "too few people": tests["p"].isna(),
        "confirmed": tests["p"] < CONFIRMATION_P,
        "same direction": tests["higher"].eq(True),
    }
    verdict = np.select(list(verdicts.values()), list(verdicts), "not confirmed")
    return pd.DataFrame({"held_out": pd.array(verdict, "str")})
