"""The exceptions of hopvec. Each message is one line with the cause and its remediation."""


class HopvecError(Exception):
    """The base class of every expected error."""


class InputError(HopvecError):
    """An argument, a setting, a file or the graph is invalid."""


class NotFoundError(HopvecError):
    """The requested embedding, version or node does not exist."""


class NotReadyError(HopvecError):
    """A prerequisite, such as training or a backfill, is missing or incomplete."""


class ServerError(HopvecError):
    """Neo4j or Redis rejected the request."""


class UnavailableError(ServerError):
    """Neo4j or Redis is temporarily unavailable. The request can be retried."""


class TrainingError(HopvecError):
    """Training produced no usable model."""
