import os
import tempfile
from pathlib import Path

import pytest

# Libraries that the tests read our output with must not look for their makers' servers.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
# Test processes share the cores, and threads that spin while they wait for one another would slow both.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# The record of whose code has been trusted is the tests' own.
_STATE = tempfile.TemporaryDirectory(prefix="isoloom-state-")
os.environ["XDG_STATE_HOME"] = _STATE.name

pytest_plugins = ["support.s3_server", "support.small_datasets", "support.browser"]


@pytest.fixture(scope="session")
def pinned_models(tmp_path_factory):
    """The smallest model of each kind, barely trained. Tests must leave them as they are."""
    from support.pinned_models import ARCHIVE, unpack_models

    return unpack_models(Path(__file__).parent / "compatibility/format-1" / ARCHIVE, tmp_path_factory.mktemp("pinned"))
