"""A map of past patients: colour it, pick a patient, and compare their neighbours with the rest."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.app.analyses import PublishedAnalysis
from cohortatlas.app.entry import confirmation_of
from cohortatlas.app.formats import percent
from cohortatlas.app.forms import Form
from cohortatlas.app.frame import MAX_DOTS, Frame, dots, spread_ties
from cohortatlas.app.maps.colours import shades
from cohortatlas.app.maps.division import Division, Part
from cohortatlas.app.maps.earlier import Earlier, earlier_in, set_aside
from cohortatlas.app.maps.past import Past, Values
from cohortatlas.cohort.study import Study
from cohortatlas.errors import InputError
from cohortatlas.io.typed import typed_condition
from cohortatlas.methods.answers import FAR_OUTSIDE
from cohortatlas.stats.seeds import rng_for

EXTREME = "a value is extreme for this model"
"""A method's own warning, which an earlier `latent_map` may give for a value that training saw."""
CATEGORY = "Your category"
MAX_OWN = 36
NOBODY = "No past patient is in this category. Write values as the files have them, not as labels."


@dataclass
class Subject:
    """The patient in focus."""

    position: np.ndarray
    facts: dict[str, tuple[str, str]]
    """Each answer, and any interval or remark."""
    warnings: list[str]
    part: Part | None = None
    trail: list[tuple[str, np.ndarray]] = field(default_factory=list)
    """Labelled positions, in order."""


