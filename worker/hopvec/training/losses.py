"""The training losses. Each call of one draws a new minibatch and returns a scalar."""

from functools import partial
from typing import ClassVar

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn import functional
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import connected_components

from hopvec.errors import TrainingError
from hopvec.graph.arrays import Int64Array, unique_with_inverse
from hopvec.nn.aggregation import WeightedBlock
from hopvec.nn.gnn_encoder import GNNEncoder
from hopvec.nn.linear import SeededLinear
from hopvec.nn.propagation_encoder import PropagationEncoder
from hopvec.training.context import TrainingContext
from hopvec.training.metrics import clip_weights
from hopvec.training.minibatch import iterate_inputs, project_rows
from hopvec.training.neighbor_sampler import MiniBatch, NeighborSampler
lazy from hopvec.nn.pyg_compat import DeepGraphInfomax  # the default method does not need PyG

_WALK_LENGTH = 5
_NEGATIVE_COUNT = 20
_NEGATIVE_DEGREE_EXPONENT = 0.75
_CORRUPTION_DROPOUT = 0.5
_MAX_COMPONENT_FRACTION = 0.9  # of the non-isolated nodes
_CONTRASTIVE_TEMPERATURE = 0.5
# With unit vectors as inputs, a classifier would need very large weights to be confident.
_GNN_CLASSIFIER_GAIN = 4
_MLP_CLASSIFIER_GAIN = 8


class NeighborContrastiveLoss(nn.Module):
    """The default method's InfoNCE loss, plus cross-entropy if there is a target.

    From a node's features, the MLP must identify a neighbor's neighborhood mean among those of the
    batch. The means are computed once, before training, so a step samples no blocks.

    Args:
        h: [nodes, neighborhood_dim], the input of the MLP.
        confidence: [nodes, 1], from the feature scaler.
    """

    def __init__(
        self,
        context: TrainingContext,
        encoder: PropagationEncoder,
        batch_size: int,
        h: Tensor,
        confidence: Tensor,
    ) -> None:
        super().__init__()
        self.sampler, self.split, self.batch_size = context.sampler, context.split, batch_size
        self.mlp, self.self_dim = encoder.mlp, encoder.config.self_dim
        self.h, means = h, h * confidence
        for fanout in encoder.fanouts:
            block = self.sampler.sample_block(np.arange(len(h)), fanout)
            edge_factors = encoder.edge_type_encoder.compute_edge_factors(block)
            # The method was tuned with this self-loop weight of 1, although the encoder uses 1.5.
            edges = WeightedBlock.from_block(block, h.device, 1, edge_factors)
            means = edges.aggregate_with_self_loops(means)
        self.neighborhood_means = functional.normalize(means)
        self.connected_rows = np.flatnonzero(self.sampler.degrees)
        self.labels = torch.as_tensor(self.sampler.graph.labels, device=h.device)
        if targets := self.split.targets:
            channels = encoder.config.neighborhood_dim + self.self_dim
            classifier = SeededLinear(channels, targets.class_count, context.generator)
            self.classifier = classifier.to(h.device)

    def forward(self) -> Tensor:
        loss = self._compute_info_nce() if len(self.connected_rows) else self.h.new_zeros(())
        if targets := self.split.targets:
            rows = self.sampler.sample_rows(self.split.train_index, self.batch_size)
            root = self.mlp(self.h[rows])[:, : self.self_dim]
            z = torch.cat([self.mlp(self.neighborhood_means[rows]), root], dim=1)
            loss = loss + targets.compute_loss(self.classifier(_MLP_CLASSIFIER_GAIN * z), rows)
        return loss

    def _compute_info_nce(self) -> Tensor:
        anchors = self.sampler.sample_rows(self.connected_rows, self.batch_size)
        block = self.sampler.sample_block(anchors, 1)
        positives, weights = block.neighbor_index, block.edge_attributes.weights
        logits = self.mlp(self.h[anchors]) @ self.mlp(self.neighborhood_means[positives]).T
        # Negatives with another label are trivial to reject, so they are masked.
        labels = self.labels[positives]
        logits = logits / _CONTRASTIVE_TEMPERATURE
        logits = logits.masked_fill(labels != labels[:, None], -torch.inf)
        losses: Tensor = -logits.log_softmax(dim=1).diagonal()
        if weights is not None:
            losses = losses * torch.as_tensor(clip_weights(weights), device=losses.device)
        return losses.mean()


