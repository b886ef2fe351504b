import { byId, showNotice, showScreen } from "./dom.js";
import { Keyboard } from "./keyboard.js";
import { chosenHero, showClasses, showSeats, showWorld } from "./lobby.js";
import { Match } from "./match.js";
import { showScores } from "./scoreboard.js";
import { Socket } from "./socket.js";
import { Sounds } from "./sounds.js";
import { lastHero, orphanKey, seat } from "./storage.js";

const PROTOCOL = 1;
const SILENCE_MS = 8000;
/** After these, connecting again would only repeat the trouble. */
const FINAL_ERRORS = new Set(["replaced", "protocol"]);
const SEATLESS_ERRORS = new Set(["unknown_key", "server_full"]);
const RESTART_ADVICE = new URLSearchParams(location.search).has("token") ? " If it was restarted, open its new link." : "";

let hello = null;
let match = null;
let silence = 0;

const sounds = new Sounds(byId("mute"));
const keyboard = new Keyboard((keys, time) => match?.hold(keys, time), {
  Tab: (isDown) => match?.showScores(isDown),
  KeyC: (isDown) => isDown && hello.learned.renderer && match?.video.toggleComparison(),
  KeyM: (isDown) => isDown && sounds.toggle(),
  KeyO: (isDown) => isDown && byId("overlay").toggleAttribute("hidden"),
});

const socket = new Socket("play", {}, {
  hello(message) {
    hello = message;
    showWorld(hello);
    showClasses(hello.classes);
    showNotice("");
    if (seat.get()?.key) socket.send("rejoin", { protocol: PROTOCOL, key: seat.get().key });
    else if (seat.get()) join(seat.get().hero);
    else if (orphanKey.get()) socket.send("rejoin", { protocol: PROTOCOL, key: orphanKey.get() });
    else if (document.body.dataset.screen !== "over") showJoinForm();
  },
  lobby(message) {
    seat.set({ hero: message.players[message.you] });
    byId("join").elements.class.value = message.players[message.you].class;
    byId("name").value = message.players[message.you].name;
    showSeats(message, hello.seats);
    showScreen("lobby");
  },
  match(message) {
    endMatch();
    seat.set({ key: message.key });
    if (orphanKey.get() === message.key) orphanKey.set(null);
    match = new Match(hello, message, (type, fields) => socket.send(type, fields));
    showScreen("match");
    document.activeElement?.blur();
    keyboard.enable(true);
    sounds.play("start");
  },
  map: (message) => match?.enterArea(message),
  state(message) {
    if (!match) return;
    match.update(message, keyboard.held);
    sounds.hear(message, match.you);
    clearTimeout(silence);
    silence = setTimeout(() => socket.renew(), SILENCE_MS);
  },
  over(message) {
    showScores(message, match?.you);
    leaveSeat();
    showScreen("over");
    byId("scoreboard").hidden = false;
    sounds.play("over");
  },
  error({ code, message }) {
    // That the match of some closed tab is over is no news.
    if (code !== "unknown_key" || seat.get()) showNotice(message);
    if (code === "unknown_key") orphanKey.set(null);
    if (FINAL_ERRORS.has(code)) {
      socket.close();
      leaveSeat();
      showScreen("connecting");
    } else if (SEATLESS_ERRORS.has(code) || ["connecting", "over"].includes(document.body.dataset.screen)) {
      leaveSeat();
      showJoinForm();
    }
  },
  lost() {
    endMatch();
    showNotice(`No connection to the server. Trying again…${RESTART_ADVICE}`);
  },
});

function join({ name, class: heroClass }) {
  showNotice("");
  socket.send("join", { protocol: PROTOCOL, name, class: heroClass });
}

function joinAsChosen() {
  lastHero.set(chosenHero());
  join(chosenHero());
}

function showJoinForm() {
  showScreen("join");
  byId("name").focus();
}

function endMatch() {
  clearTimeout(silence);
  match?.close();
  match = null;
  keyboard.enable(false);
}

function leaveSeat() {
  endMatch();
  seat.set(null);
}

byId("join").onsubmit = (event) => {
  event.preventDefault();
  joinAsChosen();
};
byId("classes").onchange = () => document.body.dataset.screen === "lobby" && joinAsChosen();
byId("start").onclick = () => socket.send("start");
byId("again").onclick = joinAsChosen;
byId("leave").onclick = () => {
  socket.send("leave");
  leaveSeat();
  showJoinForm();
};
addEventListener("pagehide", () => seat.get()?.key && orphanKey.set(seat.get().key));
// Space attacks, and must not also press whichever button was clicked last.
byId("mute").onpointerup = () => byId("mute").blur();
showScreen("connecting");
