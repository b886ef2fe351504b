"""Reads captions as a person would, with a lexicon of its own, and looks each claim up in the rows."""

import re
from collections import Counter

import numpy as np
import pytest

from isoloom.engine_bridge.annotations import View
from isoloom.engine_bridge.iso.captions.wording import WORDS
from isoloom.engine_bridge.protocol import EpisodeSetup
from isoloom.scenarios.finding import find_scenario
from support.arenas import default_engine
from support.staging import episode_of

ENGINE = default_engine()
NAMES = ENGINE.spec.vocabulary
NOUN = "|".join(kind.replace("_", " ") for kind in NAMES["kind"][1:])
A, B = (rf"(?:an?|the|another) (?P<{role}>{NOUN})" for role in "ab")
LEXICON = [
    ("walk", rf"{A} (walks|moves|heads) (?P<way>.+)"),
    ("stand", rf"{A} (stands still|waits in place|stays put)"),
    ("blocked", rf"{A} (is blocked by|pushes against|cannot get past) ({B}|the terrain|an obstacle)"),
    ("hit", rf"{A} (hits|strikes) {B}( with (?P<skill>.+))?"),
    ("hit", rf"{B} (is hit|takes damage)( (by|from) {A})?"),
    ("heal", rf"{A} heals {B}"),
    ("heal", rf"{B} (is healed|regains health)( by {A})?"),
    ("miss", rf"{A} (misses|fails to land a hit) with (?P<skill>.+)"),
    ("shot_blocked", rf"(?P<skill>.+) from {A} (is stopped by the terrain|bursts against an obstacle)"),
    ("thrown", rf"{B} is (knocked|thrown) back"),
    ("pinned", rf"{B} is (knocked|thrown) against something"),
    ("stunned", rf"{B} is (left )?stunned"),
    ("slowed", rf"{B} is slowed( down)?"),
    ("enter", rf"{B} (comes into|enters the) view"),
    ("death", rf"{A} (kills|defeats) {B}"),
    ("death", rf"{B} (dies|falls dead|is slain by {A})"),
    ("respawn", rf"{A} (comes back to life|respawns)"),
    ("spawn", rf"{A} (appears|spawns)"),
    ("corpse_crossed", rf"{A} (steps over the body|crosses the remains) of {B}"),
    ("portal_opening", r"a portal (begins to open|starts to form)"),
    ("portal_opened", r"a portal (finishes opening|is now fully open)"),
    ("portal_entered", rf"{A} (steps into|enters) the portal"),
    ("arrived", rf"{A} (arrives in|is carried to) a new area"),
    ("skill", rf"{A} .+? (?P<skill>an? .+)"),
]
SKILLS = {words[0]: skill for skill, words in WORDS["skills"].items()}
STAGED = {
    **dict.fromkeys(("knockback_into_wall", "death_and_respawn", "corpse_traversal", "shot_into_wall")),
    "boss_portal": {"environment": "crypt"},
    "stratified_skills": {"hero": "knight", "skill": "skill_1"},
}
CHANGES = {
    "thrown": lambda row: NAMES["branch"][row["branch"]] == "knockback",
    "pinned": lambda row: NAMES["branch"][row["branch"]] == "knockback_blocked",
    "stunned": lambda row: row["stun"] > 0,
    "slowed": lambda row: row["slow"] > 0,
}


def read(sentence):
    text = re.sub(r"^(then|next,|after that,|meanwhile,) ", "", sentence.lower().removesuffix("."))
    return next((kind, found.groupdict()) for kind, pattern in LEXICON if (found := re.fullmatch(pattern, text)))


