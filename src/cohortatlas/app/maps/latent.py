"""latent_map adds typed-in patients and trajectories to the map."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.app.forms import Form
from cohortatlas.app.maps.page import MapPage, Subject
from cohortatlas.methods.answers import FAR_OUTSIDE
from cohortatlas.methods.latent_map.features import worst_status
from cohortatlas.methods.latent_map.model import Model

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
        values = worst_status(patient, self.model.space.rules)[0]
        subject.entries = {f"value{place}": f"{value:.6g}" for place, value in enumerate(values)}
        days = self.model.trajectories(patient)
        times = [f"{time:g}" for time in days["time"]]
        subject.trail = list(zip(times, days[["x", "y"]].to_numpy(), strict=True))
        return subject

    def typed(self, form: Form) -> Subject:
        """Place the patient whose values are in the form."""
        space = self.model.space
        fields = {name: form.number(f"value{n}", name) for n, name in enumerate(space.features)}
        values = {name: value for name, value in fields.items() if value is not None}
        position = self.model.place(values)
        risks = {f"risk_{name}": risk[0] for name, risk in self.model.risks(position[None]).items()}
        row = np.array([list(values.values())])
        is_far = space.is_far_outside(row)[0] or space.exclusions(row).notna()[0]
        warning = FAR_OUTSIDE if is_far else None
        return self.subject_of({"x": position[0], "y": position[1], "warning": warning} | risks)

    def surroundings(
        self, subject: Subject, form: Form, category: Mapping[str, np.ndarray]
    ) -> dict[str, Any]:
        """Describe the nearest past patients, with their trajectories if the form asks."""
        shown = super().surroundings(subject, form, category)
        if "follow" in form:
            days = self.model.trajectories(self.past.cohort.take(shown["near"][:FOLLOWED]))
            shown["courses"] = [course[["x", "y"]].to_numpy() for _, course in days.groupby("id")]
        return shown
