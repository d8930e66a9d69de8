"""Describe addresses and TLS errors without revealing credentials."""

from hopvec.errors import ServerError


def redact_url(url: str) -> str:
    """Return the host and port of `url`, without credentials. `url` may be malformed."""
    return url.rpartition("://")[2].rpartition("@")[2].partition("/")[0].partition("?")[0]


def translate_tls_error(server: str, error: BaseException | None) -> ServerError | None:
    """Return the error to raise if certificate verification caused `error`, else None.

    Args:
        server: The server's name, for the message.
        error: An exception, whose chain of causes is searched.
    """
    while error and "CERTIFICATE_VERIFY_FAILED" not in str(error):
        error = error.__cause__ or error.__context__
    if error is None:
        return None
    return ServerError(
        f"The certificate of {server} is not trusted, or is for another host name. Check the "
        "address, or set SSL_CERT_FILE to the certificate of the authority that signed it."
    )
