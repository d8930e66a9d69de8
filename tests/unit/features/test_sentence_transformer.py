"""The sentence-transformer encoder and its model cache, on a stub model.

tests/integration/features runs real models.
"""

import errno
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hopvec.definition import Feature
from hopvec.errors import InputError, UnavailableError
from hopvec.features import text_model
from hopvec.features.pipeline import FeatureEncoder
from tests.unit.features.support import ColumnEncoder, make_definition


class StubTransformer:
    """Encodes a text as its counts of a, b and c, and records the calls to load and to encode."""

    def __init__(self):
        self.prompts = {"query": "", "document": ""}
        self.default_prompt_name = None
        self.head_revision = "commit1"
        self.load_error = None
        self.requested_revisions = []
        self.encoded_texts = []
        self.requested_prompts = set()

    def load(self, name, revision, device):
        self.requested_revisions.append(revision)
        if self.load_error:
            raise self.load_error
        self.model_card_data = SimpleNamespace(base_model_revision=revision or self.head_revision)
        return self

    def float(self):
        return self

    def encode(self, texts, prompt, **options):
        self.encoded_texts += texts
        self.requested_prompts.add(prompt)
        texts = [(prompt or "") + text for text in texts]
        return np.array([[text.count(letter) for letter in "abc"] for text in texts], np.float32)


@pytest.fixture
def transformer(monkeypatch):
    transformer = StubTransformer()
    # `setattr` would read the old value, and so resolve the lazy import.
    monkeypatch.setitem(vars(text_model), "SentenceTransformer", transformer.load)
    monkeypatch.setattr(text_model, "find_spec", lambda name: object())
    yield transformer
    text_model.clear_text_models()


@pytest.fixture
def hub_errors():
    return pytest.importorskip("huggingface_hub.errors")


def get_stored_encoder(config):
    (block,) = config["blocks"]
    return block["codec"]


def load_column(config, arrays):
    """Load a saved encoder as a new process would."""
    text_model.clear_text_models()
    definition = make_definition(Feature("value", "text", model="stub"))
    return ColumnEncoder(FeatureEncoder.load(definition, config, arrays))


def test_distinct_texts_are_encoded_once(transformer):
    column = ColumnEncoder.fit("text", ["a", "b", "a"], model="stub")
    column("b", "c", None, "c")
    assert transformer.encoded_texts[1:] == ["a", "b", "c"]
    assert transformer.requested_revisions == [None]


def test_full_cache_evicts_oldest_vector(transformer):
    model = text_model.TextModel("stub", transformer.load("stub", None, "cpu"), 2 * 3 * 4)
    model.embed_texts(["a", "b", "c"], "")
    transformer.encoded_texts.clear()
    assert np.argmax(model.embed_texts(["a", "b", "c"], ""), axis=1).tolist() == [0, 1, 2]
    assert transformer.encoded_texts == ["a"]


def test_cache_separates_prompts(transformer):
    model = text_model.load_text_model("stub")
    assert model.embed_texts(["a"], "b")[0].tolist() == [1, 1, 0]
    assert model.embed_texts(["a"], "c")[0].tolist() == [1, 0, 1]


def test_replaced_model_is_rejected(transformer):
    column = ColumnEncoder.fit("text", ["a", "b"], model="stub")
    text_model.clear_text_models()
    transformer.encode = lambda texts, **options: np.ones((len(texts), 3))
    with pytest.raises(InputError, match="not the one that this version was trained with"):
        column("a")


