"""Refuses to evaluate where nothing was held out, and says how to hold something out."""

from ...datasets.reader import Dataset
from ...engine_bridge.errors import InputError
from ...engine_bridge.iso.imports.content import open_content
from ...engine_bridge.iso.imports.pool import ImportedPool


def require_test_maps(dataset: Dataset) -> None:
    """A split that has none of a recipe's own maps plays on another's, which the model has trained on."""
    options = dataset.manifest.engine_options
    if open_content(options.imported).maps and ImportedPool(options).home("test") != "test":
        raise InputError(
            f"None of the maps of {dataset.store.uri} is in the test split, so there is nothing to evaluate on. Record "
            'a dataset whose recipe gives a map split = "test", or sets fixed_map_split = "shared".'
        )


def require_test_segments(dataset: Dataset) -> None:
    if next(dataset.segments(split="test"), None) is None:
        require_test_maps(dataset)
        raise InputError(
            f"{dataset.store.uri} has no segments in its test split, so there is nothing to evaluate on. Record more, "
            "with `test` above 0 in the recipe's splits."
        )
