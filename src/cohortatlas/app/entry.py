"""Typed patients, read and checked by the code that `apply` uses for new patients' files."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cohortatlas.app.analyses import PublishedAnalysis
from cohortatlas.app.formats import number
from cohortatlas.app.forms import Form
from cohortatlas.cohort.codes import Codes
from cohortatlas.cohort.cohort import Cohort, measurement_index
from cohortatlas.cohort.names import find
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.study import Study
from cohortatlas.cohort.training_profile import NOT_CHECKED, Spread
from cohortatlas.errors import InputError
from cohortatlas.io.typed import typed_number
from cohortatlas.models import Manifest, Model
from cohortatlas.pipeline.applying import SavedModel

OLDEST = 120


@dataclass(frozen=True)
class NumberField:
    """A field for one of a patient's numbers."""

    name: str
    column: str = ""
    cohort: CohortSpec | None = None
    spread: Spread | None = None
    """Of the training patients' values, if they are known."""
    is_age: bool = False
    words: Mapping[str, str] = field(default_factory=dict)
    """What any coded values stand for."""
    shown: Spread | None = None
    """Gives the usual range, if that is not of the values by which the field is checked."""

    @property
    def usual(self) -> str:
        """The range that the form shows: the middle 95% of training, or all of its ages."""
        if not (own := self.shown or self.spread):
            return ""
        if self.is_age or own.usual_low == own.usual_high:
            return f"{number(own.low)} to {number(own.high)}"
        return f"usually {number(own.usual_low)} to {number(own.usual_high)}"

    def read(self, form: Form) -> float | None:
        """Return the field's number. If it is blank, or the form is told of a mistake, None."""
        try:
            value = typed_number(form.text(self.name), self.column, self.cohort)
            if np.isnan(value):
                return None
            form.cautions[self.name] = self._caution(value)
        except InputError as error:
            form.mistakes[self.name] = str(error)
            return None
        return value

    def _caution(self, value: float) -> str:
        """Word any doubt about a value, and refuse one that `apply` marks as far outside."""
        if own := self.spread:
            floor, ceiling = own.limits(is_age=self.is_age)
            seen = f"{number(own.low)} to {number(own.high)}"
            advice = "" if self.is_age else " Check the value and its unit."
            if not floor <= value <= ceiling:
                side = "low" if value < floor else "high"
                raise InputError(f"Too {side}. The model was trained on {seen}.{advice}")
            if not own.low <= value <= own.high:
                return f"Beyond what the model has seen, {seen}.{advice}"
        if self.is_age and not own and not 0 <= value <= OLDEST:
            raise InputError(f"Give the age in years, up to {OLDEST}.")
        return ""


def beyond_training(fields: Sequence[NumberField], form: Form) -> list[str]:
    """Return a warning, to go beside the answer, for each field that was read with a caution."""
    cautioned = (field.column for field in fields if form.cautions.get(field.name))
    return [f"{column} is beyond what the model has seen" for column in cautioned]


class Entry:
    """A model's fields, and the checks of a patient who is typed into them."""

    def __init__(self, analysis: PublishedAnalysis, model: Model) -> None:
        manifest = analysis.manifest
        if not manifest.profile:
            # A model of format 1 has no profile, but its training rows may still be there.
            with suppress(InputError):
                manifest = Manifest.of(model, analysis.work(Study, "study").part("train"))
        self._saved, self._spec = SavedModel(manifest, model), manifest.cohort
        self._spreads = manifest.profile.spreads if manifest.profile else {}
        self._labels, people = analysis.glossary.columns, self._spec.patients
        self.age_column = (people and people.age_column()) or ""
        self.sex_column = (people and people.sex) or ""

    def field(self, name: str, column: str) -> NumberField:
        """Return the field of this name for a column's value."""
        spread = self._spreads.get(find(column, self._spreads) or "")
        is_age, label = bool(find(column, [self.age_column])), find(column, self._labels)
        words = self._labels[label].values if label else {}
        return NumberField(name, column, self._spec, spread, is_age, words)

    def doubts(self, values: Mapping[str, object], codes: Sequence[str] = ()) -> list[str]:
        """Return the warnings that `apply` adds to the model's own, for one patient."""
        vocabulary = pd.DataFrame(
            [key.split(":", 1) for key in codes], list(codes), ["system", "code"], "str"
        )
        patient = Cohort(
            self._spec,
            pd.DataFrame({"id": [""], "person": [""]}),
            pd.DataFrame([{n: np.nan if v is None else v for n, v in values.items()}]),
            Codes(vocabulary, np.array([0, len(codes)]), np.arange(len(codes))),
            pd.DataFrame(index=measurement_index(np.zeros(0, int), np.zeros(0))),
            [],
        )
        reasons = (why for why, applies in self._saved.doubts(patient).items() if applies[0])
        return [why.replace(NOT_CHECKED, "the model is only for patients with") for why in reasons]
