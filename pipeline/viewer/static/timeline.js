// One lane for the chosen player's segments, one for what the query finds in them, one for moments, and one for each kind of event.

import { byId, element } from "./page.js";

const LANE_PIXELS = 1200;
const SNAP_SHARE = 0.01;

function lane(name, colour, spans, lastTick, seek) {
  const canvas = element("canvas", { width: LANE_PIXELS, height: 10 });
  const pen = canvas.getContext("2d");
  const scale = LANE_PIXELS / Math.max(lastTick, 1);
  pen.fillStyle = colour;
  for (const [start, ticks] of spans) pen.fillRect(start * scale, 2, Math.max(ticks * scale - 2, 3), 6);

  const track = element("div", { className: "track" }, canvas);
  track.addEventListener("click", (click) => {
    const tick = (click.offsetX / track.clientWidth) * lastTick;
    const nearest = spans.map(([start]) => start).reduce((a, b) => (Math.abs(b - tick) < Math.abs(a - tick) ? b : a));
    seek(Math.abs(nearest - tick) <= SNAP_SHARE * lastTick ? nearest : Math.floor(tick));
  });
  const row = element("div", { className: "lane" }, element("span", { title: name }, name), track);
  row.dataset.lane = name;
  return row;
}

// The query's moments that this player's segments show.
export const findsOf = (episode, player) => episode.segments.flatMap((segment) => (segment.player === player ? segment.found : []));

export function drawTimeline(episode, player, seek) {
  const spansOf = (rows) => rows.map((row) => [row.start_tick, row.ticks]);
  const lanes = [
    ["segments", "#6cb2ff", spansOf(episode.segments.filter((segment) => segment.player === player))],
    ["found", "#ff8fd0", spansOf(findsOf(episode, player))],
    ["moments", "#f5c451", spansOf(episode.moments)],
    ...episode.event_ticks.map(([kind, ticks], index) => [
      kind, `hsl(${(index * 67 + 150) % 360} 55% 66%)`, ticks.map((tick) => [tick, 1]),
    ]),
  ];
  byId("timeline").replaceChildren(
    ...lanes.filter(([, , spans]) => spans.length).map((parts) => lane(...parts, episode.ticks, seek)),
  );
}

export function movePlayhead(share) {
  byId("timeline").style.setProperty("--now", `${100 * share}%`);
}
