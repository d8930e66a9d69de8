"""The names of a version's output properties and indexes."""

from dataclasses import dataclass

_FENCING_TOKEN_SUFFIX = "stamp"
_ENCODING_ERROR_SUFFIX = "problem"
# The outputs that a model's heads may have.
HEAD_OUTPUT_NAMES = ("prediction", "confidence", "query")


@dataclass(frozen=True)
class PropertyNames:
    """The properties that one version keeps on the user's nodes.

    `all` is the one list that writing, erasing and verifying follow.
    """

    embedding: str
    version: int
    output_names: tuple[str, ...] = ()  # of the model's heads, from `HEAD_OUTPUT_NAMES`

    @property
    def vector(self) -> str:
        return f"{self.embedding}_v{self.version}"

    @property
    def fencing_token(self) -> str:
        """The property that holds the token of the node's last write."""
        return f"{self.vector}_{_FENCING_TOKEN_SUFFIX}"

    @property
    def encoding_error(self) -> str:
        return f"{self.vector}_{_ENCODING_ERROR_SUFFIX}"

    @property
    def heads(self) -> tuple[str, ...]:
        return tuple(f"{self.vector}_{output_name}" for output_name in self.output_names)

    @property
    def all(self) -> tuple[str, ...]:
        return self.vector, self.fencing_token, self.encoding_error, *self.heads

    def get_index_name(self, label: str) -> str:
        return f"{self.vector}_{label}"

    @staticmethod
    def get_pattern(*embeddings: str) -> str:
        """Return a regular expression for the properties of every version of `embeddings`."""
        suffixes = "|".join((_FENCING_TOKEN_SUFFIX, _ENCODING_ERROR_SUFFIX, *HEAD_OUTPUT_NAMES))
        return "|".join(f"{name}_v[0-9]+(_({suffixes}))?" for name in embeddings)
