"""Start and stop a Neo4j and a Redis server whose files are in one directory."""

import os
import secrets
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import msgspec
import platformdirs
import psutil
from filelock import FileLock

from hopvec.errors import InputError, NotReadyError, ServerError
from hopvec.settings import Settings
from hopvec_cli.local import server_config
from hopvec_cli.local.downloads import MessageCallback
from hopvec_cli.local.supervisor import Supervisor, stop_processes
from hopvec_cypher import cypher
lazy from hopvec.store.database import Database  # only a first start needs the driver
lazy from hopvec.utils.polling import wait_while

ServerName = Literal["neo4j", "redis"]
_SERVER_NAMES: tuple[ServerName, ...] = ("neo4j", "redis")
_PROCESS_NAMES = {"neo4j": "java", "redis": "redis-server"}
_READY_LOG_MESSAGES = {"neo4j": b"Started.", "redis": b"Ready to accept connections"}
_START_TIMEOUT_SECONDS = 180
_STOP_TIMEOUT_SECONDS = 60
_PASSWORD_BYTES = 16
# Below the ephemeral range, so that no client connection takes the port between two starts.
_PORT_RANGE = range(20_000, 30_000)


class _State(msgspec.Struct):
    """The contents of servers.json."""

    release: str
    password: str
    ports: dict[str, int] = {}
    process_ids: dict[str, int] = msgspec.field(default_factory=dict, name="processes")


def get_default_directory() -> Path:
    """Return the directory that `hopvec local` uses without --dir."""
    return platformdirs.user_data_path("hopvec") / "local"


