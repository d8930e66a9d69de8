"""The docs' commands and Cypher run as written, and their links resolve."""

import re
from pathlib import Path

from docs.write_cli_reference import PAGE, reference
from examples import air_routes

ROOT = Path(__file__).parents[2]


def read_steps(page_name):
    """Yield each shell command and each Cypher statement of a page, in order."""
    text = (ROOT / "docs" / page_name).read_text()
    for language, block in re.findall(r"```(sh|cypher)\n(.*?)```", text, re.DOTALL):
        yield from block.splitlines() if language == "sh" else [block]


def test_documented_commands_and_statements_run(graph, cli, workers, data):
    air_routes.load(graph.driver, "neo4j", data / "air_routes")
    *walkthrough_steps, dry_run, drop = read_steps("walkthrough.md")
    other_steps = [*read_steps("production.md"), *read_steps("drift.md"), *read_steps("cypher.md")]
    for step in [*walkthrough_steps, *other_steps, dry_run, drop]:
        if step == "hopvec worker --once":
            workers.run_once()
        elif step.startswith("hopvec "):
            assert cli(step.removeprefix("hopvec ")).stdout, step
        else:
            assert graph.run(step, code="AUS") or "RETURN" not in step, step
    assert cli.run_json("status") == []


def test_command_reference_is_current():
    assert PAGE.read_text() == reference(), "run `make docs`"


def test_relative_links_resolve():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for relative_path, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()
        ):
            target = page.parent / relative_path if relative_path else page
            assert target.exists(), (page.name, relative_path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                slugs = [
                    re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
                    for heading in headings
                ]
                assert anchor in slugs, (page.name, relative_path, anchor)
