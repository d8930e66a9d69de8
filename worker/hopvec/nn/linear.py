"""A linear layer that draws its initial weights from a given generator."""

from torch import Generator, nn


class SeededLinear(nn.Linear):
    """`nn.Linear`, with the same initial distribution. None selects the global generator."""

    def __init__(self, in_features: int, out_features: int, generator: Generator | None) -> None:
        self._generator = generator
        super().__init__(in_features, out_features)
        self._generator = None  # or each copy of this layer would copy the generator

    def reset_parameters(self) -> None:
        if self.weight.is_meta:  # a stored model is being loaded, and `uniform_` would import SymPy
            return
        bound = self.in_features**-0.5
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound, generator=self._generator)
