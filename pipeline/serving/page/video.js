import { CanvasPlayer } from "./canvas_player.js";
import { byId } from "./dom.js";
import { RtcPlayer } from "./rtc_player.js";
import { Socket } from "./socket.js";

const STALLED_TICKS = 150;
/** `?video=webrtc`, `socket` or `jpeg` keeps to one way. */
const FORCED = new URLSearchParams(location.search).get("video");
const NAMES = { webrtc: "WebRTC H.264", h264: "WebSocket H.264", jpeg: "WebSocket JPEG" };

/** A hero's view. It starts on the socket, moves to WebRTC once that connects, and comes back if that fails. */
export class Video {
  #socket;
  #meter;
  #tickRate;
  #canvasPlayer;
  #rtc = null;
  #codec = "jpeg";
  #isOnRtc = false;
  #isComparing = false;
  #ticksUnseen = 0;

  constructor(key, tickRate, meter) {
    this.#meter = meter;
    this.#tickRate = tickRate;
    this.#canvasPlayer = new CanvasPlayer(byId("canvas"), {
      received: (tick) => this.#socket.send("received", { tick }),
      shown: (tick, time) => this.#isOnRtc || this.#shown(byId("canvas"), tick, time),
      failed: () => this.#useSocket("jpeg"),
    });
    this.#socket = new Socket("video", { key }, {
      hello: (hello) => this.#begin(hello),
      answer: ({ sdp }) => this.#rtc?.accept(sdp).catch(() => this.#loseRtc()),
      refused: () => this.#loseRtc(),
      origin: (origin) => this.#rtc?.setOrigin(origin),
      binary: (buffer) => this.#canvasPlayer.take(buffer),
      lost: () => this.#closePlayers(),
    });
  }

  get way() {
    return NAMES[this.#isOnRtc ? "webrtc" : this.#codec];
  }

  toggleComparison() {
    this.#isComparing = !this.#isComparing;
    this.#socket.send("compare", { on: this.#isComparing });
  }

  /** For each state. Some networks let WebRTC connect, and then lose its frames. */
  expectFrame() {
    this.#ticksUnseen = document.hidden ? 0 : this.#ticksUnseen + 1;
    if (this.#isOnRtc && this.#ticksUnseen > STALLED_TICKS) this.#loseRtc();
  }

  close() {
    this.#socket.close();
    this.#closePlayers();
  }

  async #begin({ ice_servers: iceServers }) {
    this.#socket.send("compare", { on: this.#isComparing });
    if (FORCED !== "webrtc") this.#useSocket(FORCED === "jpeg" ? "jpeg" : await CanvasPlayer.bestCodec());
    if (FORCED === "socket" || FORCED === "jpeg" || !RtcPlayer.isSupported) return;
    try {
      this.#rtc = new RtcPlayer(byId("video"), iceServers, this.#tickRate, {
        connected: () => this.#useRtc(),
        failed: () => this.#loseRtc(),
        shown: (tick, time, frames) => this.#shown(byId("video"), tick, time, frames),
      });
      this.#socket.send("offer", { sdp: await this.#rtc.offer() });
    } catch {
      this.#loseRtc();
    }
  }

  #useSocket(codec) {
    this.#codec = codec;
    this.#canvasPlayer.close();
    if (!this.#isOnRtc) this.#socket.send("use_socket", { codec });
  }

  #useRtc() {
    this.#isOnRtc = true;
    this.#ticksUnseen = 0;
    this.#socket.send("use_webrtc");
  }

  #loseRtc() {
    if (FORCED === "webrtc") return;
    const wasInUse = this.#isOnRtc;
    this.#closeRtc();
    if (wasInUse) this.#useSocket(this.#codec);
  }

  #closeRtc() {
    this.#keepLastFrame();
    this.#rtc?.close();
    this.#rtc = null;
    this.#isOnRtc = false;
  }

  #closePlayers() {
    this.#canvasPlayer.close();
    this.#closeRtc();
  }

  /** A video element goes black when its stream ends. */
  #keepLastFrame() {
    const [canvas, video] = [byId("canvas"), byId("video")];
    if (!canvas.hidden || !video.videoWidth) return;
    Object.assign(canvas, { width: video.videoWidth, height: video.videoHeight, hidden: false });
    canvas.getContext("2d", { alpha: false }).drawImage(video, 0, 0);
  }

  #shown(source, tick, time, frames) {
    const [width, height] = source.videoWidth ? [source.videoWidth, source.videoHeight] : [source.width, source.height];
    byId("canvas").hidden = source !== byId("canvas");
    byId("match").classList.toggle("paired", width > 2 * height);
    this.#ticksUnseen = 0;
    this.#meter.shown(tick, time, frames);
  }
}
