import shutil
from pathlib import Path

import pytest

from support.pinned_models import unpack_models

ARCHIVE = Path(__file__).parents[2] / "compatibility" / "format-1" / "models.tar.xz"


@pytest.fixture(scope="session")
def renderer_models(tmp_path_factory):
    """A folder with only a very small codec and renderer."""
    models = unpack_models(ARCHIVE, tmp_path_factory.mktemp("renderer"))
    for part in ("simulator", "policies"):
        shutil.rmtree(models / part)
    return str(models)
