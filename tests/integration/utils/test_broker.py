"""The broker check accepts what a worker can use, and only that."""

import subprocess
from contextlib import ExitStack

import kombu
import pytest

from hopvec.errors import InputError, ServerError, UnavailableError
from hopvec.utils.broker import check_broker, parse_broker_url
from hopvec_cli.local import downloads
from tests.support.polling import wait_until
from tests.support.ports import find_free_port


@pytest.fixture
def start_redis(tmp_path):
    """A function that starts a Redis on loopback with extra settings, and returns its port."""
    program = downloads.fetch_programs(print) / "bin" / "redis-server"

    def start_redis(settings, *arguments):
        port = find_free_port()
        config_path, log_path = tmp_path / f"{port}.conf", tmp_path / f"{port}.log"
        config_path.write_text(f"bind 127.0.0.1\nport {port}\nlogfile {log_path}\n{settings}\n")
        log_path.touch()
        process = subprocess.Popen([program, config_path, *arguments], cwd=tmp_path)
        stack.enter_context(process)
        stack.callback(process.kill)
        wait_until(lambda: any(text in log_path.read_text() for text in ("Ready", "+monitor")))
        return port

    with ExitStack() as stack:
        yield start_redis


def test_socket_and_sentinel_urls_reach_the_same_server(start_redis, tmp_path_factory):
    socket_path = tmp_path_factory.getbasetemp() / "redis.sock"
    port = start_redis(f"unixsocket {socket_path}\nrequirepass secret")
    sentinel_settings = f"sentinel monitor main 127.0.0.1 {port} 1\nsentinel auth-pass main secret"
    sentinel_port = start_redis(sentinel_settings, "--sentinel")
    urls = [
        f"redis://:secret@127.0.0.1:{port}/2",
        f"unix://:secret@{socket_path}?db=2",
        f"sentinel://:secret@127.0.0.1:{sentinel_port}/2?master_name=main",
    ]
    for message_count, url in enumerate(urls, 1):
        check_broker(url)
        options = parse_broker_url(url)
        with kombu.Connection(options.url, transport_options=options.transport_options) as broker:
            queue = broker.SimpleQueue("test")
            queue.put("message")
            assert queue.qsize() == message_count
    with pytest.raises(ServerError, match="refused the password"):
        check_broker(urls[0].replace("secret", "wrong"))


@pytest.mark.parametrize("database", [0, 1])
def test_cluster_mode_is_refused_by_name(start_redis, database):
    port = start_redis(f"cluster-enabled yes\ncluster-port {find_free_port()}")
    with pytest.raises(InputError, match="cluster mode"):
        check_broker(f"redis://127.0.0.1:{port}/{database}")


@pytest.mark.parametrize(
    ("url", "error_type"),
    [
        ("redis://:secret@127.0.0.1:{port}/0", UnavailableError),
        ("sentinel://:secret@127.0.0.1:{port}/0?master_name=main", UnavailableError),
        ("sentinel://:secret@127.0.0.1:{port}/0", InputError),
        ("amqp://:secret@127.0.0.1:{port}", InputError),
        ("redis://:secret@127.0.0.1:port/0", InputError),
    ],
)
def test_error_omits_the_password(url, error_type):
    with pytest.raises(error_type) as raised:
        check_broker(url.format(port=find_free_port()))
    assert "secret" not in str(raised.value)
