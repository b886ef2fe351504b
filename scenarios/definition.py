"""The `@scenario` decorator, and what it declares."""

import contextlib
import inspect
import itertools
import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..engine_bridge import written_numbers
from ..engine_bridge.added_rows import TABLES, added_rows, with_added
from ..engine_bridge.errors import InputError, did_you_mean, unknown_name
from ..engine_bridge.gym.names import ANY_GAME, FORMS, is_game
from ..engine_bridge.protocol import EngineOptions
from ..engine_bridge.registry import DEFAULT_ENGINE
from ..engine_bridge.written_numbers import AMBIGUOUS, as_written, is_ambiguous
from .arguments import MAX_TICK_LIMIT, MAX_VIEWS, flag, whole_number
from .episodes import DEFAULT_SEGMENT_TICKS, Stratum, StratumValue
from .sources import SourceBundle
from .staging.base_stage import BaseStage

MAX_STRATA = 10_000
MAX_WINDOWS = 64
MAX_FORKS = 16
MAX_SEGMENT_TICKS = 18_000
DEFAULT_TICK_LIMIT = 20_000


def plain_name(name: object) -> str:
    """A name as we spell it: `Wall-Push` is `wall_push`."""
    return re.sub(r"[\s-]+", "_", str(name).strip()).lower()


