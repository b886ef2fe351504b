import { byId, clockText, element, titled } from "./dom.js";
import { heroCard } from "./lobby.js";
import { keptKey } from "./storage.js";

/** The running matches in which this browser can have a seat: an open one, or one that it had. */
export class RunningMatches {
  #listeners;
  #clocks = [];
  #own = [];

  /** `listeners` has `take(seatId)` and `resume(key)`. */
  constructor(listeners) {
    this.#listeners = listeners;
    setInterval(() => this.#showClocks(), 1000);
  }

  /** The key of a hero that some tab of this browser played, and that nobody is connected to now. */
  get unattendedKey() {
    return this.#own.filter(({ connected }) => !connected).map(ownKey)[0];
  }

  show(matches, tickRate) {
    const focused = document.activeElement?.value;
    const offered = matches.filter(({ players }) => players.some((player) => player.open || ownKey(player)));
    this.#own = offered.flatMap(({ players }) => players.filter(ownKey));
    this.#clocks = offered.map(({ ticks_left: ticks }) => ({
      endsAt: performance.now() + (1000 * ticks) / tickRate,
      label: element("p", { className: "quiet" }),
    }));
    const seats = ({ players }) => element("ol", { className: "seats" }, ...players.map((one) => this.#card(one)));
    byId("running").replaceChildren(...offered.flatMap((match, at) => [this.#clocks[at].label, seats(match)]));
    [...byId("running").querySelectorAll("button")].find(({ value }) => value === focused)?.focus();
    this.#showClocks();
  }

  #card(player) {
    const { seat_id: value, name, open, connected } = player;
    const [key, heroClass] = [ownKey(player), titled(player.class)];
    const button = (text, ariaLabel, onclick) => element("button", { type: "button", value, ariaLabel, onclick }, text);
    if (open) {
      const take = button("Take seat", `Take the ${heroClass}'s seat`, () => this.#listeners.take(value));
      return heroCard(player.class, heroClass, take);
    }
    if (!key) return heroCard(player.class, name, connected ? heroClass : "Disconnected");
    return heroCard(player.class, name, button("Play here", `Play ${name} here`, () => this.#listeners.resume(key)), true);
  }

  #showClocks() {
    for (const { endsAt, label } of this.#clocks) {
      label.textContent = `Or join a running match, with ${clockText((endsAt - performance.now()) / 1000)} left`;
    }
  }
}

function ownKey(player) {
  return !player.open && keptKey(player.seat_id);
}
