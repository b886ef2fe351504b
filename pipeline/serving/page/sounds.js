import { muted } from "./storage.js";

// Each note is [wave, from Hz, to Hz, seconds, loudness, delay].
const rising = (pitches, wave, step) => pitches.map((pitch, n) => [wave, pitch, pitch, 3 * step, 0.16, n * step]);
const SOUNDS = {
  cast: [["triangle", 620, 240, 0.09, 0.1, 0]],
  hit: [["square", 190, 70, 0.07, 0.07, 0]],
  hurt: [["sawtooth", 150, 55, 0.16, 0.16, 0]],
  heal: [["sine", 520, 880, 0.22, 0.1, 0]],
  death: [["sawtooth", 260, 40, 0.3, 0.1, 0]],
  broken: [["square", 120, 30, 0.2, 0.1, 0]],
  fallen: rising([330, 262, 196, 131], "triangle", 0.16),
  respawn: rising([392, 523, 659], "sine", 0.07),
  portal_opened: rising([262, 330, 392, 523, 659], "triangle", 0.1),
  portal_entered: [["sine", 160, 1400, 0.7, 0.16, 0]],
  start: rising([392, 523], "triangle", 0.12),
  over: rising([523, 392, 523, 784], "triangle", 0.15),
};
const OWN = { hit: "hurt", death: "fallen" };
const HEARD_EVERYWHERE = new Set(["portal_opened", "portal_entered"]);
const EARSHOT = 700;
const PIXELS_TO_THE_SIDE = 400;

export class Sounds {
  #audio = null;

  constructor(button) {
    this.button = button;
    button.onclick = () => this.toggle();
    this.#label();
    // Browsers allow sound only after the user has done something.
    for (const gesture of ["pointerdown", "keydown"]) addEventListener(gesture, () => this.#wake());
  }

  toggle() {
    muted.set(!muted.get());
    this.#label();
  }

  /** One tick's events, each kind once, as loud as its nearest. */
  hear(state, you) {
    const hero = state.entities.find(({ id }) => id === you);
    const loudest = new Map();
    for (const event of hero ? state.events : []) {
      const name = (event.target === you && OWN[event.kind]) || event.kind;
      const [dx, dy] = HEARD_EVERYWHERE.has(name) ? [0, 0] : [event.x - hero.x, event.y - hero.y];
      const volume = 1 - Math.hypot(dx, dy) / EARSHOT;
      if (volume > (loudest.get(name)?.[0] ?? 0)) loudest.set(name, [volume, (dx - dy) / 2 / PIXELS_TO_THE_SIDE]);
    }
    for (const [name, [volume, side]] of loudest) this.play(name, volume, side);
  }

  play(name, volume = 1, side = 0) {
    const audio = this.#audio;
    if (muted.get() || audio?.state !== "running") return;
    for (const [type, from, to, seconds, loudness, delay] of SOUNDS[name] ?? []) {
      const start = audio.currentTime + delay;
      const tone = new OscillatorNode(audio, { type });
      const fader = new GainNode(audio);
      const panner = new StereoPannerNode(audio, { pan: Math.min(Math.max(side, -1), 1) });
      tone.frequency.setValueAtTime(from, start).exponentialRampToValueAtTime(to, start + seconds);
      fader.gain.setValueAtTime(loudness * volume, start).exponentialRampToValueAtTime(0.001, start + seconds);
      tone.connect(fader).connect(panner).connect(audio.destination);
      tone.start(start);
      tone.stop(start + seconds);
    }
  }

  #wake() {
    if (window.AudioContext) (this.#audio ??= new AudioContext()).resume().catch(() => {});
  }

  #label() {
    this.button.textContent = muted.get() ? "Unmute" : "Mute";
  }
}
