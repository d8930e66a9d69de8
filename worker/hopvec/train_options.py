"""The training methods and their options. Needs no torch, so that the CLI can import it."""

import math

import msgspec

from hopvec.errors import InputError

# The description of each method. `hopvec.training.methods` has the implementations.
METHODS = {
    "auto": "Train several candidates and select one by validation",
    "untrained": "Average the features' principal components over the neighbourhood",
    "sage-mean": "GraphSAGE with the mean aggregator",
    "sage-gcn": "GraphSAGE with one mean over a node and its neighbours",
    "sage-maxpool": "GraphSAGE with max pooling",
    "sage-meanpool": "GraphSAGE with mean pooling",
    "sage-lstm": "GraphSAGE with the LSTM aggregator",
    "dgi": "Deep Graph Infomax for one graph",
    "dgi-large": "Deep Graph Infomax for a large graph, by sampling",
    "dgi-many": "Deep Graph Infomax for many separate graphs",
}

MAX_DIM = 4096  # the limit of Neo4j's vector index
MAX_LAYER_COUNT = 6
MAX_FANOUT = 1000
MAX_FANOUT_PRODUCT = 100_000  # bounds the number of nodes that one vector reads


class TrainOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The options of one training. None selects the method's default.

    Queued training jobs store these field names.

    Attributes:
        method: A key of `METHODS`.
        dim: The dimension of the vectors.
        fanouts: The number of sampled neighbours in each layer, from the first layer to the last.
            By default, the method "auto" chooses them by validation.
        seed: Determines the samples, the splits and the initial weights.
        target: A property with classes for the vectors to predict.
        similarity: Train for plain similarity, whatever the task of the newest version is.
        steps: The maximum number of training steps. Training may stop earlier.
        rate: The learning rate.
        start: An earlier version from which to continue.

    Raises:
        InputError: If a value is out of range, or `start` is combined with `dim` or `fanouts`.
    """

    method: str = "auto"
    dim: int | None = None
    fanouts: tuple[int, ...] | None = None
    seed: int = 0
    target: str | None = None
    steps: int | None = None
    rate: float | None = None
    start: int | None = None
    similarity: bool = False

    @property
    def has_task(self) -> bool:
        """Whether an option names the task."""
        return self.similarity or self.target is not None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"`method=` is {self.method!r}. Use one of {', '.join(METHODS)}.")
        if self.dim is not None and not 2 <= self.dim <= MAX_DIM:
            raise InputError(f"`dim=` is {self.dim}. Use 2 to {MAX_DIM}.")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"`seed=` is {self.seed}. Use 0 to {2**32 - 1}.")
        if self.steps is not None and self.steps < 1:
            raise InputError(f"`steps=` is {self.steps}. Use 1 or more.")
        if self.rate is not None and not 0 < self.rate <= 1:
            raise InputError(f"`rate=` is {self.rate}. Use a number above 0 and up to 1.")
        if self.start is not None and (self.dim or self.fanouts):
            raise InputError(
                "`start=` keeps the earlier version's `dim=` and `fanouts=`. Omit them."
            )
        if self.similarity and self.target is not None:
            raise InputError("`similarity=True` and `target=` are different tasks. Give only one.")
        if self.fanouts is not None:
            _check_fanouts(self.fanouts)


def _check_fanouts(fanouts: tuple[int, ...]) -> None:
    if not 1 <= len(fanouts) <= MAX_LAYER_COUNT:
        raise InputError(f"`fanouts=` has {len(fanouts)} layers. Use 1 to {MAX_LAYER_COUNT}.")
    for fanout in fanouts:
        if not 1 <= fanout <= MAX_FANOUT:
            raise InputError(f"`fanouts=` has the size {fanout}. Use 1 to {MAX_FANOUT:,}.")
    if math.prod(fanouts) > MAX_FANOUT_PRODUCT:
        raise InputError(
            f"With these `fanouts=` one vector would read up to {math.prod(fanouts):,} nodes, and "
            f"the limit is {MAX_FANOUT_PRODUCT:,}. Use fewer layers or smaller samples."
        )
