// A browser may forbid storage. The page then works, and forgets on a reload.

const KEY_PREFIX = "isoloom-key-";
/** Longer than any match. */
const KEY_LIFE_MS = 24 * 60 * 60 * 1000;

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

/** Where this tab is: `{isWaiting}` for the lobby, `{key}` in a match, `{result, you}` after one, or null. */
export const place = remembered("sessionStorage", "isoloom-place");
/** The name and class that this tab plays under. A new tab starts from the browser's last. */
export const tabHero = remembered("sessionStorage", "isoloom-hero");
export const lastHero = remembered("localStorage", "isoloom-hero");
export const muted = remembered("localStorage", "isoloom-muted");

/** Called as a seat is taken, since a tab that crashes gets no last word. Each has an item, so tabs never collide. */
export function keepKey(seatId, key) {
  remembered("localStorage", KEY_PREFIX + seatId).set({ key, at: Date.now() });
  try {
    for (const name of Object.keys(localStorage).filter((name) => name.startsWith(KEY_PREFIX))) {
      if (Date.now() - JSON.parse(localStorage[name]).at > KEY_LIFE_MS) localStorage.removeItem(name);
    }
  } catch {}
}

/** If some tab of this browser has had the seat. */
export const keptKey = (seatId) => remembered("localStorage", KEY_PREFIX + seatId).get()?.key;
