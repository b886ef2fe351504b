// Keys go by their place on the keyboard, so WASD is the same shape in any layout.

const CONTROLS = {
  KeyW: "up", KeyA: "left", KeyS: "down", KeyD: "right",
  ArrowUp: "up", ArrowLeft: "left", ArrowDown: "down", ArrowRight: "right",
  Space: "attack",
  KeyJ: "skill_1", KeyK: "skill_2", KeyL: "skill_3",
  Digit1: "skill_1", Digit2: "skill_2", Digit3: "skill_3",
};

export const KEY_CAPS = { attack: "Space", skill_1: "J", skill_2: "K", skill_3: "L" };

export class Keyboard {
  #down = new Set();
  #onChange;
  #commands;
  #isEnabled = false;

  /** `onChange(controls, time)` gets all that is held. `commands[code](isDown)` are the page's own keys. */
  constructor(onChange, commands) {
    this.#onChange = onChange;
    this.#commands = commands;
    addEventListener("keydown", (event) => this.#press(event));
    addEventListener("keyup", (event) => this.#release(event.code, event.timeStamp));
    // A key that goes up in another window, or under a menu, is never reported.
    for (const loss of ["blur", "contextmenu", "pagehide"]) addEventListener(loss, () => this.#releaseAll());
  }

  get held() {
    return [...new Set([...this.#down].map((code) => CONTROLS[code]).filter(Boolean))];
  }

  enable(isEnabled) {
    this.#isEnabled = isEnabled;
    if (!isEnabled) this.#releaseAll();
  }

  #press(event) {
    const { code } = event;
    if (event.metaKey) return this.#releaseAll();
    if (!this.#isEnabled || event.ctrlKey || event.altKey || !(code in CONTROLS || code in this.#commands)) return;
    // From a button, Tab goes on to the next. Any other key of the game, Space too, goes back to playing.
    if (code === "Tab" && event.target.matches?.("button")) return;
    if (code !== "Escape") document.activeElement?.blur();
    event.preventDefault();
    if (this.#down.has(code)) return;
    this.#down.add(code);
    this.#report(code, true, event.timeStamp);
  }

  #release(code, time) {
    if (this.#down.delete(code)) this.#report(code, false, time);
  }

  #releaseAll() {
    for (const code of [...this.#down]) this.#release(code, performance.now());
  }

  #report(code, isDown, time) {
    if (code in CONTROLS) this.#onChange(this.held, time);
    else this.#commands[code](isDown);
  }
}
