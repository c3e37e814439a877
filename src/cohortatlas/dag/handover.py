"""python handover.py SOCKET COMMAND...: has a worker run a job's script, and ends as that does.

It imports only the standard library, so that it starts at once.
"""

import json
import os
import socket
import sys


def main(address: str, *command: str) -> None:
    # Libraries size their thread pools on import, so a job with more threads needs a new process.
    if command[:-1] != (sys.executable,) or os.environ["OMP_NUM_THREADS"] != "1":
        os.execvp(command[0], command)
    with socket.socket(socket.AF_UNIX) as workers:
        workers.connect(address)
        job = [command[-1], os.getcwd(), dict(os.environ)]  # noqa: PTH109
        workers.sendall(json.dumps(job).encode() + b"\n")
        sys.exit(int(workers.recv(16) or 1))


if __name__ == "__main__":
    main(*sys.argv[1:])
