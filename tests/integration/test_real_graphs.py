"""With `identity=`, nearest neighbors recover planted communities despite noise properties."""

from tests.support import planted_partition


def build_embedding(client, *labels, **options):
    create_result = client.create("g", labels, trigger=False, **options)
    client.train("g")
    client.backfill("g", index=False)
    return create_result


def test_user_item_graph_recovers_communities(graph, client):
    planted_partition.load_user_item_graph(graph, users=500, items=200)
    build_embedding(client, "User", "Item", keys="k", identity="Item")
    assert planted_partition.compute_community_precision(graph, "User", "g_v1") >= 0.9


def test_customer_order_product_graph_recovers_communities(graph, client):
    planted_partition.load_customer_order_graph(graph)
    create_result = build_embedding(
        client, "Customer", context=["Order", "Product"], keys="k", identity="Product"
    )
    assert [len(label.inputs) for label in create_result.definition.labels] == [9, 9, 9]
    assert planted_partition.compute_community_precision(graph, "Customer", "g_v1") >= 0.9
