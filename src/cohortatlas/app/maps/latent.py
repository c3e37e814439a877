"""latent_map adds typed-in patients and trajectories to the map."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.app.formats import percent
from cohortatlas.app.forms import Form
from cohortatlas.app.maps.page import MapPage, Subject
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

    def past_patients(self) -> tuple[np.ndarray, pd.DataFrame]:
        """Return the training patients' rows, and their phenotypes and features."""
        model = self.model
        values = pd.DataFrame(model.values, columns=model.space.features)
        # Builds the model's indexes before the first click.
        model.risks(model.positions[:1])
        own = model.status.join(values.drop(columns=list(model.status), errors="ignore"))
        return self.ids.get_indexer(model.past["id"]), own

    def picked(self, row: int) -> Subject:
        """Return one of the study's patients, with their values and trajectory."""
        subject, patient = super().picked(row), self.cohort.take(np.array([row]))
        values = self.model.space.values(patient)[0]
        subject.entries = {
            f"value{place}": "" if np.isnan(value) else f"{value:.6g}"
            for place, value in enumerate(values)
        }
        days = self.model.trajectories(patient)
        times = [f"{time:.4g}" for time in days["time"]]
        subject.trail = list(zip(times, days[["x", "y"]].to_numpy(), strict=True))
        return subject

    def typed(self, form: Form) -> Subject:
        """Place the patient whose values are in the form."""
        space = self.model.space
        fields = {name: form.number(f"value{n}", name) for n, name in enumerate(space.features)}
        values = {name: value for name, value in fields.items() if value is not None}
        return self.subject_of(self.model.answer(values).to_dict())

    def subject_of(self, answer: Mapping[str, Any]) -> Subject:
        """Return the patient of a row of `predict`, each risk with its interval."""
        subject = super().subject_of(answer)
        subject.facts = {}
        for name in self.model.status:
            risk, low, high = (answer.get(f"risk_{name}{end}", np.nan) for end in INTERVAL)
            interval = "" if pd.isna(low) else f" (95% interval {percent(low)} to {percent(high)})"
            is_decided = name in str(answer.get("decided")).split("; ")
            text = "already decided" if is_decided else percent(risk)
            subject.facts[f"Chance of {name}{interval}"] = text
        if pd.notna(answer.get("imputed")):
            subject.warning = subject.warning.replace(
                FILLED_IN, f"{FILLED_IN} ({answer['imputed']})"
            )
        return subject

    def surroundings(
        self, subject: Subject, form: Form, category: Mapping[str, np.ndarray]
    ) -> dict[str, Any]:
        """Describe the nearest past patients, with their trajectories if the form asks."""
        shown = super().surroundings(subject, form, category)
        if "follow" in form:
            days = self.model.trajectories(self.past.cohort.take(shown["near"][:FOLLOWED]))
            shown["courses"] = [course[["x", "y"]].to_numpy() for _, course in days.groupby("id")]
        return shown
