"""The saved model: a tree, and what is needed to read its features from new patients."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import Coding
from cohortatlas.methods.answers import FAR_OUTSIDE, Answer, Needs, is_far_outside, reasons
from cohortatlas.methods.guided_tree.features import catalogue, read_features, restricted
from cohortatlas.methods.guided_tree.settings import GuideSettings
from cohortatlas.methods.guided_tree.training import Training, balancing_weights
from cohortatlas.methods.guided_tree.tree import Node, Tree, route, walk


@dataclass(frozen=True)
class Model:
    """Sorts patients into classes by a few questions."""

    method: ClassVar[str] = "guided_tree"
    gives: ClassVar[tuple[Answer, ...]] = ("class",)

    nodes: list[Node]
    """In the order of `walk`. Tables and figures number them from 1."""
    class_names: list[str]
    coding: Coding
    seen_codes: list[str]
    ranges: dict[str, tuple[float, float]]
    """Of each column of numbers, among the training patients."""
    guide: GuideSettings

    @classmethod
    def of(cls, tree: Tree, training: Training, guide: GuideSettings) -> Self:
        """Make the model of a tree that was grown on these training patients."""
        cohort, coding = training.cohort, training.coding
        numbers = {c: cohort.numbers(c) for c, levels in coding.levels.items() if levels is None}
        ranges = {c: (float(np.nanmin(v)), float(np.nanmax(v))) for c, v in numbers.items()}
        seen = cohort.codes.counts().index.tolist()
        guide = GuideSettings(**guide.model_dump(include=set(GuideSettings.model_fields)))
        return cls(list(walk(tree)), training.class_names, coding, seen, ranges, guide)

    @cached_property
    def tree(self) -> Tree:
        """Each node by its address."""
        return {node.address: node for node in self.nodes}

    @cached_property
    def weights(self) -> np.ndarray:
        """A training patient's weight in each class."""
        return balancing_weights(np.array(self.nodes[0].counts))

    def needs(self) -> Needs:
        """Return the columns that the questions ask about, and those read only for warnings."""
        asked = set(catalogue(self.coding).loc[self._asked(), "variable"])
        required = tuple(column for column in self.coding.levels if column in asked)
        return Needs(required, tuple(c for c in self.coding.levels if c not in asked))

    def asked_values(self, cohort: Cohort) -> dict[str, np.ndarray]:
        """Return the patients' values of each feature that a question asks about."""
        asked = self._asked()
        return dict(zip(asked, read_features(self.coding, cohort, asked).T, strict=True))

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Return the `predicted` class, the number of the `leaf` reached, and a warning."""
        values = self.asked_values(cohort)
        reached = route(self.tree, values.__getitem__, len(cohort))
        leaf, unanswered = np.zeros(len(cohort), int), np.zeros(len(cohort), bool)
        for position, node in enumerate(self.nodes):
            rows = reached[node.address]
            if node.question:
                unanswered[rows] |= np.isnan(values[node.question.feature][rows])
            else:
                leaf[rows] = position
        names = pd.array([self.class_names[n.predicted(self.weights)] for n in self.nodes], "str")
        doubts = self._novelties(cohort) | {"a question had no answer": unanswered}
        return pd.DataFrame(
            {"predicted": names[leaf], "leaf": leaf + 1, "warning": reasons(doubts)}
        )

    def _asked(self) -> list[str]:
        return list(dict.fromkeys(node.question.feature for node in self.nodes if node.question))

    def _novelties(self, cohort: Cohort) -> dict[str, np.ndarray]:
        given = restricted(self.coding, filter(cohort.has, self.coding.levels))
        is_new = ~cohort.codes.vocabulary.index.isin(self.seen_codes)
        is_far = np.zeros(len(cohort), bool)
        for column in filter(cohort.has, self.ranges):
            is_far |= is_far_outside(cohort.numbers(column), *self.ranges[column])
        return {
            "unseen code": cohort.codes.matrix @ is_new > 0,
            "unseen category": given.has_unseen_category(cohort),
            FAR_OUTSIDE: is_far,
        }
