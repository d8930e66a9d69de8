"""Settings for all tests. This imports no part of hopvec, so that unit tests start quickly.

The fixtures that need servers are in tests/integration/conftest.py.
"""

import os
import re

import pytest
from hypothesis import HealthCheck, settings

# With HOPVEC_TEST_NO_SKIPS, a test may skip only for the lack of a GPU, of the public data sets
# or of a Neo4j feature, which CI cannot install.
_ALLOWED_SKIP_REASON = re.compile(
    r"GPU|CUDA|shared/data|Neo4j 20\d\d|HOPVEC_TEST_NEO4J|store format"
)

# The first tests on a server run slowly while its JVM compiles, so they should have no threads
# that compete with that. Then come the files that run long for their size.
_FIRST_FILE_NAMES = (
    *("test_exactness.py", "test_races.py"),
    *("test_versions.py", "test_faults.py", "test_deadlocks.py", "test_local.py", "test_docs.py"),
)

# A larger inherited value can overflow the socket timeout of the Hub's HTTP client.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "300"

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("repeatable")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: _get_schedule_position(item.path))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_forbidden_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_forbidden_skip((yield))


def _get_schedule_position(path):
    """Return a sort key for the order in which pytest-xdist hands out whole files.

    After `_FIRST_FILE_NAMES` come the largest files, so that the processes finish together.
    """
    names = (*_FIRST_FILE_NAMES, path.name)
    return names.index(path.name), -path.stat().st_size, path


def _fail_forbidden_skip(report):
    if os.getenv("HOPVEC_TEST_NO_SKIPS") and report.skipped and not hasattr(report, "wasxfail"):
        _, _, reason = report.longrepr
        if not _ALLOWED_SKIP_REASON.search(reason):
            report.outcome = "failed"
            report.longrepr = f"HOPVEC_TEST_NO_SKIPS forbids this skip. {reason}"
    return report
