"""Judge stable_clusters and its rivals on the cohorts of cluster_cohorts.py.

    python -m benchmarks.cluster_panel GROUP [--kept] [--rivals] [--no-umap]

Even seeds are for tuning. Odd ones, under `--kept`, are for the published figures. `real`,
`repositories` and `selections` are the tables of labelled_tables.py. StepMix joins the rivals if it is
installed.
"""

import argparse
import time
import warnings
from importlib.util import find_spec
from typing import Any

import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks.cluster_cohorts import Case, cases
from benchmarks.cluster_rivals import k_means, mixture, stepmix
from cohortatlas.api import fit


def ours(case: Case, **settings: Any) -> dict[str, Any]:
    """Return stable_clusters' verdict, and its division of every row."""
    result = fit("stable_clusters", {"patients": {"data": case.table}}, progress=False, **settings)
    labels = result.patients["division"].to_numpy()
    return {"verdict": result.summary["verdict"], "labels": labels}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    simulated = ["free", "planted", "irregular", "wards", "artefacts", "mistakes", "large"]
    parser.add_argument("group", choices=[*simulated, "real", "repositories", "selections"])
    for flag in ("--kept", "--rivals", "--no-umap"):
        parser.add_argument(flag, action="store_true")
    parser.add_argument("--every", type=int, default=1, help="take only every nth cohort")
    options = parser.parse_args()
    settings: dict[str, Any] = {"n_neighbors": []} if options.no_umap else {}
    methods: dict[str, Any] = {"stable_clusters": lambda case: ours(case, **settings)}
    if options.rivals:
        methods = {"k-means": k_means, "mixture": mixture}
        methods |= {"StepMix": stepmix} if find_spec("stepmix") else {}
        warnings.simplefilter("ignore")
    rows = []
    for case in list(cases(options.group, kept=options.kept))[:: options.every]:
        for name, method in methods.items():
            start = time.process_time()
            found = method(case)
            labels = found.pop("labels")
            row = {"kind": case.kind, "rows": len(labels), "method": name, **found}
            row |= {"k": len(set(labels)), "seconds": round(time.process_time() - start, 1)}
            row["claims"] = found.get("verdict") != "none" and row["k"] > 1
            if case.truth is not None:
                row["right_k"] = row["k"] == len(set(case.truth))
                row["ari"] = round(adjusted_rand_score(case.truth, labels), 3)
            print(*row.values(), sep="\t", flush=True)
            rows.append(row)
    results = pd.DataFrame(rows).drop(columns=["rows", "k"])
    for keys in (["method", "kind"], ["method"]):
        print(results.groupby(keys, sort=False).mean(numeric_only=True).round(2).to_string())
    if "verdict" in results:
        print(results["verdict"].value_counts().to_string())


if __name__ == "__main__":
    main()
