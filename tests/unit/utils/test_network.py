"""URL redaction and TLS error translation."""

import pytest

from hopvec.utils.network import redact_url, translate_tls_error


@pytest.mark.parametrize(
    "url", ["host:1", "redis://:secret@host:1/0", "bolt://me:se@cr/et@host:1?password=secret"]
)
def test_redact_url_keeps_only_host_and_port(url):
    assert redact_url(url) == "host:1"


def test_translate_tls_error_searches_causes():
    error = OSError("connection failed")
    assert translate_tls_error("Redis", error) is None
    error.__cause__ = OSError("[SSL: CERTIFICATE_VERIFY_FAILED]")
    assert "certificate of Redis" in str(translate_tls_error("Redis", error))
