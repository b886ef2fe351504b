"""PyTorch datasets for clips and corpora, and the loader that streams them. Only these four names need torch."""

import importlib
from typing import TYPE_CHECKING, Any

from ...engine_bridge.extras import missing_text

if TYPE_CHECKING:
    from .loader import Loader
    from .torch_datasets import ClipDataset, RendererDataset, SimulatorDataset

__all__ = ["ClipDataset", "Loader", "RendererDataset", "SimulatorDataset"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        module = importlib.import_module(".loader" if name == "Loader" else ".torch_datasets", __name__)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "torch":
            raise
        raise ModuleNotFoundError(missing_text(name, "torch"), name="torch") from None
    return getattr(module, name)
