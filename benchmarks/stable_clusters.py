"""The paper's benchmark through the whole DAG, beside umap-learn and scikit-learn refitted."""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from benchmarks.harness import Comparison, measure
from cohortatlas.dag import DAG_ROOT
from cohortatlas.mapping.umap_layout import compile_umap
from cohortatlas.methods.stable_clusters.fit.folds import umap_layouts
from cohortatlas.methods.stable_clusters.model import BATCH_ROWS, Anchors
from cohortatlas.methods.stable_clusters.settings import MapSettings
from cohortatlas.simulate import benchmark

SEED = 12
N_NEIGHBORS, MIN_DIST, FOLDS = [15, 150], [0, 0.1, 0.25], 5


def run() -> Iterator[Comparison]:
    compile_umap()
    ours, stock = measure(whole_dag), measure(stock_recipe)
    stock_seconds, stock_ari = stock.result
    yield Comparison(
        "100,000 rows, 6 settings x 5 folds x k = 2..20, files to report",
        ours.cpu_seconds,
        stock_seconds * len(MIN_DIST) * FOLDS,
        extrapolated=True,
        ours_gb=ours.peak_gb,
        stock_gb=stock.peak_gb,
        quality=f"k = {ours.result['n_clusters']}, pairwise ARI {ours.result['pairwise_ari']:.3f}, "
        f"test ARI to truth {ours.result['ari_to_truth']:.3f} vs {stock_ari:.3f}",
    )
    for n_neighbors in (2, 15):
        yield Comparison(
            f"one fold's maps at {n_neighbors} neighbours", measure(maps, n_neighbors).result
        )
    million = measure(place_a_million)
    yield Comparison(
        "placing a million rows on a map", million.cpu_seconds, ours_gb=million.peak_gb
    )


def whole_dag() -> dict[str, float]:
    analysis = {"method": "stable_clusters", "cohort": "benchmark", "truth": "true_cluster"}
    analysis |= {"n_neighbors": N_NEIGHBORS, "min_dist": MIN_DIST, "folds": FOLDS}
    cohort = {"simulate": {"kind": "benchmark", "seed": SEED}}
    config = {"cohorts": {"benchmark": cohort}, "analyses": {"benchmark": analysis}}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        command = [sys.executable, "-m", "snakemake", "--snakefile", DAG_ROOT / "Snakefile"]
        command += ["--cores", "all", "--configfile", "config.json"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return json.loads(Path(folder, "results/report/benchmark/summary.json").read_text())


def stock_recipe() -> tuple[float, float]:
    """CPU seconds for one fold and one min_dist, and the best test ARI to truth at k = 10."""
    from umap import UMAP

    features, truth = _data(benchmark.PAPER_ROWS)
    training, test = features[:64_000], features[80_000:]
    warnings.simplefilter("ignore")
    UMAP(n_epochs=20).fit(training[:5_000]).transform(test[:100])  # Compiling is not timed.
    start, scores = time.process_time(), []
    for n_neighbors in N_NEIGHBORS:
        reducer = UMAP(n_neighbors=n_neighbors, min_dist=MIN_DIST[0], random_state=0).fit(training)
        placed = reducer.transform(test).astype(float)
        for k in range(2, 21):
            mixture = GaussianMixture(k, random_state=0).fit(reducer.embedding_.astype(float))
            labels = mixture.predict(placed)
            scores += [adjusted_rand_score(truth[80_000:], labels)] if k == 10 else []
    return time.process_time() - start, max(scores)


def maps(n_neighbors: int) -> float:
    points, _ = _data(MapSettings().sample)
    compile_umap()
    start = time.process_time()
    list(umap_layouts(points, MapSettings(n_neighbors=[n_neighbors]), seed=0))
    return time.process_time() - start


def place_a_million() -> None:
    points, _ = _data(MapSettings().sample + BATCH_ROWS)
    laid_out, batch = points[:-BATCH_ROWS], points[-BATCH_ROWS:]
    anchors = Anchors(laid_out, np.ones(len(laid_out)), laid_out[:, :2])
    for _ in range(1_000_000 // BATCH_ROWS):
        anchors.place(batch)


def _data(rows: int) -> tuple[np.ndarray, np.ndarray]:
    table = benchmark.simulate(rows, SEED)["patients.csv"]
    return table[benchmark.FEATURES].to_numpy(), table["true_cluster"].to_numpy()
