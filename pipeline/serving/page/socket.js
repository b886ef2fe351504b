const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 4000;

/** A WebSocket to our own server, with the link's token, that connects again until it is closed. */
export class Socket {
  #url;
  #listeners;
  #socket = null;
  #timer = 0;
  #pause = FIRST_PAUSE_MS;

  /** `listeners` has a function for each type of message, `binary` for bytes, and `lost`. */
  constructor(path, query, listeners) {
    this.#url = new URL(path + location.search, location.href);
    this.#url.protocol = location.protocol === "https:" ? "wss:" : "ws:";
    for (const [name, value] of Object.entries(query)) this.#url.searchParams.set(name, value);
    this.#listeners = listeners;
    this.#open();
  }

  get isOpen() {
    return this.#socket?.readyState === WebSocket.OPEN;
  }

  send(type, fields = {}) {
    if (this.isOpen) this.#socket.send(JSON.stringify({ type, ...fields }));
  }

  close() {
    clearTimeout(this.#timer);
    if (this.#socket) Object.assign(this.#socket, { onmessage: null, onclose: null }).close();
    this.#socket = null;
  }

  reopen() {
    this.close();
    this.#timer = setTimeout(() => this.#open(), this.#pause);
    this.#pause = Math.min(2 * this.#pause, LONGEST_PAUSE_MS);
  }

  /** Give this connection up as lost, and make another. A dead one can look open for minutes. */
  renew() {
    this.reopen();
    this.#listeners.lost?.();
  }

  #open() {
    this.#socket = new WebSocket(this.#url);
    this.#socket.binaryType = "arraybuffer";
    this.#socket.onclose = () => this.renew();
    this.#socket.onmessage = ({ data }) => {
      this.#pause = FIRST_PAUSE_MS;
      if (typeof data !== "string") return this.#listeners.binary?.(data);
      const message = JSON.parse(data);
      this.#listeners[message.type]?.(message);
    };
  }
}
