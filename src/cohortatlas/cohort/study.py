"""The rows of one analysis, split by patient."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.conditions import evaluate
from cohortatlas.cohort.copies import with_copies_as_one_person
from cohortatlas.cohort.flags import with_sources
from cohortatlas.cohort.names import matching
from cohortatlas.cohort.values import label_for
from cohortatlas.errors import InputError, did_you_mean
from cohortatlas.settings.shared import Grouping, Selection, Split
from cohortatlas.stats.counting import people_in
from cohortatlas.stats.seeds import seed_for

Part = Literal["train", "validation", "test"]
PARTS: tuple[Part, ...] = ("train", "validation", "test")
MIN_PATIENTS = 20


@dataclass(frozen=True)
class Study:
    """Fit on `train`, choose on `validation`, report on `test`."""

    cohort: Cohort
    """Only the selected rows."""
    split: np.ndarray
    """Each row's position in PARTS."""
    seed: int
    set_aside: tuple[int, int] = (0, 0)
    """The rows, and the people behind them, that `split.test_where` left on neither side."""

    def rows(self, part: Part) -> np.ndarray:
        """Return the positions of a part's rows."""
        return np.flatnonzero(self.split == PARTS.index(part))

    def part(self, part: Part) -> Cohort:
        """Return the cohort of one part of the split."""
        return self.cohort.take(self.rows(part))

    def take(self, rows: np.ndarray) -> "Study":
        """Return the study of these rows, each in the part that it was in."""
        return Study(self.cohort.take(rows), self.split[rows], self.seed)


def select_study(cohort: Cohort, selection: Selection, grouping: Grouping, seed: int) -> Study:
    """Select an analysis's rows, and split them by person."""
    selected = np.ones(len(cohort), bool)
    if selection.where:
        selected &= evaluate(selection.where, cohort, strict=True) == 1
        cohort = replace(cohort, selected_by=[selection.where])
    if grouping.group:
        selected &= _in_classes(cohort.labels(grouping.group), grouping)
    chosen = with_copies_as_one_person(cohort.take(np.flatnonzero(selected)))
    if chosen.identity["person"].nunique() < MIN_PATIENTS:
        raise InputError(
            f"An analysis needs at least {MIN_PATIENTS} patients, and this one has fewer. "
            "Check its `where` and `classes`, if it has them.",
            public=True,
        )
    if selection.split.test_where:
        study = _split_by_condition(chosen, selection.split, seed)
    else:
        study = Study(chosen, split_by_person(chosen, selection.split, seed), seed)
    if not (codes := study.cohort.codes).examples:
        return study
    codes = codes.named_from(study.rows("train"), study.cohort.people)
    return replace(study, cohort=replace(study.cohort, codes=codes))


def _split_by_condition(cohort: Cohort, split: Split, seed: int) -> Study:
    """Test on the rows that meet `test_where`, and develop on other people's rows that do not."""
    meets, people = evaluate(split.test_where or "", cohort, strict=True), cohort.people
    is_test = meets == 1
    develops = (meets == 0) & ~np.isin(people, people[is_test])
    for rows, who in ((is_test, "meet it"), (develops, "never meet it")):
        if people_in(rows, people) < MIN_PATIENTS:
            raise InputError(
                f"`split.test_where` needs at least {MIN_PATIENTS} patients who {who}.", public=True
            )
    parts = np.full(len(cohort), PARTS.index("test"), np.int8)
    place = person_lottery(cohort.take(np.flatnonzero(develops)), seed, "split")
    parts[develops] = place >= 1 - split.validation
    # A period or a site that training never saw is no use as a feature.
    deciding = matching(with_sources(split.columns(), cohort.spec), cohort.columns())
    cohort = replace(
        cohort, never_features=list(dict.fromkeys([*cohort.never_features, *deciding]))
    )
    kept = is_test | develops
    set_aside = int((~kept).sum()), people_in(~kept, people)
    return Study(cohort.take(np.flatnonzero(kept)), parts[kept], seed, set_aside)


def _in_classes(groups: pd.Categorical, grouping: Grouping) -> np.ndarray:
    if grouping.classes is None:
        return groups.notna()
    labels = [label_for(name, list(groups.categories)) for name in grouping.classes]
    for name, label in zip(grouping.classes, labels, strict=True):
        if label is None:
            hint = did_you_mean(name, groups.categories)
            raise InputError(
                f"Nobody has the class '{name}' in column '{grouping.group}'.{hint}",
                public=f"Nobody has one of the `classes` in column '{grouping.group}'.",
            )
    return groups.isin(labels)


def split_by_person(cohort: Cohort, split: Split, seed: int) -> np.ndarray:
    """Return each row's position in PARTS, with all of a person's rows in one part."""
    place = person_lottery(cohort, seed, "split")
    return np.digitize(place, [1 - split.validation - split.test, 1 - split.test]).astype(np.int8)


def person_lottery(cohort: Cohort, seed: int, purpose: str) -> np.ndarray:
    """Return each row's person's place in a random order, between 0 and 1.

    The order comes from a hash of the ids, so it does not depend on the order of the file or on
    anything recorded about anyone.
    """
    person = cohort.people
    # People are numbered as they first appear.
    names = cohort.identity["person"][np.diff(np.maximum.accumulate(person), prepend=-1) > 0]
    salt = f"{seed_for(seed, purpose):016d}"
    tickets = pd.util.hash_array(names.to_numpy(object), hash_key=salt, categorize=False)
    places = np.empty(len(names))
    places[tickets.argsort()] = np.arange(len(names))
    return (places[person] + 0.5) / len(names)
