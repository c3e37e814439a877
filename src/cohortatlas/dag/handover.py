"""python handover.py SOCKET COMMAND...: has a worker run a job's script, and ends as that does.

Every job waits for it to start, and importing `json` and `socket` would double that wait.
"""

import _socket
import os
import sys


def main(address: str, *command: str) -> None:
    # Libraries size their thread pools on import, so a job with more threads needs a new process.
    if command[:-1] != (sys.executable,) or os.environ["OMP_NUM_THREADS"] != "1":
        os.execvp(command[0], command)
    workers = _socket.socket(_socket.AF_UNIX)
    workers.connect(address)
    job = [command[-1], os.getcwd(), dict(os.environ)]  # noqa: PTH109
    workers.sendall(f"{job!a}\n".encode())
    os._exit(int(workers.recv(16) or 1))


if __name__ == "__main__":
    main(*sys.argv[1:])
