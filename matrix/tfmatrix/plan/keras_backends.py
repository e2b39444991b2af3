"""What an environment needs when Keras runs on JAX or PyTorch."""

from packaging.requirements import Requirement
from packaging.version import Version

from tfmatrix.model.plan import OTHER_BACKENDS
from tfmatrix.plan.draft import Draft, Impossible, package_of
from tfmatrix.util.resources import table


def with_backend(draft: Draft, backend: str, forced: tuple[str, ...]) -> tuple[str, ...]:
    """The requirements with another of Keras' backends among them. On a card, it brings the CUDA that it pins."""
    users_own = {package_of(line): Requirement(line) for line in forced}
    _require_keras_3(backend, draft.axes["tensorflow"], users_own.get("keras"))
    _drop_cuda_axes(draft, backend)

    needed: dict[str, Requirement] = {}
    device = draft.axes["device"]
    for line in table("packages")["keras_backends"][backend][device]:
        default = Requirement(line)
        requirement = users_own.get(default.name, default)
        requirement.extras |= default.extras
        needed[default.name] = requirement
    others = [line for line in forced if package_of(line) not in needed]
    return (*others, *map(str, needed.values()))


def _require_keras_3(backend: str, tensorflow: str, keras: Requirement | None) -> None:
    first = table("packages")["keras_backends"]["first_tensorflow"]
    if keras and keras.specifier:
        has_keras_2 = all(bound.version.startswith("2.") for bound in keras.specifier)
    else:
        has_keras_2 = Version(tensorflow).release < Version(first).release
    if has_keras_2:
        raise Impossible(f"The {backend} backend needs Keras 3, which comes with TensorFlow {first} and later.")


def _drop_cuda_axes(draft: Draft, backend: str) -> None:
    named = [key for key in ("cuda", "cudnn") if key in draft.axes]
    for key in named:
        del draft.axes[key]
    if named:
        draft.notes.append(f"{OTHER_BACKENDS[backend]} brings its own CUDA, so --cuda and --cudnn do not apply.")
