"""Every Cypher statement that hopvec runs, and the one function that renders names into them.

Values are passed as parameters. Labels, types and property names cannot be without losing the
indexes, so the files are Jinja templates in which `{{ }}` prints one identifier, quoted where
needed. Cypher reserves no word in the positions where these identifiers occur.

Neo4j compiles a statement again for each size of list among its parameters. The statements of a
refresh therefore take their lists inside one map, `$lists`.
"""

import re
from collections.abc import Hashable
from enum import StrEnum
from functools import lru_cache

import jinja2
from markupsafe import Markup

from hopvec.errors import InputError
from hopvec_cypher.enums import JobState, JobType, QueueName


def _render_value(value: object) -> Markup:
    if isinstance(value, StrEnum):
        return _format_string_literal(value)
    if isinstance(value, Markup | int):  # a macro's output, or a number
        return Markup(str(value))
    name = _validate_name(str(value))
    is_plain = re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)
    return Markup(name if is_plain else "`" + name.replace("`", "``") + "`")


def _format_string_literal(value: str) -> Markup:
    return Markup("'" + _validate_name(value).replace("\\", "\\\\").replace("'", "\\'") + "'")


def _validate_name(name: str) -> str:
    # Cypher decodes \uXXXX before it parses, so such a name could close its own quotes.
    if not name or re.search(r"\\u|[\x00-\x1f]", name, re.IGNORECASE):
        raise InputError(
            f"Cypher cannot hold the name {name!r} safely: it is empty, or has a control "
            "character or a backslash before a u. Rename it, or leave it out."
        )
    return name


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__, "."),
    undefined=jinja2.StrictUndefined,
    finalize=_render_value,
    autoescape=True,  # marks what macros return, so that it is not quoted again
    line_statement_prefix="%",
    line_comment_prefix="//",
    auto_reload=False,
)
_TEMPLATES.filters["text"] = _format_string_literal
_TEMPLATES.globals.update(JobState=JobState, JobType=JobType, QueueName=QueueName)


@lru_cache(maxsize=512)
def cypher(file: str, /, **names: Hashable) -> str:
    """Return the statement in `file`.cypher, rendered with `names` and without its comments.

    Raises:
        InputError: If a name cannot be quoted safely.
    """
    text = _TEMPLATES.get_template(f"{file}.cypher").render(names)
    return "\n".join(line for line in text.splitlines() if line.strip())
