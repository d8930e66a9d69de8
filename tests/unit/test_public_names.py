"""The commands, flags and Python names of release 0.3.0 still exist. Later releases may add more.

tests/integration/test_stored_names.py pins the names that only a server can show.
"""

import dataclasses
import inspect
import shlex
import tomllib
import typing

import click
import msgspec
import pytest
from click.testing import CliRunner

import hopvec
from hopvec import Client, errors
from hopvec.api import Neighbour, VersionInfo
from hopvec.definition_toml import format_toml, read_toml
from hopvec.settings import Settings
from hopvec.train_options import METHODS, TrainOptions
from hopvec_cli.main import main

CONNECTION_FLAGS = (
    "--uri --neo4j-uri --username --neo4j-username --password --neo4j-password "
    "--database --neo4j-database --redis-url"
)
LOCAL_COMMAND_FLAGS = {
    "demo": "",
    "local up": "--dir --neo4j",
    "local env": "--dir --neo4j",
    "local down": "--dir --neo4j",
}
DATABASE_COMMAND_FLAGS = {
    "create": "--label --context --key --feature --identity --relationship --directed --weight "
    "--no-trigger --config --json",
    "train": "--method --dim --samples --seed --target --steps --rate --from --distributed "
    "--device --json",
    "evaluate": "--target --against --device --json",
    "backfill": "--distributed --no-index --device --json",
    "worker": "--device --once --scan-every --metrics-port --metrics-host --json",
    "similar": "-k --label --among --where --json",
    "map": "--out --sample --property --json",
    "export": "--out --json",
    "status": "--max-lag --json",
    "doctor": "--device --json",
    "verify": "--sample --repair --device --json",
    "retry": "--discard",
    "show": "--json",
    "versions": "--json",
    "activate": "",
    "retire": "",
    "export-model": "--out",
    "import-model": "--no-trigger",
    "drop": "--dry-run --yes -y --json",
}
# Every distinct command line in the README and the docs of 0.3.0.
DOCUMENTED_COMMANDS = [
    "activate airports@2",
    "backfill airports",
    "backfill airports@2",
    "create airports --config airports.toml",
    "create airports --label Airport",
    "create shop --label Customer --label Product --context Order --identity Product "
    "--key Customer.email --key Product.sku --directed FOLLOWS --weight CONTAINS.quantity",
    "demo",
    "doctor",
    "drop airports --dry-run",
    "drop airports --yes",
    "evaluate airports@2 --target region --against 1",
    "export airports --out airports.parquet",
    "export-model airports@2 --out airports.safetensors",
    "import-model airports airports.safetensors",
    "local down",
    "local env",
    "local up",
    "local up --neo4j 5.26",
    "local up --neo4j 2026.08",
    "map airports --out map.html",
    "map airports --property country --property city",
    "retire airports@1",
    "retry airports",
    "retry airports --discard",
    "show airports",
    "similar airports AUS",
    "similar airports AUS --where country=US",
    "similar airports AUS -k 3 --where country=MX",
    "status",
    "status airports --max-lag 60s",
    "train airports",
    "train airports --json",
    "train airports --seed 1",
    "verify airports",
    "verify airports --repair",
    "versions airports",
    "worker",
    "worker --json",
    "worker --once",
]
# The parameters of each method. Those after `*` were keyword-only, and `=` marks a default.
CLIENT_PARAMETERS = {
    "__init__": "driver= * database= settings= device= progress=",
    "__enter__": "",
    "close": "",
    "names": "",
    "create": "name labels= * context= keys= features= identity= relationships= directed= "
    "weights= trigger= config=",
    "definition": "name",
    "train": "name * distributed= method= dim= fanouts= seed= target= steps= rate= start=",
    "evaluate": "name version= * target= against=",
    "export_model": "name path version=",
    "import_model": "name path * trigger=",
    "backfill": "name version= * index= distributed=",
    "similar": "name key k= * label= among= where=",
    "embed": "name key properties= neighbours= * label= version=",
    "export": "name path version=",
    "map": "name path version= * sample= properties=",
    "to_pyg": "name version=",
    "doctor": "",
    "statements": "name",
    "status": "name max_lag=",
    "wait_until_fresh": "name timeout=",
    "verify": "name version= * sample= repair=",
    "retry": "name * discard=",
    "activate": "name version=",
    "retire": "name version",
    "footprint": "name",
    "drop": "name",
    "versions": "name",
}
# The attributes of each method's result, or of its elements. A dot descends into an attribute.
RESULT_FIELDS = {
    "create": "definition outcome notes",
    "definition": "name labels relationships other_relationships trigger",
    "definition.labels": "name key context identity features",
    "definition.labels.features": "property type on weight model format why",
    "definition.relationships": "type directed weight usual_weight",
    "train": "version state dim trained_at report",
    "versions": "version state dim trained_at report",
    "evaluate": "version scores target reads_target against agreement compared examples",
    "evaluate.examples": "key nearest",
    "import_model": "version definition",
    "backfill": "version nodes written set_aside active seconds",
    "similar": "label key score",
    "export": "path version dim nodes missing",
    "map": "path version nodes total properties withheld",
    "doctor": "name state message",
    "status": "name active trigger queued running lag failed reasons versions workers faults",
    "status.versions": "version state property dim index nodes embedded keyless set_aside "
    "problems stored_bytes",
    "status.workers": "id host device",
    "verify": "version checked wrong examples repaired waiting",
    "footprint": "trigger jobs models indexes properties",
}
EXIT_CODES = {
    "HopvecError": 1,
    "InputError": 2,
    "NotFoundError": 3,
    "NotReadyError": 4,
    "ServerError": 5,
    "UnavailableError": 5,
    "TrainingError": 6,
}
SETTINGS_VARIABLES = {
    "uri": "NEO4J_URI",
    "username": "NEO4J_USERNAME",
    "password": "NEO4J_PASSWORD",
    "database": "NEO4J_DATABASE",
    "redis_url": "HOPVEC_REDIS_URL",
}
DEFINITION_TOML = """
name = "shop"
other_relationships = false
trigger = false

[[labels]]
name = "Product"
key = "sku"
context = false
identity = true

[[labels.features]]
property = "description"
type = "text"
on = false
weight = 2.0
model = "sentence-transformers/all-MiniLM-L6-v2"
why = "free text"

[[labels.features]]
property = "opened"
type = "date"
on = true
weight = 1.0
format = "%d/%m/%Y"
why = ""

[[relationships]]
type = "CONTAINS"
directed = true
weight = "quantity"
usual_weight = 3.0
"""


