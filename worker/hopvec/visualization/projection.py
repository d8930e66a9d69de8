"""Project vectors to two dimensions, with PCA followed by t-SNE."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from hopvec.graph.arrays import Float32Array

_MAX_PCA_COMPONENT_COUNT = 50
_MIN_TSNE_NODE_COUNT = 5
_MAX_PERPLEXITY = 30
# Half the default iterations and a coarser Barnes-Hut tree take a third of the time, with no
# visible difference.
_TSNE_ITERATION_COUNT = 500
_BARNES_HUT_ANGLE = 0.8


def compute_coordinates(vectors: Float32Array) -> Float32Array:
    """Map `vectors` [nodes, dim] to [nodes, 2] in the unit square. Deterministic."""
    if not vectors.std(axis=0).any():
        return np.full((len(vectors), 2), 0.5, np.float32)
    pca = PCA(min(_MAX_PCA_COMPONENT_COUNT, *vectors.shape), random_state=0)
    projected = pca.fit_transform(vectors)
    if len(vectors) >= _MIN_TSNE_NODE_COUNT:
        tsne = TSNE(
            perplexity=min(_MAX_PERPLEXITY, (len(vectors) - 1) / 3),
            max_iter=_TSNE_ITERATION_COUNT,
            angle=_BARNES_HUT_ANGLE,
            random_state=0,
        )
        projected = tsne.fit_transform(projected)
    coordinates = projected[:, :2]
    minimum, maximum = coordinates.min(axis=0), coordinates.max(axis=0)
    centered = coordinates - (minimum + maximum) / 2
    return np.asarray(centered / (maximum - minimum).max() + 0.5, np.float32)
