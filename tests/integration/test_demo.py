"""`hopvec demo`, from a built wheel outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import psutil

REPOSITORY_ROOT = Path(__file__).parents[2]


def test_demo_runs_from_wheel_and_cleans_up(tmp_path):
    site_directory, temporary_directory = tmp_path / "site", tmp_path / "tmp"
    temporary_directory.mkdir()
    install_command = [
        *(Path(sys.executable).with_name("uv"), "pip", "install", "--python", sys.executable),
        *("--no-deps", "--target", site_directory, REPOSITORY_ROOT),
    ]
    subprocess.run(install_command, check=True, capture_output=True, timeout=300)
    environment = os.environ | {
        "PYTHONPATH": str(site_directory),
        "TMPDIR": str(temporary_directory),
    }

    def run_command(*command):
        return subprocess.run(
            command, env=environment, cwd=tmp_path, capture_output=True, text=True
        )

    print_package_path = "import hopvec_cypher; print(hopvec_cypher.__file__)"
    package_path = run_command(sys.executable, "-c", print_package_path).stdout
    assert package_path.startswith(str(site_directory))
    result = run_command(site_directory / "bin" / "hopvec", "demo")
    assert result.returncode == 0, result.stderr
    assert "leaked" not in result.stderr
    assert "generated" in result.stdout
    assert "It was searchable" in result.stdout
    assert "481 checked, all correct" in result.stdout
    assert not list(temporary_directory.glob("hopvec-*"))
    working_directories = [str(process.info["cwd"]) for process in psutil.process_iter(["cwd"])]
    assert not any(str(temporary_directory) in directory for directory in working_directories)
