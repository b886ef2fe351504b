// Opens the place that the address names, and keeps everything on the page at one tick.

import { drawMinimap, loadGround } from "./minimap.js";
import { ask, byId, element, fillTable, showProblem } from "./page.js";
import { filters, loadList, markCurrent, readFilters } from "./segments.js";
import { drawTimeline, findsOf, movePlayhead } from "./timeline.js";

const LINK_KEYS = ["episode", "segment", "moment", "player", "tick"];
const LOOK_MILLISECONDS = 2000;

let dataset = null;
let place = null; // The episode, the chosen player, the wanted tick, and the id of the segment that is marked.
let shown = null; // The place that the page shows.
let loading = false;
let playback = null;
let latestOpening = 0;

const covers = (span, tick) => span.start_tick <= tick && tick < span.start_tick + span.ticks;
const linkTo = (episodeId, player, tick) => `#episode=${episodeId}&player=${player}&tick=${tick}`;
const segmentsAt = ({ episode, player, tick }) =>
  episode.segments.filter((segment) => segment.player === player && covers(segment, tick)).map((segment) => segment.segment_id);

// The figures outlast a tick, so that one can be clicked while the episode plays.
function viewFigure(player) {
  const caption = element("figcaption", {}, element("button", {}, `Player ${player}`), element("span"));
  return element("figure", { onclick: () => moveTo({ player }) }, element("p"), caption);
}

function showEpisode({ episode, player }) {
  const { episode_id, branch } = episode;
  if (episode !== shown?.episode) byId("views").replaceChildren(...episode.players.map(viewFigure));
  episode.players.forEach((each, seat) => {
    const figure = byId("views").children[seat];
    figure.querySelector("button").ariaPressed = figure.classList.toggle("chosen", each === player);
  });
  byId("episode-title").textContent = `${episode.scenario} · ${episode.stratum}`;
  byId("episode-facts").replaceChildren(`${episode.split} · episode ${episode_id}`);
  if (branch) {
    const parent = element("a", { href: linkTo(branch.parent_id, player, branch.tick) }, "its parent");
    byId("episode-facts").append(` · branch ${branch.number}, which leaves `, parent, ` at tick ${branch.tick}`);
  }
  byId("moments").replaceChildren(
    ...episode.moments.map(({ label, start_tick }) => element("a", { href: linkTo(episode_id, player, start_tick) }, `${label} at ${start_tick}`)),
  );
  drawTimeline(episode, player, goTo);
}

async function viewPicture(view) {
  const picture = view.image ? element("img", { src: view.image, alt: "" }) : element("p", {}, view.missing);
  await picture.decode?.();
  return picture;
}

// All pictures are decoded before anything changes, so that title, views, tables and clock are always of one tick.
async function showTick(wanted) {
  const { episode, player, tick } = wanted;
  const state = await ask("tick", { episode: episode.episode_id, tick });
  const pictures = await Promise.all(state.views.map(viewPicture));
  const ground = await loadGround(state.minimap);
  if (episode !== place?.episode) return;
  if (episode !== shown?.episode || player !== shown.player) showEpisode(wanted);
  state.views.forEach((view, seat) => {
    const figure = byId("views").children[seat];
    figure.firstChild.replaceWith(pictures[seat]);
    figure.querySelector("span").textContent = view.source ?? "";
  });
  const subjectsOf = (moments) => new Set(moments.filter((moment) => covers(moment, tick)).flatMap((moment) => moment.subjects.map(String)));
  const [subjects, found] = [episode.moments, findsOf(episode, player)].map(subjectsOf);
  drawMinimap(state.minimap, ground, player);
  fillTable(byId("actions"), state.actions);
  fillTable(byId("events"), state.events);
  fillTable(byId("entities"), state.entities, (row) => (found.has(row.entity_id) ? "found" : subjects.has(row.entity_id) ? "subject" : ""));
  byId("clock").value = `Tick ${tick} of ${episode.ticks} · ${(tick / dataset.tick_rate).toFixed(2)} s`;
  movePlayhead(tick / Math.max(episode.ticks, 1));
  shown = wanted;
  byId("episode").hidden = false;
  showProblem(null);
}

// Nothing of the last place may stay, or it would be taken for the one that was asked for.
function showFailure(error) {
  pause();
  place = shown = null;
  byId("episode").hidden = true;
  showProblem(error);
}

// One request at a time: scrubbing skips the ticks that were passed while waiting.
async function catchUp() {
  if (loading) return;
  loading = true;
  while (place && place !== shown) {
    const wanted = place;
    await showTick(wanted).catch((error) => wanted.episode === place?.episode && showFailure(error));
  }
  loading = false;
}

