import { byId, element, setText, titled } from "./dom.js";

const VERDICTS = {
  time: "Time is up",
  abandoned: "Everyone left",
  stopped: "The server has stopped",
  failed: "The match failed on the server",
};

export const isAway = (player) => player.played_by !== "companion" && !player.connected;

export function statusOf(player) {
  if (player.played_by === "companion") return "Companion";
  if (player.left) return "Left";
  if (!player.connected) return "Disconnected";
  const playing = player.played_by === "bot" ? "Bot" : "Playing";
  return player.disconnects ? `${playing}, dropped ${player.disconnects}×` : playing;
}

/** From a `state`, or from `over`, which has a reason. */
export function showScores({ players, area, reason }, you) {
  setText(byId("verdict"), reason ? (VERDICTS[reason] ?? "The match is over") : "Scoreboard");
  setText(byId("summary"), `${area} ${area === 1 ? "area" : "areas"} cleared`);
  const ranked = [...players].sort((a, b) => b.kills - a.kills || a.deaths - b.deaths);
  byId("scores").replaceChildren(...ranked.map((player) => row(player, you)));
}

function row(player, you) {
  const cells = [titled(player.class), player.kills, player.deaths, statusOf(player)];
  return element(
    "tr",
    { className: player.id === you ? "you" : isAway(player) ? "away" : "" },
    element("td", { className: "name" }, player.name),
    ...cells.map((text) => element("td", {}, String(text))),
  );
}
