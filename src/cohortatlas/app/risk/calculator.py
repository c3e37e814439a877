"""One patient's risks, from a form that fits a phone."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import numpy as np

from cohortatlas.app.analyses import PublishedAnalysis
from cohortatlas.app.effects import Effect, read_effects
from cohortatlas.app.entry import Entry, NumberField, beyond_training
from cohortatlas.app.forms import Form
from cohortatlas.app.risk.groups import kept_groups
from cohortatlas.cohort.spread import Spread
from cohortatlas.methods.comorbidity_risk.explain import explain
from cohortatlas.methods.comorbidity_risk.model import Model


class Calculator:
    """The page that explains one patient's risks."""

    template = "calculator.html"

    @staticmethod
    def suits(model: type) -> bool:
        """Return whether the page can show a model of this class."""
        return issubclass(model, Model)

    def __init__(self, analysis: PublishedAnalysis) -> None:
        self.model: Model = analysis.model()
        coding = self.coding = self.model.coding
        self.unconverged = self.model.unconverged
        self.entry = Entry(analysis, self.model)
        self.age = replace(
            self.entry.field("age", self.entry.age_column), least=coding.age_bands[0]
        )
        if not self.age.spread and (span := coding.spans.get(self.age.column)):
            # Early models of format 2 keep their ages here alone.
            self.age = replace(self.age, spread=Spread.of(np.array(span)))
        self.measures = [self._measure(place, name) for place, name in enumerate(coding.measures)]
        self.effects = read_effects(analysis)
        groups = kept_groups(analysis, self.model)
        self.verdicts = {outcome: own["verdict"].tolist() for outcome, own in groups.items()}
        # Loads the compiled kernels before the first click.
        explain(self.model, coding.sexes[0], coding.age_bands[-1], coding.diseases)

    def _measure(self, place: int, column: str) -> NumberField:
        field = self.entry.field(f"measure{place}", column)
        is_binary = field.spread is not None and {*vars(field.spread).values()} == {0, 1}
        return field.listed(is_flag=is_binary and self.coding.measures[column] == [1])

    def _change_patient(self, form: Form, coming: Form) -> None:
        """Put another patient in the form, and keep the one who was there, but no confirmation."""
        numbers = [self.age, *self.measures]
        names = ["sex", *(field.name for field in numbers)]
        leaving = [
            (name, text) for name in (*names, "disease") for text in form.texts(name) if text
        ]
        if leaving or coming.is_sent:
            form.set("earlier", urlencode(leaving))
        for name in (*names, *(field.confirmation for field in numbers)):
            form.set(name, coming.text(name))
        form.set("disease", *coming.texts("disease"))

    def respond(self, form: Form) -> dict[str, Any]:
        """Return the template's values: the explanations, unless a field has a mistake."""
        if form.action == "clear":
            self._change_patient(form, Form())
        elif form.action == "return" and form.text("earlier"):
            self._change_patient(form, Form(form.text("earlier")))
        age = self.age.read(form)
        measures = {field.column: field.read(form) for field in self.measures}
        if age is None or form.mistakes:
            wrong = [field for field in (self.age, *self.measures) if field.name in form.mistakes]
            return {"explanations": {}, "wrong": wrong}
        sex = next((sex for sex in self.coding.sexes if sex == form.text("sex")), None)
        has = {name: name in form.texts("disease") for name in self.coding.diseases}
        diseases = [name for name in has if has[name]]
        patient = {self.age.column: age, self.entry.sex_column: sex} | has | measures
        return {
            "explanations": explain(self.model, sex, age, diseases, measures),
            "effects": {name: self._effects(name, diseases) for name in self.model.outcomes},
            "doubts": self.entry.doubts(patient),
            "beyond": beyond_training([self.age, *self.measures], patient),
            "unknown": [name for name, value in measures.items() if value is None],
            "lacks_sex": sex is None,
            "wrong": [],
        }

    def _effects(self, outcome: str, diseases: list[str]) -> dict[str, Effect]:
        """Return the effects of the patient's diseases, and of the kept combinations of them."""
        return {
            term: effect
            for (own, term), effect in self.effects.items()
            if own == outcome and set(term.split("+")) <= set(diseases)
        }
