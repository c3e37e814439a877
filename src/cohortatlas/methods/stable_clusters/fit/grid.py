"""Every setting's scores across the folds, on rows that they were not fitted to."""

from statistics import fmean, median

import numpy as np
import pandas as pd

from cohortatlas.clustering.agreement import jaccard_stability, mean_agreement
from cohortatlas.clustering.verdict import MIN_AGREEMENT
from cohortatlas.methods.stable_clusters.fit.candidates import Candidate
from cohortatlas.methods.stable_clusters.fit.folds import Fold
from cohortatlas.methods.stable_clusters.settings import ChoiceSettings

MIN_CLUSTER_ROWS = 5
LOW_AGREEMENT, TINY = "low agreement", "empty or tiny clusters"
CLASS_SCORES = ("bic", "log_likelihood", "entropy", "mean_posterior", "separation", "least_jaccard")


def all_proposals(
    mixtures: list[list[Candidate]], classes: list[list[Candidate]]
) -> list[list[Candidate]]:
    """Return each fold's candidates in the order of the grid's rows."""
    return [[*on_maps, *latent] for on_maps, latent in zip(mixtures, classes, strict=True)]


def score_grid(
    folds: list[Fold], proposals: list[list[Candidate]], settings: ChoiceSettings
) -> pd.DataFrame:
    """Return a row for each setting, with its scores and any reason to rule it out."""
    return pd.DataFrame(
        [_score(across, folds, settings) for across in zip(*proposals, strict=True)]
    )


def has_all_clusters(grid: pd.DataFrame) -> pd.Series:
    """Return whether each setting was fitted, and leaves no cluster empty or tiny."""
    return grid["ruled_out"].isna() | (grid["ruled_out"] == LOW_AGREEMENT)


def _score(
    across: tuple[Candidate, ...], folds: list[Fold], settings: ChoiceSettings
) -> dict[str, object]:
    first = across[0]
    row: dict[str, object] = {"map": None, "n_neighbors": np.nan, "min_dist": np.nan}
    if first.layout is not None:
        layout = folds[0].layouts[first.layout]
        row = {"map": "PCA" if layout.n_neighbors is None else "UMAP"}
        row |= {"n_neighbors": layout.n_neighbors, "min_dist": layout.min_dist}
    row |= {"k": first.k, "assignment": first.assignment, "covariance": first.covariance}
    scores = dict.fromkeys(["pairwise_ari", "clusters_present", *CLASS_SCORES], np.nan)
    if any(candidate.mixture is None for candidate in across):
        reason = "not fitted" if first.layout is None else "too few distinct patients"
        return row | scores | {"ruled_out": reason, "best_fold": 0}

    labellings = np.stack([candidate.validation_labels for candidate in across])
    agreement = mean_agreement(labellings, np.stack([fold.is_unseen for fold in folds]))
    present = np.array([_clusters_present(candidate, settings) for candidate in across])
    scores |= {"pairwise_ari": agreement.mean(), "clusters_present": present.mean()}
    scores |= {name: fmean(own.scores[name] for own in across) for name in first.scores}
    if first.layout is None:
        # Medians, since one fold whose search missed a class says little about the classes.
        scores["separation"] = median(own.scores["separation"] for own in across)
        best, others = labellings[agreement.argmax()], np.delete(labellings, agreement.argmax(), 0)
        scores["least_jaccard"] = median(
            np.nanmin(jaccard_stability(best, other[None], first.k)) for other in others
        )
    ruled_out = LOW_AGREEMENT if agreement.mean() < MIN_AGREEMENT else None
    return (
        row
        | scores
        | {
            "ruled_out": TINY if present.mean() < first.k - 0.5 else ruled_out,
            "best_fold": max(
                range(len(across)), key=lambda f: (present[f] == first.k, agreement[f])
            ),
        }
    )


def _clusters_present(candidate: Candidate, settings: ChoiceSettings) -> int:
    """Clusters that are not tiny, and not empty among validation rows unless chance allows it."""
    sizes = np.bincount(candidate.row_labels, minlength=candidate.k)
    held_out = np.bincount(candidate.validation_labels, minlength=candidate.k)
    shares = sizes / sizes.sum()
    is_large = (shares >= settings.min_cluster_share) & (sizes >= MIN_CLUSTER_ROWS)
    return int(np.sum(is_large & ((held_out > 0) | (shares * held_out.sum() < 5))))
