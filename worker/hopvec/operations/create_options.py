"""The options of `create`."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class CreateOptions:
    """The options of `Client.create`.

    Attributes:
        labels: The labels whose nodes get vectors.
        context: The labels whose nodes are only inputs to their neighbors.
        keys: Key properties, as `property` or `Label.property`. Several for one label form a
            composite key. The default is a uniqueness constraint's.
        features: The only properties to use, in the same form. The default is all useful ones.
        identity: The labels whose keys are inputs. By default, training may choose one.
        relationships: The relationship types that count. The default is those that exist now.
        directed: The relationship types whose direction the model distinguishes.
        weights: Weight properties, as `property` or `TYPE.property`.
    """

    labels: Sequence[str] = ()
    context: Sequence[str] = ()
    keys: Sequence[str] = ()
    features: Sequence[str] = ()
    identity: Sequence[str] = ()
    relationships: Sequence[str] = ()
    directed: Sequence[str] = ()
    weights: Sequence[str] = ()


def resolve_properties(
    qualifier: str, options: Sequence[str], all_qualifiers: Sequence[str]
) -> dict[str, str]:
    """Map each property that `options` request for the label or type `qualifier` to its option.

    An option is `property` or `Qualifier.property`. The qualified form takes precedence.
    """
    prefix, all_prefixes = f"{qualifier}.", tuple(f"{name}." for name in all_qualifiers)
    qualified = {
        option.removeprefix(prefix): option for option in options if option.startswith(prefix)
    }
    return qualified | {
        option: option
        for option in options
        if not option.startswith(all_prefixes) and option not in qualified
    }