function moveTo(changes) {
  place = { ...place, ...changes };
  place.tick = Math.max(0, Math.min(place.tick, place.episode.ticks));
  const here = segmentsAt(place);
  if (!here.includes(place.segment)) place.segment = here[0] ?? null;
  Object.assign(byId("scrubber"), { max: place.episode.ticks, value: place.tick });
  markCurrent(place.segment);
  const amongSeveral = here.length > 1 ? `&segment=${place.segment}` : "";
  if (!playback) history.replaceState(null, "", linkTo(place.episode.episode_id, place.player, place.tick) + amongSeveral);
  catchUp();
}

function pause() {
  clearInterval(playback);
  playback = null;
  byId("play").textContent = "Play";
}

function goTo(tick) {
  pause();
  moveTo({ tick });
}

function togglePlay() {
  if (playback) return goTo(place.tick);
  const first = place.tick < place.episode.ticks ? place.tick : 0;
  const began = performance.now();
  byId("play").textContent = "Pause";
  playback = setInterval(() => {
    const tick = first + Math.round(((performance.now() - began) * dataset.tick_rate) / 1000);
    if (tick < place.episode.ticks) moveTo({ tick });
    else goTo(tick);
  }, 1000 / dataset.tick_rate);
}

function linkedPlace() {
  const text = location.hash.slice(1);
  if (/^\d+$/.test(text)) return { id: text };
  const wanted = Object.fromEntries(new URLSearchParams(text));
  if (Object.keys(wanted).every((key) => LINK_KEYS.includes(key))) return wanted;
  throw new Error(`#${text} is no place. Write #segment=ID, #moment=ID or #episode=ID&player=P&tick=T.`);
}

async function openAddress() {
  const mine = ++latestOpening;
  pause();
  try {
    const found = await ask("place", { ...filters(), ...linkedPlace() });
    const episode = await ask("episode", { ...filters(), episode: found.episode_id });
    if (mine !== latestOpening) return;
    pause();
    moveTo({ episode, player: found.player, tick: found.tick, segment: found.segment_id });
  } catch (error) {
    if (mine !== latestOpening) return;
    markCurrent(null);
    showFailure(error);
  }
}

// These keys are the player's wherever the focus is, but for a text box. Controls keep Enter, ↑ and ↓.
function onKey(key) {
  const step = { ArrowLeft: -1, ArrowRight: 1, " ": 0 }[key.key];
  if (step === undefined || !place || key.target.matches(":read-write") || key.altKey || key.ctrlKey || key.metaKey) return;
  key.preventDefault();
  if (key.type === "keyup") return;
  if (step) goTo(place.tick + step * (key.shiftKey ? 10 : 1));
  else if (!key.repeat) togglePlay();
}

async function copyLink() {
  goTo(place.tick);
  const copying = navigator.clipboard.writeText(location.href);
  byId("copied").value = await copying.then(() => "Copied", () => "The browser refused. Copy the address bar.");
  setTimeout(() => (byId("copied").value = ""), 4000);
}

async function isStillStored(episode) {
  const now = await ask("episode", { ...filters(), episode: episode.episode_id }).catch(() => null);
  return JSON.stringify(now) === JSON.stringify(episode);
}

async function loadDataset() {
  dataset = await ask("dataset");
  byId("dataset-name").textContent = dataset.name;
  readFilters(dataset);
  if (!place || !(await isStillStored(place.episode))) await openAddress();
  await loadList();
}

// Follows a dataset that grows, and a viewer that is started again. A slow store is asked less often.
async function follow(known) {
  const began = performance.now();
  try {
    if (!known || !document.hidden) {
      const { version } = await ask("version");
      showProblem(null, "outage");
      if (version !== known) await loadDataset();
      known = version;
    }
  } catch (error) {
    known = null;
    showProblem(error, "outage");
  }
  setTimeout(follow, LOOK_MILLISECONDS + 4 * (performance.now() - began), known);
}

byId("back").addEventListener("click", () => goTo(place.tick - 1));
byId("forward").addEventListener("click", () => goTo(place.tick + 1));
byId("play").addEventListener("click", togglePlay);
byId("scrubber").addEventListener("input", (input) => goTo(input.target.valueAsNumber));
byId("copy-link").addEventListener("click", copyLink);
for (const type of ["keydown", "keyup"]) addEventListener(type, onKey);
addEventListener("hashchange", () => dataset && openAddress());
addEventListener("query", ({ detail: segment }) => {
  if (segment) history.replaceState(null, "", `#episode=${segment.episode_id}&segment=${segment.segment_id}`);
  if (segment || place) openAddress();
});
follow(null);
