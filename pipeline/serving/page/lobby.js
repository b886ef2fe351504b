import { byId, element, titled } from "./dom.js";
import { KEY_CAPS } from "./keyboard.js";
import { lastHero } from "./storage.js";

const CALLINGS = { archer: "Ranged", conjurer: "Summoner", brawler: "Melee", knight: "Defender", mage: "Caster" };
const UNLEARNED = { simulator: "engine", policies: "scripted", renderer: "compositor" };

const portrait = (heroClass) => element("img", { src: `portraits/${heroClass}.png${location.search}`, alt: "" });

export function showWorld(hello) {
  const parts = Object.entries(UNLEARNED).map(([part, otherwise]) => {
    const source = hello.learned[part] ? "learned" : otherwise;
    return element("li", { className: source }, `${titled(part)}: `, element("b", {}, source));
  });
  byId("parts").replaceChildren(...parts);
  byId("recording").hidden = !hello.recording;
  byId("compare-help").hidden = !hello.learned.renderer;
}

export function showClasses(classes) {
  const wanted = byId("classes").querySelector(":checked")?.value ?? lastHero.get()?.class;
  const chosen = classes.find(({ name }) => name === wanted) ?? classes[0];
  byId("classes").replaceChildren(...classes.map((hero) => classCard(hero, hero === chosen)));
  byId("name").value ||= lastHero.get()?.name ?? "";
}

export function chosenHero() {
  return { name: byId("name").value.trim(), class: byId("classes").querySelector(":checked").value };
}

export function showSeats({ you, players }, seats) {
  const card = (player, place) => {
    if (!player) return element("li", { className: "panel empty" }, "Empty seat");
    const name = element("b", { className: "name" }, player.name);
    const words = element("div", {}, name, element("span", { className: "quiet" }, titled(player.class)));
    return element("li", { className: place === you ? "panel you" : "panel" }, portrait(player.class), words);
  };
  byId("seats").replaceChildren(...Array.from({ length: seats }, (_, place) => card(players[place], place)));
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
