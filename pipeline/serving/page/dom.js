// Everything that the page shows goes in as text nodes, so a name is never markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** States come 30 times a second, and most change nothing. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export function setFill(target, fraction) {
  target.style.setProperty("--full", Math.min(Math.max(fraction, 0), 1).toFixed(3));
}

export function titled(code) {
  return code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");
}

export function clockText(seconds) {
  const whole = Math.max(Math.ceil(seconds), 0);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

export const screenShown = () => document.body.dataset.screen;

export function showScreen(screen) {
  document.body.dataset.screen = screen;
  for (const part of document.querySelectorAll("[data-on]")) part.hidden = !part.dataset.on.split(" ").includes(screen);
}

export function showNotice(text) {
  byId("notice").textContent = text;
  byId("notice").hidden = !text;
}
