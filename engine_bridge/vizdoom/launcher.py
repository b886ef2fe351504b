"""A script that ViZDoom runs in place of its game: `launcher.py PARENT FOLDER GAME ARGUMENTS...`.

It becomes the game, but one that works in FOLDER, keeps quiet, ignores the terminal's Ctrl-C and dies with PARENT.
"""

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1


def main(parent: str, folder: str, *command: str) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != int(parent):
        return
    os.setsid()
    os.chdir(folder)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
