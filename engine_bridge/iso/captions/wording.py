"""Puts a view's facts into words: a phrase for each, and a caption of the scene and the few that matter most."""

import tomllib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random

from ...annotations import Caption, Phrase, View
from ...records import NOBODY, Vocabulary
from .facts import Fact, Scene

WORDS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
MOST_FACTS = 6
_MOST_KINDS = 3
_COUNTS = ("two", "three", "four", "five")
_WEIGHTS = {
    **dict.fromkeys(("arrived", "portal_entered", "portal_opened", "portal_opening"), 7),
    **dict.fromkeys(("death", "respawn", "opened", "shut", "broken"), 6),
    **dict.fromkeys(("thrown", "pinned", "stunned", "slowed", "spawn", "shot_blocked", "corpse_crossed"), 4),
    **dict.fromkeys(("hit", "heal", "skill", "blocked"), 3),
    **dict.fromkeys(("walk", "miss"), 2),
    **dict.fromkeys(("stand", "enter"), 1),
}
_OWN_WEIGHT, _MOMENT_WEIGHT, _REPEAT_WEIGHT = 3, 2, -2


def caption(vocabulary: Vocabulary, names_place: bool, view: View) -> Caption:
    scene = Scene(view)
    writer, facts = _Writer(vocabulary, scene), scene.facts()
    phrases = [Phrase(fact.start, fact.end, writer.sentence(fact, {}), *fact[2:5]) for fact in facts]
    known: dict[int, str] = {}
    sentences, before = [writer.opening(names_place)], None
    for fact in _most_telling(facts, view):
        link = "" if before is None else writer.link(before, fact)
        sentences.append(writer.sentence(fact, known, link))
        before = fact
    return Caption(" ".join(sentences), phrases)


def _most_telling(facts: Sequence[Fact], view: View) -> list[Fact]:
    """Rare things come first, then the player's own and the moment's. Each of a kind makes the next count less."""
    moment = view.moment.tolist()

    def weight(fact: Fact) -> int:
        is_own = view.player in (fact.source_id, fact.target_id)
        return _WEIGHTS[fact.kind] + _OWN_WEIGHT * is_own + _MOMENT_WEIGHT * any(moment[fact.start : fact.end + 1])

    deaths = {(fact.start, fact.target_id) for fact in facts if fact.kind in ("death", "broken")}
    facts = [fact for fact in facts if fact.kind != "hit" or (fact.start, fact.target_id) not in deaths]
    told: Counter[str] = Counter()
    scores: dict[object, tuple[int, int]] = {}
    for loss, _, number in sorted((-weight(each), each.start - each.end, at) for at, each in enumerate(facts)):
        if (fact := facts[number])[2:] not in scores:
            scores[fact[2:]] = loss - _REPEAT_WEIGHT * told[fact.kind], number
            told[fact.kind] += 1
    return [facts[number] for number in sorted(number for _, number in sorted(scores.values())[:MOST_FACTS])]


class _Writer:
    def __init__(self, vocabulary: Vocabulary, scene: Scene) -> None:
        self._vocabulary, self._scene, self._player = vocabulary, scene, scene.view.player
        self._pick = Random(scene.view.seed).choice
        self._nouns = {each: vocabulary["kind"][kind].replace("_", " ") for each, kind in scene.kinds.items()}

    def opening(self, names_place: bool) -> str:
        """Where the first frame is, and who is alive in it."""
        scene, words = self._scene, WORDS["scene"]
        rows = scene.entities[scene.is_shown & (scene.entities["tick"] == scene.view.ticks.start)]
        health = dict(rows[["entity_id", "hp"]].tolist())
        environment = self._vocabulary["environment"][scene.view.rows("world")["environment"][0]]
        place = self._pick(WORDS["places"][environment]) if names_place else ""
        if self._player not in health:
            return f"{self._pick(words['empty']).format(place=place)}."
        hero = _a(("" if health.pop(self._player) > 0 else "fallen ") + self._nouns[self._player])
        text: str = self._pick(words["opening"]).format(hero=hero, place=place)
        counts = Counter(self._nouns[each] for each, hp in health.items() if hp > 0).most_common()
        others = [self._counted(*each) for each in counts[:_MOST_KINDS]] + ["others"] * (len(counts) > _MOST_KINDS)
        if others:
            listed = " and ".join(filter(None, (", ".join(others[:-1]), others[-1])))
            text += self._pick(words["company"]).format(others=listed)
        return f"{text}."

    def link(self, before: Fact, fact: Fact) -> str:
        if fact.start > before.end:
            return str(self._pick(WORDS["scene"]["later"]))
        return self._pick(WORDS["scene"]["meanwhile"]) if fact.source_id != before.source_id else ""

    def sentence(self, fact: Fact, known: dict[int, str], link: str = "") -> str:
        """`known` has the nouns of those whom the text has named so far, and gains this fact's."""
        is_alone = NOBODY in (fact.source_id, fact.target_id)
        template = self._pick((is_alone and WORDS["facts"].get(f"{fact.kind}_alone")) or WORDS["facts"][fact.kind])
        roles = sorted([("a", fact.source_id), ("b", fact.target_id)], key=lambda role: template.find(f"{{{role[0]}}}"))
        words = {role: self._name(entity, known) for role, entity in roles if entity != NOBODY}
        if fact.kind == "walk":
            words["direction"] = self._pick(WORDS["directions"][self._vocabulary["direction"][fact.detail]])
        elif fact.detail:
            name = self._vocabulary["skill"][fact.detail]
            words["weapon"], *actions = WORDS["skills"].get(name) or [_a(name.replace("_", " "))]
            words["action"] = self._pick(actions or [f"uses {words['weapon']}"])
        text: str = link + template.format_map(words)
        return f"{text[0].upper()}{text[1:]}."

    def _name(self, entity: int, known: dict[int, str]) -> str:
        noun = self._nouns[entity]
        if entity == self._player:
            return f"the {noun}"
        if noun == self._nouns.get(self._player):
            return f"another {noun}"
        alike = [each for each, other in known.items() if other == noun]
        known[entity] = noun
        return f"the {noun}" if alike == [entity] else f"another {noun}" if alike and entity not in alike else _a(noun)

    def _counted(self, noun: str, count: int) -> str:
        is_own_kind = noun == self._nouns[self._player]
        if count == 1:
            return f"another {noun}" if is_own_kind else _a(noun)
        plural = f"{noun[:-1]}ves" if noun.endswith("lf") else noun + ("es" if noun.endswith("s") else "s")
        return f"{_COUNTS[count - 2] if count - 2 < len(_COUNTS) else 'many'} {'more ' * is_own_kind}{plural}"


def _a(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
