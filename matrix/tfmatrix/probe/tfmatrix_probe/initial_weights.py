"""Under `--compare`, draws Keras' random initial weights with NumPy, so that every release starts from the same ones.

A weight's numbers follow from the seed, its shape, and how many weights of that shape came before it.
"""

import inspect
import math
import sys
from types import ModuleType
from typing import Any, Callable, Dict, Optional, Tuple

from tfmatrix_probe import events, imports, keras_packages, seeding

Shape = Tuple[int, ...]
Draw = Callable[[Any, Any, Shape], Any]
"""It takes a NumPy generator, Keras' initializer and the shape."""
NUDGE = 1e-6
"""A varied run moves each weight by about this share, which shows how far training magnifies rounding."""
STDDEV_OF_TRUNCATED = 0.87962566103423978
"""That of a standard normal distribution that is cut off at two."""
harmless = events.harmless("the initial weights")


def register() -> None:
    keras_packages.on_layer_module(_attach)


@harmless
def _attach(module: ModuleType) -> None:
    def make(original: Any) -> Callable[..., Any]:
        signature = inspect.signature(original)

        def add_weight(*args: Any, **kwargs: Any) -> Any:
            replaced = _with_our_initializer(module, signature, args, kwargs)
            if replaced is None:
                return original(*args, **kwargs)
            return original(*replaced.args, **replaced.kwargs)

        return add_weight

    imports.wrap(module.Layer, "add_weight", make)


def _with_our_initializer(module: ModuleType, signature: inspect.Signature, args: Any, kwargs: Any) -> Any:
    """None for a weight that is left to Keras. That includes a wrong call, which Keras must report in its own words."""
    try:
        bound = signature.bind(*args, **kwargs)
        given = bound.arguments
        if not _is_float(given.get("dtype")):
            return None
        initializer = module.initializers.get(given.get("initializer") or "glorot_uniform")
        shape = tuple(int(length) for length in given["shape"])
    except (TypeError, ValueError, KeyError, AttributeError):
        return None
    draw = _draw_for(initializer)
    if draw is None or 0 in shape:
        return None
    given["initializer"] = _initializer(draw, initializer, shape)
    return bound


def _is_float(dtype: Any) -> bool:
    return dtype is None or _name_of(dtype) in ("float16", "float32", "float64")


def _name_of(dtype: Any) -> str:
    return str(getattr(dtype, "name", dtype or "float32"))


def _draw_for(initializer: Any) -> Optional[Draw]:
    if not keras_packages.is_keras_own(type(initializer)):
        return None
    for cls in type(initializer).__mro__:
        if cls.__name__ in DRAWS:
            return DRAWS[cls.__name__]
    return None


def _initializer(draw: Draw, theirs: Any, whole_shape: Shape) -> Callable[..., Any]:
    own_seed = getattr(theirs, "_init_seed", getattr(theirs, "seed", None))
    has_own_seed = isinstance(own_seed, int) and own_seed not in seeding.made_up_seeds
    seed = seeding.mixed(own_seed, whole_shape) if has_own_seed else seeding.next_seed(whole_shape)

    def initialise(shape: Any, dtype: Any = None, **options: Any) -> Any:
        if tuple(int(length) for length in shape) != whole_shape:  # The variable is split into parts.
            return theirs(shape, dtype=dtype, **options)
        with seeding.unused_draws():
            theirs(shape, dtype=dtype, **options)  # If Keras' own initializer raises, the script must still fail.
        generators = sys.modules["numpy"].random.RandomState
        values = draw(generators(seed), theirs, whole_shape)
        if seeding.variation():
            nudges = generators(seeding.mixed(seed, seeding.variation())).uniform(-NUDGE, NUDGE, whole_shape)
            values = values * (1 + nudges)
        events.tell_once("set", "numpy_weights")
        return sys.modules["numpy"].asarray(values, _name_of(dtype))

    return initialise


def _normal(random: Any, initializer: Any, shape: Shape) -> Any:
    return random.normal(initializer.mean, initializer.stddev, shape)


def _uniform(random: Any, initializer: Any, shape: Shape) -> Any:
    highest = initializer.maxval
    if highest is None:
        highest = 1
    return random.uniform(initializer.minval, highest, shape)


def _truncated_normal(random: Any, initializer: Any, shape: Shape) -> Any:
    return initializer.mean + initializer.stddev * _within_two(random, shape)


def _within_two(random: Any, shape: Shape) -> Any:
    values = sys.modules["numpy"].asarray(random.standard_normal(shape))
    outside = abs(values) > 2
    while outside.any():
        values[outside] = random.standard_normal(outside.sum())
        outside = abs(values) > 2
    return values


def _variance_scaling(random: Any, initializer: Any, shape: Shape) -> Any:
    fan_in, fan_out = _fans(shape)
    fans = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}
    stddev = math.sqrt(initializer.scale / max(1, fans[initializer.mode]))
    if initializer.distribution == "uniform":
        limit = math.sqrt(3) * stddev
        return random.uniform(-limit, limit, shape)
    if initializer.distribution == "untruncated_normal":
        return random.normal(0, stddev, shape)
    return stddev / STDDEV_OF_TRUNCATED * _within_two(random, shape)


def _fans(shape: Shape) -> Tuple[int, int]:
    """How many inputs feed one unit, and how many units one input feeds."""
    if not shape:
        return 1, 1
    if len(shape) == 1:
        return shape[0], shape[0]
    field = int(sys.modules["numpy"].prod(shape[:-2]))
    return field * shape[-2], field * shape[-1]


def _orthogonal(random: Any, initializer: Any, shape: Shape) -> Any:
    numpy = sys.modules["numpy"]
    rows = int(numpy.prod(shape[:-1]))
    columns = shape[-1]
    tall = random.standard_normal((max(rows, columns), min(rows, columns)))
    basis, triangle = numpy.linalg.qr(tall)
    basis *= numpy.sign(numpy.diag(triangle))  # This makes the factors unique, whichever LAPACK found them.
    if rows < columns:
        basis = basis.T
    return initializer.gain * basis.reshape(shape)


DRAWS: Dict[str, Draw] = {
    "RandomNormal": _normal,
    "RandomUniform": _uniform,
    "TruncatedNormal": _truncated_normal,
    "VarianceScaling": _variance_scaling,
    "Orthogonal": _orthogonal,
    "OrthogonalInitializer": _orthogonal,
}
