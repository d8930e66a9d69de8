"""Stop child processes when this process exits, even if it is killed with SIGKILL.

The supervisor is a separate process that reads process ids from a pipe. The operating system
closes the pipe however the parent exits, and the supervisor then stops those processes.
"""

import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

_POLL_INTERVAL_SECONDS = 0.05


class Supervisor:
    """A context manager whose registered processes are stopped at its exit, unless detached.

    Args:
        stop_timeout_seconds: The time between SIGTERM and SIGKILL.
    """

    def __init__(self, stop_timeout_seconds: float) -> None:
        self._children: list[subprocess.Popen[bytes]] = []
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, str(stop_timeout_seconds)],
            stdin=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,  # so that Ctrl-C does not reach it
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()
        for child in self._children:
            child.poll()  # reaps it

    def spawn_process(
        self, command: Sequence[str], environment: Mapping[str, str], log_path: Path
    ) -> subprocess.Popen[bytes]:
        """Start `command` in a new session, register it, and return its process.

        It runs in the directory of `log_path`, and its output overwrites that file.
        """
        with log_path.open("w") as log_file:
            child = subprocess.Popen(
                command,
                cwd=log_path.parent,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
                start_new_session=True,
            )
        self.register_process(child)
        return child

    def register_process(self, child: subprocess.Popen[bytes]) -> None:
        """Stop `child` too when the `with` block or this process ends."""
        assert self._process.stdin
        self._process.stdin.write(b"%d\n" % child.pid)
        self._children.append(child)

    def detach_processes(self) -> None:
        """End the supervision, and leave the registered processes running."""
        self._process.kill()
        self._process.wait()


def stop_processes(
    processes: Sequence[psutil.Process], timeout_seconds: float, *, kill: bool = False
) -> None:
    """Stop `processes`, and return once they have released their resources.

    Args:
        processes: The processes, which may have exited already.
        timeout_seconds: The time between SIGTERM and SIGKILL.
        kill: Send SIGKILL immediately.
    """
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill() if kill else process.terminate()
    deadline = time.monotonic() + timeout_seconds
    for process in processes:
        while _is_alive(process):
            if time.monotonic() > deadline:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            time.sleep(_POLL_INTERVAL_SECONDS)
    psutil.wait_procs(processes, timeout=0)  # reaps those that are children of this process


def _is_alive(process: psutil.Process) -> bool:
    try:
        # is_running() detects a reused id. A zombie keeps its ports until its last thread exits.
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.NoSuchProcess:
        return False


def _supervise(stop_timeout_seconds: float) -> None:
    processes = []
    for line in sys.stdin:
        with suppress(psutil.NoSuchProcess):
            processes.append(psutil.Process(int(line)))
    stop_processes(processes, stop_timeout_seconds)


if __name__ == "__main__":
    _supervise(float(sys.argv[1]))
