"""The connection to Redis, which carries wake-up messages and holds nothing durable."""

import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs, urlsplit

import kombu
import redis

from hopvec.errors import InputError, ServerError, UnavailableError
from hopvec.utils.network import redact_url, translate_tls_error

# Without these, a call to a server that hangs would never return.
_TIMEOUTS = {"socket_connect_timeout": 5, "socket_timeout": 10}
_URL_ERROR_MESSAGE = (
    "HOPVEC_REDIS_URL is not a Redis address. Write it like redis://:PASSWORD@localhost:6379/0, "
    "with any / ? # or @ in the password %-escaped."
)


@dataclass(frozen=True)
class BrokerOptions:
    """The arguments of a kombu connection."""

    url: str = field(repr=False)
    transport_options: dict[str, Any]
    ssl_options: dict[str, Any] | None = None


def parse_broker_url(url: str) -> BrokerOptions:
    """Translate a `redis`, `rediss`, `unix` or `sentinel` URL for kombu.

    Raises:
        InputError: For another scheme, or a `sentinel` URL without `master_name`.
    """
    scheme, _, rest = url.partition("://")
    address, _, query = rest.partition("?")
    parameters = {name: values[-1] for name, values in parse_qs(query).items()}
    match scheme:
        case "redis":
            return BrokerOptions(url, dict(_TIMEOUTS))
        case "rediss":  # by default, kombu accepts any certificate
            return BrokerOptions(url, dict(_TIMEOUTS), {"ssl_cert_reqs": ssl.CERT_REQUIRED})
        case "unix":
            socket_url = f"redis+socket://{address}?virtual_host={parameters.get('db', 0)}"
            return BrokerOptions(socket_url, dict(_TIMEOUTS))
        case "sentinel" if "master_name" in parameters:
            options = {"master_name": parameters["master_name"], "sentinel_kwargs": dict(_TIMEOUTS)}
            return BrokerOptions(f"sentinel://{address}", _TIMEOUTS | options)
        case "sentinel":
            raise InputError(
                "HOPVEC_REDIS_URL names no Sentinel master. Write it like "
                "sentinel://:PASSWORD@localhost:26379/0?master_name=mymaster."
            )
    raise InputError(_URL_ERROR_MESSAGE)


def check_broker(url: str) -> None:
    """Connect to Redis through kombu, as a worker does.

    Raises:
        InputError: If `url` is malformed, or Redis runs in cluster mode.
        ServerError: If Redis refuses the password, or its certificate is not trusted.
        UnavailableError: If Redis cannot be reached.
    """
    options = parse_broker_url(url)
    address = redact_url(url) or urlsplit(url).path
    try:
        is_cluster = _detect_cluster_mode(options)
    except ValueError, TypeError:
        raise InputError(_URL_ERROR_MESSAGE) from None
    except redis.AuthenticationError as error:
        raise ServerError(
            f"Redis at {address} refused the password. Check it in HOPVEC_REDIS_URL."
        ) from error
    except (redis.RedisError, OSError) as error:
        if not (is_cluster := "cluster mode" in str(error)):  # which has only database 0
            raise translate_tls_error("Redis", error) or UnavailableError(
                f"Cannot reach Redis at {address}. Check that it is running and that "
                "HOPVEC_REDIS_URL is its address, or start one with `hopvec local up`."
            ) from error
    if is_cluster:
        raise InputError(
            f"Redis at {address} runs in cluster mode, which Celery does not support. Set "
            "HOPVEC_REDIS_URL to a standalone server, or to Sentinel."
        )


def _detect_cluster_mode(options: BrokerOptions) -> bool:
    with kombu.Connection(
        options.url, transport_options=options.transport_options, ssl=options.ssl_options or False
    ) as connection:
        connection.ensure_connection(max_retries=0, reraise_as_library_errors=False)
        channel: Any = connection.default_channel
        with suppress(redis.ResponseError):  # an ACL may deny INFO
            return bool(channel.client.info("cluster").get("cluster_enabled"))
    return False
