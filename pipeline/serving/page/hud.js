import { byId, clockText, element, setFill, setText, titled } from "./dom.js";
import { KEY_CAPS } from "./keyboard.js";
import { isAway, statusOf } from "./scoreboard.js";

const LOW_HEALTH = 0.3;
const LAST_SECONDS = 30;
const NEWS_MS = 2500;

/** Health, skills, the party, the clock and the goal, for one match. */
export class Hud {
  #hello;
  #you;
  #skills = [];
  #party = [];
  #news = { text: "", until: 0 };

  constructor(hello, you) {
    this.#hello = hello;
    this.#you = you;
  }

  enterArea({ area, environment }) {
    const text = `Area ${area + 1} · ${titled(environment)}`;
    setText(byId("area"), text);
    this.#announce(text);
  }

  update(state, held) {
    const player = state.players.find(({ id }) => id === this.#you);
    const bodies = new Map(state.entities.map((entity) => [entity.id, entity]));
    if (!this.#skills.length) this.#build(state.players, player);
    this.#showClock(state.ticks_left);
    this.#showHealth(bodies.get(this.#you));
    this.#showSkills(player, held);
    this.#showParty(state.players, bodies);
    this.#showGoal(state);
    this.#showBanner(state.events, player);
  }

  #build(players, player) {
    const { skills } = this.#hello.classes.find(({ name }) => name === player.class);
    this.#skills = skills.map((skill) => {
      const wait = element("span");
      const top = element("div", { className: "row" }, element("kbd", {}, KEY_CAPS[skill.key]), wait);
      return { ...skill, wait, card: element("li", { className: "panel" }, top, element("b", {}, titled(skill.name))) };
    });
    this.#party = players.map(({ id }) => {
      const [name, note] = [element("span", { className: "name" }), element("span", { className: "quiet" })];
      const bar = element("div", { className: "bar" }, element("i"));
      const top = element("div", { className: "row" }, name, note);
      return { name, note, bar, card: element("li", { className: id === this.#you ? "you" : "" }, top, bar) };
    });
    byId("skills").replaceChildren(...this.#skills.map(({ card }) => card));
    byId("party").replaceChildren(...this.#party.map(({ card }) => card));
  }

  #showClock(ticksLeft) {
    const seconds = ticksLeft / this.#hello.tick_rate;
    setText(byId("clock"), clockText(seconds));
    byId("clock").classList.toggle("ending", seconds <= LAST_SECONDS);
  }

  #showHealth(hero) {
    setFill(byId("health"), healthOf(hero));
    setText(byId("health").lastChild, hero ? `${hero.hp} / ${hero.max_hp}` : "");
    byId("health").classList.toggle("low", healthOf(hero) < LOW_HEALTH);
  }

  #showSkills(player, held) {
    const waits = [0, ...player.cooldowns];
    this.#skills.forEach(({ key, cooldown, card, wait }, place) => {
      const ticks = waits[place];
      setFill(card, ticks ? 1 - ticks / cooldown : 1);
      setText(wait, ticks ? `${(ticks / this.#hello.tick_rate).toFixed(1)} s` : "");
      card.classList.toggle("cooling", ticks > 0);
      card.classList.toggle("held", held.includes(key));
    });
  }

  #showParty(players, bodies) {
    players.forEach((player, place) => {
      const { name, note, bar, card } = this.#party[place];
      setText(name, player.name);
      const calling = player.played_by === "companion" ? "Companion" : titled(player.class);
      // The first state after a reconnection may have been made just before it.
      const away = player.id !== this.#you && isAway(player);
      setText(note, away ? statusOf(player) : `${calling} · ${player.kills}/${player.deaths}`);
      setFill(bar, healthOf(bodies.get(player.id)));
      card.classList.toggle("away", away);
    });
  }

  #showGoal({ entities, portal }) {
    const boss = entities.find(({ role, hp }) => role === "boss" && hp > 0);
    setText(byId("goal"), portal ? "Walk into the portal" : boss ? `Defeat the ${titled(boss.kind)}` : "Explore");
    setFill(byId("boss"), healthOf(boss));
    byId("boss").hidden = !boss;
  }

  #showBanner(events, player) {
    if (events.some(({ kind }) => kind === "portal_opened")) this.#announce("The portal is open");
    const isFallen = player.respawn_in !== null;
    const news = performance.now() < this.#news.until ? this.#news.text : "";
    const text = isFallen ? `You fell. Back in ${Math.ceil(player.respawn_in / this.#hello.tick_rate)}` : news;
    setText(byId("banner"), text);
    byId("banner").hidden = !text;
    byId("stage").classList.toggle("fallen", isFallen);
  }

  #announce(text) {
    this.#news = { text, until: performance.now() + NEWS_MS };
  }
}

function healthOf(entity) {
  return entity ? entity.hp / entity.max_hp : 0;
}
