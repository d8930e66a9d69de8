"""Load sentence-transformers models, and cache them and their vectors for the whole process."""

import errno
import re
from collections.abc import Sequence
from http import HTTPStatus
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from cachetools import LRUCache
from xxhash import xxh3_128_digest
lazy from huggingface_hub import errors as hub_errors
lazy from sentence_transformers import SentenceTransformer

from hopvec.errors import InputError, UnavailableError
from hopvec.features.text import TEXT_PREFIX_LENGTH
from hopvec.graph.arrays import Float32Array

VECTOR_CACHE_BYTES = 256 << 20

_FINGERPRINT_TEXT = "The same sentence gives the same vector."  # artifacts store its vector
_DOCUMENT_PROMPT_NAMES = "document", "passage", "corpus"
# E5 models need a prefix but do not declare it. Their model card prescribes this one for features.
_E5_NAME_PATTERN = re.compile(r"\be5-(?:small|base|large)\b(?!.*instruct)", re.IGNORECASE)
_E5_PROMPT = "query: "
_TRANSIENT_CLIENT_STATUSES = HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS
_PATH_ERRNOS = errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG


class TextModel:
    """A loaded model with an LRU cache of its vectors. Thread-safe.

    Attributes:
        revision: The commit on the Hugging Face Hub that was loaded, or None for a directory.
        default_prompt: The prefix that the model needs before a node's text. It can be empty.
    """

    def __init__(self, name: str, transformer: Any, cache_bytes: int = VECTOR_CACHE_BYTES) -> None:
        self.revision: str | None = (
            None if Path(name).is_dir() else transformer.model_card_data.base_model_revision
        )
        self.default_prompt = _select_prompt(name, transformer)
        self._transformer = transformer
        self._lock = Lock()
        self._fingerprints: dict[str | None, Float32Array] = {}
        self._vector_cache: LRUCache[tuple[str | None, bytes], Float32Array] = LRUCache(
            cache_bytes, lambda vector: vector.nbytes
        )

    def get_fingerprint(self, prompt: str | None) -> Float32Array:
        """Return the vector of a fixed sentence under `prompt`."""
        if prompt not in self._fingerprints:
            (self._fingerprints[prompt],) = self.embed_texts([_FINGERPRINT_TEXT], prompt)
        return self._fingerprints[prompt]

    def embed_texts(self, texts: Sequence[str], prompt: str | None) -> list[Float32Array]:
        """Return a unit vector for each text. The model runs once for each text not in the cache.

        Args:
            prompt: The prefix of each text. None leaves the choice to sentence-transformers.
        """
        prefixes = [text[:TEXT_PREFIX_LENGTH] for text in texts]
        keys = [(prompt, xxh3_128_digest(prefix.encode())) for prefix in prefixes]
        with self._lock:
            vectors = {key: self._vector_cache[key] for key in keys if key in self._vector_cache}
            uncached_texts = {
                key: prefix
                for key, prefix in zip(keys, prefixes, strict=True)
                if key not in vectors
            }
            new_vectors = self._transformer.encode(
                list(uncached_texts.values()),
                prompt=prompt,
                normalize_embeddings=True,
                show_progress_bar=False,
            )
            for key, vector in zip(uncached_texts, new_vectors, strict=True):
                vectors[key] = self._vector_cache[key] = np.array(vector, np.float32)
        return [vectors[key] for key in keys]


_loaded_models: dict[tuple[str, str | None], TextModel] = {}


def load_text_model(name: str, revision: str | None = None) -> TextModel:
    """Return the model, which is loaded once for each process. A failure is not cached.

    Args:
        name: A model on the Hugging Face Hub, or a directory.
        revision: A commit on the Hub. None means the head of the main branch.

    Raises:
        InputError: If the `text` extra is not installed, or `name` and `revision` denote no model.
        UnavailableError: If the network, the Hub or the disk failed, so a retry may succeed.
    """
    if (name, revision) not in _loaded_models:
        model = TextModel(name, _load_transformer(name, revision))
        # An encoder that was fitted with no revision then asks for the resolved one.
        _loaded_models[name, revision] = _loaded_models.setdefault((name, model.revision), model)
    return _loaded_models[name, revision]


def clear_text_models() -> None:
    """Release all loaded models and their cached vectors."""
    _loaded_models.clear()


def _select_prompt(name: str, transformer: Any) -> str:
    """Return the model's declared default prompt, else its document prompt, else its family's."""
    for prompt_name in (transformer.default_prompt_name, *_DOCUMENT_PROMPT_NAMES):
        if prompt := transformer.prompts.get(prompt_name):
            return str(prompt)
    return _E5_PROMPT if _E5_NAME_PATTERN.search(name) else ""


def _load_transformer(name: str, revision: str | None) -> Any:
    if find_spec("sentence_transformers") is None:
        raise InputError(
            f"The text model {name!r} needs the text extra. Run: pip install 'hopvec[text]'"
        )
    try:
        # In half precision, a text's vector would depend on the other texts in its batch.
        return SentenceTransformer(name, revision=revision, device="cpu").float()
    except Exception as error:  # the HTTP client's and the file parsers' errors have no common base
        subject = f"The text model {name!r}" + (f" at revision {revision}" if revision else "")
        reason = " ".join([f"{type(error).__name__}:", *str(error).strip().splitlines()[:1]])
        if _is_transient_error(error):
            raise UnavailableError(
                f"{subject} could not be downloaded or read ({reason}). Check the connection to "
                "the Hugging Face Hub and the disk of its cache, and try again."
            ) from error
        raise InputError(
            f"{subject} could not be loaded ({reason}). Give the name of a model on the Hugging "
            "Face Hub, or a directory that every worker has."
        ) from error


def _is_transient_error(error: BaseException) -> bool:
    """Return whether a network, server, disk or memory failure caused `error`."""
    causes = _list_causes(error)
    for cause in causes:
        if isinstance(cause, hub_errors.HfHubHTTPError):
            status = cause.response.status_code
            return (
                status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _TRANSIENT_CLIENT_STATUSES
            )
    transient_types = (
        ConnectionError,
        MemoryError,
        TimeoutError,
        hub_errors.HTTPError,  # type: ignore[attr-defined, unused-ignore]  # of its HTTP client
        hub_errors.LocalEntryNotFoundError,  # the Hub is unreachable, and the file is not cached
        hub_errors.XetDownloadError,
    )
    return any(
        isinstance(cause, transient_types)
        or (isinstance(cause, OSError) and cause.errno not in (None, *_PATH_ERRNOS))
        for cause in causes
    )


def _list_causes(error: BaseException) -> list[BaseException]:
    """Return `error` and the exceptions that it wraps, outermost first."""
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    return causes
