"""A process that runs one job's script after another.

It ends with a script that fails, so nothing that a failure left behind can reach another job.
"""

import gc
import os
import runpy
import socket
import sys
from ast import literal_eval

from cohortatlas.dag import memory
from cohortatlas.pipeline.devices import gpus_in_use

MAX_MB = 1200
"""A worker that has grown past this ends after its job, which gives the memory back."""
READY, RETIRED = b"ready\n", b"retired\n"
"""The answers to a job that succeeded. One that failed gets none."""


def work(jobs: socket.socket) -> None:
    """Run the script of each line that arrives, in the folder and environment that it names."""
    search_path = list(sys.path)
    for line in jobs.makefile("rb"):
        script, folder, environment = literal_eval(line.decode())
        os.chdir(folder)
        os.environ.update(environment)
        runpy.run_path(script, run_name="__main__")
        sys.path[:] = search_path
        if memory.peak_mb() > MAX_MB or gpus_in_use():
            jobs.sendall(RETIRED)
            return
        jobs.sendall(READY)
        gc.collect()
        gc.freeze()  # what is left is libraries, which later collections need not search
