"""Under `--seed` and `--compare`, makes the random numbers of Python, NumPy and TensorFlow repeat.

The script's own draws are kept apart from those of Keras, which takes more of them in one release than in another. So
the script gets the same numbers under every release. Keras' draws, such as dropout's, follow the job's `variation`.
"""

import collections
import contextlib
import functools
import sys
import zlib
from types import FrameType, ModuleType
from typing import Any, Callable, Dict, Hashable, Iterator, Set

from tfmatrix_probe import events, frames, imports
from tfmatrix_probe.keras_packages import PACKAGES

LIBRARIES = ("keras", "tf_keras", "tensorflow", "tensorflow_core")
harmless = events.harmless("the seeds")


class _State:
    scripts_seed = ""
    """The last seed that the script set itself, so that two seeds still give two models."""
    unrepeatable_draws = 0
    """The draws so far that another release may make differently."""
    are_draws_unused = False


state = _State()
made_up_seeds: Set[int] = set()
"""Those that Keras 3 drew for want of one. It hands them on as though the script had given them."""
_counts: "collections.Counter[Hashable]" = collections.Counter()


def register() -> None:
    if "random" in sys.modules:
        _attach_python(sys.modules["random"])
    imports.on_import("random", _attach_python)
    imports.on_import("numpy.random", _attach_numpy)
    imports.on_import("tensorflow.python.framework.random_seed", _attach_tensorflow)
    imports.on_import("keras.src.random.seed_generator", _attach_keras_3)
    for package in PACKAGES:
        imports.on_import("%s.backend" % package, _attach_keras_2)


def mixed(*parts: object) -> int:
    """A seed that depends on the parts and on `--seed`, and on nothing else."""
    text = repr((events.job["seed"], *parts))
    return zlib.crc32(text.encode()) % (2**31 - 2) + 1


def next_seed(purpose: Hashable) -> int:
    _counts[purpose] += 1
    return mixed(state.scripts_seed, purpose, _counts[purpose])


def variation() -> int:
    """It is 0, except in the runs that measure how far chance moves the results."""
    return int(events.job.get("variation", 0))


def _varied(seed: Any) -> Any:
    if variation() and isinstance(seed, int):
        return mixed(seed, variation())
    return seed


def _start_again(seed: object) -> None:
    """A script that sets one seed twice expects the same numbers twice."""
    state.scripts_seed = str(seed)
    _counts.clear()


@contextlib.contextmanager
def unused_draws() -> Iterator[None]:
    """The numbers that are drawn meanwhile are thrown away, so they cannot make two releases differ."""
    state.are_draws_unused = True
    try:
        yield
    finally:
        state.are_draws_unused = False


def _note_unrepeatable_draw() -> None:
    if state.are_draws_unused:
        return
    state.unrepeatable_draws += 1
    events.tell_once("draws", "in_layers")


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]


def _give_libraries_their_own(module: ModuleType, names: Any, new_generator: Callable[[int], Any]) -> None:
    """Each function has a generator to itself, since releases also differ in which of them they call."""
    generators: Dict[str, Any] = {}

    def reseed(seed: object) -> None:
        for name in names:
            generators[name] = new_generator(mixed(str(seed), variation()))

    def by_caller(name: str, original: Any) -> Callable[..., Any]:
        def draw(*args: Any, **kwargs: Any) -> Any:
            if _package_of(sys._getframe(1)) in LIBRARIES:
                return getattr(generators[name], name)(*args, **kwargs)
            return original(*args, **kwargs)

        return draw

    def make_seed(original: Any) -> Callable[..., Any]:
        def seed(*args: Any, **kwargs: Any) -> None:
            original(*args, **kwargs)
            given = next(iter((*args, *kwargs.values())), None)
            reseed(given)
            if module.__name__ == "random":  # Keras 3 makes its initial weights from this one.
                _start_again(given)

        return seed

    reseed("")
    for name in names:
        imports.wrap(module, name, functools.partial(by_caller, name))
    imports.wrap(module, "seed", make_seed)


