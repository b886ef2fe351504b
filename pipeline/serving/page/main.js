import { byId, screenShown, showNotice, showScreen } from "./dom.js";
import { Keyboard } from "./keyboard.js";
import { chooseHero, chosenHero, showClasses, showSeats, showWorld } from "./lobby.js";
import { Match } from "./match.js";
import { RunningMatches } from "./running.js";
import { showScores } from "./scoreboard.js";
import { Socket } from "./socket.js";
import { Sounds } from "./sounds.js";
import { keepKey, place } from "./storage.js";

const PROTOCOL = 1;
const SILENCE_MS = 8000;
/** After any other error, this tab is in no lobby or match. */
const PLACE_KEPT = new Set(["not_now", "seat_taken", "too_fast"]);
const RESTART_ADVICE = new URLSearchParams(location.search).has("token") ? " If it was restarted, open its new link." : "";
const REPLACED = "Your hero is now played in another tab. Take it back with Play here, or join as another player.";

let hello = null;
let match = null;
let silence = 0;
/** A new tab takes up the hero of one that closed or crashed, whenever the server notices, until it is put to other use. */
let isUnused = !place.get();
let isOffline = false;

const sounds = new Sounds(byId("mute"));
const running = new RunningMatches({ take: takeSeat, resume });
const keyboard = new Keyboard((keys, time) => match?.hold(keys, time), {
  Tab: (isDown) => match?.showScores(isDown),
  Escape: (isDown) => isDown && (document.activeElement === byId("leave") ? byId("leave").blur() : byId("leave").focus()),
  KeyC: (isDown) => isDown && hello.learned.renderer && match?.video.toggleComparison(),
  KeyM: (isDown) => isDown && sounds.toggle(),
  KeyO: (isDown) => isDown && byId("overlay").toggleAttribute("hidden"),
});

const socket = new Socket("play", {}, {
  hello(message) {
    hello = message;
    showWorld(hello);
    showClasses(hello.classes);
    if (isOffline) showNotice("");
    isOffline = false;
    const { key, isWaiting, result, you } = place.get() ?? {};
    if (key) resume(key);
    else if (isWaiting) join();
    else if (result) showResult(result, you);
    else if (screenShown() !== "join") showJoinForm();
  },
  matches({ matches }) {
    running.show(matches, hello.tick_rate);
    resumeUnattended();
  },
  lobby(message) {
    chooseHero(message.players[message.you]);
    showSeats(message, hello.seats);
    showScreen("lobby");
  },
  match(message) {
    endMatch();
    place.set({ key: message.key });
    keepKey(message.seat_id, message.key);
    chooseHero(message);
    match = new Match(hello, message, (type, fields) => socket.send(type, fields));
    showNotice("");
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
  over(result) {
    if (!match) return;
    place.set({ result, you: match.you });
    endMatch();
    showResult(result, place.get().you);
    sounds.play("over");
  },
  error({ code, message }) {
    // The match began while this tab's Start, or its second click, was on the way.
    if (code === "not_now" && match) return;
    showNotice(code === "replaced" ? REPLACED : message);
    if (code === "replaced") socket.reopen();
    if (code === "protocol") socket.close();
    if (!PLACE_KEPT.has(code)) showJoinForm();
  },
  lost() {
    endMatch();
    showOffline();
  },
});

function showOffline() {
  isOffline = true;
  const next = place.get()?.isWaiting ? "You will join as soon as it answers." : "Trying again…";
  showNotice(`No connection to the server. ${next}${RESTART_ADVICE}`);
}

/** For a place in the lobby or a match. */
function ask(type, fields) {
  isUnused = false;
  if (!socket.isOpen) return showOffline();
  showNotice("");
  socket.send(type, { protocol: PROTOCOL, ...fields });
}

function join() {
  place.set({ isWaiting: true });
  chooseHero(chosenHero());
  ask("join", chosenHero());
}

function takeSeat(seatId) {
  if (byId("name").reportValidity()) ask("take_seat", { name: chosenHero().name, seat_id: seatId });
}

function resume(key) {
  ask("rejoin", { key });
}

function resumeUnattended() {
  if (isUnused && !document.hidden && running.unattendedKey) resume(running.unattendedKey);
}

function showJoinForm() {
  endMatch();
  place.set(null);
  showScreen("join");
  byId("name").focus();
}

function showResult(result, you) {
  showScores(result, you);
  showScreen("over");
  byId("scoreboard").hidden = false;
}

function endMatch() {
  clearTimeout(silence);
  match?.close();
  match = null;
  keyboard.enable(false);
}

byId("join").onsubmit = (event) => {
  event.preventDefault();
  join();
};
byId("join").oninput = () => (isUnused = false);
byId("classes").onchange = () => screenShown() === "lobby" && join();
byId("start").onclick = () => socket.send("start");
byId("again").onclick = join;
byId("leave").onclick = () => {
  socket.send("leave");
  showJoinForm();
};
// Enter must not press whichever button was clicked last, and Tab shows the scores only while none has the focus.
byId("mute").onpointerup = () => byId("mute").blur();
document.addEventListener("visibilitychange", resumeUnattended);

// The second half of a double click would land on whatever the first brought up.
let screenClicked = null;
const dropStrayClick = (event) => {
  if (event.detail <= 1) screenClicked = screenShown();
  else if (screenClicked !== screenShown()) {
    event.preventDefault();
    event.stopPropagation();
  }
};
addEventListener("click", dropStrayClick, { capture: true });
showScreen("connecting");
