"""Typed patients, read and checked by the code that `apply` uses for new patients' files."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from cohortatlas.app.analyses import PublishedAnalysis
from cohortatlas.app.formats import as_typed, number
from cohortatlas.app.forms import Form
from cohortatlas.cohort.codes import Codes
from cohortatlas.cohort.cohort import Cohort, measurement_index
from cohortatlas.cohort.names import find
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.spread import OLDEST, Spread
from cohortatlas.cohort.study import Study
from cohortatlas.cohort.training_profile import FAR_OUTSIDE, NOT_CHECKED, OUTSIDE
from cohortatlas.errors import InputError
from cohortatlas.io.typed import typed_number
from cohortatlas.models import Manifest, Model
from cohortatlas.pipeline.applying import SavedModel


def confirmation_of(name: str) -> str:
    """Return the name of the hidden field that holds the text which the user confirmed in a field."""
    return f"{name}-confirmed"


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
    unit: str = ""
    choices: Mapping[str, str] = field(default_factory=dict)
    """Words for each value, if the form lists them."""
    shown: Spread | None = None
    """Gives the usual range, if that is not of the values by which the field is checked."""
    least: float = -np.inf
    """The youngest age for which the model has an answer."""

    @property
    def usual(self) -> str:
        """The range that the form shows: the middle 95% of training, or all of its ages."""
        if not (own := self.shown or self.spread):
            return ""
        if self.is_age or own.usual_low == own.usual_high:
            return f"{as_typed(own.low)} to {as_typed(own.high)}"
        # A comma in a field may be a decimal mark, so none is shown beside one.
        return f"usually {number(own.usual_low)} to {number(own.usual_high)}".replace(",", "")

    def listed(self, *, is_flag: bool) -> Self:
        """Return the field with its `choices`, if it is yes/no or all its values have labels."""
        choices = {"0": "no", "1": "yes"} if is_flag else {}
        if (own := self.spread) and own.low % 1 == own.high % 1 == 0:
            codes = range(int(own.low), int(own.high) + 1)
            if all(str(code) in self.words for code in codes):
                # Levels and paths are worded by number.
                choices = {str(code): f"{self.words[str(code)]} ({code})" for code in codes}
        return replace(self, choices=choices)

    def read(self, form: Form) -> float | None:
        """Return the field's number. If it is blank, or the form is told of a mistake, None.

        A value that `apply` marks as outside the training range counts only once it is confirmed.
        """
        text, is_confirmed = form.text(self.name), self._is_confirmed(form)
        if self._may_go_on(text):
            form.unfinished.append(self.name)
        try:
            value = typed_number(text, self.column, self.cohort)
            self._refuse_impossible(value)
        except InputError as error:
            form.mistakes[self.name] = str(error)
            return None
        if (own := self.spread) and own.is_outside(value):
            side = "far " * bool(own.is_far_outside(value)) + (
                "lower" if value < own.low else "higher"
            )
            ends = f"{as_typed(own.low)} to {as_typed(own.high)}"
            seen = f"{side.capitalize()} than any in training ({ends})."
            if not is_confirmed:
                advice = "Check it." if self.is_age else "Check the value and its unit."
                form.mistakes[self.name] = f"{seen} {advice}"
                # A value in another unit is "right" too, so the user vouches for the unit as well.
                form.unconfirmed[self.name] = f"{as_typed(value)} {self.unit}".strip()
                return None
            form.cautions[self.name] = f"Confirmed. {seen}"
        return None if np.isnan(value) else value

    @property
    def confirmation(self) -> str:
        """The name of its hidden twin."""
        return confirmation_of(self.name)

    def _may_go_on(self, text: str) -> bool:
        """Return whether more digits could bring the text within the training range."""
        if not (parts := re.fullmatch(r"[<>]?([-−]?)(\d{0,15})(?:[.,](\d{0,15}))?", text)):
            return False
        sign, whole, decimals = parts.groups()
        if not (whole or decimals):
            return True
        low, high = (self.spread.low, self.spread.high) if self.spread else (self.least, np.inf)
        low, high = (-high, -low) if sign else (low, high)
        start, step = float(f"0{whole}.{decimals or 0}"), 10.0 ** -len(decimals or "")
        scales = 10.0 ** np.arange(12 if decimals is None and start else 1)
        return bool(((start * scales <= high) & ((start + step) * scales > low)).any())

    def _is_confirmed(self, form: Form) -> bool:
        """Return whether the field still holds the very text that was confirmed; if not, that lapses."""
        text = form.text(self.name)
        if (form.action, form.target) == ("confirm", f"{self.name} {text}"):
            form.set(self.confirmation, text)
        elif form.text(self.confirmation) not in ("", text):
            form.set(self.confirmation, "")
        return form.text(self.confirmation) == text

    def _refuse_impossible(self, value: float) -> None:
        if value < self.least:
            raise InputError(f"The model is for ages of {self.least:g} and over.")
        unknown = (0, OLDEST) if self.is_age else (-np.inf, np.inf)
        floor, ceiling = self.spread.possible(is_age=self.is_age) if self.spread else unknown
        if value < floor or value > ceiling:
            bounds = "of 0 or more" if np.isinf(ceiling) else f"from {floor:g} to {ceiling:g}"
            raise InputError(f"This cannot be right. Give a value {bounds}.")
        if (own := self.spread) and not self.is_age and own.is_absurd(value):
            ends = f"{as_typed(own.low)} to {as_typed(own.high)}"
            raise InputError(f"This cannot be right: training had {ends}. Check it and its unit.")


def beyond_training(fields: Sequence[NumberField], values: Mapping[str, Any]) -> list[str]:
    """Return the warning that `apply` gives for each value, by column, that had to be confirmed."""
    warnings = []
    for own in fields:
        value = values[own.column]
        if value is not None and own.spread and own.spread.is_outside(value):
            how = FAR_OUTSIDE if own.spread.is_far_outside(value) else OUTSIDE
            warnings.append(f"{own.column} is {how}")
    return warnings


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
        words, unit = (self._labels[label].values, self._labels[label].unit) if label else ({}, "")
        return NumberField(name, column, self._spec, spread, is_age, words, unit or "")

    def doubts(self, values: Mapping[str, object], codes: Sequence[str] = ()) -> list[str]:
        """Return the warnings that `apply` adds to the model's own, for one patient.

        Those about a value's range are left to its field.
        """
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
        only_for = "the model is only for patients with"
        return [why.replace(NOT_CHECKED, only_for) for why in reasons if not why.endswith(OUTSIDE)]
