"""What a model's clusters or leaves mean for outcomes, in tables and in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.cohort.flags import codes_behind
from cohortatlas.cohort.study import Study
from cohortatlas.cohort.targets import find_targets
from cohortatlas.describe.effects import (
    ESTIMATE,
    HAZARD_RATIO,
    MEAN_DIFFERENCE,
    ODDS_RATIO,
    P_CAPTION,
    RATIOS,
    effects_table,
    is_steady,
    quoted_effect,
    style_within,
)
from cohortatlas.describe.findings import Findings, Table
from cohortatlas.describe.groups import PLURALS, Groups
from cohortatlas.describe.labels import Labels
from cohortatlas.describe.marks import counted, named, quoted
from cohortatlas.describe.outcomes import CERTAIN, SMALLEST_P, Comparison, marked_name
from cohortatlas.settings.outcomes import Describing
from cohortatlas.stats.counting import people_in
from cohortatlas.stats.regression import has_repeats

LEVEL = 0.05
FINE_CURVES = "outcome_steps"
_LEVELS = {
    HAZARD_RATIO: ("outcome_risks", "risk"),
    ODDS_RATIO: ("outcome_rates", "rate"),
    MEAN_DIFFERENCE: ("outcome_means", "mean"),
}


def outcome_findings(
    study: Study, answers: pd.DataFrame, settings: Describing, *, reads_all_codes: bool = False
) -> Findings:
    """Compare the outcomes of a model's clusters or leaves.

    Args:
        study: The analysis's rows.
        answers: Its rows of patients.parquet. Clusters are made without outcomes, so all rows are
            compared; a tree is fitted to classes, so only its test rows are.
        settings: The outcomes, and what to adjust for.
        reads_all_codes: Whether the model may have read the codes that define an outcome.
    """
    labels, targets = Labels(study.cohort), find_targets(settings.outcomes, study.cohort)
    is_tree = "leaf" in answers
    rows = study.rows("test") if is_tree else np.arange(len(answers))
    cohort, answers = study.cohort.take(rows) if is_tree else study.cohort, answers.iloc[rows]
    groups = Groups.of(answers)
    if groups is None or not targets:
        return Findings("", ["No outcome has any known values."], "", {})
    by_name = {marked_name(target, labels): target for target in targets}
    comparison = Comparison.of(cohort, groups, by_name, settings.adjust)
    who = "the test patients" if is_tree else "all analysed patients"
    tables = [*comparison.levels(who), *comparison.curves()]
    probability = answers.get("probability", pd.Series(1.0, answers.index))
    is_certain = ~(probability.to_numpy(float, na_value=1)[groups.of_row > 0] < CERTAIN)
    if groups.terms:
        caption = (
            f"Each {groups.word} against {groups.word} {groups.reference}, the largest, among {who}, "
            f"with 95% intervals.{_adjusted_for(settings.adjust, ' Adjusted rows allow for {}.')} "
            + P_CAPTION
        )
        tables += [effects_table(comparison.effects(), caption), *comparison.proportional_hazards()]
        tables += [] if is_certain.all() else [comparison.among_certain(is_certain)]
    words = _Words(comparison, {table.name: table for table in tables}, settings.adjust, who)
    trust = list(words.trust(is_certain))
    for name, outcome in settings.outcomes.items() if reads_all_codes else ():
        if codes_behind([outcome.event], study.cohort):
            trust.append(
                f"The codes that define {name} also shaped the clusters, so it describes them and "
                "does not test them."
            )
    fine = comparison.fine_curves()
    private = {FINE_CURVES: fine.drop(columns="_spread")} if len(fine) else {}
    return Findings(words.answer(), trust, words.methods(), words.summary(), tables, private)


def listed(names: Sequence[str]) -> str:
    """Word a list, as in `age, sex and site`."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _adjusted_for(adjust: Sequence[str], template: str) -> str:
    return template.format(listed(adjust)) if adjust else ""


