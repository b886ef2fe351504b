import os

# Libraries that the tests read our output with must not look for their makers' servers.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
# Test processes share the cores, and threads that spin while they wait for one another would slow both.
os.environ.setdefault("OMP_NUM_THREADS", "1")

pytest_plugins = ["support.s3_server", "support.small_datasets", "support.browser"]
