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
    for line in sys.stdin:
        runpy.run_path(json.loads(line), run_name="__main__")
        sys.path[:] = search_path
        if usage.peak_mb() > MAX_MB or gpus_in_use():
            return
        print(file=answers, flush=True)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(1)