class MapPage:
    """The map of any model that gives positions. Subclasses let a patient be typed in."""

    template = "map.html"
    neighbours = (50, 20, 100, 200)
    """How many may be compared; the first is the default."""
    patient_fields: tuple[str, ...] = ()
    """The fields that hold a patient's values."""

    @staticmethod
    def suits(model: Any) -> bool:
        """Return whether the page can show a model of this class."""
        return "position" in model.gives

    def __init__(self, analysis: PublishedAnalysis) -> None:
        self.model, study = analysis.model(), analysis.work(Study, "study")
        self.cohort, self.patients = study.cohort, analysis.patients(study)
        self.ids = pd.Index(self.patients["id"])
        self.rows, own = self.past_patients()
        """The study's row of each past patient."""
        if (self.rows < 0).any():
            raise analysis.outdated()
        self.past = Past(self.cohort.take(self.rows), own)
        self.positions = self.patients[["x", "y"]].to_numpy(float)[self.rows]
        self.frame, rng = Frame.around(self.positions), rng_for(study.seed, "dots")
        self.pixels = spread_ties(self.frame.pixels(self.positions), self.positions, rng)
        self.has_ties = len(np.unique(self.positions, axis=0)) < len(self.positions)
        # Files are often sorted, so whatever takes some patients takes them in a random order.
        self.drawn, self._seed = rng.permutation(len(self.rows))[:MAX_DOTS], study.seed
        self.menu, self.division, self.parts = self.past.colourings(), None, dict[int, Part]()
        if "cluster" in self.patients:
            division = Division(analysis, self.model, self.patients, self.rows, self.past.features)
            self.division = division
            if len(division.parts) > 1:
                self.parts = division.parts
                self.menu = {"Model": {division.word.capitalize(): division.labels}} | self.menu
        self._readers = {label: read for part in self.menu.values() for label, read in part.items()}
        # A file's first column is often a row number, which says nothing.
        preferred = [*self.menu.get("Model", ()), *own, self.cohort.age_column, *self._readers]
        self.first_colour = next(name for name in preferred if name in self._readers)

    def past_patients(self) -> tuple[np.ndarray, pd.DataFrame]:
        """Return the past patients' rows in the study, and any numbers that the model keeps of them."""
        return np.flatnonzero(self.patients["split"] == "train"), pd.DataFrame()

    def fields_of(self, row: int) -> dict[str, str]:
        """Return the text of `patient_fields` for the patient in this row of the study."""
        return {}

    def in_brief(self, form: Form) -> str:
        """Word the typed patient, to tell them from others."""
        return "; ".join(form.text(name) or "?" for name in self.patient_fields)

    def typed(self, form: Form) -> Subject | None:
        """Return the patient whom `patient_fields` describe, unless they have a mistake."""
        return None

    def picked(self, row: int) -> Subject:
        """Return the patient in this row of the study."""
        return self.subject_of(self.patients.iloc[row].to_dict())

    def subject_of(self, answer: Mapping[str, Any]) -> Subject:
        """Return the patient whom a row like those of patients.parquet describes."""
        given = [] if pd.isna(answer["warning"]) else answer["warning"].split("; ")
        warnings = [EXTREME if text == FAR_OUTSIDE else text for text in given]
        subject = Subject(np.array([answer["x"], answer["y"]], float), {}, warnings)
        if self.division and (part := self.parts.get(int(answer[self.division.column]))):
            chance = f"membership {percent(answer['probability'])}"
            subject.facts[part.title] = (chance if self.division.word == "cluster" else "", "")
            subject.part = part
        return subject

    def respond(self, form: Form) -> dict[str, Any]:
        """Act on the form, and return what the template shows."""
        self.act(form)
        current, category = self._current(form), self._category(form)
        subject = None
        if current:
            is_typed = bool(current.fields)
            subject = (
                self.typed(form) if is_typed else self.picked(self.ids.get_loc(current.picked))
            )
        chosen = self.parts.get(form.position("part") or 0)
        shown = {
            "current": current,
            "earlier": earlier_in(form),
            "subject": subject,
            "chosen": chosen,
            "part": chosen or (subject and subject.part),
        }
        shown |= self._cloud(form, category, chosen)
        return shown | (self.surroundings(subject, form, category) if subject else {})

    def act(self, form: Form) -> None:
        """Change the form's fields as its action asks."""
        match form.action:
            case "pick":
                self._pick(form)
            case "find":
                self._find(form)
            case "clear":
                self._show(form, Earlier("", "", {}))
            case "return":
                for own in [own for own in earlier_in(form) if own.title == form.target][:1]:
                    self._show(form, own)
            case "combine":
                form.set("colour", CATEGORY)
            case "part":
                form.set("part", "" if form.target == form.text("part") else form.target)

    def _pick(self, form: Form) -> None:
        """Show the patient whose dot was clicked. A click far from every dot does nothing."""
        try:
            x, y, reach = map(float, form.target.split())
        except ValueError:
            return
        distances = np.hypot(*(self.pixels[self.drawn] - [x, y]).T)
        if distances.min() <= reach:
            row = self.rows[self.drawn[distances.argmin()]]
            self._show(form, Earlier("", self.ids[row], {}))

    def _find(self, form: Form) -> None:
        if (wanted := form.target) not in self.ids:
            form.mistakes["id"] = (
                f"No patient of this analysis has the id '{wanted}'." if wanted else "Give an id."
            )
        elif pd.isna((patient := self.patients.iloc[self.ids.get_loc(wanted)])["x"]):
            form.mistakes["id"] = f"Patient {wanted} is not on the map: {patient['excluded']}."
        else:
            self._show(form, Earlier("", wanted, {}))

    def _show(self, form: Form, coming: Earlier) -> None:
        """Put a patient in the form, and keep the one who was there."""
        set_aside(form, self._current(form), coming)
        fields = coming.fields or self._original(coming.picked) or {}
        for name in self.patient_fields:
            form.set(name, fields.get(name, ""))
            form.set(confirmation_of(name), "")
        for name, text in {"picked": coming.picked, "id": "", "part": ""}.items():
            form.set(name, text)

    def _original(self, id: str) -> dict[str, str] | None:
        return self.fields_of(self.ids.get_loc(id)) if id in self.ids else None

    def _current(self, form: Form) -> Earlier | None:
        """Return whom the form holds. A patient keeps their id only while their values are their own."""
        picked, fields = form.text("picked"), {n: form.text(n) for n in self.patient_fields}
        original = self._original(picked)
        if original == fields:
            return Earlier(f"Patient {picked}", picked, {})
        if original is not None:
            return Earlier(f"Changed copy of {picked}: {self.in_brief(form)}", picked, fields)
        if any(fields.values()):
            return Earlier(f"Typed in: {self.in_brief(form)}", "", fields)
        return None

    def _category(self, form: Form) -> dict[str, np.ndarray]:
        if form.text("colour") == CATEGORY:
            try:
                ticked, condition = form.texts("phenotype"), typed_condition(form.text("condition"))
                members = self.past.category(ticked, form.text("joint"), condition)
                if condition and not (members == 1).any():
                    form.cautions["condition"] = NOBODY
                return {CATEGORY: members}
            except InputError as error:
                form.mistakes["condition"] = str(error)
        return {}

    def _cloud(
        self, form: Form, category: Mapping[str, np.ndarray], chosen: Part | None
    ) -> dict[str, Any]:
        """Return the dots and their legend, unless the page has them already."""
        colour = form.text("colour")
        if colour != CATEGORY and colour not in self._readers:
            colour = self.first_colour
        rule = [*form.texts("phenotype"), form.text("joint"), form.text("condition")]
        drawing = repr([colour, chosen and chosen.number, colour == CATEGORY and rule])
        if drawing == form.text("drawn"):
            return {"drawing": None}
        values: Values = np.full(len(self.rows), np.nan)
        values = (
            self._readers[colour]() if colour in self._readers else category.get(colour, values)
        )
        found = shades(values)
        series = np.argmax([shade.members[self.drawn] for shade in found], axis=0)
        if chosen and self.division:
            series[self.division.of_past[self.drawn] != chosen.number] = -1
        return {
            "drawing": drawing,
            "colour": colour,
            "shades": found,
            "dots": dots(self.pixels[self.drawn], series),
        }

    def surroundings(
        self, subject: Subject, form: Form, category: Mapping[str, np.ndarray]
    ) -> dict[str, Any]:
        """Describe the nearest past patients. Nobody is their own neighbour, nor their copy's."""
        count = next(
            (n for n in self.neighbours if n == form.position("count")), self.neighbours[0]
        )
        own = np.flatnonzero(self.past.cohort.ids == form.text("picked"))
        distances = np.hypot(*(self.positions - subject.position).T)
        distances[own] = np.inf
        count = max(min(count, len(distances) - 2), 1)
        edge = np.partition(distances, count - 1)[count - 1]
        # The draw among those who are equally near is the same each time a patient is shown.
        rng = rng_for(self._seed, "ties", form.text("picked"))
        within = rng.permutation(np.flatnonzero(distances <= edge))
        near = within[np.argsort(distances[within], kind="stable")][:count]
        is_past = len(own) and (self.positions[own[0]] == subject.position).all()
        always = min(self.past.own.shape[1], MAX_OWN)
        shown = {
            "near": near,
            "near_ids": self.past.cohort.ids.iloc[near].tolist(),
            "as_near": len(within),
            "is_past": is_past,
            "at": self.pixels[own[0]] if is_past else self.frame.pixels(subject.position),
            "contrast": self.past.features.contrast(near, own, always=always, extra=category),
        }
        if self.division and subject.part:
            shown["alike"] = np.mean(self.division.of_past[near] == subject.part.number)
        return shown
