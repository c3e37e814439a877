"""The findings of a validation: other cohorts' portraits beside the development patients'."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.describe import scores
from cohortatlas.describe.effects import ESTIMATE, STEADY_PEOPLE, is_steady, quoted_effect
from cohortatlas.describe.findings import Findings, Table
from cohortatlas.describe.groups import PLURALS
from cohortatlas.describe.marks import counted, named, quoted, with_interval
from cohortatlas.describe.outcome_findings import LEVEL, listed, main_row
from cohortatlas.describe.portrait import Portrait
from cohortatlas.describe.scores import DEVELOPMENT
from cohortatlas.describe.table_one import flag_differences

SCORES, POPULATION, PROFILES = "validation", "validation_population", "validation_profiles"
NOTABLE_SMD = 0.2
ENOUGH_EVENTS = 100
"""The usual least number of events, and of non-events, for validating a risk model."""
MAX_NAMED = 3
_AS_REST = ("known", "count", "_people_known", "_people_with", "_people_without")


@dataclass(frozen=True)
class Validated:
    """One cohort in which a model is validated."""

    name: str
    portrait: Portrait
    more_scores: list[scores.Row] = field(default_factory=list)
    """Those that needed the model itself."""

    @property
    def called(self) -> str:
        """Return what a sentence calls the cohort."""
        return "the test patients" if self.name == "test" else f"cohort {self.name}"


def validation_findings(
    cohorts: list[Validated], development: Mapping[str, pd.DataFrame], notes: list[str]
) -> Findings:
    """Set cohorts beside the development patients' tables, which may be lacking.

    `notes` say what could not be done, and why.
    """
    if not cohorts:
        return Findings("", notes, "", {})
    parts: dict[str, dict[str, Table]] = {}
    for own in cohorts:
        for table in (*own.portrait.tables(), *own.portrait.risk_tables()):
            parts.setdefault(table.name, {})[own.name] = table
    rows = {}
    for own in cohorts:
        found = [
            *own.more_scores,
            *_profile_scores(own, parts, development),
            *own.portrait.scores(),
        ]
        rows[own.name] = scores.scores_frame(found)
    tables = {SCORES: scores.scores_table(_stacked(rows), development.get(SCORES, pd.DataFrame()))}
    tables |= {name: _side_by_side(own, development.get(name)) for name, own in parts.items()}
    words = [_Words(own, tables) for own in cohorts]
    return Findings(
        " ".join(sentence for own in words for sentence in own.answer()),
        [*notes, *(point for own in words for point in own.trust())],
        _methods(cohorts, tables),
        {"validation": {own.cohort.name: own.summary() for own in words}},
        list(tables.values()),
    )


def _stacked(frames: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, names=["cohort"]).reset_index("cohort").reset_index(drop=True)


def _side_by_side(tables: dict[str, Table], development: pd.DataFrame | None) -> Table:
    """Stack the cohorts' rows of one table under the development patients'."""
    table, frames = next(iter(tables.values())), {name: own.rows for name, own in tables.items()}
    if table.name == POPULATION:
        frames = {name: _differences(rows, development) for name, rows in frames.items()}
        development = None if development is None else _differences(development, None)
    if development is not None:
        # A saved column that today's tables do not declare would be published as it is.
        columns = list(dict.fromkeys(name for rows in frames.values() for name in rows))
        frames = {DEVELOPMENT: development.reindex(columns=columns)} | frames
    counts = tuple(dict.fromkeys(count for own in tables.values() for count in own.counts))
    return replace(table, rows=_stacked(frames), counts=counts)


def _differences(rows: pd.DataFrame, development: pd.DataFrame | None) -> pd.DataFrame:
    """Return a Table 1 whose standardised differences are from the development patients."""
    base = rows[:0] if development is None else development.drop_duplicates("feature")
    base = base.set_index("feature").reindex(rows["feature"]).set_axis(rows.index)
    rows = rows.assign(**{f"_rest_{c.lstrip('_')}": base[c].astype(float) for c in _AS_REST})
    spread = np.sqrt((rows["_sd"] ** 2 + base["_sd"] ** 2) / 2)
    exact = rows.astype({"count": float})
    smd = flag_differences(exact, exact)["smd"].fillna((rows["mean"] - base["mean"]) / spread)
    return rows.assign(
        smd=smd.round(2), _people_smd=np.minimum(rows["_people_mean"], base["_people_mean"])
    )


def _profile_scores(
    cohort: Validated, parts: dict[str, dict[str, Table]], development: Mapping[str, pd.DataFrame]
) -> Iterator[scores.Row]:
    """Yield the correlation, for each cluster, of what sets it apart here and in development."""
    table, groups = parts.get(PROFILES, {}).get(cohort.name), cohort.portrait.groups
    if table is None or groups is None or PROFILES not in development:
        return
    keys = [groups.column, "feature"]
    both = table.rows.merge(
        development[PROFILES][[*keys, "smd"]], on=keys, suffixes=("", "_before")
    )
    for number, rows in both.groupby(groups.column):
        # A feature that defines a cluster differs infinitely, and would decide the correlation alone.
        pairs = rows[["smd", "smd_before"]].dropna().clip(-3, 3)
        if len(pairs) >= 3 and (pairs.std() > 0).all():
            value, people = pairs.corr().iloc[0, 1], rows["_people"].iloc[0]
            yield scores.row("profile_correlation", [value], people, term=str(number))


@dataclass(frozen=True)
class _Words:
    cohort: Validated
    tables: dict[str, Table]

    def rows(self, table: str = SCORES, cohort: str | None = None) -> pd.DataFrame:
        rows = self.tables[table].rows
        return rows[rows["cohort"] == (cohort or self.cohort.name)]

    def find(self, measure: str, outcome: str | None = None) -> list[int]:
        rows = self.rows()
        is_it = (rows["measure"] == measure) & (outcome is None or rows["outcome"] == outcome)
        return rows.index[is_it].tolist()

    def score(self, row: int, style: str = ".2f", *, compared: bool = False) -> str:
        table = self.tables[SCORES]
        text = with_interval(quoted(table, row, name, style) for name in ESTIMATE)
        if compared and self.cohort.name == "test":
            # The method's own answer has just given the interval.
            text = quoted(table, row, "estimate", style)
        if compared and table.rows["_own_fewest"][row] >= STEADY_PEOPLE:
            text += f", against {quoted(table, row, DEVELOPMENT, style)} in development"
        return text

    def answer(self) -> Iterator[str]:
        cohort, table = self.cohort.portrait.cohort, self.tables[SCORES]
        if self.cohort.name == "test" and (rows := self.find("balanced_accuracy")):
            # The tree's own answer has just given the test patients'.
            if table.rows["_own_fewest"][rows[0]] >= STEADY_PEOPLE:
                yield f"In development, its balanced accuracy was {quoted(table, rows[0], DEVELOPMENT)}."
            return
        said = []
        for row in self.find("ari"):
            plural = PLURALS[getattr(self.cohort.portrait.groups, "column", "cluster")]
            said.append(
                f"{plural} fitted afresh agree with the model's with an adjusted Rand index of "
                f"{self.score(row)}, where 1 is full agreement and 0 is chance"
            )
        if not said and (rows := self.find("profile_correlation")):
            lowest = self.score(table.rows["estimate"][rows].idxmin())
            said.append(f"profiles correlate with those in development by at least {lowest}")
        for row in self.find("balanced_accuracy"):
            said.append(f"balanced accuracy is {self.score(row, '.1%', compared=True)}")
        for row in self.find("spearman"):
            said.append(
                "distances on the map follow those between patients with a Spearman correlation of "
                f"{self.score(row, compared=True)}"
            )
        for row in self.find("auc")[:MAX_NAMED]:
            name = table.rows["outcome"][row]
            ratio = self.score(self.find("observed_to_expected", name)[0])
            if self.cohort.name == "test":
                # The method's own answer has just given an AUC, with its own censoring weights.
                said.append(f"observed events of {name} are {ratio} times those predicted")
                if table.rows["_own_fewest"][row] >= STEADY_PEOPLE:
                    said[-1] += f" (in development, its AUC was {quoted(table, row, DEVELOPMENT)})"
                continue
            said.append(
                f"the risk of {name} has an AUC of {self.score(row, compared=True)}, and observed "
                f"events are {ratio} times those predicted"
            )
        size = counted(len(cohort), cohort.people.max() + 1)
        what = "; ".join(said) or "the model could be applied, but not scored"
        yield f"In {self.cohort.called} ({size} rows), {what}."
        yield from self._main_effect()

    def _main_effect(self) -> Iterator[str]:
        name, groups = "validation_effects", self.cohort.portrait.groups
        if name not in self.tables or groups is None or (here := self.rows(name)).empty:
            return
        before = self.rows(name, DEVELOPMENT)
        before = before[
            before["outcome"].isin(here["outcome"]) & before["adjusted"].isin(here["adjusted"])
        ]
        if (main := main_row(before if len(before) else here)) is None:
            return
        table, keys = self.tables[name], ["outcome", "term", "adjusted"]
        if not (table.rows["p_holm"][main] < LEVEL and is_steady(table.rows)[main]):
            return
        outcome, term, adjusted = table.rows.loc[main, keys]
        same = here.index[(here[keys] == [outcome, term, adjusted]).all(axis=1) & is_steady(here)]
        effect = quoted_effect(table, same[0]) if len(same) else "too few events to tell"
        earlier = f", against {quoted(table, main, 'estimate')} in development" * bool(len(before))
        yield (
            f"There, the {'adjusted' if adjusted else 'crude'} effect of {groups.word} {term} on "
            f"{outcome} is: {effect}{earlier}."
        )

    def trust(self) -> Iterator[str]:
        table, called = self.tables[SCORES], self.cohort.called
        yield from self._differences()
        scored = [table.rows["outcome"][row] for row in self.find("auc")]
        if lost := [t.name for t in self.cohort.portrait.questions.risks if t.name not in scored]:
            yield (
                f"In {called}, {listed(lost)} could not be scored: too few had it or escaped it, or "
                "nobody was followed to the horizon."
            )
        rows = table.rows.loc[self.find("auc")]
        if few := rows.loc[rows["_fewest"] < ENOUGH_EVENTS, "outcome"].tolist():
            yield (
                f"In {called}, fewer than {ENOUGH_EVENTS} people had, or escaped, {listed(few)}, which "
                "is too few to judge calibration well."
            )
        for name in scored[:MAX_NAMED]:
            slope, ratio, intercept = (
                self.find(measure, name)[0]
                for measure in ("slope", "observed_to_expected", "recalibration_intercept")
            )
            ends = table.rows.loc[[slope, ratio]]
            if ((ends["low"] > 1) | (ends["high"] < 1)).any():
                times, plus = (quoted(table, at, "estimate") for at in (slope, intercept))
                if self.cohort.name == "test":
                    # The method has given a slope of its own.
                    times, plus = "the `slope` in `validation`", "its `recalibration_intercept`"
                yield (
                    f"In {called}, the risks of {name} are miscalibrated. To recalibrate them, multiply "
                    f"their log-odds by {times} and add {plus}."
                )
        for measure, what in (
            ("share_excluded", "excludes"),
            ("share_warned", "warns of"),
        ):
            for row in self.find(measure):
                if table.rows["low"][row] > np.fmax(table.rows[DEVELOPMENT][row], 0) + 0.02:
                    share = self.score(row, ".0%", compared=True)
                    yield f"In {called}, the share of rows that the model {what} is {share}."

    def _differences(self) -> Iterator[str]:
        if POPULATION not in self.tables or (rows := self.rows(POPULATION))["smd"].isna().all():
            return
        rows = rows[rows["smd"].abs() >= NOTABLE_SMD].sort_values("smd", key=abs, ascending=False)
        rows = rows.drop_duplicates("variable")[:MAX_NAMED]
        parts = [
            f"{named(feature, holders)} ({quoted(self.tables[POPULATION], at, 'smd')})"
            for at, feature, holders in zip(
                rows.index, rows["feature"], rows["_holders"], strict=True
            )
        ]
        subject = f"From the development patients to {self.cohort.called}"
        if parts:
            yield f"{subject}, the largest standardised differences are in {listed(parts)}."
        else:
            yield (
                f"{subject}, no characteristic differs by {NOTABLE_SMD} standard deviations. This "
                "shows that the result repeats, and not that it carries over to other populations."
            )

    def summary(self) -> dict[str, Any]:
        rows = self.rows()
        rows = rows[rows["measure"].isin(["auc", "slope", "ari", "balanced_accuracy", "spearman"])]
        names = [
            measure + f"_{outcome}" * (measure in ("auc", "slope"))
            for measure, outcome in zip(rows["measure"], rows["outcome"], strict=True)
        ]
        table = self.tables[SCORES]
        return {
            name: quoted(table, at, "estimate") for name, at in zip(names, rows.index, strict=True)
        }


def _methods(cohorts: list[Validated], tables: dict[str, Table]) -> str:
    measures = set(tables[SCORES].rows["measure"])
    ways = {
        "auc": "Risks were scored by the AUC, calibration slope and intercept, and net benefit, with "
        "inverse probability weights for censoring before the horizon, estimated within fifths of "
        "risk. Logistic recalibration was scored by 5-fold cross-validation.",
        "accuracy": "Predicted classes were scored among patients of the classes that the model knows.",
        "spearman": "Distances on the map were compared with those between features in random pairs of "
        "patients.",
        "ari": "Clusters were fitted afresh there with the same settings and number, and compared with "
        "the model's by the adjusted Rand index, with an interval from resampling people.",
    }
    where = listed([own.called for own in cohorts])
    opening = f"The model was applied unchanged to {where}."
    if POPULATION in tables:
        opening += " Populations were described, and compared by standardised differences."
    return " ".join([opening, *(text for measure, text in ways.items() if measure in measures)])
