"""The result of a drift check."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DriftFinding:
    """One difference between the graph and a version's reference profile.

    Attributes:
        kind: `missing`, `unreadable`, `missing_on_new_nodes`, `unknown_categories`, `shift`,
            `new_property`, `lost_relationships`, `new_relationship_type`, `degrees` or `new_links`.
        subject: The property, as `Label.property`, or the relationship type or the label.
        magnitude: From 0 to 1.
        harmful: Whether it degrades the answers.
    """

    kind: str
    subject: str
    magnitude: float
    harmful: bool
    message: str
