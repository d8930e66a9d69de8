"""What a real server reports about itself."""

import pytest

from hopvec.store.server_features import is_cluster
from hopvec.store.server_info import find_privileges

pytestmark = pytest.mark.core


def test_privileges_are_none_on_community_edition(client):
    """Like some Aura tiers, it refuses SHOW USER PRIVILEGES."""
    assert find_privileges(client.db) is None


def test_single_server_is_not_cluster(client):
    assert not is_cluster(client.db)
