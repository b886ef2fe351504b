// The filters and the list of segments that match them. The filters are kept in the address, before the `#`.

import { ask, byId, element } from "./page.js";

const PAGE_LENGTH = 100;
const form = byId("filters");
const list = byId("segments");
let dataset = null;
let first = 0; // How many matches come before those that are shown.
let latestSearch = 0;
let searching = false;
let current = null;

export const filters = () => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));

function strataOf(scenario) {
  const strata = new Map(dataset.strata);
  return strata.get(scenario) ?? [...strata.values()].flat();
}

// A value that the dataset lacks is offered too, so that the list can say what is wrong with a link.
function setFilters(wanted) {
  const choices = { scenario: dataset.strata.map(([name]) => name), stratum: strataOf(wanted.scenario), event: dataset.events, split: dataset.splits };
  for (const field of form.elements) {
    const value = wanted[field.name] ?? "";
    if (field.name in choices) {
      const values = [...new Set(["", ...choices[field.name], value])];
      const isSame = values.length === field.length && values.every((each, place) => field.options[place].value === each);
      if (!isSame) field.replaceChildren(...values.map((each) => new Option(each || "any", each)));
    }
    field.value = value;
  }
}

function listItem(segment) {
  const { episode_id, segment_id, scenario, stratum, split, player, start_tick, ticks, branch } = segment;
  const link = element(
    "a",
    { href: `#episode=${episode_id}&segment=${segment_id}` },
    element("b", {}, scenario),
    element("span", {}, stratum.replaceAll(",", ", ")),
    element("span", {}, `${split} · player ${player} · ticks ${start_tick}–${start_tick + ticks - 1}`),
    branch ? element("span", { className: "branch" }, `branch ${branch.number}, from tick ${branch.tick}`) : "",
  );
  link.dataset.segment = segment_id;
  return element("li", {}, link);
}

function mark() {
  for (const link of list.querySelectorAll("a")) link.ariaCurrent = link.dataset.segment === current ? "true" : null;
  return list.querySelector("[aria-current]");
}

// Only the list scrolls: on a narrow screen, `scrollIntoView` would take the whole page away from the views.
function bringIntoView(link) {
  const [item, frame] = [link, list.parentElement].map((node) => node.getBoundingClientRect());
  if (item.top < frame.top || item.bottom > frame.bottom) list.parentElement.scrollTop += item.top - frame.top - (frame.height - item.height) / 2;
}

async function search(query, isWanted = () => true) {
  const mine = ++latestSearch;
  searching = true;
  const found = await ask("segments", { ...filters(), ...query }).catch((error) => ({ error, segments: [], offset: 0, total: 0 }));
  if (mine !== latestSearch) return;
  searching = false;
  if (!isWanted(found)) return;
  first = found.offset;
  list.replaceChildren(...found.segments.map(listItem));
  const count = found.total.toLocaleString("en") + (found.uncounted ? " or more" : "");
  byId("segment-count").textContent = found.error?.message ?? `${count} segment${found.total === 1 ? "" : "s"}`;
  byId("earlier").hidden = first === 0;
  byId("more").hidden = first + list.childElementCount >= found.total;
  const link = mark();
  if (link && query.around) bringIntoView(link);
}

function searchAnew() {
  byId("segment-count").textContent = "Searching…";
  list.replaceChildren();
  return search(current ? { around: current } : {});
}

function extend(before, after) {
  return search({ offset: first - before, length: Math.max(before + list.childElementCount + after, PAGE_LENGTH) });
}

export function markCurrent(segmentId) {
  if (segmentId === current) return;
  current = segmentId;
  const link = mark();
  if (link) return bringIntoView(link);
  if (!current || searching || (byId("earlier").hidden && byId("more").hidden)) return;
  search({ around: current }, (found) => found.segments.some((segment) => segment.segment_id === current));
}

// Sets the filters from the address. Returns whether that changed them.
export function readFilters(newDataset = dataset) {
  const before = JSON.stringify(filters());
  dataset = newDataset;
  setFilters(Object.fromEntries(new URLSearchParams(location.search)));
  return before !== JSON.stringify(filters());
}

// After the dataset has changed, this keeps the part of the list that is shown.
export const loadList = () => (list.childElementCount ? extend(0, 0) : searchAnew());

form.addEventListener("change", (change) => {
  const wanted = filters();
  if (change.target.name === "scenario" && !strataOf(wanted.scenario).includes(wanted.stratum)) delete wanted.stratum;
  setFilters(wanted);
  history.replaceState(null, "", Object.assign(new URL(location), { search: new URLSearchParams(wanted) }));
  searchAnew();
});
addEventListener("popstate", () => dataset && readFilters() && searchAnew());
byId("earlier").addEventListener("click", () => extend(Math.min(first, PAGE_LENGTH), 0));
byId("more").addEventListener("click", () => extend(0, PAGE_LENGTH));
