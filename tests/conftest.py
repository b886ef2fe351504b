import os
from importlib.util import find_spec

# Libraries that the tests read our output with must not look for their makers' servers.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")

pytest_plugins = [
    name for name in ("support.s3_server", "support.small_datasets", "support.browser") if find_spec(name)
]
