"""The kept groups, filtered: by sex and age, by size and rate, and as a graph."""

from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.app.analyses import PublishedAnalysis
from cohortatlas.app.entry import NumberField
from cohortatlas.app.forms import Form
from cohortatlas.app.risk.charts import bars, graph, scatter
from cohortatlas.app.risk.groups import kept_groups
from cohortatlas.methods.comorbidity_risk.coding import positions_in
from cohortatlas.methods.comorbidity_risk.model import Model

MAX_ROWS = 50


class Dashboard:
    """The page that browses a model's kept groups."""

    template = "dashboard.html"

    @staticmethod
    def suits(model: type) -> bool:
        """Return whether the page can show a model of this class."""
        return issubclass(model, Model)

    def __init__(self, analysis: PublishedAnalysis) -> None:
        model: Model = analysis.model()
        self.coding, self._searched = model.coding, model.searched
        self.horizons = {name: own.outcome.horizon_in_words for name, own in model.outcomes.items()}
        self.groups = kept_groups(analysis, model)

    def respond(self, form: Form) -> dict[str, Any]:
        """Return the template's values for the groups that pass the form's filters."""
        if form.action == "choose":
            form.set("chosen", form.target)
        if (outcome := form.text("outcome")) not in self.groups:
            outcome = next(iter(self.groups))
        every = self.groups[outcome]
        groups = self._filtered(every, form)
        shown = {"outcome": outcome, "total": len(every), "count": len(groups)}
        if groups.empty or form.mistakes:
            return shown | {"count": 0}
        # A group's relatives are shown, and can be chosen, whether or not they pass the filters.
        chosen = every[every["name"] == form.text("chosen")]
        nesting = every if len(chosen) else groups
        # Groups nest only within a sex and age band.
        sex, band = (chosen if len(chosen) else groups).value_counts(["sex", "age_band"]).idxmax()
        stratum = nesting[(nesting["sex"] == sex) & (nesting["age_band"] == band)]
        if len(chosen):
            stratum = pd.concat(
                [stratum, self._unkept_parents(outcome, chosen.iloc[0])], ignore_index=True
            )
        return shown | {
            "chosen": next(chosen.itertuples(), None),
            "bars": bars(groups, self.coding),
            "scatter": scatter(groups, self.coding),
            "stratum": (sex, band, len(stratum)),
            "graph": graph(stratum, chosen["set"].sum(), self.coding),
            "rows": list(groups.nlargest(MAX_ROWS, "rate").itertuples()),
        }

    def _unkept_parents(self, outcome: str, group: pd.Series) -> pd.DataFrame:
        """Return the groups with one disease fewer that were tested, and had no raised risk."""
        tested, own = self._searched[outcome], int(group["set"])
        parents = tested[
            (tested["band"] == self.coding.band_names.index(group["age_band"]))
            & (tested["sex"] == self.coding.sexes.index(group["sex"]))
            & tested["diseases"].isin([own ^ 1 << bit for bit in positions_in(own)])
            & ~tested["kept"]
        ]
        return parents[["n"]].assign(
            set=parents["diseases"],
            diseases=self.coding.joined_names(parents["diseases"]),
            n_diseases=group["n_diseases"] - 1,
            name="",
            verdict="not clearly raised",
        )

    def _filtered(self, groups: pd.DataFrame, form: Form) -> pd.DataFrame:
        diseases = enumerate(self.coding.diseases)
        wanted = sum(1 << bit for bit, name in diseases if name in form.texts("disease"))
        kept = np.array(groups["set"].to_numpy() & wanted == wanted)
        for column in ("sex", "age_band"):
            if form.text(column):
                kept &= groups[column].to_numpy() == form.text(column)
        kept &= groups["n"].to_numpy() >= (NumberField("smallest").read(form) or 0)
        kept &= groups["n_diseases"].to_numpy() <= (NumberField("most").read(form) or np.inf)
        kept &= (groups["verdict"] == "confirmed").to_numpy() | (not form.text("confirmed"))
        return groups[kept]
