"""Generate cli.md from the commands' help texts."""

from collections.abc import Iterator
from pathlib import Path

import click

from hopvec_cli.main import main

PAGE = Path(__file__).with_name("cli.md")
_CONNECTION_PARAMETERS = {"uri", "username", "password", "database", "redis_url"}
_INTRODUCTION = """\
# Command reference

`make docs` writes this page from the help. Commands that use a database also take
[the connection flags](walkthrough.md#connect). Results go to stdout, and progress to stderr. The
exit codes are under [health](production.md#health).
"""


def reference() -> str:
    """Return the Markdown of the command reference."""
    return "\n".join([_INTRODUCTION, *_render_sections(click.Context(main, info_name="hopvec"))])


def _render_sections(parent: click.Context) -> Iterator[str]:
    for name in parent.command.list_commands(parent):
        command = parent.command.get_command(parent, name)
        context = click.Context(command, parent, name, terminal_width=100)
        if isinstance(command, click.Group):
            yield from _render_sections(context)
            continue
        documented_command = click.Command(
            name,
            params=[param for param in command.params if param.name not in _CONNECTION_PARAMETERS],
            help=command.help,
            epilog=command.epilog,
            add_help_option=False,
        )
        help_text = documented_command.get_help(context)
        yield f"## {context.command_path}\n\n```text\n{help_text}\n```\n"


if __name__ == "__main__":
    PAGE.write_text(reference())
