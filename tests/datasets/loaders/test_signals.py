import subprocess
import sys

SCRIPT = """
import os, signal, sys
from isoloom.datasets.loaders import Loader, SimulatorDataset

signal.signal(signal.SIGTERM, lambda *_: None)
loader = Loader(SimulatorDataset(sys.argv[1]), 32, num_workers=1)
for number, _ in enumerate(loader):
    if number == 0:
        os.killpg(0, signal.SIGTERM)
print(number + 1, len(loader))
"""


def test_workers_outlast_a_signal_to_the_group_that_the_training_process_handles(small_dataset):
    command = [sys.executable, "-c", SCRIPT, small_dataset]
    given, expected = map(int, subprocess.check_output(command, start_new_session=True).split())
    assert given == expected > 4
