import { byId, setText } from "./dom.js";
import { Hud } from "./hud.js";
import { Meter } from "./meter.js";
import { Minimap } from "./minimap.js";
import { showScores } from "./scoreboard.js";
import { Video } from "./video.js";

const OVERLAY_MS = 500;

/** One stay in a match: from `match` until it is over, or the connection is lost. */
export class Match {
  #you;
  #send;
  #hud;
  #meter = new Meter();
  #minimap = new Minimap();
  #state = null;
  #seq = 0;
  #timer;

  constructor(hello, { you, key }, send) {
    this.#you = you;
    this.#send = send;
    this.#hud = new Hud(hello, you);
    if (hello.video) {
      this.video = new Video(key, hello.tick_rate, this.#meter);
      this.#timer = setInterval(() => this.#showOverlay(), OVERLAY_MS);
    }
    byId("match").classList.remove("unplayed");
    byId("scoreboard").hidden = true;
  }

  get you() {
    return this.#you;
  }

  enterArea(map) {
    this.#minimap.setMap(map);
    this.#hud.enterArea(map);
  }

  update(state, held) {
    const ack = state.players.find(({ id }) => id === this.#you).ack ?? 0;
    const isFirst = !this.#state;
    this.#state = state;
    // After a reload, the server still echoes the last page's count.
    this.#seq = Math.max(this.#seq, ack);
    if (isFirst && held.length) this.hold(held, performance.now());
    this.#meter.applied(ack, state.tick);
    this.#hud.update(state, held);
    this.#minimap.draw(state, this.#you);
    this.video?.expectFrame();
    if (!byId("scoreboard").hidden) showScores(state, this.#you);
  }

  hold(keys, time) {
    if (!this.#state) return;
    this.#send("input", { keys, seq: ++this.#seq });
    this.#meter.sent(this.#seq, time);
  }

  showScores(isShown) {
    byId("scoreboard").hidden = !(isShown && this.#state);
    if (this.#state) showScores(this.#state, this.#you);
  }

  close() {
    clearInterval(this.#timer);
    this.video?.close();
    setText(byId("overlay"), "");
    byId("banner").hidden = true;
  }

  #showOverlay() {
    const { framesASecond, latency } = this.#meter;
    const delay = latency === undefined ? "press a key for latency" : `${Math.round(latency)} ms key to screen`;
    const figures = `${Math.round(framesASecond)} fps · ${delay} · ${this.video.way}`;
    setText(byId("overlay"), framesASecond ? figures : "Waiting for video…");
  }
}
