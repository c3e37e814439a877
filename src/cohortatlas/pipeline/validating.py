"""Validating a model in other cohorts, and in test patients who were chosen by a condition."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.conditions import evaluate
from cohortatlas.cohort.flags import with_sources
from cohortatlas.cohort.follow_up import OTHER_UNIT
from cohortatlas.cohort.names import find, key, matching
from cohortatlas.cohort.study import MIN_PATIENTS, Study, select_study
from cohortatlas.cohort.training_profile import ANY_CODE, LACKING_CODES, MEASURED, OUTSIDE
from cohortatlas.describe import scores
from cohortatlas.describe.findings import Findings
from cohortatlas.describe.groups import Groups
from cohortatlas.describe.marks import counted, named
from cohortatlas.describe.outcome_findings import listed
from cohortatlas.describe.outcomes import observe
from cohortatlas.describe.portrait import MAX_ROWS, Portrait, Questions
from cohortatlas.describe.validation import Validated, validation_findings
from cohortatlas.errors import InputError
from cohortatlas.methods import settings_class
from cohortatlas.methods.declaration import MODEL
from cohortatlas.models import Manifest, Model
from cohortatlas.pipeline.design import Design
from cohortatlas.pipeline.development import Development, map_scores
from cohortatlas.pipeline.runner import run_steps
from cohortatlas.settings.expressions import names_in
from cohortatlas.settings.shared import Grouping, Selection
from cohortatlas.stats.counting import people_in
from cohortatlas.stats.seeds import at_most, rng_for


def validate_study(
    model: Model, development: Development, study: Study, cohorts: Iterable[tuple[str, Cohort]]
) -> Findings:
    """Validate an analysis's model in its test rows, if a condition chose them, and in other cohorts."""
    validation = Validation(model, development, _remedy(development.design))
    if development.design.tests_elsewhere:
        validation.add("test", study.part("test"))
        note = "The test patients were chosen by `split.test_where`."
        if "cluster" not in model.gives:
            note += (
                " Scores in development are those of the validation patients, on whom settings were "
                "chosen, and so may flatter."
            )
        validation.notes.append(note)
        if study.set_aside[0]:
            validation.notes.append(
                f"The split left out {counted(*study.set_aside)} rows: test patients' other rows, and "
                "rows for which its condition is unknown."
            )
    for name, cohort in cohorts:
        chosen = validation.selected(name, cohort)
        validation.add(name, _checked(name, chosen, model, study, development.design))
    return validation.findings()


def _remedy(design: Design) -> str | None:
    return None if design.accept_differences else "give the analysis `accept_differences: true`"


def _checked(name: str, cohort: Cohort, model: Model, study: Study, design: Design) -> Cohort:
    """Return another cohort of the config with its `doubts`, after the checks that `apply` makes.

    It has tables and flags of its own, so only the kinds of record that the model reads are judged.
    """
    if not len(cohort):
        return cohort
    profile, needs, flags = (
        Manifest.of(model, study.part("train")).profile,
        model.needs(),
        cohort.spec.flags,
    )
    assert profile
    sources = list(filter(cohort.has, with_sources(needs.required, cohort.spec)))
    coverage = dict(profile.coverage)
    if not design.takes_codes:
        is_coded = any(flags[flag].codes for flag in matching(sources, flags))
        coverage = {
            kind: coverage[kind] for kind in [*[ANY_CODE] * is_coded, MEASURED] if kind in coverage
        }
        profile = replace(profile, codes={}, mean_codes={}, common_codes={})
    if not any(map(cohort.is_measured, sources)):
        coverage.pop(MEASURED, None)
    return replace(profile, coverage=coverage).checked(
        cohort, needs.as_of, _remedy(design), f"cohort {name}"
    )


