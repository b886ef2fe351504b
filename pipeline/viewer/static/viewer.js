// Opens the place that the address names, and keeps everything on the page at one tick.

import { drawMinimap, loadGround } from "./minimap.js";
import { ask, byId, element, fillTable, showProblem } from "./page.js";
import { markCurrent, startSegmentList } from "./segments.js";
import { drawTimeline, movePlayhead } from "./timeline.js";

let dataset = null;
let place = null; // The episode, the chosen player and the wanted tick.
let loading = false;
let playback = null;
let latestOpening = 0;

async function viewFigure(view, chosen) {
  const picture = view.image ? element("img", { src: view.image, alt: "" }) : element("p", {}, view.missing);
  await picture.decode?.();
  const caption = element("figcaption", {}, `Player ${view.player}`, element("span", {}, view.source ?? ""));
  return element("figure", { className: view.player === chosen ? "chosen" : "" }, picture, caption);
}

// All pictures are decoded before anything changes, so that views, tables and clock never show different ticks.
async function showTick({ episode, player: chosen, tick }) {
  const state = await ask("tick", { episode: episode.episode_id, tick });
  const figures = await Promise.all(state.views.map((view) => viewFigure(view, chosen)));
  const ground = await loadGround(state.minimap);
  const during = episode.moments.filter((moment) => moment.start_tick <= tick && tick < moment.start_tick + moment.ticks);
  const subjects = new Set(during.flatMap((moment) => moment.subjects.map(String)));
  byId("views").replaceChildren(...figures);
  drawMinimap(state.minimap, ground, chosen);
  fillTable(byId("actions"), state.actions);
  fillTable(byId("events"), state.events);
  fillTable(byId("entities"), state.entities, (row) => (subjects.has(row.entity_id) ? "subject" : ""));
  byId("clock").value = `Tick ${tick} of ${episode.ticks} · ${(tick / dataset.tick_rate).toFixed(2)} s`;
  movePlayhead(tick / Math.max(episode.ticks, 1));
}

function rememberPlace() {
  history.replaceState(null, "", `#episode=${place.episode.episode_id}&player=${place.player}&tick=${place.tick}`);
}

// One request at a time: scrubbing skips the ticks that were passed while waiting.
async function catchUp() {
  if (loading) return;
  loading = true;
  for (let shown = null; shown !== place; ) {
    shown = place;
    await showTick(shown).then(() => showProblem(null), showProblem);
  }
  loading = false;
}

function seek(tick) {
  place = { ...place, tick: Math.max(0, Math.min(tick, place.episode.ticks)) };
  byId("scrubber").value = place.tick;
  if (!playback) rememberPlace();
  catchUp();
}

function pause() {
  clearInterval(playback);
  playback = null;
  byId("play").textContent = "Play";
}

function goTo(tick) {
  pause();
  seek(tick);
}

function togglePlay() {
  if (playback) return goTo(place.tick);
  const first = place.tick < place.episode.ticks ? place.tick : 0;
  const began = performance.now();
  byId("play").textContent = "Pause";
  playback = setInterval(() => {
    const tick = first + Math.round(((performance.now() - began) * dataset.tick_rate) / 1000);
    (tick < place.episode.ticks ? seek : goTo)(tick);
  }, 1000 / dataset.tick_rate);
}

async function openAddress() {
  const mine = ++latestOpening;
  const wanted = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  pause();
  const found = await ask("place", wanted);
  const episode = await ask("episode", { episode: found.episode_id });
  if (mine !== latestOpening) return;
  place = { episode, player: found.player, tick: found.tick };
  byId("episode").hidden = false;
  byId("episode-title").textContent = `${episode.scenario} · ${episode.stratum}`;
  byId("episode-facts").textContent = `${episode.split} · episode ${episode.episode_id}`;
  byId("moments").replaceChildren(
    ...episode.moments.map((moment) =>
      element("a", { href: `#episode=${episode.episode_id}&moment=${moment.moment_id}` }, `${moment.label} at ${moment.start_tick}`)),
  );
  Object.assign(byId("scrubber"), { max: episode.ticks, value: place.tick });
  drawTimeline(episode, place.player, goTo);
  markCurrent(found.segment_id);
  catchUp();
}

function onKey(key) {
  if (!place || key.target.matches("select") || key.altKey || key.ctrlKey || key.metaKey) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key.key];
  if (step) goTo(place.tick + step * (key.shiftKey ? 10 : 1));
  else if (key.key === " " && !key.target.matches("button")) togglePlay();
  else return;
  key.preventDefault();
}

async function copyLink() {
  goTo(place.tick);
  await navigator.clipboard.writeText(location.href);
}

async function start() {
  byId("back").addEventListener("click", () => goTo(place.tick - 1));
  byId("forward").addEventListener("click", () => goTo(place.tick + 1));
  byId("play").addEventListener("click", togglePlay);
  byId("scrubber").addEventListener("input", (input) => goTo(input.target.valueAsNumber));
  byId("copy-link").addEventListener("click", () => copyLink().catch(showProblem));
  addEventListener("keydown", onKey);
  addEventListener("hashchange", () => openAddress().catch(showProblem));
  dataset = await ask("dataset");
  byId("dataset-name").textContent = dataset.name;
  await startSegmentList(dataset);
  await openAddress();
}

start().catch(showProblem);
