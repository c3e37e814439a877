"""One patient's risks, from a form that fits a phone."""

from typing import Any

from cohortatlas.app.analyses import Analysis
from cohortatlas.app.forms import Form
from cohortatlas.cohort.study import Study
from cohortatlas.cohort.values import is_flag
from cohortatlas.errors import InputError
from cohortatlas.methods.comorbidity_risk.explain import explain
from cohortatlas.methods.comorbidity_risk.model import Model

OLDEST = 120


class Calculator:
    """The page that explains one patient's risks."""

    template = "calculator.html"

    @staticmethod
    def suits(model: type) -> bool:
        """Return whether the page can show a model of this class."""
        return issubclass(model, Model)

    def __init__(self, analysis: Analysis) -> None:
        self.model: Model = analysis.model()
        coding = self.coding = self.model.coding
        self.unconverged = self.model.unconverged
        self.yes_no = [name for name, cuts in coding.measures.items() if cuts == [1]]
        if self.yes_no:
            cohort = analysis.work(Study, "study").cohort
            self.yes_no = [name for name in self.yes_no if is_flag(coding.measure(cohort, name))]
        # Loads the compiled kernels before the first click.
        explain(self.model, coding.sexes[0], coding.age_bands[-1], coding.diseases)

    def respond(self, form: Form) -> dict[str, Any]:
        """Return the template's values: the explanations, or the form's mistake."""
        try:
            return self._explain(form)
        except InputError as error:
            return {"explanations": {}, "mistake": error}

    def _explain(self, form: Form) -> dict[str, Any]:
        if (age := form.number("age", "the age")) is None:
            return {"explanations": {}}
        if age > OLDEST:
            raise InputError(f"Give the age in years, up to {OLDEST}.")
        names = enumerate(self.coding.measures)
        measures = {name: form.number(f"measure{place}", name) for place, name in names}
        sex = form.get("sex") or None
        return {
            "explanations": explain(self.model, sex, age, form.getlist("disease"), measures),
            "unknown": [name for name, value in measures.items() if value is None],
            "lacks_sex": sex is None,
        }
