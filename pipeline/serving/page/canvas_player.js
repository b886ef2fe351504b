const H264 = { codec: "avc1.42E01F", optimizeForLatency: true };
const HEADER_BYTES = 5;
const JPEG_START = 0xff;

/** Shows the frames that come on the video socket: H.264 through WebCodecs, or JPEG. */
export class CanvasPlayer {
  #canvas;
  #listeners;
  #decoder = null;
  #drawn = -1;
  #acknowledged = -1;
  #refresh = 0;

  /** WebCodecs exists only in a secure context, which plain HTTP to another machine is not. */
  static async bestCodec() {
    const support = await window.VideoDecoder?.isConfigSupported(H264).catch(() => null);
    return support?.supported ? "h264" : "jpeg";
  }

  /** `listeners` has `received(tick)`, which lets the server send more, `shown(tick, time)` and `failed()`. */
  constructor(canvas, listeners) {
    this.#canvas = canvas;
    this.#listeners = listeners;
  }

  take(buffer) {
    const header = new DataView(buffer);
    const [tick, isKey] = [header.getUint32(0, true), header.getUint8(4) > 0];
    const data = new Uint8Array(buffer, HEADER_BYTES);
    if (data[0] === JPEG_START) this.#takeJpeg(tick, data);
    else this.#takeH264(tick, isKey, data);
  }

  close() {
    if (this.#decoder?.state === "configured") this.#decoder.close();
    this.#decoder = null;
    this.#acknowledged = -1;
  }

  async #takeJpeg(tick, data) {
    const image = await createImageBitmap(new Blob([data], { type: "image/jpeg" }));
    this.#draw(tick, image, image.width, image.height);
  }

  #takeH264(tick, isKey, data) {
    if (isKey && !this.#decoder) {
      const output = (frame) => this.#draw(frame.timestamp, frame, frame.displayWidth, frame.displayHeight);
      this.#decoder = new VideoDecoder({ output, error: () => this.#listeners.failed() });
      this.#decoder.configure(H264);
    }
    if (this.#decoder?.state !== "configured") return this.#acknowledge(tick);
    // Some decoders give a frame out only when they have the next, so one that keeps up is not waited for.
    if (this.#decoder.decodeQueueSize === 0) this.#acknowledge(tick);
    this.#decoder.decode(new EncodedVideoChunk({ type: isKey ? "key" : "delta", timestamp: tick, data }));
  }

  #draw(tick, image, width, height) {
    const canvas = this.#canvas;
    this.#acknowledge(tick);
    if (tick >= this.#drawn) {
      if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
      canvas.getContext("2d", { alpha: false }).drawImage(image, 0, 0);
      this.#drawn = tick;
      this.#refresh ||= requestAnimationFrame(() => {
        this.#refresh = 0;
        this.#listeners.shown(this.#drawn, performance.now());
      });
    }
    image.close();
  }

  #acknowledge(tick) {
    if (tick > this.#acknowledged) this.#listeners.received((this.#acknowledged = tick));
  }
}
