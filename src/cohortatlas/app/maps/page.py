"""A map of past patients: colour it, pick a patient, and compare their neighbours with the rest."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from cohortatlas.app.analyses import Analysis
from cohortatlas.app.formats import percent
from cohortatlas.app.forms import Form
from cohortatlas.app.frame import MAX_DOTS, Frame, dots
from cohortatlas.app.maps.colours import shades
from cohortatlas.app.maps.past import Past, Values
from cohortatlas.cohort.study import Study
from cohortatlas.errors import InputError
from cohortatlas.stats.seeds import at_most, rng_for

CATEGORY = "Your category"


@dataclass
class Subject:
    """The patient in focus."""

    position: np.ndarray
    facts: dict[str, str]
    warning: str = ""
    id: str = ""
    """Empty for one who was typed in."""
    trail: list[tuple[str, np.ndarray]] = field(default_factory=list)
    """Labelled positions, in order."""
    entries: dict[str, Any] = field(default_factory=dict)
    """What the method's own part of the form shows."""


class MapPage:
    template = "map.html"
    neighbours = (50, 20, 100, 200)
    """How many may be compared; the first is the default."""

    @staticmethod
    def suits(model: Any) -> bool:
        """Return whether the page can show a model of this class."""
        return "position" in model.gives

    def __init__(self, analysis: Analysis) -> None:
        self.model, study = analysis.model(), analysis.work(Study, "study")
        self.cohort, self.glossary = study.cohort, analysis.glossary
        self.patients = analysis.patients(study)
        self.ids = pd.Index(self.patients["id"])
        self.rows, own = self.past_patients()
        """The study's row of each past patient."""
        if (self.rows < 0).any():
            raise analysis.outdated()
        self.past = Past(self.cohort.take(self.rows), own)
        self.positions = self.patients[["x", "y"]].to_numpy(float)[self.rows]
        self.frame, self._index = Frame.around(self.positions), KDTree(self.positions)
        self.pixels = self.frame.pixels(self.positions)
        self.drawn = at_most(MAX_DOTS, np.arange(len(self.rows)), rng_for(study.seed, "dots"))
        self.menu = self.past.colourings()
        self.has_clusters = "cluster" in self.patients and self.model.n_clusters > 1
        if self.has_clusters:
            numbers = self.patients["cluster"].to_numpy(int)[self.rows]
            clusters = pd.Categorical.from_codes(numbers - 1, self.cluster_names(), ordered=True)
            self.menu = {"Model": {"Cluster": lambda: clusters}} | self.menu
        elif "division" in self.patients and self.patients["division"].nunique() > 1:
            parts = self.patients["division"].to_numpy(int)
            names = [self.glossary.phrase(f"Stratum {n + 1}") for n in range(parts.max())]
            strata = pd.Categorical.from_codes(parts[self.rows] - 1, names, ordered=True)
            self.menu = {"Model": {"Stratum": lambda: strata}} | self.menu
        self._readers = {label: read for part in self.menu.values() for label, read in part.items()}
        # A file's first column is often a row number, which says nothing.
        preferred = ["Cluster", *own, self.cohort.age_column, *self._readers]
        self.first_colour = next(name for name in preferred if name in self._readers)

    def past_patients(self) -> tuple[np.ndarray, pd.DataFrame]:
        """Return the past patients' rows in the study, and any numbers that the model keeps of them."""
        return np.flatnonzero(self.patients["split"] == "train"), pd.DataFrame()

    def cluster_names(self) -> list[str]:
        """Return what the page calls each cluster."""
        return [self.glossary.phrase(f"Cluster {n + 1}") for n in range(self.model.n_clusters)]

    def typed(self, form: Form) -> Subject | None:
        """Return the patient whom the method's own part of the form describes."""
        return None

    def picked(self, row: int) -> Subject:
        """Return the patient in this row of the study."""
        patient = self.patients.iloc[row]
        if pd.isna(patient["x"]):
            raise InputError(f"This patient is not on the map: {patient['excluded']}.")
        return self.subject_of(patient.to_dict())

    def subject_of(self, answer: Mapping[str, Any]) -> Subject:
        """Return the patient whom a row like those of patients.parquet describes."""
        facts = {
            f"Chance of {name.removeprefix('risk_')}": percent(risk)
            for name, risk in answer.items()
            if name.startswith("risk_")
        }
        if self.has_clusters:
            name = self.cluster_names()[int(answer["cluster"]) - 1]
            facts[name] = f"membership {percent(answer['probability'])}"
        warning = "" if pd.isna(answer["warning"]) else answer["warning"]
        return Subject(np.array([answer["x"], answer["y"]]), facts, warning, answer.get("id", ""))

    def respond(self, form: Form) -> dict[str, Any]:
        """Act on the form, and return what the template shows."""
        problems, subject, category = [], None, {}
        colour = CATEGORY if form.text("do") == "combine" else form.get("colour", "")
        try:
            if colour == CATEGORY:
                ticked, condition = form.getlist("phenotype"), form.text("condition")
                category = {CATEGORY: self.past.category(ticked, form.text("joint"), condition)}
        except InputError as error:
            problems.append(str(error))
        try:
            subject = self._subject(form)
        except InputError as error:
            problems.append(str(error))
        if not category and colour not in self._readers:
            colour = self.first_colour
        layers = self._layers(category[CATEGORY] if category else self._readers[colour]())
        shown = {
            "problem": " ".join(problems),
            "subject": subject,
            "colour": colour,
            "layers": layers,
        }
        return shown | (self.surroundings(subject, form, category) if subject else {})

    def _subject(self, form: Form) -> Subject | None:
        """A click, a button, or else whoever was in focus before."""
        if (x := form.number("x", "x")) is not None:
            distances = np.hypot(*(self.pixels[self.drawn] - [x, form.number("y", "y") or 0]).T)
            return self.picked(self.rows[self.drawn[distances.argmin()]])
        action = "type" if "remove" in form else form.text("do")
        if action == "clear":
            return None
        if action == "type" or (action != "find" and form.text("typed")):
            return self.typed(form)
        if not (wanted := form.text("id" if action == "find" else "picked")):
            return None
        if wanted not in self.ids:
            raise InputError(f"No patient of this analysis has the id '{wanted}'.")
        return self.picked(self.ids.get_loc(wanted))

    def surroundings(
        self, subject: Subject, form: Form, category: Mapping[str, np.ndarray]
    ) -> dict[str, Any]:
        """Nobody is their own neighbour."""
        count = next(
            (n for n in self.neighbours if n == form.position("count")), self.neighbours[0]
        )
        own = np.flatnonzero(self.past.cohort.ids == subject.id)
        near = self._index.query(subject.position, min(count + 1, len(self.rows) - 1))[1]
        near = near[~np.isin(near, own)][:count]
        return {
            "near": near,
            "near_ids": self.past.cohort.ids.iloc[near].tolist(),
            "is_past": len(own) > 0,
            "contrast": self.past.contrast(near, own[0] if len(own) else None, category),
        }

    def _layers(self, values: Values) -> list[dict[str, Any]]:
        return [
            {
                "label": shade.label,
                "colour": shade.colour,
                "count": int(shade.members.sum()),
                "dots": dots(self.pixels[self.drawn[shade.members[self.drawn]]]),
            }
            for shade in shades(values)
        ]
