import { byId, element, titled } from "./dom.js";
import { KEY_CAPS } from "./keyboard.js";
import { lastHero, tabHero } from "./storage.js";

const CALLINGS = { archer: "Ranged", conjurer: "Summoner", brawler: "Melee", knight: "Defender", mage: "Caster" };
const UNLEARNED = { simulator: "engine", policies: "scripted", renderer: "compositor" };

const portrait = (heroClass) => element("img", { src: `portraits/${heroClass}.png${location.search}`, alt: "" });

export function showWorld(hello) {
  const parts = Object.entries(hello.video ? UNLEARNED : { ...UNLEARNED, renderer: "none" }).map(([part, otherwise]) => {
    const source = hello.learned[part] ? "learned" : otherwise;
    return element("li", { className: source }, `${titled(part)}: `, element("b", {}, source));
  });
  byId("parts").replaceChildren(...parts);
  byId("recording").hidden = !hello.recording;
  byId("no-video").hidden = hello.video;
  byId("compare-help").hidden = !hello.learned.renderer;
}

export function showClasses(classes) {
  const hero = byId("classes").firstChild ? chosenHero() : (tabHero.get() ?? lastHero.get());
  const chosen = classes.find(({ name }) => name === hero?.class) ?? classes[0];
  byId("classes").replaceChildren(...classes.map((one) => classCard(one, one === chosen)));
  byId("name").value = hero?.name ?? "";
}

export function chosenHero() {
  return { name: byId("name").value.trim(), class: byId("join").elements.class.value };
}

/** Fills the form in, now and after a reload. */
export function chooseHero({ name, class: heroClass }) {
  byId("name").value = name;
  byId("join").elements.class.value = heroClass;
  for (const memory of [tabHero, lastHero]) memory.set({ name, class: heroClass });
}

export function showSeats({ you, players }, seats) {
  const card = (player, place) => {
    if (!player) return element("li", { className: "panel empty" }, "Empty seat");
    return heroCard(player.class, player.name, titled(player.class), place === you);
  };
  byId("seats").replaceChildren(...Array.from({ length: seats }, (_, place) => card(players[place], place)));
}

export function heroCard(heroClass, name, detail, isYours) {
  const lines = [element("b", { className: "name" }, name), element("span", { className: "quiet" }, detail)];
  return element("li", { className: isYours ? "panel you" : "panel" }, portrait(heroClass), element("div", {}, ...lines));
}

function classCard(hero, checked) {
  const skills = hero.skills.map(({ key, name }) => element("li", {}, titled(name), element("kbd", {}, KEY_CAPS[key])));
  return element(
    "label",
    { className: "panel" },
    element("input", { type: "radio", name: "class", value: hero.name, checked }),
    element("span", { className: "portrait" }, portrait(hero.name)),
    element("b", {}, titled(hero.name)),
    element("span", { className: "quiet" }, `${CALLINGS[hero.name] ?? "Hero"} · ${hero.hp} HP`),
    element("ul", {}, ...skills),
  );
}
