"""Run blocking calls ahead of their consumer."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice


def map_concurrently[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], thread_count: int = 2
) -> Iterator[Result]:
    """Yield `function(item)` for each of `items`, in order, computed on `thread_count` threads.

    `items` is consumed lazily, at most `thread_count` items ahead of the result being yielded, so
    that Neo4j and the consumer work in parallel in bounded memory. A single item runs on the
    calling thread. An exception of `function` is raised in place of its result.
    """
    remaining_items = iter(items)
    first_items = list(islice(remaining_items, 2))
    if len(first_items) < 2:
        yield from map(function, first_items)
        return
    with ThreadPoolExecutor(thread_count) as executor:
        all_items = chain(first_items, remaining_items)
        yield from executor.map(function, all_items, buffersize=thread_count)
