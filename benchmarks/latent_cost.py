"""What a whole latent_map analysis costs with default settings, from the cohort to the report.

It uses only the public interface, so another release can be timed by putting it on PYTHONPATH.
"""

import tempfile

from benchmarks.harness import Comparison, measure
from cohortatlas.api import fit

ROWS = 5_000
FEATURES = {"age": "first", "weight": "mean", "temp": "max", "plt": "min", "hct": "max"}


def run():
    timing = measure(whole_analysis)
    task = f"the whole analysis of {ROWS:,} patients, with the paper's grid, t-SNE and UMAP"
    yield Comparison(task, timing.cpu_seconds, ours_gb=timing.peak_gb, quality=timing.result)


def whole_analysis():
    cohort = {"simulate": {"kind": "febrile", "rows": ROWS}}
    result = fit("latent_map", cohort, seed=1, features=FEATURES, phenotypes=["shock", "dengue"])
    with tempfile.TemporaryDirectory() as folder:
        result.save(folder)
    scores = ("spearman", "pca_spearman", "auc", "logistic_auc")
    return ", ".join(f"{score} {result.summary[score]:.3f}" for score in scores)
