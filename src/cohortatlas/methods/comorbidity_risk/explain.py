"""One patient's risks and what goes with them, from plain values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cohortatlas.cohort.names import find
from cohortatlas.errors import InputError, did_you_mean
from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN, People, PredictorCoding
from cohortatlas.methods.comorbidity_risk.imputation import levels_of
from cohortatlas.methods.comorbidity_risk.model import Model, OutcomeModel


@dataclass(frozen=True)
class Risk:
    """A risk between 0 and 1, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Step:
    """A node on the way from a tree's root to the patient's leaf."""

    rule: str
    imputed: bool
    """Whether the rule was applied to a filled-in level."""
    risk: Risk


@dataclass(frozen=True)
class GroupRisk:
    """One of the patient's groups: its own rate, and the risk in the patient's leaf."""

    number: int
    """Its row in the outcome's `groups`."""
    diseases: list[str]
    group: Risk
    personal: Risk
    path: list[Step]


@dataclass(frozen=True)
class Contrast:
    """The risk of people like the patient in all but one respect."""

    name: str
    difference_in: str
    """Such as `without diabetes`, or `with sbp 100 to below 140`."""
    risk: Risk
    change: float
    """Their risk, less the patient's."""

    @property
    def sentence(self) -> str:
        """Word the contrast as an association."""
        return (
            f"Similar people {self.difference_in} have a risk of {self.risk.value:.1%}, against "
            f"{self.risk.value - self.change:.1%}. This is an association, not an effect."
        )


@dataclass(frozen=True)
class Explanation:
    """A patient's risk of one outcome, and what goes with it."""

    risk: Risk
    groups: list[GroupRisk]
    contributions: list[Contrast]
    """Without each of the patient's diseases, the largest fall first."""
    lower_levels: list[Contrast]
    """For each known measure, the level that goes with the lowest risk, if lower than theirs."""
    further_diseases: list[Contrast]
    """With each disease that they lack, the largest rise first."""


def explain(
    model: Model,
    sex: str | None,
    age: float,
    diseases: Iterable[str] = (),
    measures: Mapping[str, float | None] | None = None,
) -> dict[str, Explanation]:
    """Return one patient's risk of each outcome, with their groups and contrasts.

    Args:
        model: A comorbidity_risk model, from `load_model`.
        sex: A value of the training data's sex column, or None if it is unknown.
        age: In years, and no younger than the first age band.
        diseases: The names of the diseases that the patient has.
        measures: Values by name, in the training data's units. One left out or None is missing.

    Returns:
        An `Explanation` for each outcome, by the outcome's name.

    Raises:
        InputError: If the age is too low, or the model does not know a name.
    """
    patient = _patient(model.coding, sex, age, diseases, measures or {})
    return {
        name: _explain(fitted, model.coding, patient) for name, fitted in model.outcomes.items()
    }


def _patient(
    coding: PredictorCoding,
    sex: str | None,
    age: float,
    diseases: Iterable[str],
    measures: Mapping[str, float | None],
) -> People:
    if not coding.age_bands[0] <= age < np.inf:
        raise InputError(f"The model is for ages of {coding.age_bands[0]:g} and over.")
    bits = {1 << _position(name, coding.diseases, "disease") for name in diseases}
    values = np.full((len(coding.measures), 1), np.nan)
    for name, value in measures.items():
        values[_position(name, list(coding.measures), "measure")] = (
            np.nan if value is None else value
        )
    number = UNKNOWN if sex is None else _position(sex, coding.sexes, "sex")
    return coding.people_from(
        np.array([age], float), np.array([number], np.int8), np.array([sum(bits)]), values
    )


def _position(name: str, among: list[str], kind: str) -> int:
    if (spelling := find(name, among)) is None:
        hint = did_you_mean(name, among) or f" It knows {', '.join(among) or 'none'}."
        raise InputError(f"The model has no {kind} '{name}'.{hint}")
    return among.index(spelling)


def _explain(model: OutcomeModel, coding: PredictorCoding, patient: People) -> Explanation:
    # One batch holds the patient, then each disease switched, then each level of each measure.
    n_diseases, names = len(coding.diseases), list(coding.measures)
    known = np.flatnonzero(patient.levels[0] != UNKNOWN)
    levels = [(measure, level) for measure in known for level in range(coding.n_levels[measure])]
    others = patient.take(np.zeros(1 + n_diseases + len(levels), int))
    others.diseases[1 : 1 + n_diseases] ^= 1 << np.arange(n_diseases)
    for row, (measure, level) in enumerate(levels, start=1 + n_diseases):
        others.levels[row, measure] = level
    own, *risks = _as_risks(model.risk_with_interval(others))

    def contrast(name: str, difference: str, risk: Risk) -> Contrast:
        return Contrast(name, difference, risk, risk.value - own.value)

    has, without, further = coding.names_in(patient.diseases[0]), [], []
    for name, risk in zip(coding.diseases, risks, strict=False):
        if name in has:
            without.append(contrast(name, f"without {name}", risk))
        else:
            further.append(contrast(name, f"who also have {name}", risk))
    lower: dict[str, Contrast] = {}
    for (measure, level), risk in sorted(
        zip(levels, risks[n_diseases:], strict=True), key=lambda pair: pair[1].value
    ):
        if risk.value < own.value:
            name = names[measure]
            lower.setdefault(
                name, contrast(name, f"with {name} {coding.level_name(name, level)}", risk)
            )
    return Explanation(
        own,
        _groups(model, coding, patient),
        sorted(without, key=lambda contrast: contrast.change),
        list(lower.values()),
        sorted(further, key=lambda contrast: -contrast.change),
    )


def _groups(model: OutcomeModel, coding: PredictorCoding, patient: People) -> list[GroupRisk]:
    """Return the patient's groups, the highest personal risk first."""
    forest, nodes, n_levels = model.forest, model.forest.nodes, coding.n_levels
    person, groups = forest.memberships(patient)
    filled = levels_of(forest.imputers.fill(patient.levels, person, groups, n_levels), n_levels)
    paths = [
        nodes.path(*start)
        for start in zip(forest.roots[groups].tolist(), filled.tolist(), strict=True)
    ]
    risks = iter(_as_risks(nodes.risks(np.array([node for path in paths for node in path], int))))
    missing, found = (patient.levels[0] == UNKNOWN).tolist(), []
    for group, path in zip(groups.tolist(), paths, strict=True):
        steps = [Step("whole group", False, next(risks))]
        for node, child in pairwise(path):
            imputed = missing[nodes.splits[node, 0]]
            steps.append(Step(nodes.rule(node, child, coding), imputed, next(risks)))
        names = coding.names_in(int(forest.diseases[group]))
        found.append(GroupRisk(group, names, steps[0].risk, steps[-1].risk, steps))
    return sorted(found, key=lambda group: -group.personal.value)


def _as_risks(columns: tuple[np.ndarray, ...]) -> list[Risk]:
    return [Risk(*row) for row in np.column_stack(columns).tolist()]
