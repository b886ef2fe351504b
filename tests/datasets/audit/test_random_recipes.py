"""Over seeded random recipes: every number of the verdict is DuckDB's, and a top-up does what it says."""

import itertools
import re
import shlex
from random import Random

import pytest
import tomli_w

from isoloom.datasets.audit.thresholds import Thresholds
from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.ledger import finish, remove_shards
from isoloom.datasets.storage.store import Store
from isoloom.scenarios.finding import find_scenario
from support.auditing import database, figures_of, recorded, top_up
from support.small_datasets import run_cli
from support.verdict_recount import Listing, Recount, Wanted

QUICK, ALL = (6, 12, 24), range(60)
"""The quick ones have a holdout, a drawn map, two entries of one scenario, skills and groups of views among them."""
ROOM = '''
from isoloom.scenarios import scenario

@scenario(strata={"mood": ["lively", "fixed", "asleep"]})
def room(stage, mood):
    """A hero in a drawn room walks into its wall, does so the same way each time, or stands still."""
    chance = stage.random.getstate()
    stage.random.seed(1)
    spots = stage.draw_map("#######\\n#.....#\\n#..A..#\\n#.....#\\n#######", "crypt")
    if mood == "lively":
        stage.random.setstate(chance)
        stage.require(stage.random.random() < 0.6, "it was not in the mood")
    stage.bystanders(0)
    player = stage.spawn_hero(at=spots["A"])
    if mood == "asleep":
        player.stop()
        stage.run(ticks=60)
        return stage.moment(stage.tick - 4, subjects=[player])
    player.hold("se")
    return stage.run_until("blocked", source=player)
'''
SCENARIOS = (
    *("wall_push", "cliff_edge", "narrow_gap", "two_witnesses", "solo_movement", "full_roster_combat"),
    *("stratified_skills", "simultaneous_kills", "room.py", "room.py"),
)
MAGE = {"skill_1": "flame_fan", "skill_2": "rime_burst", "skill_3": "ember_field"}
SPLITS = ((0.8, 0.1, 0.1), (0.5, 0.25, 0.25), (0.5, 0, 0.5), (0.7, 0.3, 0), (1, 0, 0), (0.34, 0.33, 0.33))
THRESHOLDS = {
    "min_stratum_segments": (0, 1, 2, 5),
    "min_split_segments": (0, 1, 1, 3),
    "min_skill_casts": (1, 2, 5),
    "min_scenario_share": (0.5, 0.95, 1.0),
    "min_stratum_share": (0.5, 0.7, 1.0),
    "min_yield": (0.5, 1.0),
    "require_all": ([], [], ["skill"], ["environment", "branch"], ["event", "kind", "height"]),
    "max_split_drift": (0.0, 0.25),
    "max_duplicate_moments": (0.0, 0.5),
    "max_near_duplicate_segments": (0.0, 0.25),
    "max_idle_segments": (0.0, 0.1),
}


def labels_of(entry):
    cells = itertools.product(*([f"{axis}={value}" for value in values] for axis, values in entry["strata"].items()))
    return [",".join(cell) for cell in cells]


def random_entry(random, name, scenario, folder):
    entry = {"name": name, "scenario": scenario, "strata": {}, "segments": random.randint(1, 14)}
    for axis, values in find_scenario(str(folder / scenario) if scenario == "room.py" else scenario).strata.items():
        kept = random.sample(values, random.randint(1, min(len(values), 3 if axis in ("environment", "mood") else 2)))
        kept = ["mage"] if (scenario, axis) == ("stratified_skills", "hero") else kept
        entry["strata"][axis] = {str(value): random.randint(1, 3) for value in kept} if random.random() < 0.4 else kept
    entry["forks"] = random.choice((0, 0, 1, 2))
    if scenario == "room.py":
        entry["fixed_map_split"] = random.choice(("train", "test", "shared"))
    entry["extra"] = [
        {"stratum": random.choice(labels_of(entry)), "segments": random.randint(1, 3)}
        | random.choice(({}, {"split": random.choice(("train", "val", "test"))}))
        for _ in range(random.choice((0, 0, 1, 2)))
    ]
    return entry


def random_recipe(random, folder):
    (folder / "room.py").write_text(ROOM)
    scenarios = random.sample(SCENARIOS, random.randint(1, 3))
    scenarios += random.sample(scenarios, random.randint(0, 1))
    return {
        "seed": random.randrange(1000),
        "frames": random.choice(("none", "none", "none", "stored")),
        "resolution": [64, 48],
        "segment_ticks": 32,
        "map_pool": 2,
        "corpora": [],
        "splits": dict(zip(("train", "val", "test"), splits := random.choice(SPLITS), strict=True)),
        **(
            {"holdout_environment": random.choice(("meadow", "caldera"))} if splits[2] and random.random() < 0.5 else {}
        ),
        "audit": {name: random.choice(values) for name, values in THRESHOLDS.items()},
        "mix": [random_entry(random, f"entry_{n}", scenario, folder) for n, scenario in enumerate(scenarios)],
    }


def counts_of(data):
    rows = database(data).sql("SELECT scenario, stratum, count(*) FROM segments GROUP BY ALL").fetchall()
    return {(scenario, stratum): count for scenario, stratum, count in rows}


