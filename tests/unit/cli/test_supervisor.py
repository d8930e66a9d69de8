"""Supervised processes end with the `with` block, or with the process that started them."""

import os
import signal
import subprocess
import sys

import psutil

from hopvec_cli.local.supervisor import Supervisor
from tests.support.polling import wait_until

SLEEP_COMMAND = ["sleep", "60"]
PARENT_SCRIPT = f"""
import os, pathlib, sys
from hopvec_cli.local.supervisor import Supervisor
with Supervisor(10) as supervisor:
    child = supervisor.spawn_process({SLEEP_COMMAND}, os.environ, pathlib.Path("child.log"))
    print(child.pid, flush=True)
    sys.stdin.read()
"""


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_exit_terminates_child(tmp_path):
    with Supervisor(10) as supervisor:
        child = supervisor.spawn_process(SLEEP_COMMAND, os.environ, tmp_path / "child.log")
    assert child.returncode == -signal.SIGTERM


def test_exit_kills_child_that_ignores_sigterm(tmp_path):
    command, log_path = ["sh", "-c", "trap '' TERM; echo ready; exec sleep 60"], tmp_path / "log"
    with Supervisor(0.1) as supervisor:
        child = supervisor.spawn_process(command, os.environ, log_path)
        wait_until(log_path.read_text)
    assert child.returncode == -signal.SIGKILL


def test_exit_tolerates_child_that_has_exited(tmp_path):
    with Supervisor(10) as supervisor:
        exited_child = supervisor.spawn_process(["true"], os.environ, tmp_path / "first.log")
        exited_child.wait()
        running_child = supervisor.spawn_process(SLEEP_COMMAND, os.environ, tmp_path / "second.log")
    assert (exited_child.returncode, running_child.returncode) == (0, -signal.SIGTERM)


def test_detach_leaves_child_running(tmp_path):
    with Supervisor(10) as supervisor:
        child = supervisor.spawn_process(SLEEP_COMMAND, os.environ, tmp_path / "child.log")
        supervisor.detach_processes()
    with child:
        is_running = child.poll() is None
        child.kill()
    assert is_running


def test_killed_parent_leaves_no_child():
    command = [sys.executable, "-c", PARENT_SCRIPT]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    wait_until(lambda: has_exited(child))