def main_row(effects: pd.DataFrame) -> int | None:
    """Return the position of the effect to lead with, among those of the last model.

    That is the clearest effect on the first outcome that has one, allowing for their number.
    """
    # Leading with an unsteady effect would tell what the few people behind it did.
    rows = effects[(effects["adjusted"] == effects["adjusted"].max()) & is_steady(effects)]
    if (is_clear := rows["p_holm"] < LEVEL).any():
        rows = rows[is_clear]
    if rows.empty:
        return None
    rows = rows[rows["outcome"] == rows["outcome"].iloc[0]]
    ends = rows[["low", "high"]]
    ends = np.log(ends) if rows["measure"].iloc[0] in RATIOS else ends
    # By the end of the interval that is nearer to no effect, since p-values underflow.
    return int(np.maximum(ends["low"], -ends["high"]).fillna(-np.inf).idxmax())


@dataclass(frozen=True)
class _Words:
    comparison: Comparison
    tables: dict[str, Table]
    adjust: Sequence[str]
    who: str

    @property
    def groups(self) -> Groups:
        return self.comparison.groups

    @property
    def main(self) -> int | None:
        return main_row(self.tables["effects"].rows) if "effects" in self.tables else None

    def answer(self) -> str:
        if self.main is None:
            return "No effect on an outcome rests on enough people to tell." * (
                "effects" in self.tables
            )
        effects, word = self.tables["effects"], self.groups.word
        row = effects.rows.iloc[self.main]
        own, largest = f"{word} {row['term']}", f"{word} {row['reference']}, the largest"
        effect = quoted_effect(effects, self.main)
        effect += _adjusted_for(self.adjust, " after adjusting for {}")
        noun = _LEVELS[row["measure"]][1]
        subject = f"{noun} {'of ' * (noun != 'mean')}{row['outcome']}"
        if not row["p_holm"] < LEVEL:
            none = "No" if is_steady(effects.rows).all() else "Where events were enough to tell, no"
            return (
                f"{none} outcome differed clearly from the largest {word}'s. The nearest was the "
                f"{subject} in {own} against {largest}: {effect}."
            )
        direction = "higher" if row["estimate"] > (row["measure"] in RATIOS) else "lower"
        direction = named(direction, row["_fewest"])
        patients = "Test patients" if self.groups.column == "leaf" else "Patients"
        levels = f"Their {'crude ' * bool(self.adjust)}{noun}s were {self._levels(row)}"
        return (
            f"{patients} in {own} had a {direction} {subject} than those in {largest}: "
            f"{effect}. {levels}."
        )

    def _levels(self, effect: pd.Series) -> str:
        name, column = _LEVELS[effect["measure"]]
        table = self.tables[name]
        rows = table.rows[table.rows["outcome"] == effect["outcome"]]
        style = ".1%"
        if column == "mean":
            style = style_within(*rows["mean"].abs().max() + effect[["low", "high"]])
        own, other = (
            quoted(table, rows.index[rows[self.groups.column] == int(number)][0], column, style)
            for number in (effect["term"], effect["reference"])
        )
        by = f" by {rows['time'].iloc[0]:,g} {rows['unit'].iloc[0]}" if column == "risk" else ""
        return f"{own} and {other}{by}"

    def trust(self, is_certain: np.ndarray) -> Iterator[str]:
        word, plural = self.groups.word, PLURALS[self.groups.column]
        if "effects" not in self.tables:
            yield f"With one {word}, there are no outcomes to compare; they are given for everyone."
            return
        rows = self.tables["effects"].rows
        last = rows[rows["adjusted"] == bool(self.adjust)]
        sentence = "The effects on outcomes are associations, "
        sentence += (
            _adjusted_for(self.adjust, "adjusted only for {}.") or "not adjusted for anything."
        )
        if len(last) > 1:
            sentence += (
                f" Each interval stands alone, but a difference is called clear only if it holds at "
                f"{LEVEL:.0%} after allowing for all {len(last)} comparisons."
            )
        yield sentence
        if self.groups.column == "division":
            yield (
                "Cutting one continuous population into strata also gives differences in outcome. "
                "They are no evidence of subtypes."
            )
        if not is_steady(rows).all():
            yield (
                f"An effect is rough, or has no estimate, where a {word} has very few people with or "
                f"without the event, or where what is adjusted for determines the {word}."
            )
        yield from self._left_out()
        yield from self._changing_ratios()
        if "effects_if_certain" in self.tables:
            yield self._certainty(is_certain)
        if competing := self.comparison.competes():
            yield (
                f"Death competes with {listed(competing)}. Risks allow for it, and hazard ratios "
                f"compare the {plural} among those still alive."
            )

    def _left_out(self) -> Iterator[str]:
        comparison = self.comparison
        pairs = zip(comparison.outcomes, comparison.targets, strict=True)
        unknown = {target.name: ~own.known for own, target in pairs}
        if comparison.adjusters is not None:
            unknown["what is adjusted for"] = np.isnan(comparison.adjusters).any(axis=1)
        parts = [f"{self._count(rows)} for {what}" for what, rows in unknown.items() if rows.any()]
        if parts:
            yield f"Rows were left out of a comparison where a value is unknown: {'; '.join(parts)}."

    def _changing_ratios(self) -> Iterator[str]:
        if table := self.tables.get("proportional_hazards"):
            rows = table.rows.dropna(subset="p")
            tests = [
                f"{name}, p {'≤' if p <= SMALLEST_P else '='} {quoted(table, at, 'p', '.3f')}"
                for at, name, p in zip(rows.index, rows["outcome"], rows["p"], strict=True)
            ]
            is_changing = (rows["p"] < LEVEL).to_numpy()
            if is_changing.any():
                yield (
                    f"Hazards are not proportional ({'; '.join(np.array(tests)[is_changing])}). Read "
                    "those hazard ratios as averages over follow-up, and go by the curves."
                )
            elif tests:
                yield f"There is no sign that hazard ratios change with time ({'; '.join(tests)})."

    def _certainty(self, is_certain: np.ndarray) -> str:
        sentence = (
            f"Membership is uncertain for {self._count(~is_certain)} rows (probability "
            f"below {CERTAIN}), which tends to blur differences."
        )
        if self.main is None:
            return sentence
        main, table = self.tables["effects"].rows.iloc[self.main], self.tables["effects_if_certain"]
        same = (table.rows[["outcome", "term"]] == main[["outcome", "term"]]).all(axis=1).idxmax()
        if not is_steady(table.rows)[same]:
            return f"{sentence} Without them, too few events are left to tell the main effect."
        return f"{sentence} Without them, the main effect is: {quoted_effect(table, same)}."

    def _count(self, rows: np.ndarray) -> str:
        return counted(rows.sum(), people_in(rows, self.comparison.people))

    def methods(self) -> str:
        word, measures = self.groups.word, {own.measure for own in self.comparison.outcomes}
        curve = "Aalen-Johansen" if self.comparison.competes() else "Kaplan-Meier"
        ways = {
            HAZARD_RATIO: f"times to an event by {curve} estimates and Cox regression (Efron's ties"
            f"{', cause-specific' * (curve != 'Kaplan-Meier')}), with proportional hazards checked by "
            "Grambsch and Therneau's test",
            ODDS_RATIO: "yes/no outcomes by logistic regression",
            MEAN_DIFFERENCE: "numbers by linear regression with robust errors",
        }
        everyone = self._count(self.groups.of_row > 0)
        sentences = [
            f"Outcomes were compared by {word} among {self.who} ({everyone} rows), with the largest "
            f"{word} as the reference: {'; '.join(ways[m] for m in ways if m in measures)}.",
            _adjusted_for(
                self.adjust, "Adjusted models added {}, numbers linearly, among complete cases."
            ),
            "Errors were clustered by person." * has_repeats(self.comparison.people),
            "P-values were corrected for multiple comparisons by Holm's method.",
        ]
        return " ".join(filter(None, sentences))

    def summary(self) -> dict[str, Any]:
        if self.main is None:
            return {}
        table = self.tables["effects"]
        row = table.rows.iloc[self.main]
        keys = {name: row[name] for name in ("outcome", "term", "reference", "measure")}
        numbers = {name: quoted(table, self.main, name) for name in ESTIMATE}
        return {"main_effect": keys | {"adjusted": bool(row["adjusted"])} | numbers}
