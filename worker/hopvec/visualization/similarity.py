"""The clusters and nearest neighbors of the nodes on the map, from their full vectors."""

from collections import Counter

import numpy as np
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors

from hopvec.graph.arrays import Float32Array, Int64Array

_MAX_CLUSTER_COUNT = 10
_MAX_NEIGHBOR_COUNT = 10


def compute_clusters(vectors: Float32Array) -> Int64Array:
    """Return each row's k-means cluster, numbered from 1 by decreasing size. Deterministic."""
    distinct_count = len(np.unique(vectors.round(3), axis=0))
    cluster_count = min(_MAX_CLUSTER_COUNT, round((len(vectors) / 2) ** 0.5), distinct_count)
    clusters = KMeans(cluster_count, random_state=0).fit_predict(vectors).tolist()
    # Ties are broken by first appearance, as in the legend.
    clusters_by_size = Counter(clusters).most_common()
    ranks = {cluster: rank for rank, (cluster, _) in enumerate(clusters_by_size, start=1)}
    return np.array([ranks[cluster] for cluster in clusters], np.int64)


def find_nearest_neighbors(
    vectors: Float32Array, label_indices: Int64Array
) -> list[list[tuple[int, float]]]:
    """Return, for each row, the (row, score) pairs of the nearest rows with the same label.

    The pairs are sorted by decreasing score, which is (1 + cosine) / 2 as in the vector index.
    """
    neighbors: list[list[tuple[int, float]]] = [[] for _ in label_indices]
    for label_index in np.unique(label_indices):
        rows = np.flatnonzero(label_indices == label_index)
        if neighbor_count := min(_MAX_NEIGHBOR_COUNT, len(rows) - 1):
            search = NearestNeighbors(n_neighbors=neighbor_count, metric="cosine")
            distances, indices = search.fit(vectors[rows]).kneighbors()
            scores = (1 - distances.astype(float) / 2).round(4)
            for row, neighbor_rows, row_scores in zip(rows, rows[indices], scores, strict=True):
                neighbors[row] = list(zip(neighbor_rows.tolist(), row_scores.tolist(), strict=True))
    return neighbors
