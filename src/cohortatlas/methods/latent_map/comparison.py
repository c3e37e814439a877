"""The chosen map beside its rivals on test patients, whom no earlier step has used."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from cohortatlas.describe.table_one import BOX_QUANTILES
from cohortatlas.methods.latent_map.choice import CHOSEN, Choice
from cohortatlas.methods.latent_map.grid import SETTING
from cohortatlas.methods.latent_map.held_out import Baseline
from cohortatlas.methods.latent_map.metrics import RATIOS, area_ratios, gmm_ratio, permuted
from cohortatlas.methods.latent_map.scoring import Judge
from cohortatlas.stats.intervals import bootstrap
from cohortatlas.stats.seeds import rng_for

PERMUTATIONS = 20
SPEARMAN_DRAWS = 100
SHEPARD_BINS = 20


def compared_maps(choice: Choice, baselines: list[Baseline], judge: Judge) -> dict[str, np.ndarray]:
    """Where each map puts the scored test patients."""
    maps = {role: network.encode(judge.points) for role, network in choice.networks.items()}
    return maps | {baseline.name: baseline.test for baseline in baselines}


def compare(maps: dict[str, np.ndarray], choice: Choice, judge: Judge, seed: int) -> pd.DataFrame:
    shuffled = permuted(judge.status, PERMUTATIONS, rng_for(seed, "permutations"))
    rows = []
    for name, positions in maps.items():
        setting = dict(choice.grid.loc[choice.rows[name], SETTING]) if name in choice.rows else {}
        by_chance = area_ratios(positions, shuffled).mean(axis=0)
        row = {"map": name} | setting | judge.scores(positions)
        row |= {f"{ratio}_permuted": mean for ratio, mean in zip(RATIOS, by_chance, strict=True)}
        if np.isfinite(row["gmm_ratio"]):
            ratio = partial(_resampled_ratio, positions, judge.status)
            interval = bootstrap(ratio, judge.people, rng_for(seed, "bootstrap"))
            row["gmm_ratio_low"], row["gmm_ratio_high"] = interval
        rows.append(row)
    return pd.DataFrame(rows).astype({"batch_size": "Int64", "epochs": "Int64"})


def spearman_interval(maps: dict[str, np.ndarray], judge: Judge, seed: int) -> tuple[float, float]:
    """For the chosen map. Patients are resampled, since their pairs are not independent."""
    statistic = partial(judge.reference.spearman_among, judge.reference.map_distances(maps[CHOSEN]))
    return bootstrap(statistic, judge.people, rng_for(seed, "bootstrap"), SPEARMAN_DRAWS)


def shepard_bands(maps: dict[str, np.ndarray], judge: Judge) -> Iterator[dict[str, object]]:
    """Quantiles of distance on the map, in equal groups of pairs by distance between features."""
    distances = judge.reference.distances
    n_groups = np.clip(len(distances) // 200, 1, SHEPARD_BINS)
    groups = np.array_split(np.argsort(distances), n_groups)
    for name, positions in maps.items():
        on_map = judge.reference.map_distances(positions)
        for pairs in groups:
            quantiles = np.quantile(on_map[pairs], list(BOX_QUANTILES.values()))
            band = dict(zip(BOX_QUANTILES, quantiles, strict=True))
            yield {"map": name, "feature_distance": np.median(distances[pairs])} | band


def _resampled_ratio(positions: np.ndarray, status: np.ndarray, draws: np.ndarray) -> float:
    return gmm_ratio(positions[draws], status[draws])
