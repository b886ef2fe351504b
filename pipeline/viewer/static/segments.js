// The filters and the list of segments that match them. The filters are kept in the address, before the `#`.

import { ask, byId, element, fitsAddress, showProblem } from "./page.js";

const PAGE_LENGTH = 100;
const form = byId("filters");
const box = form.elements.where;
const list = byId("segments");
let dataset = null;
let first = 0; // How many matches come before those that are shown.
let latestSearch = 0;
let searching = false;
let current = null;

let applied = {};
let appliedQuery = ""; // The box may hold another, which is still being typed.

export const filters = () => applied;

// The query of `view --where` goes without saying, so an empty one has to be said.
const withoutDefaults = (values) =>
  Object.fromEntries(Object.entries(values).filter(([name, value]) => value !== (name === "where" ? dataset.where : "")));

function strataOf(scenario) {
  const strata = new Map(dataset.strata);
  return strata.get(scenario) ?? [...strata.values()].flat();
}

// A value that the dataset lacks is offered too, so that the list can say what is wrong with a link.
function setFilters(wanted) {
  const choices = { scenario: dataset.strata.map(([name]) => name), stratum: strataOf(wanted.scenario), event: dataset.events, split: dataset.splits };
  for (const [name, choice] of Object.entries(choices)) {
    const [field, value] = [form.elements[name], wanted[name] ?? ""];
    const values = [...new Set(["", ...choice, value])];
    const isSame = values.length === field.length && values.every((each, place) => field.options[place].value === each);
    if (!isSame) field.replaceChildren(...values.map((each) => new Option(each || "any", each)));
    field.value = value;
  }
  const where = wanted.where ?? dataset.where;
  if (where !== appliedQuery) box.value = appliedQuery = where;
  applied = withoutDefaults({ ...Object.fromEntries(new FormData(form)), where });
}

function foundText([first, ...rest]) {
  const parts = [`found at tick ${first.tick}`, first.stratum, rest.length ? `${rest.length} more` : ""];
  return parts.filter(Boolean).join(" · ");
}

function listItem(segment) {
  const { episode_id, segment_id, scenario, stratum, split, player, start_tick, ticks, branch, found } = segment;
  const link = element(
    "a",
    { href: `#episode=${episode_id}&segment=${segment_id}` },
    element("b", {}, scenario),
    element("span", {}, stratum.replaceAll(",", ", ")),
    element("span", {}, `${split} · player ${player} · ticks ${start_tick}–${start_tick + ticks - 1}`),
    branch ? element("span", { className: "branch" }, `branch ${branch.number}, from tick ${branch.tick}`) : "",
    found.length ? element("span", { className: "found" }, foundText(found)) : "",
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
  const problem = appliedQuery ? found.error : null;
  showProblem(problem, "query-problem");
  byId("segment-count").textContent = problem ? "" : (found.error?.message ?? `${count} segment${found.total === 1 ? "" : "s"}`);
  byId("earlier").hidden = first === 0;
  byId("more").hidden = first + list.childElementCount >= found.total;
  const link = mark();
  if (link && query.around) bringIntoView(link);
  return found;
}

function searchAnew() {
  byId("segment-count").textContent = "Searching…";
  showProblem(null, "query-problem");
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

// A `query` event tells the page of a new query, and gives the segment to show, if it has any.
async function applyForm({ target }) {
  if (!dataset) return;
  const wanted = { ...Object.fromEntries(new FormData(form)), where: box.value.trimEnd() };
  if (target.name === "scenario" && !strataOf(wanted.scenario).includes(wanted.stratum)) delete wanted.stratum;
  if (!fitsAddress(withoutDefaults(wanted))) {
    return showProblem(new Error("The query is too long for this box. Give its file to `isoloom view --where`."), "query-problem");
  }
  const isNewQuery = wanted.where !== appliedQuery;
  setFilters(wanted);
  history.replaceState(null, "", Object.assign(new URL(location), { search: new URLSearchParams(applied) }));
  const found = await searchAnew();
  if (found && (isNewQuery || target === form)) {
    const segment = found.segments.find(({ segment_id }) => segment_id === current) ?? found.segments[0];
    dispatchEvent(new CustomEvent("query", { detail: appliedQuery ? segment : null }));
  }
}

form.addEventListener("change", (change) => change.target !== box && applyForm(change));
form.addEventListener("submit", (submit) => {
  submit.preventDefault();
  applyForm(submit);
});
box.addEventListener("keydown", (key) => key.key === "Enter" && (key.ctrlKey || key.metaKey) && form.requestSubmit());
addEventListener("popstate", () => dataset && readFilters() && searchAnew());
byId("earlier").addEventListener("click", () => extend(Math.min(first, PAGE_LENGTH), 0));
byId("more").addEventListener("click", () => extend(0, PAGE_LENGTH));
