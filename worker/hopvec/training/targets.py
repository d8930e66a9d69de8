"""The values of a target property, as single-label or multi-label classes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hopvec.errors import InputError
from hopvec.features.parsing import parse_category
from hopvec.graph.arrays import BoolArray, Int64Array

MAX_CLASS_COUNT = 1000
MIN_LABELED_COUNT = 10


@dataclass(frozen=True)
class Targets:
    """The classes of each node, as an indicator matrix."""

    y: BoolArray  # [nodes, classes]
    is_labeled: BoolArray  # [nodes]: False for a missing value
    is_multilabel: bool

    @classmethod
    def from_values(cls, name: str, values: Sequence[Any]) -> Self:
        """Encode a class, a list of classes or None for each node. An empty list is a value.

        Raises:
            InputError: If the property `name` has too few values, or too few or too many classes.
        """
        value_lists = [value if isinstance(value, list) else [value] for value in values]
        class_sets = [set(filter(None, map(parse_category, items))) for items in value_lists]
        is_labeled = np.array(
            [
                bool(classes) or not items
                for classes, items in zip(class_sets, value_lists, strict=True)
            ]
        )
        class_sizes = Counter(chain.from_iterable(class_sets))
        if is_labeled.sum() < MIN_LABELED_COUNT or len(class_sizes) < 2:
            raise InputError(
                f"The target {name!r} has {len(class_sizes)} distinct values on {is_labeled.sum()} "
                f"nodes. Name a property with two or more, on at least {MIN_LABELED_COUNT} nodes."
            )
        if len(class_sizes) > MAX_CLASS_COUNT or max(class_sizes.values()) < 2:
            raise InputError(
                f"The target {name!r} has {len(class_sizes):,} distinct values. Name a property "
                f"that divides the nodes into at most {MAX_CLASS_COUNT:,} classes."
            )
        columns = {class_name: column for column, class_name in enumerate(sorted(class_sizes))}
        y = np.zeros((len(values), len(columns)), bool)
        for row in np.flatnonzero(is_labeled):
            y[row, [columns[class_name] for class_name in class_sets[row]]] = True
        return cls(y, is_labeled, any(isinstance(value, list) for value in values))

    @property
    def class_count(self) -> int:
        return int(self.y.shape[1])

    def select_rows(self, rows: Int64Array) -> Self:
        """Return the targets of `rows`, in that order."""
        return replace(self, y=self.y[rows], is_labeled=self.is_labeled[rows])

    def compute_loss(self, logits: Tensor, rows: Int64Array) -> Tensor:
        """Return the mean cross-entropy of `logits` [rows, classes], binary if multi-label."""
        y = torch.as_tensor(self.y[rows], device=logits.device).float()
        if self.is_multilabel:
            return functional.binary_cross_entropy_with_logits(logits, y)
        return functional.cross_entropy(logits, y)
