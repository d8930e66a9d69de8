"""Every Cypher template that the source names exists, and every template is used."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[3]
SOURCE_DIRECTORIES = ("worker", "cli", "benchmarks")
TEMPLATE_DIRECTORY = ROOT / "cypher" / "hopvec_cypher"


def test_source_names_exactly_the_existing_templates():
    templates = {
        f"{path.parent.name}/{path.stem}" for path in TEMPLATE_DIRECTORY.glob("*/*.cypher")
    }
    directories = "|".join({name.partition("/")[0] for name in templates})
    source_paths = [
        *(path for name in SOURCE_DIRECTORIES for path in (ROOT / name).rglob("*.py")),
        *TEMPLATE_DIRECTORY.glob("*/*.cypher"),
    ]
    pattern = rf"""["']((?:{directories})/\w\w+)(?:\.cypher)?["']"""
    used = {name for path in source_paths for name in re.findall(pattern, path.read_text())}
    assert used == templates