class Witness:
    """What one player sees, between the columns `left` and `right`."""

    def __init__(self, record, player, ticks, left, right):
        self.record, self.player, self.ticks, self.left, self.right = record, player, ticks, left, right

    def row(self, entity, tick):
        return next(iter((rows := self.record.at("entities", tick))[rows["entity_id"] == entity]), None)

    def place(self, row):
        x, y, z = (int(row[axis]) for axis in "xyz")
        return np.array([(x - y) / 2, (x + y) / 4 - z])

    def sees(self, row):
        hero = self.row(self.player, row["tick"])
        x, y = self.place(row) - self.place(hero) + (320, 280 - int(hero["z"]))
        return self.left <= x < self.right and 0 <= y <= 481

    def noun(self, row):
        return NAMES["kind"][row["kind"]].replace("_", " ")

    def holds(self, kind, words, source, target, start, end):
        """Whether it is so of these two, from the step that leads to frame `start`, and still at frame `end`."""
        now = self.ticks[start]
        for role, entity in (("a", source), ("b", target)):
            row = self.row(entity, now)
            if words.get(role) != (self.noun(row) if row is not None and self.sees(row) else None):
                return False
            if (entity >= 0) != bool(words.get(role)):
                return False
        return start > 0 and all(self.happens(kind, words, source, target, self.ticks[frame]) for frame in (start, end))

    def happens(self, kind, words, source, target, now):
        before, skill = now - self.ticks.step, words.get("skill") and NAMES["skill"].index(SKILLS[words["skill"]])
        if kind in ("walk", "stand"):
            one, other = (self.row(source, tick) for tick in (now - 1, now))
            dx, dy = (int(other[axis]) - int(one[axis]) for axis in "xy")
            way = words.get("way", "")
            said = ("right" in way) - ("left" in way), bool(re.search("down|lower", way)) - ("up" in way)
            return (np.sign(dx - dy), np.sign(dx + dy)) == said
        if kind in CHANGES:
            flags = [CHANGES[kind](self.row(target, tick)) for tick in range(before, now + 1)]
            return flags[-1] and not all(flags)
        if kind == "enter":
            rows = self.record.between("entities", before, now)
            rows = rows[rows["entity_id"] == target]
            return self.left > 0 or not ENGINE.visible(self.record, self.player, rows).all()
        if kind == "skill":
            rows = self.record.at("effects", now)
            rows = rows[(rows["owner_id"] == source) & (rows["kind"] == skill) & (rows["age"] < self.ticks.step)]
            return any(map(self.sees, rows))
        rows = self.record.between("events", before, now)
        rows = rows[rows["kind"] == NAMES["event"].index(kind)]
        if kind.startswith("portal_open"):
            effects = self.record.at("effects", now)
            return len(rows) and any(map(self.sees, effects[effects["kind"] == NAMES["skill"].index("portal")]))
        matches = ((rows["source_id"] == source) | (source < 0)) & ((rows["skill"] == skill) | (not skill))
        return (matches & ((rows["target_id"] == target) | (kind == "respawn"))).any()

    def check_opening(self, text):
        rows = [row for row in self.record.at("entities", self.ticks[0]) if self.sees(row)]
        hero = self.row(self.player, self.ticks[0])
        assert NAMES["environment"][self.record.at("world", self.ticks[0])["environment"][0]] in text
        own, *others = re.findall(rf"(\w+) (?:more )?({NOUN}|wolves)", text)
        assert own[1] == self.noun(hero) and (own[0] == "fallen") == (hero["hp"] == 0)
        present = Counter(self.noun(row) for row in rows if row["hp"] > 0 and row["entity_id"] != self.player)
        for word, noun in others:
            count = {"two": 2, "three": 3, "four": 4, "five": 5, "many": 6}.get(word, 1)
            assert count <= present[noun.replace("wolves", "wolf")], text


def checked(record, player, ticks, crop=0.0):
    """The kinds of claim that were made."""
    view = View(
        lambda table: record.between(table, ticks[0], ticks[-1] + 1),
        *(player, ticks, (crop, 0, 1 - crop, 1), np.zeros(len(ticks), bool), ticks.start),
    )
    caption, witness = ENGINE.annotations.caption(view), Witness(record, player, ticks, 640 * crop, 640 * (1 - crop))
    for start, end, text, kind, source, target in caption.phrases:
        assert read(text)[0] == kind and witness.holds(*read(text), source, target, start, end), (text, ticks, start)
    opening, *sentences = caption.text.split(". ")
    witness.check_opening(opening)
    before = None
    for sentence in sentences:
        kind, words = read(sentence)
        told = [each for each in caption.phrases if each.kind == kind]
        told = [each for each in told if witness.holds(kind, words, *each[4:], each.start, each.end)]
        if re.match("Then|Next|After", sentence):
            told = [each for each in told if each.start > min(other.end for other in before)]
        assert told, (sentence, caption.text)
        before = told
    return {phrase.kind for phrase in caption.phrases}


@pytest.fixture(scope="module")
def match():
    session = ENGINE.begin_play(EpisodeSetup(1))
    session.run(900)
    return session.record()


def test_every_claim_of_every_kind_is_in_the_rows_and_on_the_screen(match):
    kinds = set()
    for number, start in enumerate(range(0, 800, 80)):
        kinds |= checked(match, number % 4, range(start, start + 81))
    for name, strata in STAGED.items():
        declared = find_scenario(name)
        for stratum in declared.cells(strata)[:5]:
            episode = episode_of(declared, stratum=stratum, segment_ticks=declared.segment_ticks())
            cut = episode.segments[0]
            kinds |= checked(episode.record, cut.player, range(cut.start_tick, cut.start_tick + cut.ticks))
    assert kinds == {kind for kind, _ in LEXICON}


@pytest.mark.parametrize(("skip", "crop"), [(4, 0), (1, 0.3)])
def test_claims_hold_for_skipped_frames_and_a_cropped_view(match, skip, crop):
    assert len(set().union(*(checked(match, 1, range(at, at + 81, skip), crop) for at in range(0, 800, 160)))) > 5


def test_one_frame_has_a_caption_and_every_skill_has_words(match):
    assert checked(match, 0, range(50, 51)) == set()
    assert set(WORDS["skills"]) == set(NAMES["skill"][1:]) - {"portal"} and len(SKILLS) == len(WORDS["skills"])
