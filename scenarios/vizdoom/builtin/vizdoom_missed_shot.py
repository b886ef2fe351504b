from ... import Moments, scenario
from .. import VizdoomStage

TARGETS = ("Zombieman", "ShotgunGuy", "DoomImp", "Demon", "HellKnight", "Cacodemon")
SIDES = {"left": 1, "right": -1}


@scenario(engine="vizdoom", strata={"weapon": ("pistol", "shotgun", "chaingun"), "side": tuple(SIDES)})
def vizdoom_missed_shot(stage: VizdoomStage, weapon: str, side: str) -> Moments:
    """The ViZDoom player fires past a monster that is in plain view."""
    random, distance = stage.random, stage.random.uniform(200, 340)
    spot = stage.spot_in_open(ahead=distance)
    stage.place(spot.turned(random.uniform(-30, 30)))
    stage.arm(weapon)
    monster = stage.spawn(random.choice(TARGETS), spot.ahead(distance).turned(random.uniform(90, 270)))
    stage.run(ticks=random.randint(1, 10))
    offsets = [SIDES[side] * random.uniform(14, 30) for _ in range(4)]
    stage.aim(monster, off=max(offsets, key=lambda off: _leeway(stage, monster, off)), ticks=random.randint(4, 12))
    press = stage.tick
    stage.hold(attack=True)
    shot = stage.run_until("shot", seconds=1)
    stage.require(stage.events("miss", since=shot.tick), "it hit something")
    me, target = stage.where(tick=shot.tick), stage.where(monster, shot.tick)
    off = -me.bearing_to(target)
    stage.require(off * SIDES[side] > 0 and not stage.state(monster).dead, "the monster was no longer there")
    stage.wander()
    return (
        stage.events("miss", since=shot.tick)[0]
        .since(press)
        .about(stage.player, monster)
        .measure(degrees_off=abs(off), distance=me.distance_to(target))
    )


def _leeway(stage: VizdoomStage, monster: int, off: float) -> float:
    """Degrees from that aim to the nearest thing in view that could be hit, as far as they matter."""
    me = stage.where()
    aim = me.turned(me.bearing_to(stage.where(monster)) + off)
    others = stage.rows("entities", since=stage.tick, category=["Monster", "Hazard"], visible=1, dead=0)
    return min([12, *(abs(aim.bearing_to(stage.where(other))) for other in others["entity_id"])])
