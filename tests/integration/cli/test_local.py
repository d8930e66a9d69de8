"""`hopvec local`."""

import shlex
import signal
import subprocess
from functools import partial

import psutil
import pytest
import redis

from hopvec.settings import VARIABLES, Settings
from tests.support.cli_runner import HOPVEC_COMMAND
from tests.support.database import GraphClient
from tests.support.polling import wait_until


def run_local(subcommand, directory):
    return subprocess.run(
        [*HOPVEC_COMMAND, "local", subcommand, "--dir", directory], capture_output=True, text=True
    )


def list_processes_in(directory):
    return [
        process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(directory)
    ]


@pytest.mark.slow
def test_up_env_down_manage_loopback_servers(tmp_path):
    directory = tmp_path / "with space"
    assert "hopvec local up" in run_local("env", directory).stderr
    try:
        up_result = run_local("up", directory)
        lines = [shlex.split(line) for line in run_local("env", directory).stdout.splitlines()]
        exported = dict(assignment.split("=", 1) for _, assignment in lines)
        settings = Settings(**{name: exported[key] for name, key in VARIABLES.items()})
        assert len(settings.password) >= 32
        assert settings.password not in up_result.stdout + up_result.stderr
        with GraphClient(settings) as graph, redis.Redis.from_url(settings.redis_url) as broker:
            assert graph.list_triggers() == {}
            assert broker.ping()
        sockets = [
            socket
            for process in list_processes_in(directory)
            for socket in process.net_connections()
        ]
        listen_addresses = [socket.laddr.ip for socket in sockets if not socket.raddr]
        assert [ip.removeprefix("::ffff:") for ip in listen_addresses] == ["127.0.0.1"] * 2
    finally:
        assert run_local("down", directory).returncode == 0
    assert list_processes_in(directory) == []


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_start_leaves_no_process(tmp_path, signal_number):
    command = [*HOPVEC_COMMAND, "local", "up", "--dir", tmp_path]
    # A background job inherits an ignored SIGINT.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=restore_sigint) as process:
        assert any(b"Starting" in line for line in process.stderr)
        wait_until(lambda: len(list_processes_in(tmp_path)) == 2)
        process.send_signal(signal_number)
    wait_until(lambda: not list_processes_in(tmp_path))
