"""python peer_stepmix.py VALUES.npz K STARTS: fit StepMix, and print its cost and fit as JSON.

The peers' Python runs this file, so it imports nothing of ours.
"""

import json
import sys
import time


def main(path: str, k: str, starts: str) -> None:
    import numpy as np
    from stepmix.stepmix import StepMix

    data = np.load(path)
    measurement = {
        "numbers": {"model": "gaussian_diag_nan", "n_columns": data["numbers"].shape[1]},
        "flags": {"model": "binary", "n_columns": data["flags"].shape[1]},
    }
    model = StepMix(
        int(k), measurement=measurement, n_init=int(starts), random_state=0, progress_bar=0
    )
    values, start = np.c_[data["numbers"], data["flags"]], time.process_time()
    model.fit(values)
    print(json.dumps([time.process_time() - start, float(model.score(values))]))


if __name__ == "__main__":
    main(*sys.argv[1:])