@dataclass(frozen=True)
class Validation:
    """Gathers the cohorts in which a model is validated."""

    model: Model
    development: Development
    remedy: str | None = None
    """How to overrule the refusal of a cohort. Without it, the doubt is only noted."""
    cohorts: list[Validated] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def findings(self) -> Findings:
        """Return what was found in all the cohorts so far."""
        return validation_findings(self.cohorts, self.development.tables, self.notes)

    def selected(self, name: str, cohort: Cohort) -> Cohort:
        """Return the rows that the analysis would have selected."""
        design, rows = self.development.design, np.ones(len(cohort), bool)
        if design.where:
            if all(map(cohort.has, names_in(design.where))):
                rows = evaluate(design.where, cohort) == 1
            else:
                rows = ~rows
            if not rows.any():
                # It chose the development period or site, which no other cohort can share.
                rows = ~rows
                self.notes.append(
                    f"Nobody in cohort {name} is known to meet the `where` that selected the "
                    "development patients, so everyone there was used."
                )
            elif not rows.all():
                left_out = counted((~rows).sum(), people_in(~rows, cohort.people))
                self.notes.append(f"In cohort {name}, {left_out} rows do not meet the `where`.")
        if design.subset:
            rows &= (
                all(map(cohort.has, names_in(design.subset)))
                and evaluate(design.subset, cohort) == 1
            )
        return cohort if rows.all() else cohort.take(np.flatnonzero(rows))

    def add(self, name: str, cohort: Cohort, answers: pd.DataFrame | None = None) -> None:
        """Apply the model to a cohort's rows, and score it there."""
        if not len(cohort) or cohort.people.max() + 1 < MIN_PATIENTS:
            problem = f"Cohort {name} has fewer than {MIN_PATIENTS} patients to validate on."
            if not self.development.design.subset:
                raise InputError(problem, public=True)
            self.notes.append(problem)
            return
        self._require(name, cohort)
        answers = self.model.predict(cohort) if answers is None else answers
        questions, seed = self.development.questions.within(cohort), self.development.seed
        self.notes.extend(self._other_units(name, cohort, questions))
        self.notes.extend(_doubts(name, cohort))
        self.notes.extend(_blanks(name, cohort, questions))
        self.notes.extend(_unscored_classes(name, cohort, questions))
        everyone = np.ones(len(cohort), bool)
        portrait = Portrait(cohort, answers.reset_index(drop=True), questions, everyone, seed)
        more = [*self._refit_scores(name, portrait), *map_scores(self.model, portrait)]
        self.cohorts.append(Validated(name, portrait, more))

    def _other_units(self, name: str, cohort: Cohort, questions: Questions) -> Iterator[str]:
        """Refuse, or else note, follow-up times that seem to be in another unit than development's."""
        # Test patients share the development patients' files, and derived times are always days.
        for columns, target in questions.timed().items() if name != "test" else ():
            before, time = questions.follow_up.get(columns), target.times(cohort)
            if not before or time is None or find(target.time or "", cohort.spec.outcome_columns()):
                continue
            if before.is_in_another_unit(target.values(cohort), time):
                problem = (
                    f"In cohort {name}, `{target.time}` seems to be in another unit than in "
                    "development, such as days for months: both the length of follow-up and the rate "
                    f"of events differ over {OTHER_UNIT}-fold. If so, convert it"
                )
                if self.remedy:
                    raise InputError(f"{problem}. If not, {self.remedy}.", public=True)
                yield f"{problem}, and do not recalibrate."

    def _require(self, name: str, cohort: Cohort) -> None:
        if absent := [column for column in self.model.needs().required if not cohort.has(column)]:
            raise InputError(
                f"The model needs columns that cohort {name} lacks: {', '.join(absent)}.",
                public=f"The model needs columns that cohort {name} lacks.",
            )
        questions = self.development.questions
        if absent := [f"`{c}`" for c in questions.answer_columns() if not cohort.has(c)]:
            problem = f"Cohort {name} lacks {listed(absent)}"
            possible = questions.within(cohort)
            # Clusters and maps can be judged without any outcome.
            if not (
                possible.risks or possible.group or {"cluster", "position"} & {*self.model.gives}
            ):
                raise InputError(f"{problem}, against which the model is scored.", public=True)
            self.notes.append(f"{problem}, so what depends on that is left out.")

    def _refit_scores(self, name: str, portrait: Portrait) -> Iterator[scores.Row]:
        """Fit as many clusters afresh, to the same features, and score their agreement."""
        fitting, groups = self.development.design.fitting, self.development.questions.groups
        if fitting is None or groups is None or not groups.terms:
            return
        rng = rng_for(portrait.seed, "refit")
        rows = at_most(MAX_ROWS, np.arange(len(portrait.cohort)), rng)
        cohort = portrait.cohort.take(rows)
        read = matching(self.model.needs().required, cohort.columns())
        cohort = replace(cohort, never_features=[c for c in cohort.columns() if c not in read])
        settings = {key: value for key, value in fitting.items() if key not in ("truth", "classes")}
        settings["outcomes"] = list(filter(cohort.has, settings.get("outcomes", [])))
        if settings.get("group") and not cohort.has(settings["group"]):
            del settings["group"]
        settings |= {"method": self.model.method, "cohort": "afresh", "k": max(groups.numbers)}
        analysis = settings_class(self.model.method)(**settings)
        try:
            study = select_study(
                cohort, Selection(), Grouping(group=settings.get("group")), portrait.seed
            )
            refitted = run_steps(study, analysis, until=MODEL)[MODEL]
        except InputError as error:
            self.notes.append(
                f"Clusters could not be fitted afresh in cohort {name}. {error.public}"
            )
            return
        given, afresh = (
            groups.elsewhere(portrait.answers.iloc[rows]),
            Groups.of(refitted.predict(cohort)),
        )
        assert afresh is not None
        if afresh.column == "division" or not afresh.terms:
            self.notes.append(
                f"Fitted afresh, {Validated(name, portrait).called} showed no distinct clusters."
            )
        placed = (given.of_row > 0) & (afresh.of_row > 0)
        yield from scores.of_refit(
            given.of_row[placed], afresh.of_row[placed], cohort.people[placed], rng
        )


