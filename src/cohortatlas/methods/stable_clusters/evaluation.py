"""How the chosen setting does on test rows, which nothing before this step has seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortatlas.clustering.agreement import (
    adjusted_rand,
    jaccard_stability,
    match_clusters,
    mean_agreement,
)
from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.study import Study
from cohortatlas.methods.stable_clusters.candidates import Candidate
from cohortatlas.methods.stable_clusters.choice import Choice, build_model, size_order
from cohortatlas.methods.stable_clusters.explanation import explanations
from cohortatlas.methods.stable_clusters.folds import Fold
from cohortatlas.results.intervals import bootstrap
from cohortatlas.seeds import at_most, rng_for

MAX_TEST_ROWS = 20_000


@dataclass(frozen=True)
class Evaluation:
    choice: Choice
    k: int
    test: Cohort
    labels: np.ndarray
    """Each test row's cluster in the saved fold, from 0."""
    maps: pd.DataFrame
    """id, panel, x, y, cluster and truth: each fold's training and test maps, and PCA's."""
    clusters: pd.DataFrame
    """Each cluster's stability, gap and explanation."""
    scores: dict[str, float]
    rejected_split_explained_by: list[str]
    grid: pd.DataFrame


def evaluate(
    study: Study,
    folds: list[Fold],
    proposals: list[list[Candidate]],
    choice: Choice,
    truth: str | None,
) -> Evaluation:
    clustered = bool(choice.gap_p_values)
    saved, candidate = folds[choice.fold], proposals[choice.fold][choice.row]
    k = candidate.k if clustered else 1
    rng = rng_for(study.seed, "evaluation")
    test_rows = at_most(MAX_TEST_ROWS, study.rows("test"), rng)
    test = study.cohort.take(test_rows)
    answers = [
        build_model(fold, proposed[choice.row], clustered=clustered).predict(test)
        for fold, proposed in zip(folds, proposals, strict=True)
    ]
    labellings = np.stack([answer["cluster"].to_numpy() - 1 for answer in answers])
    labels = labellings[choice.fold]
    classes = study.cohort.labels(truth) if truth else None

    def panel(
        name: str, rows: np.ndarray, positions: np.ndarray, clusters: np.ndarray
    ) -> pd.DataFrame:
        columns = {"id": study.cohort.ids.iloc[rows].array, "panel": name, "cluster": clusters + 1}
        known = {} if classes is None else {"truth": np.asarray(classes[rows])}
        return pd.DataFrame(columns | {"x": positions[:, 0], "y": positions[:, 1]} | known)

    maps = []
    for number, (fold, answer) in enumerate(zip(folds, answers, strict=True)):
        own = proposals[number][choice.row]
        renamed = np.argsort(match_clusters(labels, labellings[number], k)[0])
        trained = np.argsort(size_order(own))[own.row_labels] * clustered
        positions = fold.layouts[own.layout].anchors[fold.anchor_of_row]
        maps.append(panel(f"Fold {number + 1}, training", fold.rows, positions, renamed[trained]))
        positions = answer[["x", "y"]].to_numpy()
        maps.append(
            panel(f"Fold {number + 1}, test", test_rows, positions, renamed[labellings[number]])
        )

    scores = {}
    if clustered:
        low, high = bootstrap(lambda i: mean_agreement(labellings[:, i]).mean(), len(test), rng)
        agreement = mean_agreement(labellings).mean()
        scores = {"pairwise_ari": agreement, "pairwise_ari_low": low, "pairwise_ari_high": high}
    pca_positions, pca_labellings = _pca_comparison(test, folds, proposals, choice)
    maps.append(panel("PCA, test", test_rows, pca_positions, pca_labellings[choice.fold]))
    scores["pca_pairwise_ari"] = mean_agreement(pca_labellings).mean()
    grid = choice.grid
    if classes is not None:
        scores["ari_to_truth"] = _ari_to(classes[test_rows], labels)
        scores["pca_ari_to_truth"] = _ari_to(classes[test_rows], pca_labellings[choice.fold])
        known = classes[saved.validation_rows]
        to_truth = [
            [_ari_to(known, c.validation_labels) for c in proposed] for proposed in proposals
        ]
        grid = grid.assign(ari_to_truth=np.mean(to_truth, axis=0))

    explained = explanations(
        saved.space.coding.matrix(study.cohort.take(saved.rows)),
        saved.space.coding.features()["variable"],
        np.argsort(size_order(candidate))[candidate.row_labels],
    )
    clusters = pd.DataFrame({"cluster": np.arange(k) + 1})
    if clustered:
        others = np.delete(labellings, choice.fold, axis=0)
        probability = answers[choice.fold].groupby("cluster")["probability"].mean()
        clusters["mean_probability"] = clusters["cluster"].map(probability)
        clusters["jaccard"] = jaccard_stability(labels, others, k)
        clusters["gap_p"] = np.array(choice.gap_p_values)[size_order(candidate)]
        clusters["explained_by"] = pd.array([explained.get(c) for c in range(k)], "str")
    rejected = [] if clustered else sorted(set(explained.values()))
    return Evaluation(
        choice,
        k,
        test,
        labels,
        pd.concat(maps, ignore_index=True),
        clusters,
        scores,
        rejected,
        grid,
    )


def _pca_comparison(
    test: Cohort, folds: list[Fold], proposals: list[list[Candidate]], choice: Choice
) -> tuple[np.ndarray, np.ndarray]:
    """Test positions on the saved fold's PCA map, and every fold's labels at PCA's best k."""
    pca = choice.grid[choice.grid["map"] == "PCA"]
    row = (pca["pairwise_ari"].fillna(-1) + 2 * pca["ruled_out"].isna()).idxmax()
    positions = [fold.space.points(fold.space.coding.matrix(test))[:, :2] for fold in folds]
    labellings = [
        mixture.labels(points) if (mixture := proposed[row].mixture) else np.zeros(len(test), int)
        for proposed, points in zip(proposals, positions, strict=True)
    ]
    return positions[choice.fold], np.stack(labellings)


def _ari_to(classes: pd.Categorical, labels: np.ndarray) -> float:
    known = classes.codes >= 0
    return adjusted_rand(classes.codes[known], labels[known]) if known.any() else np.nan