@dataclass(frozen=True, eq=False)
class Scenario:
    """A function that stages an edge case, with all that is known of it before it runs.

    One that `find_scenario` returned can be pickled: a file's code travels with it.
    """

    name: str
    summary: str
    """The first line of its docstring."""
    description: str
    function: Callable[..., Any]
    strata: Mapping[str, tuple[StratumValue, ...]]
    """Each axis and its values."""
    parameters: Mapping[str, Any]
    """The function's other arguments, with their defaults."""
    engine: str
    stage: type[BaseStage] | None
    views: int
    windows: int
    whole_groups: bool
    forks: int
    min_segment_ticks: int
    tick_limit: int
    rules: Mapping[str, Any]
    """The rows that it adds to the engine's rule tables."""
    source: SourceBundle = field(default_factory=SourceBundle)

    @property
    def digest(self) -> str:
        """A hash of its source, whatever the line endings, byte-order mark or folder."""
        return self.source.digest

    @property
    def filenames(self) -> frozenset[str]:
        """The author's files, as a traceback names them."""
        return self.source.filenames | {self.function.__code__.co_filename}

    @property
    def group_size(self) -> int:
        """A quota is rounded up to a multiple of this."""
        return self.views if self.whole_groups else 1

    def options_for(self, options: EngineOptions) -> EngineOptions:
        """These options, with the rows that it adds."""
        return replace(options, rules=with_added(options.rules, {self.name: self.rules}))

    def require_engine(self, engine: str, how: str = "Set engine =") -> None:
        if not (is_game(engine) if self.engine == ANY_GAME else engine == self.engine):
            names = FORMS if self.engine == ANY_GAME else f'"{self.engine}"'
            raise InputError(f"Its scenario is for the engine {self.engine}. {how} {names}.")

    def segments_per_episode(self, forks: int = 0) -> int:
        """The segments that one request gives, with its branches'; `forks` is the request's."""
        return self.views * (self.windows + self.forks + forks)

    def segment_ticks(self, default: int = DEFAULT_SEGMENT_TICKS, chosen: int | None = None) -> int:
        """The length of its segments: what was `chosen` for it, or else the default, raised to its minimum."""
        ticks = max(default, self.min_segment_ticks) if chosen is None else chosen
        if not self.min_segment_ticks <= ticks <= MAX_SEGMENT_TICKS:
            raise InputError(
                f"segment_ticks is {ticks} for {self.name}; give a number from {self.min_segment_ticks} "
                f"to {MAX_SEGMENT_TICKS}."
            )
        return ticks

    def axes(self, only: Mapping[str, Any] | None = None) -> dict[str, tuple[StratumValue, ...]]:
        """Its axes, narrowed by `only`, which gives an axis one value or a list. The declared order is kept."""
        axes = dict(self.strata)
        for given, wanted in (only or {}).items():
            axis = self.axis(given)
            chosen = {self.value(axis, value) for value in (wanted if isinstance(wanted, list | tuple) else [wanted])}
            if not chosen:
                raise InputError(f"No value is left for {axis!r} of {self.name}; list at least one.")
            axes[axis] = tuple(value for value in self.strata[axis] if value in chosen)
        return axes

    def cells(self, only: Mapping[str, Any] | None = None) -> list[Stratum]:
        """Every stratum of `axes(only)`, the last axis changing fastest."""
        axes = self.axes(only)
        return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]

    def axis(self, given: str) -> str:
        """The declared axis that the user means."""
        return str(_match(f"axis of {self.name}", given, self.strata))

    def value(self, axis: str, given: object) -> StratumValue:
        """The declared value of that axis that the user means; `"3"` finds `3`."""
        value: StratumValue = _match(f"{axis} of {self.name}", given, self.strata[axis])
        return value

    def resolve_parameters(self, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """All its parameters, with each override checked against the type of its default."""
        resolved = dict(self.parameters)
        for given, value in (overrides or {}).items():
            name = _match(f"parameter of {self.name}", given, self.parameters)
            resolved[name] = _like(self.parameters[name], value, f"Parameter {name!r} of {self.name}")
        return resolved


def scenario(
    function: None = None,
    /,
    *,
    strata: Mapping[str, Iterable[StratumValue]] | None = None,
    views: int = 1,
    windows: int = 1,
    whole_groups: bool = False,
    forks: int = 0,
    min_segment_ticks: int = 2,
    tick_limit: int = DEFAULT_TICK_LIMIT,
    rules: Mapping[str, Any] | None = None,
    name: str | None = None,
    engine: str = DEFAULT_ENGINE,
    stage: type[BaseStage] | None = None,
) -> Callable[[Callable[..., Any]], Scenario]:
    """Declare a scenario: a function that takes a stage and one value for each axis, and returns moments.

    Args:
        function: The function, when the decorator is written without brackets.
        strata: Axes, each a list of numbers, booleans or text without a comma. Each is an argument of the function,
            and together they may make 10,000 strata.
        views: How many players' views of each moment are kept. Its subjects come first.
        windows: How many moments are kept from each episode, in segments that do not overlap. At most 64.
        whole_groups: Whether a quota keeps all the views of a moment or none. It is rounded up to do so.
        forks: How many branches of each episode are recorded. At most 16.
        min_segment_ticks: The recipe's `segment_ticks` is raised to this. At most 18,000.
        tick_limit: The ticks that an attempt may run besides those that are kept, which stops an endless scenario.
            At most 108,000.
        rules: Kinds and skills of its own, up to 64 of each. See docs/game.md#your-own-kinds-and-skills.
        name: Its name in datasets, of up to 100 characters. By default, the function's.
        engine: The game that it plays.
        stage: A subclass of `BaseStage`, with verbs of your own.
    """

    def declare(function: Callable[..., Any]) -> Scenario:
        if not inspect.isfunction(function):
            raise InputError("@scenario goes above a function, and its options are named: @scenario(strata={...}).")
        axes = _checked_axes({} if strata is None else strata)
        description = inspect.getdoc(function) or ""
        return Scenario(
            name=_checked_name(function.__name__ if name is None else name),
            summary=description.partition("\n")[0],
            description=description,
            function=function,
            strata=axes,
            parameters=_parameters_of(function, axes),
            engine=engine,
            stage=stage,
            views=whole_number("views", views, 1, MAX_VIEWS),
            windows=whole_number("windows", windows, 1, MAX_WINDOWS),
            whole_groups=flag("whole_groups", whole_groups),
            forks=whole_number("forks", forks, 0, MAX_FORKS),
            min_segment_ticks=whole_number("min_segment_ticks", min_segment_ticks, 2, MAX_SEGMENT_TICKS) + 1 & ~1,
            tick_limit=whole_number("tick_limit", tick_limit, 1, MAX_TICK_LIMIT),
            rules=_checked_rules({} if rules is None else rules),
        )

    # Written without its brackets, it is handed the function at once.
    return declare if function is None else declare(function)


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or not name.isprintable() or not 0 < len(name) <= 100:
        raise InputError(f"A scenario's name is 1 to 100 printable characters, not {name!r}.")
    return name


def _checked_rules(given: object) -> Mapping[str, Any]:
    """Spelt as a recipe's are, so that the two can be compared. The engine checks their values."""
    _check_storable(given, "rules")
    rules = _plainly_spelt(json.loads(json.dumps(given)))
    if not isinstance(rules, dict) or not all(isinstance(rules[name], dict) and name in TABLES for name in rules):
        raise InputError("""rules has "kinds" and "skills", as in rules={"kinds": {"imp": {"like": "gnawer"}}}.""")
    added = added_rows(rules)
    for table, name in ((table, name) for table, rows in rules.items() for name in rows):
        if (table, name) not in added or added[table, name].get("spawns"):
            raise InputError(
                f"rules.{table}.{name}: a scenario can only add rows, each `like` another, that it places itself. "
                "To change a row or give it `spawns`, which tells in every entry, use the recipe's `rules`."
            )
    return rules


def _plainly_spelt(value: Any) -> Any:
    if isinstance(value, dict):
        return {plain_name(key): _plainly_spelt(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plainly_spelt, value))
    return plain_name(value) if isinstance(value, str) else value


def _checked_axes(strata: Mapping[str, Iterable[StratumValue]]) -> dict[str, tuple[StratumValue, ...]]:
    if not isinstance(strata, Mapping):
        raise InputError('strata maps each axis to its values, as in strata={"direction": DIRECTIONS}.')
    axes = {axis: _checked_values(axis, values) for axis, values in strata.items()}
    if (count := math.prod(map(len, axes.values()))) > MAX_STRATA:
        raise InputError(
            f"These axes make {count:,} strata; the limit is {MAX_STRATA:,}. Draw the finer ones from stage.random."
        )
    return axes


def _checked_values(axis: str, given: Iterable[StratumValue]) -> tuple[StratumValue, ...]:
    if isinstance(given, str | set | frozenset) or not isinstance(given, Iterable):
        raise InputError(f"The values of axis {axis!r} must be a list, tuple or range, which keep their order.")
    # NumPy's scalars become Python's, which JSON can hold.
    values = tuple(getattr(value, "item", lambda v=value: v)() for value in itertools.islice(given, MAX_STRATA + 1))
    if not 0 < len(values) <= MAX_STRATA:
        raise InputError(f"Axis {axis!r} must have 1 to {MAX_STRATA:,} values.")
    for value in values:
        if not isinstance(value, StratumValue) or "," in str(value) or value != value:
            raise InputError(f"Axis {axis!r} has the value {value!r}; use numbers, booleans or text with no comma.")
    if min(len(set(values)), len(set(map(str, values)))) < len(values):
        raise InputError(f"Axis {axis!r} lists a value twice.")
    return values


def _parameters_of(function: Callable[..., Any], axes: Mapping[str, object]) -> dict[str, Any]:
    arguments = list(inspect.signature(function).parameters.values())
    if not arguments or arguments[0].name in axes:
        raise InputError(f"The first argument of {function.__name__} must be the stage.")
    named = {argument.name: argument.default for argument in arguments[1:]}
    for axis in axes:
        if axis not in named:
            hint = did_you_mean(axis, named)
            raise InputError(f"{function.__name__} has no argument for its axis {axis!r}.{hint}")
    parameters = {name: default for name, default in named.items() if name not in axes}
    for name, default in parameters.items():
        if default is inspect.Parameter.empty:
            raise InputError(f"Argument {name!r} of {function.__name__} needs a default, or an axis in `strata`.")
        _check_storable(default, f"The default of {name!r}")
    return parameters


def _check_storable(value: object, what: str) -> None:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        raise InputError(f"{what} is {value!r}; use finite numbers, text, booleans, lists or tables.") from None


def _match(what: str, given: object, known: Iterable[Any]) -> Any:
    choices = list(known)
    for spell in (str, plain_name):
        for choice in choices:
            if spell(choice) == spell(given):
                return choice
    if isinstance(given, int | float) and given in choices:
        return choices[choices.index(given)]
    raise unknown_name(what, given, map(str, choices))


def _refuse_ambiguous_counts(default: Any, value: Any, what: str) -> None:
    if type(default) is int and is_ambiguous(value):
        raise InputError(f"{what} is {as_written(value)}; {AMBIGUOUS}.")
    if isinstance(default, list | tuple) and isinstance(value, list | tuple) and default:
        for place, item in enumerate(value):
            _refuse_ambiguous_counts(default[min(place, len(default) - 1)], item, f"{what}: item {place + 1}")
    if isinstance(default, Mapping) and isinstance(value, Mapping):
        for key, item in value.items():
            _refuse_ambiguous_counts(default.get(key), item, f"{what}: {key}")


def _number_or_text(text: str) -> object:
    for read in (written_numbers.whole_number, written_numbers.real_number):
        with contextlib.suppress(ValueError):
            return read(text)
    return text


def _like(default: Any, value: Any, what: str) -> Any:
    """Where the default is a number, text such as "10k" is one too."""
    _refuse_ambiguous_counts(default, value, what)
    if isinstance(value, str) and type(default) in (int, float):
        value = _number_or_text(value)
    _check_storable(value, what)
    value = float(value) if isinstance(value, float) else value
    if default is None or type(value) is type(default):
        return value
    if type(default) in (int, float) and type(value) in (int, float):
        # A default of `3` does not forbid 2.5 seconds.
        return type(default)(value) if type(default)(value) == value else value
    if isinstance(default, list | tuple) and isinstance(value, list | tuple):
        return type(default)(value)
    raise InputError(f"{what} is {value!r}; give a value like its default, {default!r}.")