def _doubts(name: str, cohort: Cohort) -> Iterator[str]:
    for reason, applies in cohort.doubts.items():
        # A few patients of any cohort lie just outside each range, which says nothing of the cohort.
        if not reason.endswith(f"is {OUTSIDE}") and (people := people_in(applies, cohort.people)):
            count = counted(applies.sum(), people)
            # Those codes are the development patients', whose number is not known here.
            shown = LACKING_CODES if reason.startswith(LACKING_CODES) else reason
            yield f"For {count} rows of cohort {name}: {named(shown, people)}."


def _unscored_classes(name: str, cohort: Cohort, questions: Questions) -> Iterator[str]:
    """Count the rows whose class is blank or not the model's, refusing classes coded another way."""
    if not (group := questions.group):
        return
    labels, known = cohort.labels(group), set(map(key, questions.classes))
    is_known = np.array([*(key(label) in known for label in labels.categories), False])[
        labels.codes
    ]
    is_other = ~is_known & (labels.codes >= 0)
    if len(np.unique(labels.codes[is_known])) < min(len(known), 2):
        problem = f"Cohort {name} has fewer than two of the model's classes of `{group}`"
        if is_other.any():
            raise InputError(
                f"{problem}, which are {listed(list(questions.classes))}. It has "
                f"{listed(list(map(str, labels[is_other].unique()[:10])))}. Code them as in training.",
                public=f"{problem}.",
            )
        yield f"{problem}, so its accuracy does not show whether the model tells them apart."
    for rows, what in ((labels.codes < 0, "blank"), (is_other, "none of the model's classes")):
        if people := people_in(rows, cohort.people):
            count = counted(rows.sum(), people)
            yield f"In cohort {name}, {count} rows are not scored, because `{group}` is {what}."


def _blanks(name: str, cohort: Cohort, questions: Questions) -> Iterator[str]:
    """Count the rows that are left out of each outcome, for lack of its value or its time."""
    for target in {
        own.name: own for own in (*questions.risks, *questions.outcomes.values())
    }.values():
        blank = ~observe(target, cohort).known
        if derived := find(target.column or "", cohort.prevalent):
            blank &= ~cohort.prevalent[derived]
        if people := people_in(blank, cohort.people):
            what = "event or follow-up time" if target.time else "value"
            yield (
                f"In cohort {name}, {counted(blank.sum(), people)} rows are left out of "
                f"{target.name}, because their {what} is blank."
            )
