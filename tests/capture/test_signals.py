import os
import signal
import subprocess
import sys

import pytest

from isoloom.capture.signals import Stopped, stop_on_signals

DEAF = """
import os, signal, time
from isoloom.capture import signals

signals.GRACE_SECONDS = 0.2
with signals.stop_on_signals():
    try:
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(60)
    except BaseException:
        time.sleep(60)
"""


def test_a_repeated_signal_does_not_cut_cleaning_up_short_and_the_handlers_are_put_back():
    before, steps = signal.getsignal(signal.SIGTERM), []
    with pytest.raises(Stopped) as stopped, stop_on_signals():
        try:
            os.kill(os.getpid(), signal.SIGTERM)
        finally:
            os.kill(os.getpid(), signal.SIGINT)
            steps.append("cleaned up")
    assert (stopped.value.exit_status, steps) == (143, ["cleaned up"])
    assert signal.getsignal(signal.SIGTERM) is before


def test_code_that_swallows_the_stop_is_ended_anyway():
    assert subprocess.run([sys.executable, "-c", DEAF], timeout=50).returncode == 143
