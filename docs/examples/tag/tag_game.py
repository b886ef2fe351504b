"""A game of tag that knows nothing of isoloom. It reads a line of JSON and answers with a line of JSON."""

import base64
import json
import random
import sys

SIDE = 10
STEPS = {"none": (0, 0), "up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
FLOOR, RUNNER, CHASER = b"\x20\x30\x40", b"\x60\xe0\x80", b"\xf0\x60\x50"


class Game:
    def reset(self, seed):
        cells = [(x, y) for x in range(SIDE) for y in range(SIDE)]
        self.runner, self.chaser = random.Random(seed).sample(cells, 2)
        self.clock = 0
        return {"bodies": [self.runner, self.chaser]}

    def step(self, move):
        before = self.runner == self.chaser
        self.runner = moved(self.runner, *STEPS[move])
        self.clock += 1
        if self.clock % 2 == 0:
            dx, dy = ((goal > at) - (goal < at) for goal, at in zip(self.runner, self.chaser, strict=True))
            self.chaser = moved(self.chaser, dx, dy)
        return {"bodies": [self.runner, self.chaser], "tagged": self.runner == self.chaser and not before}

    def draw(self, width, height):
        colours = {self.runner: RUNNER, self.chaser: CHASER}
        rows = [b"".join(colours.get((x * SIDE // width, y), FLOOR) for x in range(width)) for y in range(SIDE)]
        return {"rgb": base64.b64encode(b"".join(rows[y * SIDE // height] for y in range(height))).decode()}


def moved(place, dx, dy):
    return min(max(place[0] + dx, 0), SIDE - 1), min(max(place[1] + dy, 0), SIDE - 1)


if __name__ == "__main__":
    game = Game()
    for line in sys.stdin:  # It ends when its parent does, however that dies.
        request, *arguments = json.loads(line)
        print(json.dumps(getattr(game, request)(*arguments)), flush=True)