@dataclass
class LocalServers:
    """A Neo4j and a Redis server on loopback ports, with a generated password.

    Attributes:
        directory: Holds the data, the logs and the state of both servers.
        release: A key of `RELEASES`. None selects the release last used in `directory`.
        plugins: For each Neo4j plugin, the Maven coordinates of its jars.
        overrides: Settings for neo4j.conf and apoc.conf.
        fast_startup: Tune the JVM for startup time rather than peak throughput.
        java_options: Additional JVM options. They are ignored with `fast_startup`.
        on_message: Receives a message before each download and start.
    """

    directory: Path
    release: str | None = None
    plugins: Sequence[Sequence[str]] = (server_config.APOC,)
    overrides: Mapping[str, str] = field(default_factory=dict)
    fast_startup: bool = False
    java_options: Sequence[str] = ()
    on_message: MessageCallback = lambda message: None
    _supervisor: Supervisor | None = field(default=None, init=False, repr=False)  # in `running`

    def __post_init__(self) -> None:
        self.directory = self.directory.expanduser().resolve()

    def start(self) -> Settings:
        """Start the servers that are not running, and return the settings of both.

        A restart keeps the data, the password, and the ports if they are still free. A start that
        fails or is interrupted stops the servers that it started.

        Raises:
            InputError: If `directory` cannot be created, or another release is running in it.
            ServerError: If a download fails, or a server does not start.
        """
        try:
            self.directory.mkdir(parents=True, exist_ok=True, mode=0o700)
        except OSError as error:
            raise InputError(
                f"Cannot create the directory {self.directory} ({error.strerror}). "
                "Choose another --dir."
            ) from error
        with FileLock(self.directory / "servers.lock"):
            state = self._load_state() or _State(
                server_config.DEFAULT_RELEASE, secrets.token_hex(_PASSWORD_BYTES)
            )
            if self._find_process(state, "neo4j"):
                self._check_release(state)
            state.release = self.release or state.release
            if stopped := [name for name in _SERVER_NAMES if not self._find_process(state, name)]:
                with Supervisor(_STOP_TIMEOUT_SECONDS) as supervisor:
                    self._start_servers(state, stopped, supervisor)
                    supervisor.detach_processes()
        return self.get_settings()

    @contextmanager
    def run_temporarily(self) -> Iterator[Settings]:
        """Run temporary servers for a `with` block, and yield their settings.

        They are stopped even if this process is killed, as are any that `start` restarts meanwhile.
        """
        with Supervisor(_STOP_TIMEOUT_SECONDS) as self._supervisor:
            try:
                yield self.start()
            finally:
                self._supervisor = None
                self.stop(kill=True)  # a graceful shutdown of Neo4j takes ten seconds

    def stop(self, *names: ServerName, kill: bool = False) -> bool:
        """Stop the named servers, by default both, and return whether any of them was running.

        Args:
            kill: Send SIGKILL instead of waiting for a graceful shutdown.
        """
        if not (state := self._load_state()):
            return False
        processes = [
            process
            for name in names or _SERVER_NAMES
            if (process := self._find_process(state, name))
        ]
        stop_processes(processes, _STOP_TIMEOUT_SECONDS, kill=kill)
        return bool(processes)

    def get_settings(self) -> Settings:
        """Return the connection settings of the running servers.

        Raises:
            InputError: If another release than `release` is running.
            NotReadyError: If either server is not running.
        """
        state = self._load_state()
        if not state or not all(self._find_process(state, name) for name in _SERVER_NAMES):
            raise NotReadyError(
                f"No local servers are running in {self.directory}. Run `hopvec local up` first."
            )
        self._check_release(state)
        return Settings(
            uri=f"bolt://127.0.0.1:{state.ports['neo4j']}",
            password=state.password,
            database="neo4j",
            redis_url=f"redis://:{state.password}@127.0.0.1:{state.ports['redis']}/0",
        )

    def _check_release(self, state: _State) -> None:
        if self.release not in (None, state.release):
            raise InputError(
                f"Neo4j {state.release} is running in {self.directory}, not {self.release}. "
                "Run `hopvec local down` first, or choose another --dir."
            )

    def _start_servers(
        self, state: _State, names: Sequence[ServerName], supervisor: Supervisor
    ) -> None:
        neo4j_home = self.directory / f"neo4j-{state.release}"
        environment = {**os.environ, "NEO4J_CONF": str(neo4j_home / "conf")}
        processes = {}
        for name in names:
            state.ports[name] = _find_free_port(state.ports.get(name))
            command = self._configure_server(state, name, neo4j_home)
            processes[name] = supervisor.spawn_process(
                command, environment, self._get_log_path(name)
            )
            if self._supervisor:
                self._supervisor.register_process(processes[name])
            state.process_ids[name] = processes[name].pid
            self._save_state(state)
        self.on_message(f"Starting Neo4j {state.release} and Redis")
        for name, process in processes.items():
            self._wait_until_ready(name, process)
        if "neo4j" in names and not (marker_path := neo4j_home / "password-is-set").exists():
            _set_initial_password(self.get_settings())
            marker_path.touch()

    def _configure_server(self, state: _State, name: ServerName, neo4j_home: Path) -> list[str]:
        """Write a server's configuration, and return its command line."""
        port = state.ports[name]
        if name == "redis":
            return server_config.configure_redis(
                self.directory, port, state.password, self.on_message
            )
        java, *arguments = server_config.configure_neo4j(
            neo4j_home, state.release, port, self.plugins, self.overrides, self.on_message
        )
        java_options = (
            server_config.FAST_STARTUP_JAVA_OPTIONS if self.fast_startup else self.java_options
        )
        return [java, *java_options, *arguments]

    def _wait_until_ready(self, name: ServerName, process: subprocess.Popen[bytes]) -> None:
        log_path = self._get_log_path(name)

        def is_ready() -> bool:
            return _READY_LOG_MESSAGES[name] in log_path.read_bytes()

        wait_while(lambda: not is_ready() and process.poll() is None, _START_TIMEOUT_SECONDS)
        if not is_ready():
            raise ServerError(f"The local {name} server did not start. See {log_path}.")

    def _get_log_path(self, name: ServerName) -> Path:
        return self.directory / f"{name}.log"

    def _find_process(self, state: _State, name: ServerName) -> psutil.Process | None:
        """Return a server's process. Its name and working directory rule out a reused id."""
        with suppress(psutil.Error, KeyError):
            process = psutil.Process(state.process_ids[name])
            if process.name() == _PROCESS_NAMES[name] and Path(process.cwd()) == self.directory:
                return process
        return None

    def _load_state(self) -> _State | None:
        path = self.directory / "servers.json"
        return msgspec.json.decode(path.read_bytes(), type=_State) if path.exists() else None

    def _save_state(self, state: _State) -> None:
        temporary_path = self.directory / "servers.json.tmp"
        temporary_path.touch(mode=0o600)
        temporary_path.write_bytes(msgspec.json.encode(state))
        temporary_path.replace(self.directory / "servers.json")


def _find_free_port(preferred_port: int | None) -> int:
    """Return `preferred_port` if it is free, else a random free port in `_PORT_RANGE`."""
    port = preferred_port or secrets.choice(_PORT_RANGE)
    while True:
        with suppress(OSError), closing(socket.create_server(("127.0.0.1", port))):
            return port
        port = secrets.choice(_PORT_RANGE)


def _set_initial_password(settings: Settings) -> None:
    with Database(replace(settings, password="neo4j")) as database:
        database.run_system_query(cypher("server/set_first_password"), password=settings.password)
