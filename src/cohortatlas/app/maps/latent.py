"""latent_map adds typed-in patients and trajectories to the map."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.app.analyses import PublishedAnalysis
from cohortatlas.app.entry import Entry, NumberField, beyond_training
from cohortatlas.app.formats import horizon, percent
from cohortatlas.app.forms import Form
from cohortatlas.app.maps.page import EXTREME, MapPage, Subject
from cohortatlas.cohort.names import find
from cohortatlas.cohort.spread import Spread
from cohortatlas.cohort.values import is_flag
from cohortatlas.errors import InputError
from cohortatlas.methods.latent_map.model import FILLED_IN, INTERVAL, Model

FOLLOWED = 5


class LatentMap(MapPage):
    """The page of a latent_map analysis."""

    template = "latent_map.html"
    model: Model

    @staticmethod
    def suits(model: type) -> bool:
        """Return whether the page can show a model of this class."""
        return issubclass(model, Model)

    def __init__(self, analysis: PublishedAnalysis) -> None:
        super().__init__(analysis)
        self.entry = Entry(analysis, self.model)
        self._values = self.model.space.values(self.cohort)
        self.fields = [self._field(n, name) for n, name in enumerate(self.model.space.features)]
        self.patient_fields = tuple(field.name for field in self.fields)

    def _field(self, place: int, feature: str) -> NumberField:
        """Return a feature's field, whose usual range is of patients and not of single measurements."""
        field = self.entry.field(f"value{place}", feature)
        spread, values = Spread.of(self.model.values[:, place]), self._values[:, place]
        listed = field.listed(is_flag=is_flag(values))
        # A list must hold the value of anyone who is picked, which a mean of codes may not be.
        if np.isin(values[~np.isnan(values)], [*map(float, listed.choices)]).all():
            field = listed
        if (each := field.spread) and self.model.space.rules[feature] != "sum":
            return replace(field, shown=spread)
        if each:
            spread = replace(
                spread, low=min(spread.low, each.low), high=max(spread.high, each.high)
            )
        return replace(field, spread=spread)

    def past_patients(self) -> tuple[np.ndarray, pd.DataFrame]:
        """Return the training patients' rows, and their phenotypes and features."""
        model = self.model
        values = pd.DataFrame(model.values, columns=model.space.features)
        # Builds the model's indexes before the first click.
        model.risks(model.positions[:1])
        own = model.status.join(
            values.drop(columns=list(model.status), errors="ignore"), how="right"
        )
        return self.ids.get_indexer(model.past["id"]), own

    def fields_of(self, row: int) -> dict[str, str]:
        """Return the features of the patient in this row of the study."""
        texts = ("" if np.isnan(value) else f"{value:.6g}" for value in self._values[row])
        return dict(zip(self.patient_fields, texts, strict=True))

    def picked(self, row: int) -> Subject:
        """Return one of the study's patients, with their trajectory."""
        subject = super().picked(row)
        days = self.model.trajectories(self.cohort.take(np.array([row])))
        times = [f"{time:.4g}" for time in days["time"]]
        subject.trail = list(zip(times, days[["x", "y"]].to_numpy(), strict=True))
        return subject

    def typed(self, form: Form) -> Subject | None:
        """Place the patient whose values are in the form, if there are enough and none is wrong."""
        values = {field.column: field.read(form) for field in self.fields}
        if form.mistakes.keys() & self.patient_fields:
            return None
        try:
            subject = self.subject_of(self.model.answer(values).to_dict())
        except InputError as error:
            form.cautions["values"] = str(error)
            return None
        # The fields have judged the ranges, which for a sum are not those of single measurements.
        rules = self.model.space.rules
        single = {name: value for name, value in values.items() if rules[name] != "sum"}
        if beyond := beyond_training(self.fields, values):
            others = (text for text in subject.warnings if text != EXTREME)
            subject.warnings = [*beyond, *others]
        subject.warnings += self.entry.doubts(single)
        return subject

    def subject_of(self, answer: Mapping[str, Any]) -> Subject:
        """Return the patient of a row of `predict`, each risk with its horizon and interval."""
        subject = super().subject_of(answer)
        for name in self.model.status:
            risk, low, high = (answer.get(f"risk_{name}{end}", np.nan) for end in INTERVAL)
            interval = "" if pd.isna(low) else f"95% interval {percent(low)} to {percent(high)}"
            is_decided = name in str(answer.get("decided")).split("; ")
            text = "already decided" if is_decided else percent(risk)
            subject.facts[f"Chance of {name}{self._horizon(name)}"] = text, interval
        if pd.notna(imputed := answer.get("imputed")):
            named = f"{FILLED_IN} ({imputed})"
            subject.warnings = [text.replace(FILLED_IN, named) for text in subject.warnings]
        return subject

    def _horizon(self, phenotype: str) -> str:
        outcomes = self.cohort.spec.outcomes
        if name := find(phenotype, outcomes):
            days = outcomes[name].within_days
            return f", {horizon(days, 'days') if days else 'during follow-up'}"
        is_measured = self.cohort.has(phenotype) and self.cohort.is_measured(phenotype)
        return ", at any time during follow-up" * is_measured

    def surroundings(
        self, subject: Subject, form: Form, category: Mapping[str, np.ndarray]
    ) -> dict[str, Any]:
        """Describe the nearest past patients, with their trajectories if the form asks."""
        shown = super().surroundings(subject, form, category)
        if form.text("follow"):
            days = self.model.trajectories(self.past.cohort.take(shown["near"][:FOLLOWED]))
            shown["courses"] = [course[["x", "y"]].to_numpy() for _, course in days.groupby("id")]
        return shown
