import pytest

from unicone.synthetic import landscape


@pytest.fixture(scope="session")
def land():
    return landscape(40, 52, bands=30, rank=3)


@pytest.fixture
def small_tiles(monkeypatch):
    """Cuts the test scenes into many tiles, and makes their fronts wait on disk."""

    def shrink():
        monkeypatch.setattr("unicone.pipeline.tiles.scene._TILE_ENTRIES", 5000)
        monkeypatch.setattr("unicone.pipeline.tiles.abundances._LARGEST_KEPT", 0)

    return shrink
