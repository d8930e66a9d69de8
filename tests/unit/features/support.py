"""Helpers that fit a feature encoder to a few columns of values."""

from dataclasses import dataclass

import numpy as np

from hopvec.definition import Definition, Feature, Label
from hopvec.features.feature_block import fit_property_block
from hopvec.features.formats.reader import apply_format
from hopvec.features.pipeline import FeatureEncoder
from hopvec.graph.types import NodeBatch


def make_nodes(rows, labels=None, keys=None):
    return NodeBatch(
        ids=np.arange(len(rows)),
        labels=np.array([0] * len(rows) if labels is None else labels, np.int64),
        keys=keys or [str(row) for row in range(len(rows))],
        values=rows,
    )


def make_definition(*features):
    return Definition("things", (Label("Thing", "id", features=features),))


@dataclass
class ColumnEncoder:
    """An encoder for one property, without `weigh_blocks`. Calling it returns the values' rows."""

    encoder: FeatureEncoder

    @classmethod
    def fit(cls, feature_type, values, **feature_options):
        definition = make_definition(Feature("value", feature_type, **feature_options))
        (label,) = definition.labels
        block = fit_property_block(label, label.inputs[0], apply_format(label.inputs[0], values))
        return cls(FeatureEncoder(definition, [block] if block else []))

    def encode(self, values):
        return self.encoder.encode(make_nodes([[value] for value in values]))

    def __call__(self, *values):
        return self.encode(values).x


def compute_cosine(a, b):
    return float(a @ b / np.linalg.norm(a) / np.linalg.norm(b))


def compute_total_variance(x):
    return float(x.var(axis=0, dtype=np.float64).sum())
