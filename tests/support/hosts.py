"""Simulated hosts on this machine, each with its own network namespace and empty file system."""

import os
import secrets
import shutil
import socket
import socketserver
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from tests.support.worker_processes import WorkerProcesses

_RUN_ON_TMPFS = 'mount -t tmpfs none "$0" && cd "$0" && HOME="$0" TMPDIR="$0" exec "$@"'
_IP_TIMEOUT_SECONDS = 30
_CONNECT_TIMEOUT_SECONDS = 10
_IDLE_TIMEOUT_SECONDS = 600
_BUFFER_BYTES = 1 << 16


@contextmanager
def open_simulated_host(settings, work_directory):
    """Yield `WorkerProcesses` that can reach the servers only through their own veth pair."""
    name, network = f"hv{secrets.token_hex(4)}", f"198.18.{secrets.randbelow(256)}"
    subnet_offset = 4 * secrets.randbelow(64)
    local_address = f"{network}.{subnet_offset + 1}"
    remote_address = f"{network}.{subnet_offset + 2}"
    is_permitted = shutil.which("ip") and os.geteuid() == 0
    if not is_permitted or _run_ip(f"netns add {name}", check=False).returncode:
        pytest.skip("needs iproute2, and the right to make network namespaces")
    (mount_point := work_directory / name / "tmpfs").mkdir(parents=True)
    with ExitStack() as stack:
        stack.callback(_run_ip, f"netns delete {name}")
        _run_ip(f"link add {name} type veth peer name eth0 netns {name}")
        stack.callback(_run_ip, f"link delete {name}")
        for options, address, device in [
            ("", local_address, name),
            (f"-n {name}", remote_address, "eth0"),
        ]:
            _run_ip(f"{options} address add {address}/30 dev {device}")
            _run_ip(f"{options} link set {device} up")
        uri, redis_url = (
            stack.enter_context(_open_relay(url, local_address))
            for url in (settings.uri, settings.redis_url)
        )
        prefix = ["ip", "netns", "exec", name, "sh", "-c", _RUN_ON_TMPFS, str(mount_point)]
        remote_settings = replace(settings, uri=uri, redis_url=redis_url)
        yield stack.enter_context(WorkerProcesses(remote_settings, mount_point.parent, prefix))


def _run_ip(arguments, check=True):
    command = ["ip", *arguments.split()]
    return subprocess.run(command, check=check, capture_output=True, timeout=_IP_TIMEOUT_SECONDS)


@contextmanager
def _open_relay(url, address):
    """Relay a port of `address` to the loopback-only server at `url`, and yield the relay's URL."""
    port = urlsplit(url).port

    def forward_stream(source, sink):
        with suppress(OSError):
            while data := source.recv(_BUFFER_BYTES):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    class RelayHandler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port), _CONNECT_TIMEOUT_SECONDS) as server:
                for connection in (server, self.request):
                    connection.settimeout(_IDLE_TIMEOUT_SECONDS)
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(
                    target=forward_stream, args=(server, self.request), daemon=True
                ).start()
                forward_stream(self.request, server)

    with socketserver.ThreadingTCPServer((address, 0), RelayHandler) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield url.replace(f"127.0.0.1:{port}", f"{address}:{relay.server_address[1]}")
        finally:
            relay.shutdown()
