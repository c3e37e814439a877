"""A model's answers in one cohort, as tables that can be set beside another cohort's."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import Coding, can_be_feature
from cohortatlas.cohort.follow_up import FollowUp
from cohortatlas.cohort.names import key, matching
from cohortatlas.cohort.targets import Target
from cohortatlas.cohort.values import holds_numbers
from cohortatlas.describe import scores
from cohortatlas.describe.effects import P_CAPTION, effects_table
from cohortatlas.describe.findings import Count, Table
from cohortatlas.describe.groups import Groups
from cohortatlas.describe.marks import named
from cohortatlas.describe.outcomes import Comparison, observe
from cohortatlas.describe.rates import rate_counts, rate_rows
from cohortatlas.describe.risks import Outcomes, calibration_table, decision_table
from cohortatlas.describe.table_one import EVERYONE, characteristics
from cohortatlas.stats.seeds import at_most, rng_for

MAX_ROWS, MAX_COLUMNS, MAX_CATEGORIES, MAX_CODES = 50_000, 100, 30, 50
"""Limits on what populations are compared by, so that it costs any analysis about a second."""
SHARE = ("share", "share_low", "share_high")


@dataclass(frozen=True)
class Questions:
    """What is asked of every cohort alike. It is settled on the development patients."""

    coding: Coding
    """The characteristics by which populations are compared."""
    holders: np.ndarray
    """The development people behind each of their labels."""
    risks: list[Target] = field(default_factory=list)
    """What each `risk_<name>` is a risk of."""
    group: str | None = None
    """The column that `predicted` predicts."""
    classes: dict[str, int] = field(default_factory=dict)
    """The classes that can be predicted, and the development people in each."""
    groups: Groups | None = None
    """The clusters or leaves, without their rows."""
    outcomes: dict[str, Target] = field(default_factory=dict)
    """What those are compared by, under marked names."""
    adjust: list[str] = field(default_factory=list)
    follow_up: dict[str, FollowUp] = field(default_factory=dict)
    """The development patients', under the names that `timed` gives."""

    def timed(self) -> dict[str, Target]:
        """Return the outcomes that have times, by their columns."""
        targets = [*self.risks, *self.outcomes.values()]
        return {" ".join(target.columns()): target for target in targets if target.time}

    def answer_columns(self) -> list[str]:
        """Return the columns against which the answers are judged."""
        targets = [*self.risks, *self.outcomes.values()]
        named = [column for target in targets for column in target.columns()]
        return list(dict.fromkeys([*named, *self.adjust, *filter(None, [self.group])]))

    def within(self, cohort: Cohort) -> "Questions":
        """Return the questions that the cohort has the columns to answer."""
        kept = {name: own for name, own in self.coding.levels.items() if cohort.has(name)}
        coding = Coding(kept, self.coding.codes if cohort.spec.events else {})
        is_kept = self.coding.features()["variable"].isin([*kept, *coding.codes]).to_numpy()

        def is_there(target: Target) -> bool:
            return all(map(cohort.has, target.columns()))

        return replace(
            self,
            coding=coding,
            holders=self.holders[is_kept],
            risks=list(filter(is_there, self.risks)),
            group=self.group if self.group and cohort.has(self.group) else None,
            outcomes={name: own for name, own in self.outcomes.items() if is_there(own)},
            adjust=self.adjust if all(map(cohort.has, self.adjust)) else [],
        )


def comparable_coding(cohort: Cohort, columns: list[str]) -> Coding:
    """Code age, sex, these columns and the commonest codes, within the limits above."""
    levels: dict[str, list[str] | None] = {}
    barred = matching([*cohort.identifiers, *cohort.faults], cohort.columns())
    for name in filter(None, [cohort.age_column, cohort.sex_column, *columns]):
        if len(levels) == MAX_COLUMNS or not cohort.has(name):
            continue
        if (name := cohort.spelling(name)) in barred or not can_be_feature(cohort.column(name)):
            continue
        if holds_numbers(cohort.column(name)):
            levels[name] = None
        elif 0 < len(categories := cohort.labels(name).categories) <= MAX_CATEGORIES:
            levels[name] = list(categories)
    codes = cohort.codes.counts().nlargest(MAX_CODES).index.tolist()
    return Coding(levels, dict(zip(codes, cohort.codes.labels(codes), strict=True)))


