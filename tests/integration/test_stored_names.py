"""The names that release 0.3.0 stored and printed still appear. Later releases may add more.

These are labels, properties, job kinds and states, trigger parameters, indexes, `--json` and report
keys, TOML keys and metrics. tests/unit/test_public_names.py pins those that need no server.
"""

import json

from tests.formats.dump import FIXTURE_DIRECTORY
from tests.formats.names import collect_names


def test_released_names_are_still_written(graph, client, cli, workers, tmp_path):
    expected_names = json.loads((FIXTURE_DIRECTORY / "format_1_names.json").read_text())
    names = collect_names(graph, client, cli, workers, tmp_path)
    missing_names = {
        subject: missing
        for subject, expected in expected_names.items()
        if (missing := set(expected).difference(names.get(subject, ())))
    }
    assert missing_names == {}
