"""Other people's readers of what we write: a browser's video player, and JavaScript's JSON."""

import base64

import numpy as np

COLOURS = [(220, 30, 30), (30, 200, 40), (40, 60, 220), (128, 128, 128)]
_SHOW = """async ([url, count]) => {
    const video = Object.assign(document.createElement("video"), { src: url, muted: true });
    await new Promise((shown, failed) => { video.requestVideoFrameCallback(shown); video.onerror = failed; });
    const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight).getContext("2d");
    canvas.drawImage(video, 0, 0);
    const pixel = (bar) => canvas.getImageData((bar + 0.5) * video.videoWidth / count, 8, 1, 1).data.slice(0, 3);
    return Array.from({ length: count }, (_, bar) => [...pixel(bar)]);
}"""


def colour_bars(width=1280, height=720):
    """At this size a player guesses BT.709."""
    return np.array([COLOURS], np.uint8).repeat(height, 0).repeat(width // len(COLOURS), 1)


def bars_as_played(page, mp4):
    return np.array(page.evaluate(_SHOW, [f"data:video/mp4;base64,{base64.b64encode(mp4).decode()}", len(COLOURS)]))


def through_javascript(page, text):
    return page.evaluate("text => JSON.stringify(JSON.parse(text))", text)
