"""One patient's risks, from a form that fits a phone."""

from dataclasses import replace
from typing import Any

import numpy as np

from cohortatlas.app.analyses import PublishedAnalysis
from cohortatlas.app.effects import Effect, read_effects
from cohortatlas.app.entry import Entry, NumberField, beyond_training
from cohortatlas.app.forms import Form
from cohortatlas.app.risk.groups import kept_groups
from cohortatlas.cohort.training_profile import Spread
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
        self.measures = [self.entry.field(f"measure{n}", m) for n, m in enumerate(coding.measures)]
        self.effects = read_effects(analysis)
        groups = kept_groups(analysis, self.model)
        self.verdicts = {outcome: own["verdict"].tolist() for outcome, own in groups.items()}
        # Loads the compiled kernels before the first click.
        explain(self.model, coding.sexes[0], coding.age_bands[-1], coding.diseases)

    def choices(self, field: NumberField) -> dict[str, str]:
        """Return words for each value of a measure that is yes/no or coded; else nothing."""
        if not (own := field.spread):
            return {}
        codes = range(int(own.low), int(own.high) + 1)
        if own.low % 1 == own.high % 1 == 0 and all(str(code) in field.words for code in codes):
            # Levels and paths are worded by number.
            return {str(code): f"{field.words[str(code)]} ({code})" for code in codes}
        is_flag = {*vars(own).values()} == {0, 1} and self.coding.measures[field.column] == [1]
        return {"0": "no", "1": "yes"} if is_flag else {}

    def respond(self, form: Form) -> dict[str, Any]:
        """Return the template's values: the explanations, unless a field has a mistake."""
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
            "beyond": beyond_training([self.age, *self.measures], form),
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