def wanted_of(recipe, data, whole, missing=()):
    """`whole` is the count of each stratum while no shard was missing. Quotas are met exactly, so it is the plan."""
    splits, meant_for, skills = {split for split, share in recipe["splits"].items() if share}, {}, set()
    is_drawn = any(scenario == "room" for scenario, _ in counts_of(data))
    for entry in recipe["mix"]:
        for stratum in labels_of(entry):
            values, fixed = dict(part.split("=") for part in stratum.split(",")), entry.get("fixed_map_split", "shared")
            held_out = values.get("environment", "") == recipe.get("holdout_environment")
            homes = {"test"} if held_out else {fixed} if is_drawn and fixed != "shared" else splits
            meant_for.setdefault((entry["scenario"].removesuffix(".py"), stratum), set()).update(homes)
            skills |= {MAGE.get(values["skill"], values["skill"])} if "skill" in values else set()
    shares_maps = any(entry.get("fixed_map_split") == "shared" for entry in recipe["mix"])
    planned, thresholds = {key: whole.get(key, 0) for key in meant_for}, Thresholds().model_dump() | recipe["audit"]
    return Wanted(
        planned, splits, meant_for, skills, list(missing), shares_maps, "holdout_environment" in recipe, thresholds
    )


def assert_says(finding, parts):
    """The finding has each part, and no number besides."""
    text = re.sub(r"(?<=\d),(?=\d{3})", "", f"{finding['title']} | {finding['detail']}")
    # What stands between the items of two lists: a cause of rejection, and the title of a label that has drifted.
    text = re.sub(r" \(mostly: .*?\)(?=[;.] )|(?<=[|;] )[^;|]+ (?=in \w+ \([\d.]+% apart)", "", text)
    for part in parts:
        if isinstance(part, Listing):
            item, rest = f"(?:{'|'.join(map(re.escape, part.items))})(?!\\w)", len(part.items) - 6
            pattern = re.escape(part.after) + "[,;] ".join([item] * min(len(part.items), 6))
            pattern += f"[,;] and {rest} more" if rest > 0 else ""
        else:
            pattern = re.escape(part)
        text, found = re.subn(pattern, "", text, count=1)
        assert found, (part, finding)
    assert not re.search(r"\d", text), (text, finding)


def assert_is_recounted(report, recount):
    expected, limits, failed = recount.checks(), recount.wanted.thresholds | {"require_all": 0}, []
    assert report["totals"] == recount.totals()
    assert {check["name"]: check["value"] for check in report["checks"]} == pytest.approx(
        {name: each.value for name, each in expected.items()}
    )
    judged = {name: each.value for name, each in expected.items() if each.value is not None}
    for name, value in judged.items():
        failed += [name] * (value < limits[name] if name.startswith("min_") else value > limits[name] + 1e-12)
    assert [check["name"] for check in report["checks"] if check["status"] == "fail"] == failed

    found = {severity: [] for severity in ("fail", "warn", "note")}
    for finding in report["findings"]:
        found[finding["severity"]].append(finding)
    assert [finding["check"] for finding in found["fail"]] == failed
    numbers = [len(failed), len(judged)] if failed else [len(judged), *[len(found["warn"])] * bool(found["warn"])]
    assert list(map(int, re.findall(r"\d+", report["verdict"]["headline"]))) == numbers
    for finding in found["fail"] + found["warn"]:
        assert_says(finding, expected[finding["check"]].says)
    for finding, parts in zip(found["note"], recount.notes(), strict=True):
        assert_says(finding, parts)


@pytest.mark.parametrize(
    "seed", [seed if seed in QUICK else pytest.param(seed, marks=pytest.mark.slow) for seed in ALL]
)
def test_the_verdict_is_the_recount_and_one_top_up_mends_what_it_says(tmp_path, monkeypatch, seed):
    random = Random(seed)
    recipe = random_recipe(random, tmp_path)
    data = recorded(tmp_path, tomli_w.dumps(recipe))
    whole, shards = counts_of(data), [shard.name for shard in open_dataset(data).shards]
    segments = set(database(data).sql("SELECT segment_id FROM segments").fetchall())
    if missing := random.sample(shards, random.choice((0, random.randrange(len(shards))))):
        remove_shards(Store(data), set(missing))
        finish(Store(data), complete=False)
    assert_is_recounted(figures_of(data), Recount(data, wanted_of(recipe, data, whole, missing)))

    before = top_up(data)
    promise, grown, after = before["top_up"], counts_of(data), figures_of(data)
    assert_is_recounted(after, Recount(data, wanted_of(recipe, data, grown)))
    assert segments <= set(database(data).sql("SELECT segment_id FROM segments").fetchall())
    added = [count - whole.get(key, 0) for key, count in grown.items() if count != whole.get(key)]
    assert (promise["segments"], promise["strata"], promise["missing_shards"]) == (sum(added), len(added), len(missing))
    failed, still = ({each["title"] for each in one["checks"] if each["status"] == "fail"} for one in (before, after))
    assert sorted(promise["mends"] + promise["not_addressed"]) == sorted(failed)
    assert not still & set(promise["mends"])
    titles = {check["name"]: check["title"] for check in before["checks"]}
    advised = [each for each in before["findings"] if each["severity"] == "fail" and "--top-up" in each["detail"]]
    assert [titles[finding["check"]] for finding in advised] == promise["mends"]
    # Nor may it keep its word by promising too little.
    fillable = {"Missing shards", "Scenarios against the plan", "Strata against the plan", "Thin strata"}
    if not missing:
        fillable |= {"Thin strata within a split", *["Skills"] * ("skill" not in recipe["audit"]["require_all"])}
    assert failed & fillable <= set(promise["mends"]) and not still & fillable

    if seed % 4 == 3:  # These take as long as all the rest.
        again = run_cli("audit", data, "--top-up", tmp_path / "again.toml", "--json").json["top_up"]
        assert missing or again["segments"] == 0
        monkeypatch.chdir(tmp_path)
        copy = run_cli(*shlex.split(after["dataset"]["recorded_by"])[1:], "--workers", 0, "--json").json
        assert copy["fingerprint"] == after["dataset"]["fingerprint"]
