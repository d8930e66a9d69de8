"""The training loop: Adam, progress reports and early stopping."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.optim.adam import adam

from hopvec.errors import TrainingError
from hopvec.train_options import TrainOptions
from hopvec.utils.progress import Progress


@dataclass(frozen=True)
class TrainingConfig:
    """The settings of `run_training_loop`."""

    max_steps: int
    learning_rate: float
    evaluation_interval: int = 1  # in steps
    early_stopping_steps: int | None = None  # stop this many steps after the best evaluation

    def apply_options(self, options: TrainOptions) -> Self:
        """Return this configuration with the `steps` and `rate` of `options`, where given."""
        return replace(
            self,
            max_steps=options.steps or self.max_steps,
            learning_rate=options.rate or self.learning_rate,
        )


def run_training_loop(
    parameters: Iterable[Tensor],
    compute_loss: Callable[[], Tensor],
    config: TrainingConfig,
    progress: Progress,
    compute_validation_loss: Callable[[], float] | None = None,
) -> list[float]:
    """Optimize `parameters` in place, and return the training loss of each step taken.

    With early stopping, `parameters` end with their values at the best evaluation.

    Args:
        compute_loss: Draws a new minibatch at each call.
        compute_validation_loss: The criterion for early stopping. The default is the training loss
            since the previous evaluation.

    Raises:
        TrainingError: If the loss is not finite.
    """
    weights = [parameter for parameter in parameters if parameter.requires_grad]
    optimizer = _FunctionalAdam(weights, config.learning_rate)
    losses: list[float] = []
    best_loss, best_step, best_weights = math.inf, 0, weights
    for step in range(1, config.max_steps + 1):
        losses.append(optimizer.take_step(compute_loss()))
        if not math.isfinite(losses[-1]):
            raise TrainingError(
                f"The loss is not finite at step {step}, most likely because the learning rate is "
                "too high. Try a lower `rate=`, or `method=` auto."
            )
        progress("Training", step, config.max_steps)
        if config.early_stopping_steps is None or step % config.evaluation_interval:
            continue
        interval_loss = sum(losses[-config.evaluation_interval :])
        loss = compute_validation_loss() if compute_validation_loss else interval_loss
        if loss < best_loss:
            best_loss, best_step = loss, step
            best_weights = [weight.detach().clone() for weight in weights]
        elif step - best_step >= config.early_stopping_steps:
            break
    for weight, best_weight in zip(weights, best_weights, strict=True):
        weight.detach().copy_(best_weight.detach())
    progress("Training", config.max_steps, config.max_steps)
    return losses


class _FunctionalAdam:
    """The state for `torch.optim.adam.adam`, with the defaults of `torch.optim.Adam`.

    Constructing any `torch.optim.Optimizer` imports `torch._dynamo`, which would add about a
    quarter to the CPU time of `hopvec train` on a small graph.
    """

    def __init__(self, weights: list[Tensor], learning_rate: float) -> None:
        self._weights, self._learning_rate = weights, learning_rate
        self._first_moments = [torch.zeros_like(weight) for weight in weights]
        self._second_moments = [torch.zeros_like(weight) for weight in weights]
        self._step_counts = [weight.new_zeros(()) for weight in weights]

    def take_step(self, loss: Tensor) -> float:
        """Update the weights with the gradients of `loss`, and return its value."""
        gradients = torch.autograd.grad(loss, self._weights, materialize_grads=True)
        with torch.no_grad():
            adam(
                self._weights,
                [gradient.contiguous() for gradient in gradients],
                self._first_moments,
                self._second_moments,
                [],
                self._step_counts,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self._learning_rate,
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )
        return loss.item()
