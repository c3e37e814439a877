"""The chosen map beside its rivals on test patients, whom no earlier step has used."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from cohortatlas.describe.table_one import BOX_QUANTILES
from cohortatlas.methods.latent_map.fit.choice import CHOSEN, Choice
from cohortatlas.methods.latent_map.fit.grid import SETTING
from cohortatlas.methods.latent_map.fit.held_out import Baseline
from cohortatlas.methods.latent_map.fit.metrics import RATIOS, area_ratios, gmm_ratio, permuted
from cohortatlas.methods.latent_map.fit.scoring import NeighbourScorer, Scorer
from cohortatlas.stats.intervals import bootstrap
from cohortatlas.stats.seeds import rng_for

PERMUTATIONS = 20
SPEARMAN_DRAWS = 100
SHEPARD_BINS = 20
IDENTITY = [*SETTING, "label_weight"]
"""The columns that tell networks apart."""


def compared_maps(
    choice: Choice, baselines: list[Baseline], scorer: Scorer
) -> dict[str, np.ndarray]:
    """Return where each map puts the scored test patients."""
    maps = {role: network.encode(scorer.points) for role, network in choice.networks.items()}
    return maps | {baseline.name: baseline.test for baseline in baselines}


def neighbour_aucs(
    choice: Choice, baselines: list[Baseline], scorer: NeighbourScorer
) -> dict[str, float]:
    """Return how well the nearest training patients on each map predict the phenotype in focus."""
    aucs = {role: scorer.auc_of(network) for role, network in choice.networks.items()}
    return aucs | {b.name: scorer.auc(b.train, b.test) for b in baselines}


def compare(
    maps: dict[str, np.ndarray], aucs: dict[str, float], choice: Choice, scorer: Scorer, seed: int
) -> pd.DataFrame:
    """Score each map, with the area ratios that permuted labels give."""
    shuffled = permuted(scorer.status, PERMUTATIONS, rng_for(seed, "permutations"))
    rows = []
    for name, positions in maps.items():
        setting = dict(choice.grid.loc[choice.rows[name], IDENTITY]) if name in choice.rows else {}
        by_chance = area_ratios(positions, shuffled).mean(axis=0)
        row = {"map": name} | setting | {"auc": aucs.get(name, np.nan)} | scorer.scores(positions)
        row |= {f"{ratio}_permuted": mean for ratio, mean in zip(RATIOS, by_chance, strict=True)}
        if np.isfinite(row["gmm_ratio"]):
            ratio = partial(_resampled_ratio, positions, scorer.status)
            interval = bootstrap(ratio, scorer.people, rng_for(seed, "bootstrap"))
            row["gmm_ratio_low"], row["gmm_ratio_high"] = interval
        rows.append(row)
    return pd.DataFrame(rows).astype({"batch_size": "Int64", "epochs": "Int64"})


def spearman_interval(
    maps: dict[str, np.ndarray], scorer: Scorer, seed: int
) -> tuple[float, float]:
    """Return the 95% interval of the chosen map's Spearman correlation.

    People are resampled, since their pairs are not independent.
    """
    statistic = scorer.reference.spearman_among(scorer.reference.map_distances(maps[CHOSEN]))
    return bootstrap(statistic, scorer.people, rng_for(seed, "bootstrap"), SPEARMAN_DRAWS)


def shepard_bands(maps: dict[str, np.ndarray], scorer: Scorer) -> Iterator[dict[str, object]]:
    """Yield quantiles of distance on each map, in equal groups of pairs by feature distance."""
    distances, people = scorer.reference.distances, scorer.people[scorer.reference.pairs]
    n_groups = np.clip(len(distances) // 200, 1, SHEPARD_BINS)
    groups = np.array_split(np.argsort(distances), n_groups)
    for name, positions in maps.items():
        on_map = scorer.reference.map_distances(positions)
        spreads = {"_spread": on_map.std(), "_feature_spread": distances.std()}
        for pairs in groups:
            band = {"map": name, "feature_distance": np.median(distances[pairs]), **spreads}
            band["_people"] = len(pd.unique(people[:, pairs].ravel()))
            own = on_map[pairs]
            values = np.quantile(own, list(BOX_QUANTILES.values()))
            for (column, share), value in zip(BOX_QUANTILES.items(), values, strict=True):
                band[column] = value
                # A quantile rests on the people in its thinner tail.
                tail = pairs[own <= value if share <= 0.5 else own >= value]
                band[f"_people_{column}"] = len(pd.unique(people[:, tail].ravel()))
            yield band


def _resampled_ratio(positions: np.ndarray, status: np.ndarray, draws: np.ndarray) -> float:
    return gmm_ratio(positions[draws], status[draws])