def find_command(words):
    """Return the command that the first of `words` name, and the remaining words."""
    command = main
    while isinstance(command, click.Group):
        name, *words = words
        command = command.get_command(click.Context(command), name)
        assert command, f"there is no command {name!r}"
    return command, words


def get_element_type(annotation):
    return (typing.get_args(annotation) or [annotation])[0]


def list_field_names(record_type):
    if dataclasses.is_dataclass(record_type):
        return [field.name for field in dataclasses.fields(record_type)]
    return list(record_type.__struct_fields__)


@pytest.mark.parametrize("name", LOCAL_COMMAND_FLAGS | DATABASE_COMMAND_FLAGS)
def test_command_keeps_flags(name):
    command, _ = find_command(name.split())
    expected_flags = LOCAL_COMMAND_FLAGS.get(name)
    if expected_flags is None:
        expected_flags = f"{DATABASE_COMMAND_FLAGS[name]} {CONNECTION_FLAGS}"
    flags = {flag for option in command.params for flag in option.opts + option.secondary_opts}
    assert flags >= set(expected_flags.split())


@pytest.mark.parametrize("command_line", DOCUMENTED_COMMANDS)
def test_documented_command_parses(command_line):
    command, arguments = find_command(shlex.split(command_line))
    command.make_context(command.name, arguments)


def test_train_keeps_methods():
    expected_methods = {"auto", "untrained", "dgi", "dgi-large", "dgi-many"}
    expected_methods |= {f"sage-{name}" for name in ("mean", "gcn", "maxpool", "meanpool", "lstm")}
    assert set(METHODS) >= expected_methods
    for method in expected_methods:
        command, arguments = find_command(["train", "airports", "--method", method])
        command.make_context("train", arguments)