@dataclass(frozen=True)
class Portrait:
    """One cohort with a model's answers for it."""

    cohort: Cohort
    answers: pd.DataFrame
    questions: Questions
    """Only those that the cohort can answer."""
    held_out: np.ndarray
    """A mask of the rows that the model was not fitted to, on which alone it is scored."""
    seed: int

    @property
    def groups(self) -> Groups | None:
        """Return each row's cluster or leaf. A tree's training rows are in none."""
        if self.questions.groups is None:
            return None
        groups = self.questions.groups.elsewhere(self.answers)
        is_left_out = ~self.held_out & (groups.column == "leaf")
        return replace(groups, of_row=np.where(is_left_out, 0, groups.of_row))

    @property
    def scored(self) -> np.ndarray:
        """Return a mask of the held-out rows that the model does not exclude."""
        return self.held_out & ~self._has("excluded")

    def scores(self) -> list[scores.Row]:
        """Return the rows of validation.csv that need only the answers and the outcomes."""
        people, rows = self.cohort.people, []
        for target in self.questions.risks:
            if known := self._risks(target):
                rows += scores.of_risks(target.name, *known)
        if self.questions.group:
            classes, is_right = self._classes()
            rows += scores.of_classes(
                self.questions.group, self._class_marks(), classes, is_right, people
            )
        for column, measure in (("excluded", "share_excluded"), ("warning", "share_warned")):
            if column in self.answers:
                rows.append(
                    scores.share(measure, self._has(column)[self.held_out], people[self.held_out])
                )
        return rows

    def tables(self) -> Iterator[Table]:
        """Yield the tables of which the development patients have their own."""
        yield from self._characteristics()
        if groups := self.groups:
            yield self._sizes(groups)
            if self.questions.group:
                yield self._leaves(groups)
            if self.questions.outcomes:
                yield from self._outcomes(groups)

    def risk_tables(self) -> Iterator[Table]:
        """Yield calibration and decision curves, of the risks as given and as recalibrated."""
        calibration, decisions = [], []
        for target in self.questions.risks:
            if not (known := self._risks(target)):
                continue
            outcomes, risk = known
            risks = {scores.GIVEN: risk, scores.RECALIBRATED: scores.recalibrated(outcomes, risk)}
            for name, own in (risks | {scores.TREAT_ALL: np.ones(len(risk))}).items():
                keys = {"outcome": target.name, "risks": name}
                decisions.append(_keyed(outcomes.decision_curve(own), keys))
                if name in risks:
                    calibration.append(_keyed(outcomes.calibration_curve(own), keys))
        if decisions:
            caption = "Observed against predicted risk, with 95% intervals."
            table = calibration_table(pd.concat(calibration, ignore_index=True))
            yield replace(table, name="validation_calibration", caption=caption)
            table = decision_table(pd.concat(decisions, ignore_index=True))
            caption = "Net benefit at each threshold of risk."
            yield replace(table, name="validation_decisions", caption=caption)

    def _has(self, column: str) -> np.ndarray:
        if column not in self.answers:
            return np.zeros(len(self.answers), bool)
        return self.answers[column].notna().to_numpy()

    def _risks(self, target: Target) -> tuple[Outcomes, np.ndarray] | None:
        risk = self.answers[f"risk_{target.name}"].to_numpy(float, na_value=np.nan)
        outcome = observe(target, self.cohort)
        rows = self.scored & outcome.known & ~np.isnan(risk)
        return scores.at_horizon(
            outcome.take(rows), target.horizon, risk[rows], self.cohort.people[rows]
        )

    def _classes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each scored row's position among the classes, else -1, and whether it is predicted."""
        known = {key(name): position for position, name in enumerate(self.questions.classes)}

        def positions(labels: pd.Categorical) -> np.ndarray:
            return np.array([*(known.get(key(c), -1) for c in labels.categories), -1])[labels.codes]

        classes = np.where(
            self.scored, positions(self.cohort.labels(self.questions.group or "")), -1
        )
        return classes, classes == positions(pd.Categorical(self.answers["predicted"]))

    def _class_marks(self) -> list[str]:
        return [named(name, people) for name, people in self.questions.classes.items()]

    def _characteristics(self) -> Iterator[Table]:
        coding, groups = self.questions.coding, self.groups
        if not len(self.questions.holders):
            return
        rows = at_most(MAX_ROWS, np.arange(len(self.cohort)), rng_for(self.seed, "portrait"))
        sample = self.cohort if len(rows) == len(self.cohort) else self.cohort.take(rows)
        masks = {EVERYONE: np.ones(len(rows), bool)}
        if groups and groups.terms and groups.column != "leaf":
            masks |= dict(zip(map(str, groups.numbers), groups.take(rows).members, strict=True))
        values = coding.frame(sample)
        table = characteristics(values, masks, sample.people, self.questions.holders)[1]
        table = replace(table, rows=table.rows.assign(_sd=np.tile(values.std(ddof=0), len(masks))))
        is_everyone = table.rows["group"] == EVERYONE
        kinds = f"a count for yes/no features, else quartiles, of at most {MAX_ROWS:,} random rows"
        yield replace(
            table,
            name="validation_population",
            caption=f"How the populations differ: {kinds}. Standardised differences (smd) are from the "
            "development patients.",
            rows=table.rows[is_everyone].drop(columns="group"),
        )
        if groups and len(masks) > 1:
            profiles = table.rows[~is_everyone].astype({"group": int})
            yield replace(
                table,
                name="validation_profiles",
                caption=f"Each {groups.word} in each cohort: {kinds}. Standardised differences "
                "(smd) are from that cohort's other patients.",
                rows=profiles.rename(columns={"group": groups.column}),
                on_page=False,
            )

    def _sizes(self, groups: Groups) -> Table:
        placed, people = groups.of_row > 0, self.cohort.people
        rows = pd.concat(rate_rows(1.0 * inside, [placed], people) for inside in groups.members)
        names = {"n": "_total", "events": "n"} | {
            name.replace("share", "rate"): name for name in SHARE
        }
        rows = _keyed(rows.rename(columns=names), {groups.column: groups.numbers})
        counts = (Count("_total", "_people"), Count("n", "_people_with", "_total", rates=SHARE))
        caption = f"The size of each {groups.word}, with 95% intervals."
        return Table("validation_sizes", caption, rows, counts)

    def _leaves(self, groups: Groups) -> Table:
        classes, is_right = self._classes()
        rows = rate_rows(
            np.where(classes < 0, np.nan, is_right), groups.members, self.cohort.people
        )
        marks = dict(zip(self.questions.classes, self._class_marks(), strict=True))
        predicted = self.answers.groupby("leaf")["predicted"].first().map(marks)
        keys = {"leaf": groups.numbers, "predicted": predicted.reindex(groups.numbers).to_numpy()}
        rows = _keyed(rows.rename(columns={"events": "correct"}), keys)
        caption = "Each leaf's patients who are in the class that it predicts, with 95% intervals."
        return Table("validation_leaves", caption, rows, rate_counts("correct"))

    def _outcomes(self, groups: Groups) -> Iterator[Table]:
        comparison = Comparison.of(
            self.cohort, groups, self.questions.outcomes, self.questions.adjust
        )
        for table in comparison.levels("each cohort's patients"):
            yield replace(table, name=table.name.replace("outcome", "validation"), on_page=False)
        caption = (
            f"Effects on outcomes in each cohort, against {groups.word} {groups.reference}, with 95% "
            f"intervals. {P_CAPTION}"
        )
        if groups.terms:
            yield effects_table(comparison.effects(), caption, "validation_effects")


def _keyed(rows: pd.DataFrame, keys: dict) -> pd.DataFrame:
    return rows.assign(**keys)[[*keys, *rows]].reset_index(drop=True)
