"""The kept groups, with what held-out patients said of each."""

import numpy as np
import pandas as pd

from cohortatlas.app.analyses import PublishedAnalysis
from cohortatlas.methods.comorbidity_risk.model import Model
from cohortatlas.stats.intervals import RATE_COLUMNS

_KEYS = ["sex", "age_band", "diseases"]
_HELD_OUT = ["held_out_n", "held_out_rate", "held_out_rate_low", "held_out_rate_high"]
_VERDICTS = {
    "confirmed": "confirmed",
    "same direction": "not confirmed",
    "not confirmed": "not confirmed",
    "too few people": "too few to confirm",
}


def kept_groups(analysis: PublishedAnalysis, model: Model) -> dict[str, pd.DataFrame]:
    """Return each outcome's groups, with a `set` of diseases, a `name` and a `verdict`.

    Their risks are the held-out patients', since the groups were kept for their training risks.
    """
    tested = pd.DataFrame(analysis.table("groups"))
    tested = tested.reindex(columns=["outcome", *_KEYS, "held_out", *_HELD_OUT])
    found = {}
    for place, (outcome, fitted) in enumerate(model.outcomes.items()):
        groups = fitted.groups
        own = tested[tested["outcome"] == outcome].set_index(_KEYS)
        own = own.reindex(pd.MultiIndex.from_frame(groups[_KEYS])).set_axis(groups.index)
        held_out, quoted = own[_HELD_OUT].astype(np.float64), fitted.quoted_groups()
        is_absent = held_out["held_out_n"].isna()
        found[outcome] = groups.join(held_out["held_out_n"]).assign(
            **{c: held_out[f"held_out_{c}"].mask(is_absent, quoted[c]) for c in RATE_COLUMNS},
            set=fitted.forest.diseases,
            name=[f"g{place}-{number}" for number in groups.index],
            verdict=[_VERDICTS.get(word, "not tested") for word in own["held_out"]],
        )
    return found
