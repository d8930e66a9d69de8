"""Translate the Python parameters that library messages name into the CLI's flags.

A message refers to a parameter in backticks: as `dim=`, as a switch such as `trigger=False`, or
with a value such as `device='cpu'`.
"""

import re

# The flag or argument of each parameter that takes a value.
_OPTIONS = {
    "against": "--against",
    "among": "--among",
    "concurrency": "--concurrency",
    "config": "--config",
    "context": "--context",
    "database": "--database",
    "device": "--device",
    "dim": "--dim",
    "directed": "--directed",
    "directory": "--dir",
    "fanouts": "--samples",
    "features": "--feature",
    "identity": "--identity",
    "k": "-k",
    "key": "KEY",
    "keys": "--key",
    "label": "--label",
    "labels": "--label",
    "max_lag": "--max-lag",
    "method": "--method",
    "name": "NAME",
    "path": "--out",
    "properties": "--property",
    "queues": "--queues",
    "rate": "--rate",
    "relationships": "--relationship",
    "release": "--neo4j",
    "sample": "--sample",
    "scan_every": "--scan-every",
    "seed": "--seed",
    "start": "--from",
    "steps": "--steps",
    "target": "--target",
    "version": "@VERSION",
    "weights": "--weight",
    "where": "--where",
}
# The flag of each boolean parameter, and the value that the flag selects.
_SWITCHES = {
    "all_properties": ("--all-properties", "True"),
    "discard": ("--discard", "True"),
    "distributed": ("--distributed", "True"),
    "if_drifted": ("--if-drifted", "True"),
    "similarity": ("--similarity", "True"),
    "index": ("--no-index", "False"),
    "once": ("--once", "True"),
    "repair": ("--repair", "True"),
    "trigger": ("--no-trigger", "False"),
}
_TOKEN = re.compile(
    r"""
    `(?P<parameter>[a-z_]+)=(?P<value>[^`]*)`
    # Messages quote users' values with repr(). Consuming those protects their contents.
    | (?<!\w) (?P<quote>['"]) (?: \\. | (?!(?P=quote)) [^\\] )* (?P=quote) (?!\w)
    """,
    re.VERBOSE,
)


def translate_parameters(message: str) -> str:
    """Return `message` with `dim=` as --dim, `trigger=False` as --no-trigger, and so on.

    Quoted values, and parameters that the CLI does not expose, are left unchanged.
    """
    return _TOKEN.sub(_translate_token, message)


def _translate_token(match: re.Match[str]) -> str:
    parameter, value = match["parameter"], match["value"]
    if parameter in _SWITCHES:
        flag, selected_value = _SWITCHES[parameter]
        return flag if value in ("", selected_value) else f"no {flag}"
    if parameter in _OPTIONS:
        return f"{_OPTIONS[parameter]} {value.strip('\'"')}".rstrip()
    return match[0]
