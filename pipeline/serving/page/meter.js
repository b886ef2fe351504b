const RATE_WINDOW_MS = 2000;
const SAMPLES = 31;
const MOST_WAITING = 64;

/**
 * Frames shown a second, and the time from a key event until the first frame that reflects it is on the screen.
 * The server says at which tick it applied an input, and each frame says which tick it shows.
 */
export class Meter {
  #shown = [];
  #waiting = [];
  #latencies = [];

  sent(seq, time) {
    this.#waiting = [...this.#waiting.slice(-MOST_WAITING), { seq, time, tick: Infinity }];
  }

  applied(seq, tick) {
    for (const input of this.#waiting) if (input.seq <= seq) input.tick = Math.min(input.tick, tick);
    this.#settle();
  }

  /** `frames` counts any that were shown since the last call too. */
  shown(tick, time, frames = 1) {
    this.#shown = [...this.#shown.filter((frame) => frame.time > time - RATE_WINDOW_MS), { tick, time, frames }];
    dispatchEvent(new CustomEvent("isoloom-frame", { detail: { tick, time, frames } }));
    this.#settle();
  }

  get framesASecond() {
    const recent = this.#shown.filter(({ time }) => time > performance.now() - RATE_WINDOW_MS);
    const frames = recent.slice(1).reduce((sum, frame) => sum + frame.frames, 0);
    return frames && (1000 * frames) / (recent.at(-1).time - recent[0].time);
  }

  /** The median of the last key events, in milliseconds, if there were any. */
  get latency() {
    return [...this.#latencies].sort((a, b) => a - b)[this.#latencies.length >> 1];
  }

  #settle() {
    this.#waiting = this.#waiting.filter((input) => {
      const frame = this.#shown.find(({ tick }) => tick >= input.tick);
      if (!frame) return true;
      this.#latencies = [...this.#latencies.slice(1 - SAMPLES), frame.time - input.time];
      dispatchEvent(new CustomEvent("isoloom-latency", { detail: frame.time - input.time }));
      return false;
    });
  }
}
