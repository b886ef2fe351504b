// The filters and the list of segments that match them.

import { ask, byId, element, showProblem } from "./page.js";

const form = byId("filters");
let latestSearch = 0;

function offer(name, values) {
  form.elements[name].replaceChildren(new Option("any", ""), ...values.map((value) => new Option(value, value)));
}

function listItem(segment) {
  const { episode_id, segment_id, scenario, stratum, split, player, start_tick, ticks } = segment;
  const link = element(
    "a",
    { href: `#episode=${episode_id}&segment=${segment_id}` },
    element("b", {}, scenario),
    element("span", {}, stratum.replaceAll(",", ", ")),
    element("span", {}, `${split} · player ${player} · ticks ${start_tick}–${start_tick + ticks - 1}`),
  );
  link.dataset.segment = segment_id;
  return element("li", {}, link);
}

async function search(offset) {
  const mine = ++latestSearch;
  byId("segment-count").textContent = "Searching…";
  const found = await ask("segments", { ...Object.fromEntries(new FormData(form)), offset });
  if (mine !== latestSearch) return;
  const count = found.total.toLocaleString("en") + (found.uncounted ? " or more" : "");
  if (!offset) byId("segments").replaceChildren();
  byId("segments").append(...found.segments.map(listItem));
  byId("segment-count").textContent = `${count} segment${found.total === 1 ? "" : "s"}`;
  byId("more").hidden = byId("segments").childElementCount >= found.total;
}

export function markCurrent(segmentId) {
  for (const link of byId("segments").querySelectorAll("a")) {
    link.ariaCurrent = link.dataset.segment === segmentId ? "true" : null;
  }
}

export async function startSegmentList(dataset) {
  const strata = new Map(dataset.strata);
  const offerStrata = () => offer("stratum", strata.get(form.elements.scenario.value) ?? [...new Set([...strata.values()].flat())]);
  offer("scenario", [...strata.keys()]);
  offerStrata();
  offer("event", dataset.events);
  offer("split", dataset.splits);
  form.addEventListener("change", (change) => {
    if (change.target.name === "scenario") offerStrata();
    search(0).catch(showProblem);
  });
  byId("more").addEventListener("click", () => search(byId("segments").childElementCount).catch(showProblem));
  await search(0);
}