class GNNLoss(nn.Module):
    """The base of the presets' losses. Its parameters include those of `encoder`."""

    def __init__(self, context: TrainingContext, encoder: GNNEncoder, batch_size: int) -> None:
        super().__init__()
        self.encoder, self.sampler, self.batch_size = encoder, context.sampler, batch_size

    def _encode_rows(self, rows: Int64Array) -> Tensor:
        """Return the last layer [rows, dim]. `rows` may contain duplicates."""
        distinct_rows, inverse = unique_with_inverse(rows)
        batch = self.sampler.sample_batch(distinct_rows, self.encoder.fanouts)
        h = project_rows(self.encoder, self.sampler, batch.input_rows)
        z: Tensor = self.encoder(h, batch.blocks)
        return z.index_select(0, torch.as_tensor(inverse, device=z.device))


def compute_negative_sampling_loss(anchors: Tensor, positives: Tensor, negatives: Tensor) -> Tensor:
    """Return the mean of `-log sigmoid(a . p) - sum(log sigmoid(-a . n))`.

    `anchors` and `positives` are [batch, dim]. All anchors share `negatives` [negatives, dim].
    """
    positive_terms = functional.logsigmoid(torch.linalg.vecdot(anchors, positives))
    return -(positive_terms + functional.logsigmoid(-anchors @ negatives.T).sum(dim=1)).mean()


class RandomWalkLoss(GNNLoss):
    """Unsupervised GraphSAGE: nodes that co-occur on a short random walk get similar vectors."""

    def sample_examples(self) -> tuple[Int64Array, Int64Array, Int64Array]:
        """Return the rows of the anchors, of a positive for each, and of the shared negatives."""
        sampler, rng = self.sampler, self.sampler.rng
        anchors = sampler.sample_rows(np.flatnonzero(sampler.degrees), self.batch_size)
        walks = [anchors]
        for _ in range(_WALK_LENGTH):
            walks.append(sampler.sample_walk_step(walks[-1]))
        positives = np.choose(rng.integers(_WALK_LENGTH, size=len(anchors)), walks[1:])
        weights = sampler.degrees**_NEGATIVE_DEGREE_EXPONENT
        negatives = rng.choice(len(weights), _NEGATIVE_COUNT, p=weights / weights.sum())
        return anchors, np.where(positives == anchors, walks[1], positives), negatives

    def forward(self) -> Tensor:
        row_groups = self.sample_examples()
        z = self._encode_rows(np.concatenate(row_groups))
        return compute_negative_sampling_loss(*torch.split(z, [len(rows) for rows in row_groups]))


class ClassificationLoss(GNNLoss):
    """Supervised GraphSAGE: cross-entropy on the target, which `context.split` must have."""

    def __init__(self, context: TrainingContext, encoder: GNNEncoder, batch_size: int) -> None:
        super().__init__(context, encoder, batch_size)
        assert context.split.targets is not None
        self.split, self.targets = context.split, context.split.targets
        self.classifier = SeededLinear(encoder.dim, self.targets.class_count, context.generator)

    def forward(self) -> Tensor:
        return self._compute_loss(self.sampler.sample_rows(self.split.train_index, self.batch_size))

    @torch.no_grad()
    def compute_validation_loss(self) -> float:
        """Return the cross-entropy on the validation set."""
        return self._compute_loss(self.split.validation.labeled_rows).item()

    def _compute_loss(self, rows: Int64Array) -> Tensor:
        logits = self.classifier(_GNN_CLASSIFIER_GAIN * self._encode_rows(rows))
        return self.targets.compute_loss(logits, rows)


