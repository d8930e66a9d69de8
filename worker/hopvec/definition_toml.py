"""Convert a definition to and from the TOML file that users edit."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import msgspec
import tomlkit
from tomlkit.exceptions import TOMLKitError

from hopvec.definition import Definition, Feature, FeatureType, Label, Relationship
from hopvec.errors import InputError
from hopvec.utils.validation import suggest_name

_MAX_FILE_MEBIBYTES = 4
_NESTED_TYPES: dict[str, type[msgspec.Struct]] = {
    "labels": Label,
    "features": Feature,
    "relationships": Relationship,
}


def format_toml(definition: Definition) -> str:
    """Return `definition` as TOML. Defaults are explicit, so the file shows what can be changed."""
    return tomlkit.dumps(_build_table(definition))


def read_toml(
    path: Path, name: str, add_types: Callable[[Definition], Definition] | None = None
) -> Definition:
    """Return the definition in the file at `path`, with `name` in place of the name in the file.

    Args:
        add_types: Applied to the definition if the file does not set `other_relationships`.

    Raises:
        InputError: If the file is unreadable, too large, not TOML, or not a valid definition.
    """
    table = _parse_file(path) | {"name": name}
    _check_spelling(path, table, Definition, "$")
    try:
        definition = msgspec.convert(table, Definition)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}. Compare it with what `hopvec show` prints.") from error
    return add_types(definition) if add_types and "other_relationships" not in table else definition


def _build_table(struct: msgspec.Struct) -> dict[str, Any]:
    fields = msgspec.structs.asdict(struct).items()
    scalars = {
        key: value for key, value in fields if key not in _NESTED_TYPES and value not in (None, ())
    }
    return scalars | {
        key: list(map(_build_table, value))
        for key, value in fields
        if key in _NESTED_TYPES and value
    }


def _parse_file(path: Path) -> dict[str, Any]:
    max_length = _MAX_FILE_MEBIBYTES << 20
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(max_length + 1)
        if len(text) > max_length:
            raise InputError(
                f"{path} is over the limit of {_MAX_FILE_MEBIBYTES} MiB. Check `config=`."
            )
        return tomlkit.loads(text).unwrap()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check `config=`.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except TOMLKitError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from error


def _check_spelling(
    path: Path, table: dict[str, Any], struct_type: type[msgspec.Struct], location: str
) -> None:
    """Reject an unknown key or feature type, and suggest the nearest valid one.

    msgspec rejects them too, but its errors expose the offending name only in their message.
    """
    known_keys, feature_types = struct_type.__struct_encode_fields__, get_args(FeatureType)
    for key, value in table.items():
        if key not in known_keys:
            suggestion = suggest_name(key, known_keys)
            raise InputError(f"{path}: Unknown key `{key}` at `{location}`. {suggestion}")
        is_feature_type = struct_type is Feature and key == "type" and isinstance(value, str)
        if is_feature_type and value not in feature_types:
            suggestion = suggest_name(value, feature_types)
            raise InputError(f"{path}: Unknown type {value!r} at `{location}`. {suggestion}")
        if key in _NESTED_TYPES and isinstance(value, list):
            for index, item in enumerate(value):
                if isinstance(item, dict):
                    _check_spelling(path, item, _NESTED_TYPES[key], f"{location}.{key}[{index}]")
