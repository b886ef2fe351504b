"""A video worker's process. It ends when its input does, so it cannot outlive the server."""

import contextlib
import os
import pickle
import sys
from collections.abc import Iterator
from typing import Any

import cv2

from ....engine_bridge.errors import IsoloomError
from .easel import Easel
from .jobs import LENGTH, packed


def main() -> None:
    # Whatever a library prints must not land among the answers.
    answers = os.dup(1)
    os.dup2(2, 1)
    cv2.setNumThreads(0)
    with contextlib.suppress(BrokenPipeError), open(answers, "wb") as output:
        for answer in _answers(_messages()):
            output.write(packed(answer))
            output.flush()


def _answers(messages: Iterator[Any]) -> Iterator[object]:
    if (setup := next(messages, None)) is None:
        return
    try:
        easel = Easel(setup)
        yield easel.warm_up()
    except IsoloomError as error:
        yield error
        return
    yield from map(easel.paint, messages)


def _messages() -> Iterator[Any]:
    while len(header := sys.stdin.buffer.read(LENGTH.size)) == LENGTH.size:
        (length,) = LENGTH.unpack(header)
        if len(body := sys.stdin.buffer.read(length)) == length:
            yield pickle.loads(body)


if __name__ == "__main__":
    main()