class DGILoss(GNNLoss):
    """Deep Graph Infomax (arXiv 1809.10341). The corruption shuffles the feature rows."""

    samples_with_replacement: ClassVar[bool] = False

    def __init__(self, context: TrainingContext, encoder: GNNEncoder, batch_size: int) -> None:
        super().__init__(context, encoder, batch_size)
        # The callables are not bound methods: a reference cycle would keep device memory in use.
        with torch.device("meta"):  # the constructor would draw from the global generator
            self.infomax = DeepGraphInfomax(
                encoder.dim,
                encoder=partial(_encode_batch, encoder),
                summary=_compute_summary,
                corruption=partial(_shuffle_features, encoder, self.sampler, context.generator),
            )
        weight = torch.empty(encoder.dim, encoder.dim)
        nn.init.xavier_uniform_(weight, generator=context.generator)
        self.infomax.weight = nn.Parameter(weight)

    def forward(self) -> Tensor:
        return self.compute_loss(*self.encode_random_batch())

    def encode_random_batch(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the last layer of a new minibatch, that of its corruption, and the summary."""
        batch = self.sampler.sample_batch(
            np.sort(self._sample_seed_rows()), self.encoder.fanouts, self.samples_with_replacement
        )
        h = project_rows(self.encoder, self.sampler, batch.input_rows)
        positives, negatives, summary = self.infomax(h, batch)
        return positives, negatives, summary

    def compute_loss(self, positives: Tensor, negatives: Tensor, summary: Tensor) -> Tensor:
        """Return the discriminator's binary cross-entropy.

        It is computed from logits. `DeepGraphInfomax.loss` uses probabilities, which saturate.
        """
        positive_logits = self.infomax.discriminate(positives, summary, sigmoid=False)
        negative_logits = self.infomax.discriminate(negatives, summary, sigmoid=False)
        positive_term = functional.logsigmoid(positive_logits).mean()
        return -(positive_term + functional.logsigmoid(-negative_logits).mean()) / 2

    def _sample_seed_rows(self) -> Int64Array:
        return self.sampler.sample_rows(np.arange(len(self.sampler.graph)), self.batch_size)


class LargeGraphDGILoss(DGILoss):
    """Deep Graph Infomax on a large graph, where the paper samples with replacement."""

    samples_with_replacement = True


class MultiGraphDGILoss(DGILoss):
    """Deep Graph Infomax whose corruption is another connected component, with feature dropout.

    Raises:
        TrainingError: If nearly all edges are in one component.
    """

    def __init__(self, context: TrainingContext, encoder: GNNEncoder, batch_size: int) -> None:
        super().__init__(context, encoder, batch_size)
        self.component_sampler = _ComponentSampler(self.sampler, batch_size)
        self.infomax.corruption = partial(_sample_other_component, encoder, self.component_sampler)

    def _sample_seed_rows(self) -> Int64Array:
        return self.component_sampler.sample_rows()


class _ComponentSampler:
    """Samples nodes from one connected component, which it selects in proportion to its size."""

    def __init__(self, sampler: NeighborSampler, batch_size: int) -> None:
        self.sampler, self._batch_size, graph = sampler, batch_size, sampler.graph
        csr_arrays = np.ones(len(graph.neighbor_index), bool), graph.neighbor_index, graph.indptr
        adjacency = csr_array(csr_arrays, (len(graph), len(graph)))
        self._components: Int64Array = connected_components(adjacency, directed=False)[1]
        self._connected_rows = np.flatnonzero(sampler.degrees)
        sizes = np.bincount(self._components[self._connected_rows])
        if sizes.max() > _MAX_COMPONENT_FRACTION * sizes.sum():
            raise TrainingError(
                "dgi-many needs several separate graphs, and nearly all of these nodes are "
                "connected. Use `method=` dgi or dgi-large."
            )

    def sample_rows(self, excluded_row: int | None = None) -> Int64Array:
        """Return up to a batch of rows from one component, other than that of `excluded_row`."""
        rows = self._connected_rows
        if excluded_row is not None:
            rows = rows[self._components[rows] != self._components[excluded_row]]
        components = self._components[rows]
        component = self.sampler.rng.choice(components)
        return self.sampler.sample_rows(rows[components == component], self._batch_size)


def _encode_batch(encoder: GNNEncoder, h: Tensor, batch: MiniBatch) -> Tensor:
    z: Tensor = encoder(h, batch.blocks)
    return z


def _compute_summary(z: Tensor, *_: object) -> Tensor:
    return z.mean(dim=0).sigmoid()


def _shuffle_features(
    encoder: GNNEncoder, sampler: NeighborSampler, generator: Generator, h: Tensor, batch: MiniBatch
) -> tuple[Tensor, MiniBatch]:
    # Shuffling the projected rows equals projecting shuffled features, at half the cost.
    degrees = torch.as_tensor(sampler.degrees[batch.input_rows], device=h.device)
    factors = encoder.compute_degree_factors(degrees)
    order = torch.randperm(len(h), generator=generator).to(h.device)
    return h.index_select(0, order) * (factors / factors[order]), batch


def _sample_other_component(
    encoder: GNNEncoder, component_sampler: _ComponentSampler, h: Tensor, batch: MiniBatch
) -> tuple[Tensor, MiniBatch]:
    sampler = component_sampler.sampler
    rows = component_sampler.sample_rows(excluded_row=batch.input_rows[0])
    other_batch = sampler.sample_batch(rows, encoder.fanouts)
    # `functional.dropout` can only use the global generator.
    generator = Generator(h.device).manual_seed(int(sampler.rng.integers(2**32)))
    keep_probability = 1 - _CORRUPTION_DROPOUT
    projections = []
    for x, degrees in iterate_inputs(encoder, sampler, other_batch.input_rows):
        mask = torch.empty_like(x).bernoulli_(keep_probability, generator=generator)
        projections.append(encoder.project(x * mask.div_(keep_probability), degrees))
    return torch.cat(projections), other_batch
