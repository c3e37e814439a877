"""How the chosen division does on patients whom the folds have not seen."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.clustering.agreement import (
    ari_to_truth,
    jaccard_stability,
    matching_numbers,
    mean_agreement,
)
from cohortatlas.clustering.explanation import explanations
from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import Coding
from cohortatlas.cohort.study import Study
from cohortatlas.describe.labels import Labels
from cohortatlas.methods.stable_clusters.fit.candidates import Candidate
from cohortatlas.methods.stable_clusters.fit.choice import Choice, build_model
from cohortatlas.methods.stable_clusters.fit.folds import Fold, folds_without, is_cross_fitted
from cohortatlas.methods.stable_clusters.fit.grid import has_all_clusters
from cohortatlas.methods.stable_clusters.model import Model
from cohortatlas.methods.stable_clusters.settings import MapSettings
from cohortatlas.stats.intervals import bootstrap
from cohortatlas.stats.seeds import at_most, rng_for

MAX_TEST_ROWS = 20_000


@dataclass(frozen=True)
class Evaluation:
    """The folds' answers for test patients, each worked out when it is first asked for.

    Under cross-fitting everyone is a test patient, and is scored by the folds that left them out.
    """

    study: Study
    folds: list[Fold]
    proposals: list[list[Candidate]]
    choice: Choice
    model: Model
    settings: MapSettings

    @property
    def candidate(self) -> Candidate:
        return self.proposals[self.choice.fold][self.choice.row]

    @property
    def k(self) -> int:
        """Return the number of parts in the division, whatever the verdict."""
        return self.candidate.k if self.candidate.mixture else 1

    @property
    def coding(self) -> Coding:
        return self.model.space.coding

    @property
    def is_cross_fitted(self) -> bool:
        return is_cross_fitted(self.study, self.settings)

    @cached_property
    def test(self) -> Cohort:
        return self.study.cohort.take(self._test_rows)

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.study.cohort)

    @property
    def test_people(self) -> int:
        return int(self.test.people.max()) + 1

    @cached_property
    def division(self) -> np.ndarray:
        """Return each test row's part in the saved model, from 0."""
        saved = self._answers[self.choice.fold]
        if self.is_cross_fitted:
            saved = self.model.predict(self.test)
        return saved["division"].to_numpy() - 1

    @cached_property
    def scores(self) -> dict[str, float]:
        """Return the agreement between folds and with the truth, and the same for PCA."""
        chosen = self._unseen_labels
        on_pca = _labellings(self._pca_answers)
        on_pca = self._unseen(_matched(on_pca[self.choice.fold], on_pca))
        rng = rng_for(self.study.seed, "bootstrap")
        low, high = bootstrap(
            lambda rows: mean_agreement(chosen[:, rows]).mean(), self.test.people, rng
        )
        scores = {"pairwise_ari": mean_agreement(chosen).mean()}
        scores |= {"pairwise_ari_low": low, "pairwise_ari_high": high}
        scores["pca_pairwise_ari"] = mean_agreement(on_pca).mean()
        if self.settings.truth:
            classes = self.test.labels(self.settings.truth)
            scores["ari_to_truth"] = ari_to_truth(classes.codes, chosen[0])
            scores["pca_ari_to_truth"] = ari_to_truth(classes.codes, on_pca[0])
        return scores

    @cached_property
    def grid(self) -> pd.DataFrame:
        """Return the grid, with each setting's ARI to the truth if that is known."""
        if not self.settings.truth:
            return self.choice.grid
        classes = self.study.cohort.labels(self.settings.truth)[self.folds[0].validation_rows].codes
        to_truth = [
            [
                ari_to_truth(classes[fold.is_unseen], c.validation_labels[fold.is_unseen])
                if c.mixture
                else np.nan
                for c in proposed
            ]
            for fold, proposed in zip(self.folds, self.proposals, strict=True)
        ]
        return self.choice.grid.assign(ari_to_truth=np.mean(to_truth, axis=0))

    @cached_property
    def cluster_details(self) -> dict[str, Any]:
        """Return each part's certainty, stability, gap and explanation."""
        first, *others = self._unseen_labels
        certainty = self._unseen(np.stack([own["probability"] for own in self._answers]))[0]
        explained_by = self._explanations()
        return {
            "mean_probability": pd.Series(certainty).groupby(first).mean().reindex(range(self.k)),
            "jaccard": jaccard_stability(first, np.array(others), self.k),
            "gap_p": np.array(self.choice.gap_p_values)[self.choice.numbering][: self.k],
            "explained_by": pd.array([explained_by.get(c) for c in range(self.k)], "str"),
        }

    @cached_property
    def maps(self) -> pd.DataFrame:
        """Return every patient on each fold's training and test map, and on PCA's."""
        panels, truth = [], self.settings.truth
        for name, cohort, positions, labels in self._panels():
            panel = pd.DataFrame(positions, columns=["x", "y"])
            panel = panel.assign(cluster=labels + 1, id=cohort.ids, panel=name)
            panel["person"] = cohort.people
            panels.append(panel.assign(truth=cohort.labels(truth)) if truth else panel)
        return pd.concat(panels, ignore_index=True)

    def _explanations(self) -> dict[int, str]:
        laid_out = self.study.cohort.take(self.folds[self.choice.fold].rows)
        marked = {name: self.labels.column(name) for name in self.coding.levels}
        marked |= {code: self.labels.code(code, text) for code, text in self.coding.codes.items()}
        variables = self.coding.features()["variable"].map(marked)
        parts = np.argsort(self.choice.numbering)[self.candidate.row_labels]
        return explanations(self.coding.matrix(laid_out), variables, parts)

    def _panels(self) -> Iterator[tuple[str, Cohort, np.ndarray, np.ndarray]]:
        for number, (fold, answer) in enumerate(zip(self.folds, self._answers, strict=True)):
            own, tested = self.proposals[number][self.choice.row], answer["division"].to_numpy() - 1
            as_saved = matching_numbers(self.division, tested, own.k)
            positions = fold.layouts[self.choice.layout].anchors[fold.anchor_of_row]
            laid_out = self.study.cohort.take(fold.rows)
            yield f"Fold {number + 1}, training", laid_out, positions, as_saved[own.ranked_labels()]
            yield self._test_panel(f"Fold {number + 1}, test", number, answer, as_saved[tested])
        on_pca = self._pca_answers[self.choice.fold]
        parts = on_pca["division"].to_numpy() - 1
        yield self._test_panel("PCA, test", self.choice.fold, on_pca, parts)

    def _test_panel(
        self, name: str, fold: int, answer: pd.DataFrame, labels: np.ndarray
    ) -> tuple[str, Cohort, np.ndarray, np.ndarray]:
        rows = np.flatnonzero((self._judges == fold).any(axis=0))
        return name, self.test.take(rows), answer[["x", "y"]].to_numpy()[rows], labels[rows]

    @cached_property
    def _test_rows(self) -> np.ndarray:
        rows = (
            np.arange(len(self.study.cohort)) if self.is_cross_fitted else self.study.rows("test")
        )
        return at_most(MAX_TEST_ROWS, rows, rng_for(self.study.seed, "test rows"))

    @cached_property
    def _judges(self) -> np.ndarray:
        """The folds that have not seen each test row, (n_judges, n_rows); the first one scores it."""
        if self.is_cross_fitted:
            return folds_without(self.study, self.settings)[:, self._test_rows]
        saved_first = np.roll(np.arange(len(self.folds)), -self.choice.fold)
        return np.repeat(saved_first[:, None], len(self.test), axis=1)

    def _unseen(self, by_fold: np.ndarray) -> np.ndarray:
        return np.take_along_axis(by_fold, self._judges, axis=0)

    @cached_property
    def _unseen_labels(self) -> np.ndarray:
        return self._unseen(_matched(self.division, _labellings(self._answers)))

    @cached_property
    def _answers(self) -> list[pd.DataFrame]:
        return self._answers_at(self.choice.row, self.choice.layout)

    @cached_property
    def _pca_answers(self) -> list[pd.DataFrame]:
        """At the k on which PCA's folds agree best, as the paper would choose it."""
        pca = self.choice.grid[self.choice.grid["map"] == "PCA"]
        return self._answers_at(
            (pca["pairwise_ari"].fillna(-1) + 2 * has_all_clusters(pca)).idxmax(), 0
        )

    def _answers_at(self, row: int, layout: int) -> list[pd.DataFrame]:
        return [
            build_model(fold, proposed[row], layout).predict(self.test)
            for fold, proposed in zip(self.folds, self.proposals, strict=True)
        ]


def _labellings(answers: list[pd.DataFrame]) -> np.ndarray:
    return np.stack([answer["division"].to_numpy() - 1 for answer in answers])


def _matched(reference: np.ndarray, labellings: np.ndarray) -> np.ndarray:
    """The labellings, renumbered to agree with the reference as far as they can."""
    k = int(max(reference.max(), labellings.max())) + 1
    return np.stack([matching_numbers(reference, own, k)[own] for own in labellings])
