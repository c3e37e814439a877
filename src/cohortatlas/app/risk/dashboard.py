"""The kept groups, filtered: by sex and age, by size and rate, and as a graph."""

from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.app.analyses import Analysis
from cohortatlas.app.forms import Form
from cohortatlas.app.risk.charts import bars, graph, scatter
from cohortatlas.methods.comorbidity_risk.model import Model

MAX_ROWS = 50


class Dashboard:
    """The page that browses a model's kept groups."""

    template = "dashboard.html"

    @staticmethod
    def suits(model: type) -> bool:
        """Return whether the page can show a model of this class."""
        return issubclass(model, Model)

    def __init__(self, analysis: Analysis) -> None:
        model: Model = analysis.model()
        self.coding = model.coding
        self.horizons = {name: own.outcome.horizon_in_words for name, own in model.outcomes.items()}
        self.groups = {
            name: fitted.groups.assign(
                set=fitted.forest.diseases, name=[f"g{place}-{n}" for n in fitted.groups.index]
            )
            for place, (name, fitted) in enumerate(model.outcomes.items())
        }

    def respond(self, form: Form) -> dict[str, Any]:
        """Return the template's values for the groups that pass the form's filters."""
        outcome = form["outcome"] if form.get("outcome") in self.groups else next(iter(self.groups))
        groups = self._filtered(self.groups[outcome], form)
        shown = {"outcome": outcome, "total": len(self.groups[outcome]), "count": len(groups)}
        if groups.empty:
            return shown
        chosen = groups[groups["name"] == (form.get("group") or form.text("chosen"))]
        # Groups nest only within a sex and age band.
        sex, band = (chosen if len(chosen) else groups).value_counts(["sex", "age_band"]).idxmax()
        stratum = groups[(groups["sex"] == sex) & (groups["age_band"] == band)]
        return shown | {
            "chosen": next(chosen.itertuples(), None),
            "bars": bars(groups, self.coding),
            "scatter": scatter(groups, self.coding),
            "stratum": (sex, band, len(stratum)),
            "graph": graph(stratum, chosen["set"].sum(), self.coding),
            "rows": list(groups.nlargest(MAX_ROWS, "rate").itertuples()),
        }

    def _filtered(self, groups: pd.DataFrame, form: Form) -> pd.DataFrame:
        diseases = enumerate(self.coding.diseases)
        wanted = sum(1 << bit for bit, name in diseases if name in form.getlist("disease"))
        kept = np.array(groups["set"].to_numpy() & wanted == wanted)
        for column in ("sex", "age_band"):
            if form.get(column):
                kept &= groups[column].to_numpy() == form[column]
        kept &= groups["n"].to_numpy() >= (form.position("smallest") or 0)
        kept &= groups["n_diseases"].to_numpy() <= (form.position("most") or np.inf)
        return groups[kept]
