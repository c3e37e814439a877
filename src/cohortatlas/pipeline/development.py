"""What a model folder keeps of its development patients, for comparison with others.

It holds counts, means and scores, and no patient's row. A folder without it can still be validated.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.flags import with_sources
from cohortatlas.cohort.follow_up import FollowUp
from cohortatlas.cohort.names import matching
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.study import PARTS, Study
from cohortatlas.cohort.targets import Target, find_targets
from cohortatlas.describe import scores
from cohortatlas.describe.glossary import Glossary
from cohortatlas.describe.groups import Groups
from cohortatlas.describe.labels import Labels
from cohortatlas.describe.outcomes import marked_name
from cohortatlas.describe.portrait import Portrait, Questions, comparable_coding
from cohortatlas.models import Model, intact
from cohortatlas.pipeline.design import Design
from cohortatlas.pipeline.folders import DEVELOPMENT
from cohortatlas.pipeline.labelling import read_glossary
from cohortatlas.stats.seeds import at_most, rng_for
from cohortatlas.storage import load

OUTCOME_TABLES = [f"validation_{name}" for name in ("effects", "risks", "rates", "means")]


@dataclass(frozen=True)
class Development:
    """The questions that a validation asks, and the development patients' answers to them."""

    design: Design
    questions: Questions
    tables: dict[str, pd.DataFrame]
    """Rows alone: what they may disclose is declared by the code that reads them."""
    seed: int
    glossary: Glossary = field(default_factory=Glossary)

    def asking(self, design: Design, cohort: Cohort) -> "Development":
        """Return it for an altered design. New outcomes are settled on this cohort, and stand alone."""
        questions, tables = self.questions, self.tables
        if questions.group:
            questions = replace(questions, group=design.group)
        if (design.outcomes, design.adjust) != (self.design.outcomes, self.design.adjust):
            questions = replace(questions, outcomes=_outcomes(design, cohort), adjust=design.adjust)
            tables = {name: rows for name, rows in tables.items() if name not in OUTCOME_TABLES}
        return replace(self, design=design, questions=questions, tables=tables)


def summarise_development(
    model: Model, study: Study, answers: pd.DataFrame, design: Design
) -> Development:
    """Summarise a study, given its rows of patients.parquet."""
    if design.tests_elsewhere:
        rows = np.flatnonzero(study.split != PARTS.index("test"))
        study, answers = study.take(rows), answers.iloc[rows].reset_index(drop=True)
    held_out = study.split == PARTS.index("validation" if design.tests_elsewhere else "test")
    questions = questions_of(model, study.cohort, answers, design, held_out)
    portrait = Portrait(study.cohort, answers, questions, held_out, study.seed)
    found = [*map_scores(model, portrait, with_interval=False), *portrait.scores()]
    tables = {table.name: table.rows for table in portrait.tables()}
    return Development(
        design, questions, tables | {"validation": scores.scores_frame(found)}, study.seed
    )


def read_development(folder: Path | str) -> Development | None:
    """Load what a model folder keeps of its development patients, if anything."""
    if not (path := Path(folder, DEVELOPMENT)).is_dir():
        return None
    with intact(folder):
        # Labels are in a file of their own, so that new ones rerun no summary.
        return replace(load(Development, path), glossary=read_glossary(folder))


def questions_of(
    model: Model, cohort: Cohort, answers: pd.DataFrame, design: Design, held_out: np.ndarray
) -> Questions:
    """Settle what is asked of every cohort, by the one that is given."""
    labels, needs = Labels(cohort), model.needs()
    coding = comparable_coding(cohort, [*needs.required, *design.adjust, *needs.optional])
    # As in effects.csv, a tree's reference is the leaf with most held-out rows.
    groups = Groups.of(answers)
    if (
        groups
        and groups.column == "leaf"
        and (among := Groups.of(answers[held_out]))
        and among.numbers
    ):
        groups = replace(groups, reference=among.reference)
    group = design.group if "class" in model.gives else None
    classes = model.class_names if group else []  # type: ignore[attr-defined]
    questions = Questions(
        coding,
        labels.holders_of_features(coding),
        risk_targets(model, cohort.spec, design),
        group,
        {name: labels.holders_of_category(group or "", name) for name in classes},
        groups.take(np.arange(0)) if groups and groups.numbers else None,
        _outcomes(design, cohort),
        design.adjust,
    )
    follow_up = {
        name: FollowUp.of(target.values(cohort), cohort.numbers(target.time or "", "max"))
        for name, target in questions.within(cohort).timed().items()
    }
    return replace(questions, follow_up={name: own for name, own in follow_up.items() if own})


def _outcomes(design: Design, cohort: Cohort) -> dict[str, Target]:
    labels = Labels(cohort)
    return {marked_name(own, labels): own for own in find_targets(design.outcomes, cohort)}


def risk_targets(model: Model, spec: CohortSpec, design: Design) -> list[Target]:
    """Return what each of the model's risks is a risk of, unless its own inputs define that."""
    if "risk" not in model.gives:
        return []
    targets, inputs = [], with_sources(model.needs().required, spec)
    for target in model.targets():  # type: ignore[attr-defined]
        if condition := design.conditions.get(target.name):
            target = Target(target.name, condition=condition)
        # A map's phenotype may be a rule on its features, which it would only be said to predict.
        if not (
            "position" in model.gives and matching(with_sources(target.columns(), spec), inputs)
        ):
            targets.append(target)
    return targets


def map_scores(model: Model, portrait: Portrait, *, with_interval: bool = True) -> list[scores.Row]:
    """Score the distances on the map of a model that is meant to keep them, and so has `points`."""
    if not hasattr(model, "points"):
        return []
    rng = rng_for(portrait.seed, "map distances")
    rows = at_most(scores.MAP_ROWS, np.flatnonzero(portrait.scored), rng)
    if not len(rows):
        return []
    points, positions = (
        model.points(portrait.cohort.take(rows)),
        portrait.answers[["x", "y"]].iloc[rows],
    )
    people = portrait.cohort.people[rows]
    return scores.of_map(
        points, positions.to_numpy(float), people, rng, with_interval=with_interval
    )
