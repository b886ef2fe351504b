"""Commands that give a process a network or a mount table of its own, where the system allows."""

import functools
import shutil
import subprocess

OWN_NETWORK = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
OWN_MOUNTS = ("unshare", "--map-root-user", "--mount")


@functools.cache
def works(*command):
    return bool(shutil.which(command[0])) and subprocess.run(command, capture_output=True).returncode == 0
