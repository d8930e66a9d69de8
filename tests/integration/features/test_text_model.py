"""Real sentence-transformers models, which are downloaded from the Hugging Face Hub."""

import re
from importlib.util import find_spec

import pytest
from numpy.testing import assert_allclose

from hopvec.errors import InputError, UnavailableError
from hopvec.features.encoders.sentence_transformer import SentenceTransformerEncoder
from hopvec.features.text_model import clear_text_models, load_text_model
from tests.unit.features.support import ColumnEncoder, compute_cosine

pytestmark = pytest.mark.skipif(
    not find_spec("sentence_transformers"), reason="the text extra is not installed"
)

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
E5 = "intfloat/e5-small-v2"


@pytest.fixture(autouse=True)
def release_text_models():
    yield
    clear_text_models()


def test_vectors_reflect_meaning_and_ignore_batch():
    texts = ["a young dog", "puppy", "interest rates rose", "the bank made loans dearer " * 9]
    column = ColumnEncoder.fit("text", texts, model=MINILM)
    x = column(*texts)
    assert compute_cosine(x[0], x[1]) > compute_cosine(x[0], x[2]) + 0.5
    clear_text_models()
    assert_allclose(column("puppy")[0], x[1], atol=1e-5)


def test_e5_encoder_stores_prompt_and_revision():
    encoder = SentenceTransformerEncoder.fit(E5)
    assert encoder.prompt == "query: "
    assert re.fullmatch("[0-9a-f]{40}", encoder.revision)
    prefixed, unprefixed = load_text_model(E5).embed_texts(["query: a puppy", "a puppy"], None)
    assert compute_cosine(prefixed, unprefixed) < 0.999
    assert_allclose(encoder.encode(["a puppy"]).x[0], prefixed, atol=1e-5)


@pytest.mark.parametrize("subdirectory", ["", "absent"])
def test_directory_without_model_raises_input_error(tmp_path, subdirectory):
    with pytest.raises(InputError, match="could not be loaded"):
        load_text_model(str(tmp_path / subdirectory))


def test_uncached_model_offline_raises_unavailable_error(monkeypatch, tmp_path):
    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(UnavailableError, match="could not be downloaded"):
        load_text_model(MINILM)
