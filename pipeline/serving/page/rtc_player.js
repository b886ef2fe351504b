const RTP_CLOCK = 90000;
const GATHERING_MS = 2000;

/** Shows a WebRTC stream in a video element, and says which tick each frame is. */
export class RtcPlayer {
  #video;
  #peer;
  #listeners;
  #tickRate;
  #origin = null;
  #callback = 0;
  #presented = null;

  static get isSupported() {
    return Boolean(window.RTCPeerConnection && HTMLVideoElement.prototype.requestVideoFrameCallback);
  }

  /** `listeners` has `connected()`, `failed()` and `shown(tick, time, frames)`. */
  constructor(video, iceServers, tickRate, listeners) {
    this.#video = video;
    this.#tickRate = tickRate;
    this.#listeners = listeners;
    this.#peer = new RTCPeerConnection({ iceServers });
    this.#peer.onconnectionstatechange = () => {
      const state = this.#peer.connectionState;
      if (state === "connected") listeners.connected();
      else if (state === "failed" || state === "disconnected") listeners.failed();
    };
    const { receiver } = this.#peer.addTransceiver("video", { direction: "recvonly" });
    // In a game, a prompt picture matters more than a smooth one.
    receiver.jitterBufferTarget = 0;
    video.srcObject = new MediaStream([receiver.track]);
    video.play().catch(() => {});
    this.#awaitFrame();
  }

  /** The server needs our candidates only if there is an ICE server to learn them from. */
  async offer() {
    await this.#peer.setLocalDescription();
    if (this.#peer.getConfiguration().iceServers?.length) {
      await new Promise((resolve) => {
        this.#peer.onicecandidate = ({ candidate }) => candidate || resolve();
        setTimeout(resolve, GATHERING_MS);
      });
    }
    return this.#peer.localDescription.sdp;
  }

  accept(sdp) {
    return this.#peer.setRemoteDescription({ type: "answer", sdp });
  }

  setOrigin(origin) {
    this.#origin = origin;
  }

  close() {
    this.#video.cancelVideoFrameCallback(this.#callback);
    this.#peer.close();
  }

  #awaitFrame() {
    this.#callback = this.#video.requestVideoFrameCallback((_, { rtpTimestamp, expectedDisplayTime, presentedFrames }) => {
      this.#awaitFrame();
      const frames = presentedFrames - (this.#presented ?? presentedFrames - 1);
      this.#presented = presentedFrames;
      this.#listeners.shown(this.#tickOf(rtpTimestamp), expectedDisplayTime, frames);
    });
  }

  /** NaN, which no input's tick is below, where the browser does not say. */
  #tickOf(timestamp) {
    if (!this.#origin || timestamp === undefined) return NaN;
    const elapsed = (timestamp - this.#origin.timestamp) >>> 0;
    return this.#origin.tick + Math.round((elapsed * this.#tickRate) / RTP_CLOCK);
  }
}
