"""From axes as they were written, with ranges and words such as `latest`, to the values that they name."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tfmatrix.model.matrix import Axes, Matrix
from tfmatrix.model.packages import OLD_PYTHONS
from tfmatrix.model.plan import Host
from tfmatrix.model.selectors import READY_MADE_AXES, is_package, needs_a_build
from tfmatrix.plan.project import ProjectEnvironment
from tfmatrix.plan.releases import Releases
from tfmatrix.runtime.event_stream import EventStream
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError, suggest

GPU_AXES = ("cuda", "cudnn", "gpu")


@dataclass
class ResolvedAxes:
    axes: Axes = field(default_factory=dict)
    """A nightly is still a word here, because its version depends on the device."""
    followed: dict[str, dict[str, str]] = field(default_factory=dict)
    """For TensorFlow and each package, the word that each release follows, such as 2.15 for 2.15.1."""

    def words_of(self, combination: Mapping[str, str]) -> dict[str, str]:
        """The word that each release of the combination follows, by axis."""
        return {key: self.followed[key][value] for key, value in combination.items() if key in self.followed}


@dataclass(frozen=True)
class AxisResolver:
    matrix: Matrix
    releases: Releases
    host: Host
    events: EventStream
    project: ProjectEnvironment
    is_all_python_2: bool = False
    """Every scenario is in Python 2's syntax."""

    def resolve(self, written: Axes) -> ResolvedAxes:
        resolved = ResolvedAxes()
        for key, words in self._with_defaults(written).items():
            try:
                word_by_value = self._word_by_value(key, words)
            except UserError as error:
                raise error.at(self.matrix.place_of(key)) from None
            resolved.axes[key] = tuple(word_by_value)
            if key == "tensorflow" or is_package(key):
                resolved.followed[key] = _followed(word_by_value)
        return resolved

    def _with_defaults(self, written: Axes) -> Axes:
        axes = dict(written)
        if "tensorflow" not in axes:
            if any(key in axes for key in READY_MADE_AXES):
                _refuse_axes_of_a_build(axes)
            else:
                axes["tensorflow"] = (self._default_tensorflow(axes.get("python", ())),)

        has_gpu_axes = any(key in axes for key in GPU_AXES)
        axes.setdefault("device", self._default_devices(has_gpu_axes))
        if has_gpu_axes and "gpu" not in axes["device"]:
            self.events.notice("CUDA, cuDNN and cards apply only to GPU cells, and there are none here.")
        return axes

    def _default_tensorflow(self, pythons: tuple[str, ...]) -> str:
        if not pythons and self.is_all_python_2:
            pythons = ("2.7",)
        if pythons and set(pythons) <= {"2", *OLD_PYTHONS}:
            return self.project.tensorflow(pythons, self.releases.facts["python_2_tensorflow"])
        return self.project.tensorflow(pythons)

    def _default_devices(self, has_gpu_axes: bool) -> tuple[str, ...]:
        if self.host.cards:
            return ("cpu", "gpu")
        if has_gpu_axes:
            return ("gpu",)
        return ("cpu",)

    def _word_by_value(self, key: str, words: tuple[str, ...]) -> dict[str, str]:
        """Each value with the word that named it. Where several did, it is `latest` or else the last of them."""
        found: dict[str, str] = {}
        for word in words:
            for value in self._values(key, word):
                if found.get(value) != "latest":
                    found[value] = word
        return found

    def _values(self, key: str, word: str) -> list[str]:
        if key == "tensorflow":
            return self._tensorflows(word)
        if key == "python":
            return self.releases.pythons(word)
        if key == "cuda":
            return self.releases.cuda(word)
        if key == "cudnn":
            return self.releases.cudnn(word)
        if key == "gpu" and self.host.cards:
            return self._card_models(word)
        if is_package(key):
            return [str(version) for version in self.releases.package(key, word)]
        return [word]

    def _tensorflows(self, word: str) -> list[str]:
        found = self.releases.tensorflow(word, "cpu")  # This also refuses a nightly that does not exist.
        if word.startswith("nightly"):
            return [word]
        return [str(version) for version in found]

    def _card_models(self, word: str) -> list[str]:
        models = self.host.card_models
        fitting = [model for model in models if word.lower() in model.lower()]
        if not fitting:
            raise UserError(f"This host has no card called {word}.", suggest(word, models))
        return fitting


def _refuse_axes_of_a_build(axes: Axes) -> None:
    for key in axes:
        if needs_a_build(key):
            raise UserError(f"An image or interpreter is used as it is, so {key} cannot apply.", "Remove it.")


def _followed(word_by_value: dict[str, str]) -> dict[str, str]:
    return {value: versions.followed(word, value) for value, word in word_by_value.items()}
