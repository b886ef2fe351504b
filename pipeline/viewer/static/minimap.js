// The map from above, with a dot for each entity. The server says where things are, as shares of the picture.

import { byId } from "./page.js";

const COLOURS = { self: "#ffe14d", ally: "#5fd97a", enemy: "#ff5d5d", boss: "#ff9d2e", portal: "#46e3f0", corpse: "#8a8f98", object: "#d9c7a3" };
let ground = { address: null, image: null };

export async function loadGround(minimap) {
  if (!minimap?.ground) return null;
  if (ground.address !== minimap.ground) {
    const image = Object.assign(new Image(), { src: minimap.ground });
    await image.decode();
    ground = { address: minimap.ground, image };
  }
  return ground.image;
}

export function drawMinimap(minimap, image, player) {
  byId("minimap-panel").hidden = !minimap;
  if (!minimap) return;
  const canvas = byId("minimap");
  const pen = canvas.getContext("2d");
  pen.clearRect(0, 0, canvas.width, canvas.height);
  if (image) pen.drawImage(image, 0, 0, canvas.width, canvas.height);
  pen.lineWidth = 2;
  const dots = minimap.dots.map((dot) => (dot.entity_id === player ? { ...dot, role: "self" } : dot));
  for (const { role, x, y } of dots.sort((a, b) => (a.role === "self") - (b.role === "self"))) {
    pen.beginPath();
    pen.arc(x * canvas.width, y * canvas.height, role === "corpse" ? 4 : 7, 0, 2 * Math.PI);
    pen.fillStyle = COLOURS[role];
    pen.fill();
    pen.stroke();
  }
}
