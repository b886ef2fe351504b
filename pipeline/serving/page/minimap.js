import { byId, element } from "./dom.js";

// In drawing order, so that nothing covers the player. The colours are the style sheet's.
const MARKS = {
  enemy: { label: "Enemy", radius: 5.5 },
  ally: { label: "Ally", radius: 6 },
  boss: { label: "Boss", radius: 10 },
  portal: { label: "Portal", radius: 11 },
  self: { label: "You", radius: 8 },
};

export class Minimap {
  #canvas = byId("minimap");
  #terrain = new Image();
  #frame = null;
  #colours = {};

  constructor() {
    const entries = Object.entries(MARKS).map(([mark, { label }]) => {
      this.#colours[mark] = getComputedStyle(this.#canvas).getPropertyValue(`--${mark}`);
      const entry = element("li", {}, label);
      entry.style.setProperty("--colour", this.#colours[mark]);
      return entry;
    });
    byId("legend").replaceChildren(...entries.reverse());
  }

  setMap({ minimap }) {
    this.#frame = minimap;
    this.#terrain.src = minimap.image;
  }

  draw(state, you) {
    if (!this.#frame) return;
    const pen = this.#canvas.getContext("2d");
    const { width, height } = this.#canvas;
    pen.clearRect(0, 0, width, height);
    pen.globalAlpha = 0.6;
    if (this.#terrain.complete) pen.drawImage(this.#terrain, 0, 0, width, height);
    Object.assign(pen, { globalAlpha: 1, strokeStyle: "#000", lineWidth: 3 });
    const things = state.entities.filter(({ id, hp }) => hp > 0 || id === you);
    for (const [mark, { radius }] of Object.entries(MARKS)) {
      const marked = mark === "portal" ? [state.portal].filter(Boolean) : things.filter((it) => markOf(it, you) === mark);
      pen.fillStyle = this.#colours[mark];
      for (const thing of marked) this.#dot(pen, thing, radius);
    }
  }

  #dot(pen, { x, y }, radius) {
    const { origin, scale, width } = this.#frame;
    const zoom = this.#canvas.width / width;
    pen.beginPath();
    pen.arc((origin + (x - y) * scale) * zoom, (((x + y) * scale) / 2) * zoom, radius, 0, 2 * Math.PI);
    pen.stroke();
    pen.fill();
  }
}

function markOf(entity, you) {
  if (entity.id === you) return "self";
  if (entity.team === "heroes") return "ally";
  if (entity.team === "objects") return null;
  return entity.role === "boss" ? "boss" : "enemy";
}
