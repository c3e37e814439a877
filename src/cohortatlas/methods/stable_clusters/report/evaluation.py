"""How the chosen setting does on test rows, which nothing before this step has seen."""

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
from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import Coding
from cohortatlas.cohort.study import Study
from cohortatlas.describe.labels import Labels
from cohortatlas.methods.stable_clusters.fit.candidates import Candidate
from cohortatlas.methods.stable_clusters.fit.choice import LOW_AGREEMENT, Choice, build_model
from cohortatlas.methods.stable_clusters.fit.folds import Fold
from cohortatlas.methods.stable_clusters.report.explanation import explanations
from cohortatlas.stats.intervals import bootstrap
from cohortatlas.stats.seeds import at_most, rng_for

MAX_TEST_ROWS = 20_000


@dataclass(frozen=True)
class Evaluation:
    """The folds' answers for test patients, each worked out when it is first asked for."""

    study: Study
    folds: list[Fold]
    proposals: list[list[Candidate]]
    choice: Choice
    truth: str | None

    @property
    def candidate(self) -> Candidate:
        return self.proposals[self.choice.fold][self.choice.row]

    @property
    def k(self) -> int:
        return self.candidate.k if self.choice.gap_p_values else 1

    @property
    def coding(self) -> Coding:
        return self.folds[self.choice.fold].space.coding

    @cached_property
    def test(self) -> Cohort:
        rng = rng_for(self.study.seed, "test rows")
        return self.study.cohort.take(at_most(MAX_TEST_ROWS, self.study.rows("test"), rng))

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.study.cohort)

    @property
    def test_people(self) -> int:
        return int(self.test.people.max()) + 1

    @cached_property
    def clusters(self) -> np.ndarray:
        """Each test row's cluster in the saved fold, from 0."""
        return _labellings(self._answers)[self.choice.fold]

    @cached_property
    def scores(self) -> dict[str, float]:
        chosen, on_pca = _labellings(self._answers), _labellings(self._pca_answers)
        scores = {}
        if self.k > 1:
            rng = rng_for(self.study.seed, "bootstrap")
            low, high = bootstrap(
                lambda rows: mean_agreement(chosen[:, rows]).mean(), self.test.people, rng
            )
            scores["pairwise_ari"] = mean_agreement(chosen).mean()
            scores |= {"pairwise_ari_low": low, "pairwise_ari_high": high}
        scores["pca_pairwise_ari"] = mean_agreement(on_pca).mean()
        if self.truth:
            classes = self.test.labels(self.truth)
            scores["ari_to_truth"] = ari_to_truth(classes.codes, self.clusters)
            scores["pca_ari_to_truth"] = ari_to_truth(classes.codes, on_pca[self.choice.fold])
        return scores

    @cached_property
    def grid(self) -> pd.DataFrame:
        if not self.truth:
            return self.choice.grid
        classes = self.study.cohort.labels(self.truth)[self.folds[0].validation_rows]
        to_truth = [
            [ari_to_truth(classes.codes, c.validation_labels) for c in fold]
            for fold in self.proposals
        ]
        return self.choice.grid.assign(ari_to_truth=np.mean(to_truth, axis=0))

    @cached_property
    def explained_by(self) -> dict[int, str]:
        """Single variables behind the candidate's clusters, even if those were rejected."""
        laid_out = self.study.cohort.take(self.folds[self.choice.fold].rows)
        marked = {name: self.labels.column(name) for name in self.coding.levels}
        marked |= {code: self.labels.code(code, text) for code, text in self.coding.codes.items()}
        variables = self.coding.features()["variable"].map(marked)
        return explanations(self.coding.matrix(laid_out), variables, self.candidate.ranked_labels())

    @cached_property
    def cluster_details(self) -> dict[str, Any]:
        """Each cluster's certainty, stability, gap and explanation; empty if there is only one."""
        if self.k == 1:
            return {}
        probability = self._answers[self.choice.fold].groupby("cluster")["probability"].mean()
        others = np.delete(_labellings(self._answers), self.choice.fold, axis=0)
        return {
            "mean_probability": probability.reindex(np.arange(self.k) + 1).to_numpy(),
            "jaccard": jaccard_stability(self.clusters, others, self.k),
            "gap_p": np.array(self.choice.gap_p_values)[self.candidate.size_order()],
            "explained_by": pd.array([self.explained_by.get(c) for c in range(self.k)], "str"),
        }

    @cached_property
    def maps(self) -> pd.DataFrame:
        """Every patient on each fold's training and test map, and on PCA's."""
        panels = []
        for name, cohort, positions, labels in self._panels():
            panel = pd.DataFrame(positions, columns=["x", "y"])
            panel = panel.assign(cluster=labels + 1, id=cohort.ids, panel=name)
            panel["person"] = cohort.people
            panels.append(panel.assign(truth=cohort.labels(self.truth)) if self.truth else panel)
        return pd.concat(panels, ignore_index=True)

    def _panels(self) -> Iterator[tuple[str, Cohort, np.ndarray, np.ndarray]]:
        for number, (fold, answer) in enumerate(zip(self.folds, self._answers, strict=True)):
            own, tested = self.proposals[number][self.choice.row], answer["cluster"].to_numpy() - 1
            as_saved = matching_numbers(self.clusters, tested, self.k)
            trained = own.ranked_labels() * (self.k > 1)
            positions = fold.layouts[own.layout].anchors[fold.anchor_of_row]
            laid_out = self.study.cohort.take(fold.rows)
            yield f"Fold {number + 1}, training", laid_out, positions, as_saved[trained]
            yield (
                f"Fold {number + 1}, test",
                self.test,
                answer[["x", "y"]].to_numpy(),
                as_saved[tested],
            )
        on_pca = self._pca_answers[self.choice.fold]
        yield (
            "PCA, test",
            self.test,
            on_pca[["x", "y"]].to_numpy(),
            on_pca["cluster"].to_numpy() - 1,
        )

    @cached_property
    def _answers(self) -> list[pd.DataFrame]:
        return self._answers_at(self.choice.row, clustered=self.k > 1)

    @cached_property
    def _pca_answers(self) -> list[pd.DataFrame]:
        """At the k on which PCA's folds agree best, as the paper would choose it."""
        pca = self.choice.grid[self.choice.grid["map"] == "PCA"]
        has_all_clusters = pca["ruled_out"].isna() | (pca["ruled_out"] == LOW_AGREEMENT)
        row = (pca["pairwise_ari"].fillna(-1) + 2 * has_all_clusters).idxmax()
        return self._answers_at(row, clustered=True)

    def _answers_at(self, row: int, *, clustered: bool) -> list[pd.DataFrame]:
        return [
            build_model(fold, proposed[row], clustered=clustered).predict(self.test)
            for fold, proposed in zip(self.folds, self.proposals, strict=True)
        ]


def _labellings(answers: list[pd.DataFrame]) -> np.ndarray:
    return np.stack([answer["cluster"].to_numpy() - 1 for answer in answers])
