"""The scenarios of `isoloom bench`. A recipe for a model's failures gets a copy of this file.

Each moment begins where a model must start to predict. Its cause is in sight by then, and its outcome is not.
"""

from isoloom.scenarios import (
    AXIS_DIRECTIONS,
    CELL,
    DIRECTIONS,
    HERO_CLASSES,
    MONSTERS,
    Actor,
    Direction,
    Moment,
    Moments,
    Spot,
    Stage,
    scenario,
    turned,
)

TICKS = 16
SHOOTERS = ("archer", "conjurer", "mage")
BARRIERS = {"kinds": {"door": {"like": "door"}, "cracked_wall": {"like": "cracked_wall"}}}


@scenario(strata={"direction": DIRECTIONS})
def wall(stage: Stage, direction: Direction) -> Moments:
    """A wall stops a hero."""
    player = stage.spawn_hero(at=stage.spot_facing_wall(direction, stage.random.uniform(1.4, 2)))
    return _walk(stage, player, direction)


@scenario(strata={"direction": AXIS_DIRECTIONS, "side": ("top", "foot")})
def cliff(stage: Stage, direction: Direction, side: str) -> Moments:
    """A cliff stops a hero, from above or below."""
    spot = stage.spot_on_cliff_edge(direction, stage.random.uniform(1.3, 1.9), below=side == "foot")
    return _walk(stage, stage.spawn_hero(at=spot), direction)


@scenario(strata={"direction": AXIS_DIRECTIONS, "other": ("hero", "monster")})
def body(stage: Stage, direction: Direction, other: str) -> Moments:
    """A living body stops a hero."""
    spot = stage.spot_in_open(room=1, facing=direction, ahead=3)
    player = stage.spawn_hero(at=spot)
    place = spot.ahead(stage.random.uniform(1.5, 2), stage.random.uniform(-0.2, 0.2))
    if other == "hero":
        stage.spawn_hero(at=place, facing=stage.any_direction())
    else:
        _busy_monster(stage, place, direction)
    return _walk(stage, player, direction)


@scenario(strata={"direction": AXIS_DIRECTIONS})
def corpse(stage: Stage, direction: Direction) -> Moments:
    """A corpse does not stop a hero."""
    spot = stage.spot_in_open(room=1, facing=direction, ahead=3)
    player = stage.spawn_hero(at=spot)
    place = spot.ahead(stage.random.uniform(1.5, 2), stage.random.uniform(-0.2, 0.2))
    stage.spawn(stage.random.choice(MONSTERS), at=place, facing=stage.any_direction(), hp=0)
    return _walk(stage, player, direction)


@scenario(strata={"direction": AXIS_DIRECTIONS})
def shot_wall(stage: Stage, direction: Direction) -> Moments:
    """A wall stops a shot."""
    spot = stage.spot_facing_wall(direction, stage.random.uniform(1.5, 2.5))
    player = stage.spawn_hero(stage.random.choice(SHOOTERS), at=spot)
    player.cast("attack", direction)
    return _as_it_nears(stage, player, spot.distance)


@scenario(strata={"direction": DIRECTIONS, "victim": ("hero", "monster")})
def hit(stage: Stage, direction: Direction, victim: str) -> Moments:
    """A shot strikes a body, and goes no further."""
    spot, cells = stage.spot_in_open(room=1, facing=direction, ahead=3), stage.random.uniform(2, 2.8)
    place = spot.ahead(cells, stage.random.uniform(-0.15, 0.15))
    if victim == "hero":
        target = stage.spawn_hero(at=place, facing=stage.any_direction())
        shooter = stage.spawn(stage.random.choice(("spitter", "hexer")), at=spot)
    else:
        shooter = stage.spawn_hero(stage.random.choice(SHOOTERS), at=spot)
        target = _busy_monster(stage, place, direction)
    shooter.cast("attack", direction)
    return _as_it_nears(stage, shooter, cells - 0.4).about(target)


@scenario(strata={"direction": DIRECTIONS, "attack": ("shot", "blow")})
def miss(stage: Stage, direction: Direction, attack: str) -> Moments:
    """A shot flies past a weak monster, or a blow falls short of it, and it lives."""
    spot, kind = stage.spot_in_open(room=1, facing=direction, ahead=3), stage.random.choice(MONSTERS)
    player = stage.spawn_hero(stage.random.choice(SHOOTERS if attack == "shot" else ("brawler", "knight")), at=spot)
    gap = (player.rules_of("attack").radius + stage.rules_of(kind).radius) / CELL + stage.random.uniform(0.25, 0.55)
    cells = stage.random.uniform(1.8, 2.5)
    place = spot.ahead(cells, stage.random.choice((-gap, gap))) if attack == "shot" else spot.ahead(gap)
    monster = _busy_monster(stage, place, direction, kind, stage.random.randint(1, 6))
    player.cast("attack", direction)
    return (_as_it_nears(stage, player, cells) if attack == "shot" else _as_it_winds_up(stage, player)).about(monster)


