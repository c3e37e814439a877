"""A process that runs the scripts named on its input, and answers each that succeeds with a line.

It ends with a script that fails, so nothing that a failure left behind can reach another job.
"""

import json
import os
import runpy
import sys

from cohortatlas.dag import usage
from cohortatlas.pipeline.devices import gpus_in_use

MAX_MB = 1200
"""A worker that has grown past this ends after its job, which gives the memory back."""


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    usage.collect_garbage_rarely()
    search_path = list(sys.path)
    most_mb = max(MAX_MB, usage.peak_mb())  # a process starts with its parent's peak on record
    for line in sys.stdin:
        runpy.run_path(json.loads(line), run_name="__main__")
        sys.path[:] = search_path
        if usage.peak_mb() > most_mb or gpus_in_use():
            return
        print(file=answers, flush=True)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(1)
