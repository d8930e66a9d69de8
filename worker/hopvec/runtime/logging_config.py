"""Set up a worker's logging. Only entry points call these."""

import logging
import sys

import structlog
from structlog import processors, stdlib
from structlog.typing import Processor


def configure_logging(*, as_json: bool) -> None:
    """Send hopvec's events and Celery's warnings to stderr, in one format."""
    shared: list[Processor] = [stdlib.add_log_level, processors.TimeStamper("iso")]
    renderers: list[Processor] = [_create_text_renderer(colors=sys.stderr.isatty())]
    if as_json:
        renderers = [processors.format_exc_info, processors.JSONRenderer()]
    _route_events_to_stdlib([*shared, stdlib.ProcessorFormatter.wrap_for_formatter])
    handler = logging.StreamHandler()
    handler.setFormatter(
        stdlib.ProcessorFormatter(
            foreign_pre_chain=shared,
            processors=[stdlib.ProcessorFormatter.remove_processors_meta, *renderers],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING)


def configure_celery_logging() -> None:
    """Pass hopvec's events to the handlers that the `celery` command has set up."""
    _route_events_to_stdlib([_create_text_renderer(colors=False)])


def _create_text_renderer(*, colors: bool) -> Processor:
    # Rich tracebacks would print local variables, and so perhaps passwords.
    return structlog.dev.ConsoleRenderer(
        colors=colors, exception_formatter=structlog.dev.plain_traceback
    )


def _route_events_to_stdlib(event_processors: list[Processor]) -> None:
    structlog.configure(processors=event_processors, logger_factory=stdlib.LoggerFactory())
    logging.getLogger("hopvec").setLevel(logging.INFO)
    logging.getLogger("neo4j").setLevel(logging.CRITICAL)  # each of its errors is also raised
