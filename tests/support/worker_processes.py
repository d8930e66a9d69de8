"""Real Celery worker processes."""

import os
import subprocess

from tests.support.cli_runner import HOPVEC_COMMAND
from tests.support.polling import wait_until

_EXIT_TIMEOUT_SECONDS = 30
_RUN_ONCE_TIMEOUT_SECONDS = 120


class WorkerProcesses:
    """Starts `hopvec worker` processes, and kills them all at the end of a `with` block.

    Args:
        work_directory: The workers' working directory, which also receives their logs.
        command_prefix: A command that runs the worker command, such as `ip netns exec`.
    """

    def __init__(self, settings, work_directory, command_prefix=()):
        self._command_prefix = command_prefix
        self._environment = {**os.environ, **settings.to_environment(), "OMP_NUM_THREADS": "1"}
        self._work_directory = work_directory
        self._log_paths = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._log_paths:
            process.kill()
            process.wait(_EXIT_TIMEOUT_SECONDS)

    def launch(self, *options):
        """Start a worker, and return its process without waiting."""
        log_path = self._work_directory / f"worker-{len(self._log_paths)}.log"
        with log_path.open("w") as output:
            process = subprocess.Popen(
                [*self._command_prefix, *HOPVEC_COMMAND, "worker", *options],
                env=self._environment,
                cwd=self._work_directory,
                stdout=output,
                stderr=output,
            )
        self._log_paths[process] = log_path
        return process

    def start(self, *options):
        """Start a worker, and return its process once it has logged `worker_started`."""
        process = self.launch(*options)
        wait_until(lambda: "worker_started" in self.read_log(process) or process.poll() is not None)
        assert process.poll() is None, self.read_log(process)
        return process

    def run_once(self, *options):
        """Run a worker with `--once`, assert that it succeeds, and return its log."""
        process = self.launch("--once", *options)
        assert process.wait(_RUN_ONCE_TIMEOUT_SECONDS) == 0, self.read_log(process)
        return self.read_log(process)

    def read_log(self, process):
        return self._log_paths[process].read_text()