@pytest.mark.parametrize(("class_name", "expected_code"), EXIT_CODES.items())
def test_error_class_keeps_exit_code(class_name, expected_code, monkeypatch, tmp_path):
    error_class = getattr(errors, class_name)
    assert issubclass(error_class, hopvec.HopvecError)

    def raise_error(*_, **__):
        raise error_class("message")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Client, "__init__", raise_error)
    result = CliRunner().invoke(main, ["versions", "airports"], catch_exceptions=False)
    assert (result.exit_code, result.stderr) == (expected_code, "Error: message\n")


def test_unavailable_error_is_server_error():
    assert issubclass(errors.UnavailableError, errors.ServerError)


@pytest.mark.parametrize(("arguments", "expected_code"), [("--help", 0), ("status --unknown", 2)])
def test_usage_keeps_exit_code(arguments, expected_code):
    assert CliRunner().invoke(main, arguments).exit_code == expected_code


@pytest.mark.parametrize("method_name", CLIENT_PARAMETERS)
def test_client_method_keeps_parameters(method_name):
    positional, _, keyword_only = CLIENT_PARAMETERS[method_name].partition("*")
    positional_names = positional.replace("=", "").split()
    all_names = positional_names + keyword_only.replace("=", "").split()
    required_names = [name for name in positional.split() if not name.endswith("=")]
    signature = inspect.signature(getattr(Client, method_name))
    bound = signature.bind("self", *positional_names)
    assert list(bound.arguments) == ["self", *positional_names]
    signature.bind("self", **dict.fromkeys(all_names))
    signature.bind("self", *required_names)


def test_train_options_keep_stored_keys():
    stored = {"method": "auto", "dim": 8, "fanouts": [3, 2], "seed": 1, "target": "region"}
    stored |= {"steps": 5, "rate": 0.1, "start": None}
    encoded = msgspec.json.encode(TrainOptions(**stored | {"fanouts": (3, 2)}))
    assert msgspec.json.decode(encoded).items() >= stored.items()


@pytest.mark.parametrize("path", RESULT_FIELDS)
def test_result_keeps_fields(path):
    method_name, *attribute_names = path.split(".")
    record_type = get_element_type(typing.get_type_hints(getattr(Client, method_name))["return"])
    for attribute_name in attribute_names:
        record_type = get_element_type(typing.get_type_hints(record_type)[attribute_name])
    assert set(list_field_names(record_type)) >= set(RESULT_FIELDS[path].split())


@pytest.mark.parametrize(
    ("record_type", "expected_names"),
    [
        (Neighbour, ["key", "type", "label", "incoming", "properties"]),
        (VersionInfo, ["version", "state", "dim", "trained_at", "report"]),
        (Settings, list(SETTINGS_VARIABLES)),
    ],
)
def test_constructor_keeps_field_order(record_type, expected_names):
    assert list_field_names(record_type)[: len(expected_names)] == expected_names


def test_documented_constructor_calls_work():
    assert Neighbour("DFW", type="ROUTE", incoming=True).key == Neighbour("DFW").key
    assert Settings(uri="bolt://example.invalid", password="secret").username == "neo4j"


def test_settings_keep_variables(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, variable in SETTINGS_VARIABLES.items():
        monkeypatch.setenv(variable, f"value of {name}")
    settings = Settings.load()
    assert all(getattr(settings, name) == f"value of {name}" for name in SETTINGS_VARIABLES)


def test_definition_keeps_toml_keys(tmp_path):
    def assert_contains(actual, expected):
        for key, expected_value in expected.items():
            if isinstance(expected_value, list):
                for tables in zip(actual[key], expected_value, strict=True):
                    assert_contains(*tables)
            else:
                assert actual[key] == expected_value, key

    path = tmp_path / "shop.toml"
    path.write_text(DEFINITION_TOML)
    printed = format_toml(read_toml(path, "shop"))
    assert_contains(tomllib.loads(printed), tomllib.loads(DEFINITION_TOML))
