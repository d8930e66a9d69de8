"""The safetensors file that holds a model, and its checksum. Needs no torch.

The array `header` is JSON, and the other arrays are statistics and weights. From format 2, the
safetensors metadata holds the SHA-256 of the whole file, computed with the digest's own 64 digits
set to "0". It therefore covers the header and every array's name, dtype, shape and bytes.
"""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from hopvec.errors import InputError
from hopvec.inference.zero_runs import find_zeroed_array
from hopvec.utils.validation import check_format

FORMAT = 2

# What the parsers raise for malformed input.
PARSE_ERRORS = (
    SafetensorError,
    msgspec.DecodeError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
)

_DIGEST_PATTERN = re.compile(rb'"sha256"\s*:\s*"([0-9a-f]{64})"')
_DIGEST_PLACEHOLDER = "0" * 64
_LENGTH_PREFIX_SIZE = 8  # bytes, before the safetensors index


def pack_artifact(header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """Serialize `header` and `arrays` in the current format, with a checksum."""
    header_json = msgspec.json.encode({**header, "format": FORMAT})
    data = safetensors.numpy.save(
        {**arrays, "header": np.frombuffer(header_json, np.uint8)},
        metadata={"sha256": _DIGEST_PLACEHOLDER},
    )
    digest = hashlib.sha256(data).hexdigest()
    return data.replace(_DIGEST_PLACEHOLDER.encode(), digest.encode(), 1)


def unpack_artifact(data: bytes, source: str) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Verify `data`, and return its header and its other arrays.

    Args:
        data: An artifact in any released format.
        source: The file or version that `data` came from, as the subject of error messages.

    Raises:
        InputError: If `data` is damaged, is not a model, or is in a later format.
    """
    index_end = _LENGTH_PREFIX_SIZE + int.from_bytes(data[:_LENGTH_PREFIX_SIZE], "little")
    digest_match = _DIGEST_PATTERN.search(data, _LENGTH_PREFIX_SIZE, min(index_end, len(data)))
    if digest_match and _compute_digest(data, digest_match.span(1)) != digest_match[1].decode():
        raise make_damage_error(source, "its SHA-256 checksum does not match its contents")
    try:
        arrays = safetensors.numpy.load(data)
        header = msgspec.json.decode(arrays.pop("header").tobytes(), type=dict[str, Any])
        check_format(source, header["format"], FORMAT)
        if not digest_match:
            # Format 1 has no metadata, so damage to both the digest and `format` is still noticed.
            index = msgspec.json.decode(data[_LENGTH_PREFIX_SIZE:index_end])
            if header["format"] != 1 or "__metadata__" in index:
                raise make_damage_error(source, "its checksum is missing")
            _check_format_1_arrays(header, arrays, source)
    except PARSE_ERRORS as error:
        raise make_damage_error(source, "it cannot be parsed as a hopvec model") from error
    return header, arrays


def make_damage_error(source: str, reason: str) -> InputError:
    """Return the error for an artifact from `source` that is unusable because of `reason`."""
    return InputError(
        f"{source} is damaged: {reason}. Import an intact copy from `hopvec export-model`, or "
        "train a new version."
    )


def _compute_digest(data: bytes, digest_span: tuple[int, int]) -> str:
    start, end = digest_span
    digest = hashlib.sha256(data[:start] + _DIGEST_PLACEHOLDER.encode())
    digest.update(memoryview(data)[end:])
    return digest.hexdigest()


def _check_format_1_arrays(
    header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]], source: str
) -> None:
    """Raise `InputError` for values that training never produces. Format 1 has no checksum."""
    for name, array in arrays.items():
        if name.startswith("encoder/") and not np.isfinite(array).all():
            raise make_damage_error(source, f"the array {name!r} has values that are not finite")
    if zeroed_name := find_zeroed_array(header, arrays):
        raise make_damage_error(source, f"the array {zeroed_name!r} has a block of zeros")
