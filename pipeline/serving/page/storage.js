// A browser may forbid storage. The page then works, and forgets on a reload.

function remembered(area, name) {
  let value = null;
  try {
    value = JSON.parse(window[area].getItem(name));
  } catch {}
  return {
    get: () => value,
    set(changed) {
      value = changed;
      try {
        window[area].setItem(name, JSON.stringify(changed));
      } catch {}
    },
  };
}

/** This tab's place: `{key}` in a match, `{hero}` in the lobby, or null. */
export const seat = remembered("sessionStorage", "isoloom-seat");
/** The key of a seat whose tab was closed, for the next tab to take up. */
export const orphanKey = remembered("localStorage", "isoloom-orphan-key");
export const lastHero = remembered("localStorage", "isoloom-hero");
export const muted = remembered("localStorage", "isoloom-muted");
