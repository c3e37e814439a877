"""Who was analysed: the flow from the files, the study's Table 1, and its definitions."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import Coding, can_be_feature
from cohortatlas.cohort.flags import with_sources
from cohortatlas.cohort.names import find, matching
from cohortatlas.cohort.study import PARTS, Study
from cohortatlas.cohort.targets import Target, timed_target
from cohortatlas.cohort.values import holds_numbers
from cohortatlas.describe.effects import STEADY_PEOPLE
from cohortatlas.describe.findings import Count, Findings, Table
from cohortatlas.describe.labels import Labels
from cohortatlas.describe.marks import counted, named
from cohortatlas.describe.outcomes import observe
from cohortatlas.describe.table_one import EVERYONE, characteristics
from cohortatlas.io.notes import KEPT, Notes
from cohortatlas.settings.expressions import names_in
from cohortatlas.settings.shared import Analysis, Grouping
from cohortatlas.stats.counting import PeopleCounter, people_in
from cohortatlas.stats.survival import CENSORED

MAX_VARIABLES, MAX_CATEGORIES, MAX_GROUPS, COMMONEST_CODES = 50, 20, 20, 10
ANSWERS = ("split", "cluster", "division")
MAX_CELLS = 20_000_000
PART_NAMES = {"train": "Training", "validation": "Validation", "test": "Test"}


@dataclass(frozen=True)
class Overview:
    """A study with its model's answers, and what is known of the cohort that it came from."""

    study: Study
    analysis: Analysis
    answers: pd.DataFrame
    """The study's rows of patients.parquet, with at least its ANSWERS."""
    everyone: pd.DataFrame
    """The whole cohort's `id` and `person`."""
    notes: Notes

    def findings(self, columns: Sequence[str], categorical: Collection[str] = ()) -> Findings:
        """Describe the study. Table 1 has age, sex, these columns and the commonest codes.

        `categorical` names columns whose numbers stand for categories.
        """
        labels = Labels(self.study.cohort)
        tables = [self._flow(labels), *self._table_one(columns, categorical, labels)]
        if definitions := list(self._definitions()):
            rows = pd.DataFrame(definitions, columns=["variable", "definition"])
            tables.append(Table("definitions", "How derived variables were defined.", rows))
        return Findings("", [], "", {}, tables, analysed=self._who(labels))

    @property
    def _is_analysed(self) -> np.ndarray:
        return (self.answers["split"] != "unused").to_numpy()

    def _who(self, labels: Labels) -> str:
        rows = self._is_analysed.sum()
        people = people_in(self._is_analysed, self.study.cohort.people)
        who = f"{counted(people, people)} people"
        if rows > people:
            who = f"{counted(rows, people)} visits by {who}"
        selection = self._selection(labels)
        return f"The analysis covers {who}" + (f", selected by: {selection}." if selection else ".")

    def _selection(self, labels: Labels) -> str:
        analysis, parts = self.analysis, []
        if analysis.where:
            parts.append(self._condition(analysis.where))
        if isinstance(analysis, Grouping) and (group := analysis.group):
            classes = [labels.category(group, name) for name in analysis.classes or []]
            parts.append(f"{group} is {' or '.join(classes) or 'known'}")
        if self.study.set_aside[0]:
            parts.append("lying on one side of the split, and not being a test patient's other row")
        return "; ".join(parts + ["being in this subset"] * bool(analysis.subsets))

    def _condition(self, condition: str) -> str:
        """Mark a condition from the config, which is one person's if it quotes an identifier."""
        names_someone = matching(names_in(condition), self.study.cohort.identifiers)
        return named(condition, 1) if names_someone else condition.replace("`", "")

    def _flow(self, labels: Labels) -> Table:
        people, is_analysed = self.study.cohort.people, self._is_analysed
        # Not pandas' `isin`, which makes a Python object of every id.
        ids, selected = pa.array(self.everyone["id"]), pa.array(self.study.cohort.ids)
        left_out = self.everyone["person"][~np.asarray(pc.is_in(ids, value_set=selected))]
        rows = [*self._reading(), ("kept", "In the cohort", self.notes.n_rows, self.notes.n_people)]
        if len(left_out):
            reason = f"Not selected by: {self._selection(labels)}"
            rows.append(("excluded", reason, len(left_out), left_out.nunique()))
        # One line for them all: a reason may name a test or a value that few people have.
        if not is_analysed.all():
            reason = "Left out by the method, as its tables and Methods say"
            rows.append(("excluded", reason, (~is_analysed).sum(), people_in(~is_analysed, people)))
        rows.append(("kept", "Analysed", is_analysed.sum(), people_in(is_analysed, people)))
        for part in PARTS:
            if (inside := (self.answers["split"] == part).to_numpy()).any():
                rows.append(("part", PART_NAMES[part], inside.sum(), people_in(inside, people)))
        flow = pd.DataFrame(rows, columns=["kind", "stage", "n", "_people"])
        counts = [Count("n", "_people")]
        if self.notes.n_rows > self.notes.n_people:
            # While reading, people are counted only as far as disclosure control needs.
            is_counted = flow.index >= flow["stage"].eq("In the cohort").idxmax()
            flow["people"] = flow["_people"].where(is_counted).astype("Int64")
            counts.append(Count("people", "_people"))
        return Table("flow", "From the files to the analysis.", flow, tuple(counts), on_page=False)

    def _reading(self) -> Iterator[tuple[str, str, int, int]]:
        patients = self.study.cohort.spec.patients
        name = patients and (patients.view or patients.path.name).removeprefix("meds_")
        for tally in self.notes.tallies:
            is_patients = name and tally.table.endswith(name)
            if is_patients and tally.fates.get(KEPT) == self.notes.n_rows and len(tally.fates) > 1:
                yield "kept", f"Rows of {tally.table}", sum(tally.fates.values()), tally.people_read
                for fate, count in tally.fates.items():
                    if fate != KEPT:
                        yield "excluded", fate[0].upper() + fate[1:], count, tally.people[fate]
                return

    def _table_one(
        self, columns: Sequence[str], categorical: Collection[str], labels: Labels
    ) -> Iterator[Table]:
        rows = np.flatnonzero(self._is_analysed)
        by, column, groups = self._groups(rows, categorical, labels)
        cohort = self.study.cohort
        wanted = [cohort.age_column, cohort.sex_column, self.analysis.compared_by()]
        wanted += [*columns, *self.analysis.columns()]
        hidden = matching(dict(self.analysis).get("exclude", []), cohort.columns())
        spelt = (cohort.spelling(name) for name in wanted if name and cohort.has(name))
        known = dict.fromkeys(name for name in spelt if name not in hidden)
        patients = cohort.take(rows, known)
        levels: dict[str, list[str] | None] = {}
        for name in (n for n in known if n != column and not find(n, patients.identifiers)):
            if len(levels) < MAX_VARIABLES and can_be_feature(values := patients.column(name)):
                if holds_numbers(values) and not find(name, categorical):
                    levels[name] = None
                elif len(categories := patients.labels(name).categories) <= MAX_CATEGORIES:
                    levels[name] = list(categories)
        codes = patients.codes.counts().nlargest(COMMONEST_CODES).index.tolist()
        coding = Coding(levels, dict(zip(codes, patients.codes.labels(codes), strict=True)))
        if not len(rows) or coding.features().empty:
            return
        parts = [_described(own, patients, groups, labels) for own in _in_parts(coding, len(rows))]
        table = pd.concat([part.rows for part in parts]).sort_index(
            kind="stable", ignore_index=True
        )
        more = f" It shows the first {MAX_VARIABLES} variables." * (len(levels) == MAX_VARIABLES)
        caption = f"Characteristics of everyone analysed{by}, as n (%) or median [quartiles].{more}"
        counts = (*parts[0].counts, Count("missing", "_people_missing"))
        yield replace(parts[0], name="table_one", caption=caption, rows=table, counts=counts)

    def _groups(
        self, rows: np.ndarray, categorical: Collection[str], labels: Labels
    ) -> tuple[str, str, dict[str, np.ndarray]]:
        """Return what Table 1 compares in words, its column if it has one, and each group's mask."""
        if "cluster" in self.answers:
            clusters = self.answers.get("division", self.answers["cluster"]).to_numpy()[rows]
            word = "Cluster" if self.answers["cluster"].max() > 1 else "Stratum"
            groups = {f"{word} {number:.0f}": clusters == number for number in np.unique(clusters)}
            return (f", by {word.lower()}", "", groups) if len(groups) > 1 else ("", "", {})
        cohort, column = self.study.cohort, self.analysis.compared_by()
        if not column or not cohort.has(column):
            return "", "", {}
        column = cohort.spelling(column)
        outcome = self.analysis.compared_outcome()
        if outcome and (target := timed_target(*outcome, cohort.spec)).horizon:
            return f", by {target.name} at its horizon", column, self._at_horizon(target, rows)
        values = cohort.labels(column)[rows].remove_unused_categories()
        if len(values.categories) > MAX_GROUPS:
            return "", "", {}
        is_yes_no = set(values.categories) <= {"0", "1"} and not find(column, categorical)
        words = {"0": "no", "1": "yes"} if is_yes_no else {}
        names = [
            labels.category(column, v, f"{column}: {words.get(v, v)}") for v in values.categories
        ]
        return f", by {column}", column, {n: values.codes == at for at, n in enumerate(names)}

    def _at_horizon(self, target: Target, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Divide rows by their outcome at the horizon. A competing death is no event."""
        cohort = self.study.cohort
        outcome = observe(target, cohort).take(rows)
        is_short = (outcome.status == CENSORED) & np.less(outcome.time, target.horizon)  # type: ignore[arg-type]
        is_lost = is_short | ~outcome.known
        groups = {"no": ~is_lost & (outcome.values == 0), "yes": ~is_lost & (outcome.values == 1)}
        # A column for a few would tell them from nobody.
        if people_in(is_lost, cohort.people[rows]) >= STEADY_PEOPLE:
            groups["not followed that long"] = is_lost
        return {f"{target.name}: {word}": mask for word, mask in groups.items()}

    def _definitions(self) -> Iterator[tuple[str, str]]:
        analysis, spec = self.analysis, self.study.cohort.spec
        for name, condition in analysis.definitions().items():
            yield name, condition
        used = [*analysis.columns(), *filter(None, [analysis.compared_by()])]
        used += names_in(analysis.where) if analysis.where else []
        for name in matching(with_sources(matching(used, spec.flags), spec), spec.flags):
            flag = spec.flags[name]
            codes = "; ".join(
                f"{s} {', '.join(listed)}" for s, listed in (flag.codes or {}).items()
            )
            yield name, self._condition(flag.where) if flag.where else codes


def _in_parts(coding: Coding, n_rows: int) -> list[Coding]:
    """Divide a coding whose matrix would be large into one for each variable, and the codes'."""
    if n_rows * len(coding.features()) <= MAX_CELLS:
        return [coding]
    parts = [Coding({name: levels}, {}) for name, levels in coding.levels.items()]
    return [part for part in (*parts, Coding({}, coding.codes)) if len(part.features())]


def _described(
    coding: Coding, patients: Cohort, groups: dict[str, np.ndarray], labels: Labels
) -> Table:
    """Return Table 1 of these features, indexed by the position of the group. Everyone is first."""
    values, holders = coding.frame(patients), labels.holders_of_features(coding)
    everyone, by_group = characteristics(values, groups, patients.people, holders)
    table = pd.concat([everyone.rows.assign(group=EVERYONE), by_group.rows], ignore_index=True)
    table = table[list(by_group.rows)]
    table.insert(table.columns.get_loc("known") + 1, "missing", table["n"] - table["known"])
    counter = PeopleCounter(
        np.array([np.ones(len(values), bool), *groups.values()]), patients.people
    )
    table["_people_missing"] = np.transpose(
        [counter(v) for v in values.isna().to_numpy().T]
    ).ravel()
    return replace(by_group, rows=table.set_axis(table.index // values.shape[1]))
