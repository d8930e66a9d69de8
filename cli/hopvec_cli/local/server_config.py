"""The configuration and command lines of loopback-only servers that send no telemetry."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from hopvec_cli.local import downloads
from hopvec_cli.local.downloads import MessageCallback


class Release(NamedTuple):
    """The Maven coordinates of a Neo4j server, and the class that starts it."""

    server: str
    main_class: str


RELEASES = {
    "5.26": Release("org.neo4j:neo4j:5.26.30", "org.neo4j.server.CommunityEntryPoint"),
    "2026.08": Release("org.neo4j:neo4j:2026.08.1", "org.neo4j.server.Neo4jCommunity"),
    "2026.10": Release("org.neo4j:neo4j:2026.10.2", "org.neo4j.server.Neo4jCommunity"),
}
DEFAULT_RELEASE = "5.26"
# Maven has no APOC for the 2026 releases. The triggers of this version work on all of them.
APOC = ("org.neo4j.procedure:apoc-core:5.26.19", "org.neo4j.procedure:apoc-common:5.26.19")

_NEO4J_SETTINGS = {
    "server.default_listen_address": "127.0.0.1",
    "server.http.enabled": "false",
    "db.tx_log.preallocate": "false",
    "db.tx_log.rotation.retention_policy": "512M size",
    "dbms.security.procedures.unrestricted": "apoc.*",
    "dbms.usage_report.enabled": "false",
    "client.allow_telemetry": "false",
    "dbms.fleet_manager.enabled": "false",
    "server.fleet_discovery.enabled": "false",
    # With strict validation, 5.26 would reject the two fleet settings as unknown.
    "server.config.strict_validation.enabled": "false",
}
JAVA_OPTIONS = [
    *(
        f"--add-opens=java.base/{package}=ALL-UNNAMED"
        for package in ("java.nio", "java.io", "sun.nio.ch", "java.util.concurrent")
    ),
    "--enable-native-access=ALL-UNNAMED",
    "--add-modules=jdk.incubator.vector",  # a faster vector index
]
# For a server on a few cores that compiles many statements.
COMPACT_JAVA_OPTIONS = [
    *("-XX:+UseSerialGC", "-Xmn256m"),
    # Cypher's compiler exceeds the default sizes, so the JVM would evict and recompile code.
    *("-XX:ReservedCodeCacheSize=512m", "-XX:MetaspaceSize=256m"),
]
# In a run of under two minutes, the C2 compiler costs more time than it saves.
FAST_STARTUP_JAVA_OPTIONS = ["-XX:TieredStopAtLevel=1", *COMPACT_JAVA_OPTIONS]
_PAGE_CACHE_MEMORY_FRACTION = 1 / 6
_TRIGGER_REFRESH_MS = 250


def configure_neo4j(
    home: Path,
    release: str,
    port: int,
    plugins: Sequence[Sequence[str]],
    overrides: Mapping[str, str],
    on_message: MessageCallback,
) -> list[str]:
    """Write Neo4j's configuration and plugins into `home`, and return its command line.

    Args:
        home: Neo4j's home directory, which is created if necessary.
        release: A key of `RELEASES`.
        port: The Bolt port.
        plugins: For each plugin, the Maven coordinates of its jars.
        overrides: Settings. Those that start with `apoc.` go into apoc.conf.
        on_message: Receives a message before a download.

    Raises:
        UnavailableError: If a download fails.
    """
    library_directory = downloads.fetch_jars([RELEASES[release].server], on_message)
    config_directory, plugin_directory = home / "conf", home / "plugins"
    _write_neo4j_config(config_directory, port, overrides)
    _link_plugins(plugin_directory, plugins, on_message)
    return [
        str(downloads.fetch_programs(on_message) / "bin" / "java"),
        *("-cp", f"{library_directory}/*:{plugin_directory}/*"),
        *JAVA_OPTIONS,
        RELEASES[release].main_class,
        *(f"--home-dir={home}", f"--config-dir={config_directory}", "--console-mode"),
    ]


def _write_neo4j_config(directory: Path, port: int, overrides: Mapping[str, str]) -> None:
    page_cache_mib = int(psutil.virtual_memory().total * _PAGE_CACHE_MEMORY_FRACTION) >> 20
    settings = {
        **_NEO4J_SETTINGS,
        "server.bolt.listen_address": f"127.0.0.1:{port}",
        "server.bolt.advertised_address": f"127.0.0.1:{port}",
        "server.memory.pagecache.size": f"{page_cache_mib}m",
        "apoc.trigger.enabled": "true",
        "apoc.trigger.refresh": str(_TRIGGER_REFRESH_MS),
        **overrides,
    }
    contents = {"neo4j.conf": "", "apoc.conf": ""}
    for key, value in settings.items():
        contents["apoc.conf" if key.startswith("apoc.") else "neo4j.conf"] += f"{key}={value}\n"
    directory.mkdir(parents=True, exist_ok=True)
    for file_name, text in contents.items():
        (directory / file_name).write_text(text)


def _link_plugins(
    directory: Path, plugins: Sequence[Sequence[str]], on_message: MessageCallback
) -> None:
    """Replace hopvec's symbolic links in `directory`. Jars that the user added are kept."""
    directory.mkdir(exist_ok=True)
    for symlink in directory.glob("hopvec-*"):
        symlink.unlink()
    jars_by_name = {
        jar.name: jar
        for coordinates in plugins
        for jar in downloads.fetch_jars(coordinates, on_message).glob("*.jar")
    }
    for name, jar in jars_by_name.items():
        (directory / f"hopvec-{name}").symlink_to(jar)


def configure_redis(
    directory: Path, port: int, password: str, on_message: MessageCallback
) -> list[str]:
    """Write redis.conf into `directory`, and return Redis's command line.

    The password goes into that private file, because every user can read a command line.

    Raises:
        UnavailableError: If a download fails.
    """
    config_path = directory / "redis.conf"
    config_path.touch(mode=0o600)
    config_path.write_text(
        f'bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave ""\n'
        "maxmemory-policy noeviction\n"
    )
    return [str(downloads.fetch_programs(on_message) / "bin" / "redis-server"), str(config_path)]