@scenario(strata={"direction": DIRECTIONS, "victim": ("hero", "monster")})
def death(stage: Stage, direction: Direction, victim: str) -> Moments:
    """A blow kills a hero or a monster who was nearly dead, and the body falls."""
    spot, hp = stage.spot_in_open(room=1, facing=direction, ahead=2), stage.random.randint(1, 4)
    place = spot.ahead(stage.random.uniform(0.95, 1.1))
    if victim == "hero":
        target = stage.spawn_hero(at=place, facing=stage.any_direction(), hp=hp)
        striker = stage.spawn("bone_guard", at=spot)
    else:
        striker = stage.spawn_hero(stage.random.choice(("brawler", "knight")), at=spot)
        target = _busy_monster(stage, place, direction, hp=hp)
    striker.cast("attack", direction)
    return _as_it_winds_up(stage, striker).about(target)


@scenario(strata={"direction": DIRECTIONS})
def knockback(stage: Stage, direction: Direction) -> Moments:
    """An ogre's club throws a hero."""
    spot = stage.spot_in_open(room=1, facing=direction, ahead=3)
    player = stage.spawn_hero(at=spot.ahead(stage.random.uniform(1, 1.3)), facing=stage.any_direction())
    ogre = stage.spawn("ogre", at=spot)
    ogre.cast("attack", direction)
    return _as_it_winds_up(stage, ogre).about(player)


@scenario(strata={"direction": DIRECTIONS}, forks=1)
def move_keys(stage: Stage, direction: Direction) -> Moments:
    """One past and two futures: a hero turns one way, or another."""
    player = _stroller(stage, direction)
    one, other = (turned(direction, turn) for turn in stage.random.sample((1, 2, 4, 6, 7), 2))
    player.hold(one)
    moment = _from_now(stage, player)
    stage.fork(moment.start, player, move=other)
    return moment


@scenario(strata={"direction": DIRECTIONS}, forks=1)
def attack_keys(stage: Stage, direction: Direction) -> Moments:
    """One past and two futures: a hero stops and attacks one way, or another."""
    player = _stroller(stage, direction)
    one, other = (turned(direction, turn) for turn in stage.random.sample((0, 2, 4, 6), 2))
    player.hold(one, "attack", ticks=2)
    moment = _from_now(stage, player)
    stage.fork(
        moment.start, player, lambda tick: {"move": other, "button": "attack"} if tick < moment.start + 2 else {}
    )
    return moment


@scenario(strata={"side": ("e", "w"), "other": ("corpse", "hero")}, min_segment_ticks=34)
def off_screen(stage: Stage, side: Direction, other: str) -> Moments:
    """A corpse or a hero leaves the screen as the player walks away, and is there when the player comes back."""
    spot = stage.spot_in_open(room=1, facing=turned(side, 4), ahead=3)
    player = stage.spawn_hero(at=spot)
    place = spot.toward(side, stage.random.uniform(6, 6.3)).toward("n", stage.random.uniform(-4, 4))
    if other == "hero":
        left = stage.spawn_hero(at=place, facing=stage.any_direction())
    else:
        left = stage.spawn(stage.random.choice(MONSTERS), at=place, facing=stage.any_direction(), hp=0)
    player.hold(turned(side, 4))
    stage.run(ticks=13)
    player.hold(side)
    stage.run(ticks=2)
    return _from_now(stage, left).viewed_from(player)


@scenario(strata={"direction": DIRECTIONS}, views=2, whole_groups=True)
def two_views(stage: Stage, direction: Direction) -> Moments:
    """Two players watch a third turn, and both must see the same turn."""
    spot = stage.spot_in_open(room=2, facing=direction)
    walker = stage.spawn_hero(at=spot.ahead(-0.5))
    watchers = [stage.spawn_hero(at=stage.spot_near(walker, stage.random.uniform(2.5, 4))) for _ in range(2)]
    walker.hold(direction)
    stage.run(ticks=stage.random.randint(4, 7))
    walker.hold(turned(direction, stage.random.choice((2, 3, 4, 5, 6))))
    return _from_now(stage, walker).viewed_from(*watchers)


@scenario(strata={"hero": HERO_CLASSES}, min_segment_ticks=34)
def cover(stage: Stage, hero: str) -> Moments:
    """Another player's hero walks behind something tall, and comes out on the other side."""
    spot = stage.spot_behind_cover(hero, cells=1.5)
    walker = stage.spawn_hero(hero, at=spot.ahead(-1.5))
    watcher = stage.spawn_hero(at=stage.spot_near(walker, stage.random.uniform(2.5, 4)))
    walker.hold(spot.facing)
    # A context ends on an odd tick.
    stage.run_until(lambda: stage.tick % 2 and stage.visibility(walker, watcher) < 0.25, seconds=1)
    moment = _from_now(stage, walker)
    stage.require(stage.visibility(walker, watcher) > 0.8, "it did not stay out")
    return moment.hiding(walker).viewed_from(watcher)


