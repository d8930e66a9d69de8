"""Translation of parameter references into flags, and the output that it applies to."""

import inspect
import json
from annotationlib import Format
from types import SimpleNamespace

import click
import pytest
from click.testing import CliRunner

from hopvec.api import Client
from hopvec.errors import InputError
from hopvec.operations.doctor import Check
from hopvec.train_options import TrainOptions
from hopvec_cli.flags import translate_parameters
from hopvec_cli.main import main
from hopvec_cli.output import print_message

LIBRARY_MESSAGE = "Pass `discard=True`."
CLI_MESSAGE = "Pass --discard."


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("`fanouts=` has 7 layers.", "--samples has 7 layers."),
        ("`start=` keeps the version's `dim=`.", "--from keeps the version's --dim."),
        ("`k=` and `max_lag=`", "-k and --max-lag"),
        ("Omit `distributed=True`.", "Omit --distributed."),
        ("Pass `trigger=False`.", "Pass --no-trigger."),
        ("It is set by `trigger=`.", "It is set by --no-trigger."),
        ("Use `trigger=True`.", "Use no --no-trigger."),
        ("Use `device='cpu'`.", "Use --device cpu."),
        ('Use `method="untrained"` or `dim=8`.', "Use --method untrained or --dim 8."),
        (
            "The nodes' `keys=` lack 'a', so set `keys=`.",
            "The nodes' --key lack 'a', so set --key.",
        ),
    ],
)
def test_parameter_references_become_flags(message, expected):
    assert translate_parameters(message) == expected


@pytest.mark.parametrize(
    "message",
    [
        "Run `hopvec retry w`.",
        "Set `apoc.trigger.enabled=true`, or write `country=US`.",
        "Increase `timeout=`.",  # only the Python interface has it
        "dim=8",
        f"No node has this property: {'`dim=`'!r}.",
        f"No node has the key {"it's `dim=`"!r}.",
        f"No node has the key {'\'a\' "b" `dim=`'!r}.",
    ],
)
def test_other_text_and_quoted_values_are_unchanged(message):
    assert translate_parameters(message) == message


def test_library_parameters_translate_to_flags_of_their_commands():
    context, checked_flags = click.Context(main), set()
    for name in main.list_commands(context):
        if not (method := getattr(Client, name.replace("-", "_"), None)):
            continue
        signature = inspect.signature(method, annotation_format=Format.STRING)  # imports nothing
        parameter_names = {*signature.parameters, *TrainOptions.__struct_fields__}
        for option in main.get_command(context, name).params:
            if isinstance(option, click.Option) and option.name in parameter_names:
                assert translate_parameters(f"`{option.name}=`") in option.opts, (name, option.name)
                checked_flags.update(option.opts)
    assert checked_flags >= {"--samples", "--from", "--label", "--discard", "-k"}


def invoke_with_stub(monkeypatch, method_name, method, arguments):
    """Run a command with the client's method `method_name` replaced, so that no server is used."""
    monkeypatch.setattr(Client, method_name, method)
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_error_is_translated(monkeypatch):
    def raise_error(*_, **__):
        raise InputError(LIBRARY_MESSAGE)

    result = invoke_with_stub(monkeypatch, "retry", raise_error, ["retry", "w"])
    assert (result.exit_code, result.stderr) == (2, f"Error: {CLI_MESSAGE}\n")


def test_note_is_translated(capsys):
    print_message(LIBRARY_MESSAGE)
    assert capsys.readouterr().err == f"{CLI_MESSAGE}\n"


def test_status_fault_is_translated(monkeypatch):
    status = SimpleNamespace(
        name="w",
        trigger="off",
        faults=[LIBRARY_MESSAGE],
        **dict.fromkeys(["queued", "running", "failed"], 0),
        **dict.fromkeys(["versions", "workers", "waiting_for", "notices"], ()),
        new_link_score=None,
    )
    result = invoke_with_stub(monkeypatch, "status", lambda *_: status, ["status", "w"])
    assert result.stdout.splitlines()[-1].split(maxsplit=1) == ["FAULT", CLI_MESSAGE]


def test_doctor_message_is_translated_except_in_json(monkeypatch):
    def get_checks(_):
        return [Check("device", "failed", LIBRARY_MESSAGE)]

    result = invoke_with_stub(monkeypatch, "doctor", get_checks, ["doctor"])
    assert result.stdout == f"FAILED  device  {CLI_MESSAGE}\n"
    result = invoke_with_stub(monkeypatch, "doctor", get_checks, ["doctor", "--json"])
    assert json.loads(result.stdout)[0]["message"] == LIBRARY_MESSAGE


def test_search_hit_is_not_translated(monkeypatch):
    hits = [SimpleNamespace(label="U", key="`dim=`", score=1.0)]
    arguments = ["similar", "w", "k"]
    result = invoke_with_stub(monkeypatch, "similar", lambda *_, **__: hits, arguments)
    assert "`dim=`" in result.stdout