@pytest.mark.parametrize(
    ("name", "prompts", "default_prompt_name", "configured_prompt", "expected_prompt"),
    [
        ("stub", {"query": "q: "}, None, None, ""),
        ("stub", {"query": "q: ", "document": "d: "}, None, None, "d: "),
        ("stub", {"passage": "p: "}, None, None, "p: "),
        ("stub", {"document": "d: ", "sts": "s: "}, "sts", None, "s: "),
        ("stub", {"document": "d: "}, None, "mine: ", "mine: "),
        ("intfloat/e5-small-v2", {}, None, None, "query: "),
        ("intfloat/e5-small-v2", {}, None, "", ""),
        ("intfloat/multilingual-e5-large", {}, None, None, "query: "),
        ("intfloat/multilingual-e5-large-instruct", {}, None, None, ""),
    ],
)
def test_prompt_is_selected_stored_and_applied(
    transformer, name, prompts, default_prompt_name, configured_prompt, expected_prompt
):
    transformer.prompts |= prompts
    transformer.default_prompt_name = default_prompt_name
    column = ColumnEncoder.fit("text", ["a", "b"], model=name, prompt=configured_prompt)
    config, arrays = column.encoder.save()
    assert get_stored_encoder(config)["prompt"] == expected_prompt
    transformer.prompts = {"document": "changed: "}
    load_column(config, arrays)("c")
    assert transformer.requested_prompts == {expected_prompt}


def test_prompt_without_model_is_rejected():
    with pytest.raises(InputError, match="has a prompt but no model"):
        Feature("value", "text", prompt="query: ")


def test_stored_revision_is_loaded_after_head_moves(transformer):
    column = ColumnEncoder.fit("text", ["a", "b"], model="stub")
    expected_rows = column("a", "c")
    transformer.head_revision = "commit2"
    assert_array_equal(load_column(*column.encoder.save())("a", "c"), expected_rows)
    assert transformer.requested_revisions == [None, "commit1"]


def test_directory_has_no_revision(transformer, tmp_path):
    config, _ = ColumnEncoder.fit("text", ["a", "b"], model=str(tmp_path)).encoder.save()
    assert "revision" not in get_stored_encoder(config)


def test_format_1_encoder_uses_no_prompt_or_revision(transformer):
    column = ColumnEncoder.fit("text", ["a", "b"], model="stub")
    expected_rows = column("a", "c")
    config, arrays = column.encoder.save()
    del get_stored_encoder(config)["prompt"], get_stored_encoder(config)["revision"]
    transformer.prompts["document"] = "abc: "
    transformer.requested_prompts.clear()
    assert_array_equal(load_column(config, arrays)("a", "c"), expected_rows)
    assert transformer.requested_prompts == {None}
    assert transformer.requested_revisions == [None, None]


def test_missing_extra_error_names_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match=r"pip install 'hopvec\[text\]'"):
        ColumnEncoder.fit("text", ["a"], model="stub")


def wrap_error(cause):
    """Return a generic OSError that wraps `cause`, as transformers raises."""
    error = OSError("Cannot load the model.\nSee the documentation.")
    error.__cause__ = cause
    return error


@pytest.mark.usefixtures("hub_errors")
@pytest.mark.parametrize(
    ("cause", "expected_type"),
    [
        (ConnectionResetError(), UnavailableError),
        (TimeoutError(), UnavailableError),
        (OSError(errno.ENOSPC, "No space left on device"), UnavailableError),
        (OSError(errno.EIO, "Input/output error"), UnavailableError),
        (FileNotFoundError(errno.ENOENT, "No such file or directory"), InputError),
        (ValueError("Unrecognized model"), InputError),
        (None, InputError),
    ],
)
def test_load_error_is_classified_by_cause(transformer, cause, expected_type):
    transformer.load_error = wrap_error(cause)
    with pytest.raises(expected_type, match=r"'stub'.*\(OSError: Cannot load the model\.\)"):
        text_model.load_text_model("stub")
    transformer.load_error = None
    assert text_model.load_text_model("stub").revision == "commit1"


@pytest.mark.parametrize(
    ("status", "expected_type"),
    [(401, InputError), (404, InputError), (429, UnavailableError), (503, UnavailableError)],
)
def test_hub_error_is_classified_by_status(transformer, hub_errors, status, expected_type):
    response = SimpleNamespace(status_code=status, headers={}, request=None)
    cache_miss = hub_errors.LocalEntryNotFoundError("The file is not in the cache.")
    cache_miss.__cause__ = hub_errors.HfHubHTTPError("The request failed.", response=response)
    transformer.load_error = wrap_error(cache_miss)
    with pytest.raises(expected_type):
        text_model.load_text_model("stub")
