"""The synthetic benchmark of Hurley et al.: ten overlapping classes in 100 dimensions.

The paper's seed is 12. The known answer is `true_cluster`.
"""

from pathlib import Path

import pandas as pd

from cohortatlas.cohort.spec import CohortSpec, PatientsSpec
from cohortatlas.simulate.draws import simulated_ids

PAPER_ROWS = 100_000
FEATURES = [f"x{number}" for number in range(1, 101)]
COLUMNS = ["id", *FEATURES, "true_cluster"]


def layout(folder: Path) -> CohortSpec:
    """Return the spec that reads the simulated files in a folder."""
    path = folder / "patients.csv"
    return CohortSpec(patients=PatientsSpec(path=path, id="id", never_features=["true_cluster"]))


def simulate(rows: int, seed: int) -> dict[str, pd.DataFrame]:
    """Simulate the cohort, and return its tables by file name."""
    # Imported here because the Snakefile loads this module on every start.
    from sklearn.datasets import make_classification

    features, classes = make_classification(
        rows,
        len(FEATURES),
        n_informative=50,
        n_redundant=0,
        n_classes=10,
        n_clusters_per_class=1,
        class_sep=0.75,
        random_state=seed,
    )
    table = pd.DataFrame(features.round(5), columns=FEATURES)
    table = table.assign(id=simulated_ids(rows), true_cluster=classes + 1)
    return {"patients.csv": table[COLUMNS]}
