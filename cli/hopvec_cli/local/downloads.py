"""Download Java, Maven and Redis from conda-forge, and Neo4j through Maven, into a user cache."""

import asyncio
import os
import shutil
import ssl
import struct
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import certifi
import platformdirs
from filelock import FileLock
from xxhash import xxh3_64_hexdigest
lazy import rattler

from hopvec.errors import UnavailableError

# Java 21 is the only version that every entry of `RELEASES` supports: Neo4j 5.26 runs on 17 or
# 21, and the calendar-versioned releases need at least 21.
_CONDA_PACKAGES = ["openjdk=21", "maven>=3.9,<4", "redis-server>=7"]

MessageCallback = Callable[[str], None]


def fetch_programs(on_message: MessageCallback) -> Path:
    """Return a cached directory whose `bin` holds `java`, `mvn` and `redis-server`.

    Raises:
        UnavailableError: If they are not cached and the download fails.
    """
    return _get_cache_entry("programs", "Java, Maven and Redis", _install_programs, on_message)


def fetch_jars(coordinates: Sequence[str], on_message: MessageCallback) -> Path:
    """Return a cached directory with the jars of `coordinates` and their runtime dependencies.

    Args:
        coordinates: Maven coordinates, as `group:artifact:version`.
        on_message: Receives a message before a download.

    Raises:
        UnavailableError: If they are not cached and the download fails.
    """
    programs_directory = fetch_programs(on_message)
    _, artifact, version = coordinates[0].split(":")
    name = f"{artifact}-{version}-{xxh3_64_hexdigest(' '.join(coordinates).encode())[:8]}"
    return _get_cache_entry(
        name,
        f"{artifact} {version}",
        partial(_copy_jars, coordinates, programs_directory),
        on_message,
    )


def _get_cache_directory() -> Path:
    return platformdirs.user_cache_path("hopvec", ensure_exists=True)


def _get_cache_entry(
    name: str, description: str, populate: Callable[[Path], None], on_message: MessageCallback
) -> Path:
    """Return the cache entry `name`, after calling `populate` on it unless that has succeeded."""
    directory = _get_cache_directory() / name
    marker_path = directory / ".complete"
    with FileLock(_get_cache_directory() / f"{name}.lock"):
        if not marker_path.exists():
            on_message(f"Fetching {description} into {_get_cache_directory()} (once)")
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            populate(directory)
            marker_path.touch()
    return directory


def _install_programs(directory: Path) -> None:
    async def install_packages() -> None:
        virtual_packages = rattler.VirtualPackage.detect()
        packages = await rattler.solve(
            ["conda-forge"], _CONDA_PACKAGES, virtual_packages=virtual_packages
        )
        await rattler.install(packages, target_prefix=directory, show_progress=False)

    try:
        asyncio.run(install_packages())
    except Exception as error:  # rattler's errors share no base class
        raise UnavailableError(
            f"Cannot fetch Java, Maven and Redis from conda-forge ({error}). "
            "Check the network and try again."
        ) from error


def _copy_jars(coordinates: Sequence[str], programs_directory: Path, directory: Path) -> None:
    dependency_template = (
        "<dependency><groupId>{}</groupId><artifactId>{}</artifactId>"
        "<version>{}</version></dependency>"
    )
    (directory / "pom.xml").write_text(
        "<project><modelVersion>4.0.0</modelVersion><groupId>hopvec</groupId>"
        "<artifactId>local</artifactId><version>1</version><dependencies>"
        + "".join(dependency_template.format(*coordinate.split(":")) for coordinate in coordinates)
        + "</dependencies></project>"
    )
    (directory / "trust.jks").write_bytes(_build_trust_store())
    command = [
        str(programs_directory / "bin" / "mvn"),
        "--batch-mode",
        "dependency:copy-dependencies",
        "-DincludeScope=runtime",
        "-DoutputDirectory=.",
        f"-Dmaven.repo.local={_get_cache_directory() / 'maven'}",
        "-Daether.dependencyCollector.impl=bf",  # resolves in parallel
        "-Djavax.net.ssl.trustStore=trust.jks",
    ]
    environment = {**os.environ, "JAVA_HOME": str(programs_directory / "lib" / "jvm")}
    log_path = directory / "maven.log"
    with log_path.open("w") as log_file:
        result = subprocess.run(
            command, cwd=directory, env=environment, stdout=log_file, stderr=log_file
        )
    if result.returncode:
        raise UnavailableError(
            f"Maven cannot fetch {coordinates[0]}. Check the network and try again, "
            f"or see {log_path}."
        )


def _build_trust_store() -> bytes:
    """Return this machine's CA certificates as a version 2 JKS key store with no password.

    The downloaded Java trusts only its bundled CAs, so it would fail behind a TLS proxy.
    """
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    certificates = context.get_ca_certs(binary_form=True)
    return struct.pack(">III", 0xFEEDFEED, 2, len(certificates)) + b"".join(
        struct.pack(">IH6sQH5sI", 2, 6, b"%06d" % alias, 0, 5, b"X.509", len(der)) + der
        for alias, der in enumerate(certificates)
    )
