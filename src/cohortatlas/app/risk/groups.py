"""The kept groups, with what held-out patients said of each."""

import numpy as np
import pandas as pd

from cohortatlas.app.analyses import PublishedAnalysis
from cohortatlas.methods.comorbidity_risk.model import Model

_KEYS = ["sex", "age_band", "diseases"]
_HELD_OUT = ["held_out_n", "held_out_rate", "held_out_rate_low", "held_out_rate_high"]
_VERDICTS = {
    "confirmed": "confirmed",
    "same direction": "not confirmed",
    "not confirmed": "not confirmed",
    "too few people": "too few to confirm",
}


def kept_groups(analysis: PublishedAnalysis, model: Model) -> dict[str, pd.DataFrame]:
    """Return each outcome's groups, with a `set` of diseases, a `name` and a `verdict`."""
    tested = pd.DataFrame(analysis.table("groups"))
    tested = tested.reindex(columns=["outcome", *_KEYS, "held_out", *_HELD_OUT])
    found = {}
    for place, (outcome, fitted) in enumerate(model.outcomes.items()):
        groups = fitted.groups
        own = tested[tested["outcome"] == outcome].set_index(_KEYS)
        own = own.reindex(pd.MultiIndex.from_frame(groups[_KEYS])).set_axis(groups.index)
        found[outcome] = groups.join(own[_HELD_OUT].astype(np.float64)).assign(
            set=fitted.forest.diseases,
            name=[f"g{place}-{number}" for number in groups.index],
            verdict=[_VERDICTS.get(word, "not tested") for word in own["held_out"]],
        )
    return found