def _seed_if_main(module: ModuleType) -> None:
    """Workers that all began from one seed would all draw the same numbers."""
    if events.job.get("is_main"):
        seed = getattr(module.seed, "__wrapped__", module.seed)
        seed(events.job["seed"] % 2**32)


def begin() -> None:
    """Call this in the script's own process, just before the script."""
    for name in "random", "numpy.random":
        if name in sys.modules:
            _seed_if_main(sys.modules[name])
    events.tell_once("set", "seeds")


@harmless
def _attach_python(module: ModuleType) -> None:
    _seed_if_main(module)
    _give_libraries_their_own(module, ("randint", "shuffle"), module.Random)


@harmless
def _attach_numpy(module: ModuleType) -> None:
    def make_default_rng(original: Any) -> Callable[..., Any]:
        def default_rng(seed: Any = None) -> Any:
            is_the_scripts = frames.is_users(sys._getframe(1).f_code.co_filename)
            if seed is None and is_the_scripts and events.job.get("is_main"):
                seed = next_seed("default_rng")
            return original(seed)

        return default_rng

    _seed_if_main(module)
    _give_libraries_their_own(module, ("randint", "shuffle", "permutation"), module.RandomState)
    imports.wrap(module, "default_rng", make_default_rng)


@harmless
def _attach_tensorflow(module: ModuleType) -> None:
    """TensorFlow's generator gives the same numbers in every release, if each operation is given the same seed."""

    def make_get_seed(original: Any) -> Callable[..., Any]:
        def get_seed(op_seed: Any) -> Any:
            if state.are_draws_unused:
                return original(op_seed or 1)
            is_repeatable = _is_the_scripts_own_draw(sys._getframe(1))
            if op_seed is None:
                op_seed = next_seed(("operation", is_repeatable))
            if is_repeatable:
                return original(op_seed)
            _note_unrepeatable_draw()
            return original(_varied(op_seed))

        return get_seed

    def make_set_seed(original: Any) -> Callable[..., Any]:
        def set_random_seed(seed: Any) -> Any:
            _start_again(seed)
            return original(seed)

        return set_random_seed

    imports.wrap(module, "get_seed", make_get_seed)
    imports.wrap(module, "set_random_seed", make_set_seed)


def _is_the_scripts_own_draw(caller: FrameType) -> bool:
    """A draw in a compiled function is not, since releases trace a function more or less often."""
    operations = sys.modules["tensorflow.python.framework.ops"]
    if getattr(operations.get_default_graph(), "building_function", False):
        return False
    for frame in frames.outwards(caller):
        code = frame.f_code
        if frames.is_users(code.co_filename):
            break
        if "keras" in str(frame.f_globals.get("__name__")) or "dropout" in code.co_name:
            return False
    return True


@harmless
def _attach_keras_3(module: ModuleType) -> None:
    def make(original: Any) -> Callable[..., Any]:
        def initialise(self: Any, seed: Any = None, *args: Any, **kwargs: Any) -> None:
            original(self, _varied(seed), *args, **kwargs)

        return initialise

    def make_noting(original: Any) -> Callable[..., Any]:
        def make_default_seed() -> Any:
            seed = original()
            made_up_seeds.add(seed)
            return seed

        return make_default_seed

    imports.wrap(module, "make_default_seed", make_noting)
    imports.wrap(module.SeedGenerator, "__init__", make)
    imports.wrap(module.SeedGenerator, "next", imports.followed_by(lambda generator: _note_unrepeatable_draw()))


@harmless
def _attach_keras_2(module: ModuleType) -> None:
    """From Keras 2.7, random layers may draw from a generator of their own."""

    def make(original: Any) -> Callable[..., Any]:
        def create_seed(self: Any, seed: Any) -> Any:
            if getattr(self, "_rng_type", "") == "stateful":
                _note_unrepeatable_draw()
            return _varied(original(self, seed))

        return create_seed

    if "RandomGenerator" in vars(module):
        imports.wrap(module.RandomGenerator, "_create_seed", make)