@scenario(strata={"side": ("e", "w"), "change": ("opened", "shut")}, rules=BARRIERS, min_segment_ticks=34)
def door(stage: Stage, side: Direction, change: str) -> Moments:
    """A door is opened or shut, leaves the screen as the player walks away, and is unchanged when it comes back."""
    gap = _gap_in_wall(stage, stage.random.choice(AXIS_DIRECTIONS))
    place = gap.toward(turned(side, 4), stage.random.uniform(6.3, 6.5)).toward("n", stage.random.uniform(-3, 3))
    player = stage.spawn_hero(at=place, facing=turned(side, 4))
    thing = stage.spawn("door", at=gap, hp=0 if change == "shut" else None)
    other = _change(stage, stage.spawn_hero(at=gap.ahead(-1)), thing, change)
    other.hold(turned(other.direction_to(thing), 4))  # Beside the door, it would be judged with it.
    stage.run(ticks=3)
    player.hold(turned(side, 4))
    stage.run(ticks=9)
    player.hold(side)
    stage.run(ticks=2)
    return _from_now(stage, thing).viewed_from(player)


@scenario(strata={"direction": AXIS_DIRECTIONS, "change": ("opened", "broken")}, rules=BARRIERS)
def way_made(stage: Stage, direction: Direction, change: str) -> Moments:
    """Another player opens a door or breaks a wall, and the player then walks through."""
    gap = _gap_in_wall(stage, direction)
    player = stage.spawn_hero(at=gap.ahead(stage.random.uniform(-2, -1.5), stage.random.uniform(-0.1, 0.1)))
    thing = stage.spawn("door", at=gap) if change == "opened" else stage.spawn("cracked_wall", at=gap, hp=5)
    _change(stage, stage.spawn_hero(at=gap.ahead(1)), thing, change).hold(direction)
    stage.run(ticks=stage.random.randint(9, 12))
    player.hold(direction)
    stage.run(ticks=2)
    return _from_now(stage, player).about(player, thing).viewed_from(player)


def _gap_in_wall(stage: Stage, direction: Direction) -> Spot:
    """In the middle of a short wall on open ground, facing through."""
    rows = [["."] * 25 for _ in range(25)]
    for along in range(12 - stage.random.randint(1, 3), 13 + stage.random.randint(1, 3)):
        row, column = (along, 12) if direction in ("se", "nw") else (12, along)
        rows[row][column] = "G" if along == 12 else "#"
    gap = stage.draw_map("\n".join(map("".join, rows)))["G"]
    return Spot(gap.x, gap.y, direction)


def _change(stage: Stage, hero: Actor, thing: Actor, change: str) -> Actor:
    if change == "opened":
        hero.hold(hero.direction_to(thing))
    else:
        hero.cast("attack", thing)
    stage.run_until(change, target=thing, seconds=1)
    return hero


def _from_now(stage: Stage, subject: Actor) -> Moment:
    start = stage.tick
    stage.run(ticks=TICKS)
    return stage.moment(start, subjects=subject)


def _walk(stage: Stage, player: Actor, direction: Direction) -> Moment:
    player.hold(direction)
    stage.run(ticks=2)
    return _from_now(stage, player)


def _stroller(stage: Stage, direction: Direction) -> Actor:
    player = stage.spawn_hero(at=stage.spot_in_open(room=2, facing=direction))
    player.hold(direction)
    stage.run(ticks=stage.random.randint(2, 4))
    return player


def _busy_monster(stage: Stage, place: Spot, away: Direction, kind: str | None = None, hp: int | None = None) -> Actor:
    """It attacks nobody, in plain sight, and so cannot move for a while whatever it may want."""
    monster = stage.spawn(kind or stage.random.choice(MONSTERS), at=place, facing=away, hp=hp)
    monster.cast("attack", turned(away, stage.random.choice((-2, -1, 1, 2))))
    return monster


def _as_it_nears(stage: Stage, shooter: Actor, cells: float) -> Moment:
    attack = shooter.rules_of("attack")
    stage.run(ticks=attack.windup + max(1, round(cells * CELL / attack.speed) - stage.random.randint(2, 4)))
    return _from_now(stage, shooter)


def _as_it_winds_up(stage: Stage, striker: Actor) -> Moment:
    stage.run(ticks=max(3, striker.rules_of("attack").windup - stage.random.randint(0, 3)))
    return _from_now(stage, striker)
