"""Detect the properties that record what happened to a node, rather than what it is.

Each write to a counter or an audit field would refresh a whole neighborhood, and a new node never
has the result of a batch algorithm.
"""

import re

from hopvec.definition import FeatureType
from hopvec.features.pii import split_identifier

_AUDIT_EVENTS = (
    "creat(?:ed?|ion)|updated?|modif(?:ied|y|ication)|changed|edited|insert(?:ed)?|deleted|"
    "import(?:ed)?|ingest(?:ed|ion)?|loaded|sync(?:ed|hronized)?|indexed|processed|fetched|"
    "crawled|scraped|embedded|refreshed|accessed|touched|upd"
)
_TIME_WORDS = "at|on|date|time|datetime|timestamp|ts|dt|utc|ms|millis|epoch"
_COUNTED_EVENTS = (
    "(?:page)?view|click|hit|visit|impression|download|play|read|like|upvote|downvote|login|"
    "retr(?:y|ie)|attempt|access|request|update|edit|retweet"
)
_COUNT_WORDS = "count|counter|cnt|total|num|n|number|nb|of|times|daily|weekly|monthly|today"
_ALGORITHMS = (
    "page ?rank|article ?rank|betweenness|closeness|eigenvector|centrality|louvain|leiden|lpa|"
    "label propagation|wcc|scc|k ?core|k ?means|triangle count|triangles|clustering coefficient|"
    "fast ?rp|node ?vec|graph ?sage|hash ?gnn|gds"
)

# The patterns match the words of a name, each followed by one space.
_AUDIT_TIME_PATTERN = re.compile(
    rf"(?:\w+ )?(?:(?:{_TIME_WORDS}|last|of) ?)*(?:{_AUDIT_EVENTS}) ?(?:(?:{_TIME_WORDS}) ?)*"
    rf"|(?:\w+ )?last ?(?:seen|login|log in|logon|sign(?:ed)? in|activ\w+|access|visit\w*|view\w*|"
    rf"used|read|ping|check\w*|run) ?(?:(?:{_TIME_WORDS}) ?)*|[mca]time "
)
_AUDIT_FIELD_PATTERN = re.compile(
    rf"(?:last ?)?(?:{_AUDIT_EVENTS}) ?by (?:\w+ )?|etag |(?:import|ingest|load|etl|sync) "
    r"(?:batch |run |job )?id "
)
_COUNTER_PATTERN = re.compile(
    rf"(?:\w+ )?(?:(?:{_COUNT_WORDS}) )*(?:(?:{_COUNTED_EVENTS})s ?|(?:{_COUNTED_EVENTS})(?:ed)? ?"
    rf"(?=count|cnt|total))(?:(?:{_COUNT_WORDS}) )*|times (?:{_COUNTED_EVENTS})(?:e?d)? "
    r"|(?:row |lock |entity )?(?:version|revision) |counter "
)
_ALGORITHM_PATTERN = re.compile(
    rf"(?:\w+ )*(?:{_ALGORITHMS}) (?:\w+ )*"
    r"|(?:intermediate )?communit(?:y|ies) (?:ids? |rank )?|component id |(?:in ?|out ?)?degree "
)


def detect_bookkeeping(
    property_name: str, feature_type: FeatureType, is_numeric: bool
) -> str | None:
    """Return why the property is bookkeeping, or None.

    Args:
        is_numeric: Whether the values are numbers or lists of them, even if they are categories.
    """
    words = "".join(f"{word} " for word in split_identifier(property_name))
    if feature_type in ("date", "number") and _AUDIT_TIME_PATTERN.fullmatch(words):
        return "an audit timestamp"
    if _AUDIT_FIELD_PATTERN.fullmatch(words):
        return "an audit field"
    if feature_type == "number" and _COUNTER_PATTERN.fullmatch(words):
        return "a counter, whose every change would refresh vectors"
    if is_numeric and _ALGORITHM_PATTERN.fullmatch(words):
        return "the result of a graph algorithm, which new nodes will lack"
    return None
