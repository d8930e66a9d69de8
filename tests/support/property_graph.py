"""Infer, encode, train and embed a property graph in memory, as the commands would."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import torch
from msgspec.structs import replace

from hopvec.definition import Definition, Label, Relationship
from hopvec.features.pipeline import FeatureEncoder
from hopvec.features.type_inference import infer_feature
from hopvec.graph.csr import counts_to_indptr
from hopvec.graph.hashing import hash_keys
from hopvec.graph.types import NodeBatch
from hopvec.operations.infer_relationships import balance_weights
from hopvec.sampling.coalesce import coalesce_edges
from hopvec.train_options import TrainOptions
from hopvec.training.data import TrainingGraph
from hopvec.training.minibatch import embed_rows
from hopvec.training.neighbor_sampler import NeighborSampler
from hopvec.training.trainer import train_encoder
from hopvec.utils.progress import ignore_progress


@dataclass
class PropertyGraph:
    """Nodes are added label by label. Only those of the first label get vectors, by default."""

    nodes: dict = field(default_factory=dict)  # the properties of each node, by label
    relationships: dict = field(default_factory=lambda: defaultdict(list))  # by type
    report: dict | None = None  # of the last training

    def add_nodes(self, label, property_maps):
        """Return the rows of the new nodes."""
        start = sum(map(len, self.nodes.values()))
        self.nodes[label] = list(property_maps)
        return range(start, start + len(self.nodes[label]))

    def add_relationship(self, relationship_type, source, target, weight=np.nan):
        self.relationships[relationship_type].append((source, target, weight))

    def compute_vectors(
        self, *, embedded_count=1, identity=(), requested=(), weighted=False, **options
    ):
        """Train with `options`, and return the vectors of the first label's nodes."""
        labels = tuple(
            Label(
                name,
                None,
                index >= embedded_count,
                name in identity,
                self._infer_features(name, requested),
            )
            for index, name in enumerate(self.nodes)
        )
        graph = self._build_training_graph(
            Definition("g", labels, self._infer_relationships(weighted))
        )
        result = train_encoder(graph, TrainOptions(**options), torch.device("cpu"), ignore_progress)
        self.report = result.report
        sampler = NeighborSampler(graph, np.random.default_rng(0))
        return embed_rows(result.encoder, sampler, np.flatnonzero(graph.labels == 0))

    def _infer_features(self, label, requested):
        nodes = self.nodes[label]
        return tuple(
            infer_feature(
                name,
                [node.get(name) for node in nodes],
                is_requested=name in requested,
                label=label,
            )
            for name in sorted(set().union(*nodes))
        )

    def _infer_relationships(self, weighted):
        relationships = [Relationship(name) for name in self.relationships]
        if not weighted:
            return tuple(relationships)
        weights = [np.array(rows)[:, 2] for rows in self.relationships.values()]
        relationships = [
            replace(relationship, weight="weight", usual_weight=float(np.median(type_weights)))
            for relationship, type_weights in zip(relationships, weights, strict=True)
        ]
        return balance_weights(relationships, list(map(len, weights)))

    def _build_training_graph(self, definition):
        label_indices = np.repeat(np.arange(len(self.nodes)), list(map(len, self.nodes.values())))
        count = len(label_indices)
        values = [
            [node.get(feature.property) for feature in label.inputs]
            for label in definition.labels
            for node in self.nodes[label.name]
        ]
        nodes = NodeBatch(np.arange(count), label_indices, list(map(str, range(count))), values)
        features = FeatureEncoder.fit(definition, nodes)
        entries = [
            (first * count + second, 2 * type_index + is_incoming, weight)
            for type_index, rows in enumerate(self.relationships.values())
            for source, target, weight in rows
            for is_incoming, (first, second) in enumerate([(source, target), (target, source)])
            if source != target
        ]
        pairs, codes, weights = np.reshape(entries, (-1, 3)).T
        pairs, attributes = coalesce_edges(
            definition, pairs.astype(int), codes.astype(int), weights
        )
        return TrainingGraph(
            x=features.encode(nodes).x,
            center=features.center,
            column_blocks=features.column_blocks,
            content_columns=features.content_columns,
            identity_labels=definition.identity_labels,
            indptr=counts_to_indptr(np.bincount(pairs // count, minlength=count)),
            neighbor_index=pairs % count,
            edge_attributes=attributes,
            edge_type_count=0 if attributes.edge_types is None else len(definition.edge_types),
            hashes=hash_keys("Node", nodes.keys),
            is_embedded=label_indices < len(definition.embedded_labels),
            labels=label_indices,
        )
