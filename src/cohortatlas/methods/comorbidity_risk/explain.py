"""One patient's risks and what goes with them, from plain values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from cohortatlas.cohort.names import find
from cohortatlas.errors import InputError, did_you_mean
from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN, People, PredictorCoding
from cohortatlas.methods.comorbidity_risk.imputation import levels_of
from cohortatlas.methods.comorbidity_risk.model import Model, OutcomeModel
from cohortatlas.stats.intervals import Z_95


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
    """One of the patient's groups: its own risk, and the risk in the patient's leaf.

    They are those of the validation patients, and NaN if none of them reached the horizon.
    """

    number: int
    """Its row in the outcome's `groups`."""
    diseases: list[str]
    group: Risk
    personal: Risk
    path: list[Step]
    sex: str
    """Someone of unknown sex is given the groups of each sex."""


@dataclass(frozen=True)
class Contrast:
    """The risk of people like the patient in all but one respect."""

    name: str
    difference_in: str
    """Such as `without diabetes`, or `with sbp 100 to below 140`."""
    risk: Risk
    change: float
    """Their risk, less the patient's."""
    change_low: float
    change_high: float
    """The ends of the change's 95% interval."""
    sentence: str
    """The contrast, worded as an association."""

    @property
    def is_clear(self) -> bool:
        """Return whether the interval rules out no change."""
        return self.change_low > 0 or self.change_high < 0


@dataclass(frozen=True)
class Explanation:
    """A patient's risk of one outcome, and what goes with it."""

    risk: Risk
    groups: list[GroupRisk]
    contributions: list[Contrast]
    """Without each of the patient's diseases, the largest fall first."""
    lower_levels: list[Contrast]
    """For each known measure, the level that goes with the lowest risk, if clearly below theirs."""
    further_diseases: list[Contrast]
    """With each disease that they lack, the largest rise first."""
    horizon: str
    """The time that the risk covers, such as `within 5 years`."""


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
    others, labels = _similar_people(model, coding, patient)
    risks, changes = model.intervals(others)
    own, *theirs = (Risk(*row) for row in risks.tolist())
    contrasts = [
        _contrast(*label, risk, change, is_format_1=not model.smooth)
        for label, risk, change in zip(labels, theirs, changes[1:].tolist(), strict=True)
    ]
    has, n_diseases = coding.names_in(patient.diseases[0]), len(coding.diseases)
    lower: dict[str, Contrast] = {}
    # Among many levels one would seem lower by chance, so the interval is widened for their number.
    widening = -ndtri(0.025 / max(len(contrasts) - n_diseases, 1)) / Z_95
    for contrast in sorted(contrasts[n_diseases:], key=lambda contrast: contrast.change):
        margin = widening * (contrast.change_high - contrast.change)
        # A format 1 model lists every lower level, as it always has.
        if contrast.change + (margin if model.smooth else 0) < 0:
            lower.setdefault(contrast.name, contrast)
    sexes = patient.sex
    if model.smooth and sexes[0] == UNKNOWN:
        sexes = np.arange(len(coding.sexes), dtype=np.int8)
    groups = [
        group
        for sex in sexes[:, None]
        for group in _groups(model, coding, replace(patient, sex=sex))
    ]
    return Explanation(
        own,
        sorted(groups, key=lambda group: -group.personal.value),
        sorted((c for c in contrasts[:n_diseases] if c.name in has), key=lambda c: c.change),
        list(lower.values()),
        sorted((c for c in contrasts[:n_diseases] if c.name not in has), key=lambda c: -c.change),
        model.outcome.horizon_in_words,
    )


def _similar_people(
    model: OutcomeModel, coding: PredictorCoding, patient: People
) -> tuple[People, list[tuple[str, str]]]:
    """Return the patient, then with each disease switched, then in each other level of a measure.

    All but the first have a name, and words for how they differ.
    """
    has, n_diseases = coding.names_in(patient.diseases[0]), len(coding.diseases)
    labels = [(d, f"without {d}" if d in has else f"who also have {d}") for d in coding.diseases]
    moves = []
    for measure, (name, cuts) in enumerate(coding.measures.items()):
        own = patient.levels[0, measure]
        for level in np.delete(range(len(cuts) + 1), own) if own != UNKNOWN else ():
            value, words = np.nan, f"with {name} {coding.level_name(name, level)}"
            if model.smooth:
                if np.isnan(value := model.smooth.terms.typical[measure][level]):
                    continue
                is_flag = model.smooth.terms.curves[1 + measure].knots.tolist() == [0, 1]
                words += "" if is_flag else f" (typically {value:.3g})"
            moves.append((measure, level, value))
            labels.append((name, words))
    others = patient.take(np.zeros(1 + len(labels), int))
    others.diseases[1 : 1 + n_diseases] ^= 1 << np.arange(n_diseases)
    for row, (measure, level, value) in enumerate(moves, start=1 + n_diseases):
        others.levels[row, measure], others.values[row, measure] = level, value
    return others, labels


def _contrast(
    name: str, words: str, risk: Risk, changes: list[float], *, is_format_1: bool
) -> Contrast:
    change, low, high = changes
    verdict = "no clear difference" if low <= 0 <= high else f"{100 * change:+.1f} points"
    size = f": {verdict} (95% interval {100 * low:+.1f} to {100 * high:+.1f} points)"
    sentence = (
        f"Similar people {words} have a risk of {risk.value:.1%}, against "
        f"{risk.value - change:.1%}{'' if is_format_1 else size}. This is an association, not an effect."
    )
    return Contrast(name, words, risk, change, low, high, sentence)


def _groups(model: OutcomeModel, coding: PredictorCoding, patient: People) -> list[GroupRisk]:
    """Return the patient's groups, with the path through each one's tree."""
    forest, nodes, n_levels = model.forest, model.forest.quoted, coding.n_levels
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
        found.append(
            GroupRisk(
                group, names, steps[0].risk, steps[-1].risk, steps, coding.sexes[patient.sex[0]]
            )
        )
    return found


def _as_risks(columns: tuple[np.ndarray, ...]) -> list[Risk]:
    return [Risk(*row) for row in np.column_stack(columns).tolist()]
