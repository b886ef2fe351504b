import pytest


@pytest.fixture
def had_history(monkeypatch):
    """Whether each pair was drawn on a history. The tests' renderers are too little trained to show it in pictures."""
    from isoloom.pipeline.renderer.iso.network import RendererNetwork

    seen, scene = [], RendererNetwork.scene

    def noting(network, prefix, trail, **options):
        seen.append(bool(trail.present.any()))
        return scene(network, prefix, trail, **options)

    monkeypatch.setattr(RendererNetwork, "scene", noting)
    return seen
