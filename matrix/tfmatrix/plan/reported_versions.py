"""The cells of an issue: the versions that it reports, the latest release and the nightly."""

import dataclasses
from dataclasses import dataclass, field

from packaging.version import Version

from tfmatrix.config.overrides import SOURCE_AXES
from tfmatrix.model.issue import ReportedVersions
from tfmatrix.model.matrix import Axes, Matrix
from tfmatrix.plan.releases import Releases
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError

FIRST_KERAS_OF_TENSORFLOW = Version("2.6")
"""From here to Keras 3, each Keras came with the TensorFlow of the same minor."""


def with_reported_versions(matrix: Matrix, releases: Releases) -> Matrix:
    """The user's own axes hold in every cell, and `--tf`, `--image` or `--interpreter` replaces all three versions."""
    assert matrix.issue
    if any(key in matrix.axes for key in SOURCE_AXES):
        entries: list[Axes] = [{}]
        account = ["Versions: those of the flags, in place of any that the text reports."]
    else:
        chooser = _Chooser(matrix.issue.versions, releases)
        entries = chooser.entries()
        account = list(dict.fromkeys(chooser.account))
    issue = dataclasses.replace(matrix.issue, account=(*matrix.issue.account, *account))
    include = tuple(entry | matrix.axes for entry in entries)
    return dataclasses.replace(matrix, axes={}, include=include, issue=issue)


@dataclass
class _Chooser:
    reported: ReportedVersions
    releases: Releases
    account: list[str] = field(default_factory=list)

    def entries(self) -> list[Axes]:
        self.account.append(_as_reported(self.reported))
        kerases = self._published("keras", "Keras", self.reported.keras)
        tensorflows = self._published("tensorflow", "TensorFlow", self.reported.tensorflow)
        if tensorflows:
            pairs = [(tensorflow, _keras_beside(tensorflow, kerases)) for tensorflow in tensorflows]
        else:
            pairs = [(self._tensorflow_for(keras), [keras]) for keras in kerases]
        entries = [self._entry(tensorflow, its_kerases) for tensorflow, its_kerases in pairs]

        latest: Axes = {"tensorflow": ("latest",)}
        if any(keras.major >= 3 for keras in kerases):  # Its fix may be newer than the latest TensorFlow.
            latest["keras"] = ("latest",)
        return [*entries, latest, *self._nightly()]

    def _nightly(self) -> list[Axes]:
        if self.releases.nightlies("cpu"):
            return [{"tensorflow": ("nightly",)}]
        self.account.append("The package index has no nightly, so none is run.")
        return []

    def _published(self, package: str, title: str, words: tuple[str, ...]) -> list[Version]:
        found = []
        for word in words:
            written = versions.parse(word)
            version = self._release(package, str(written))
            if version is None and written.is_prerelease:
                version = self._release(package, written.base_version)
                if version:
                    self.account.append(f"{title} {word} is not on the index, so the release {version} stands in.")
            if version is None:
                self.account.append(f"{title} {word} is not on the index, so it is not run.")
            else:
                found.append(version)
        return list(dict.fromkeys(found))

    def _release(self, package: str, word: str) -> Version | None:
        try:
            if package == "tensorflow":
                return self.releases.tensorflow(word, "cpu")[-1]
            return self.releases.package(package, word)[-1]
        except UserError:
            return None

    def _tensorflow_for(self, keras: Version) -> Version:
        """The TensorFlow of that Keras's own minor, or else the newest that there was when it came out."""
        project = self.releases.known("tensorflow")
        if _comes_with_tensorflow(keras):
            candidates = project.select(versions.minor(keras))
        else:
            day = min(file.uploaded for file in self.releases.known("keras").releases[keras])
            fitting = project.select(f"{self._oldest_for(keras)}.0..")
            earlier = [each for each in fitting if project.releases[each][0].uploaded <= day]
            candidates = earlier or fitting[:1]
        self.account.append(f"Keras {keras} runs on TensorFlow {candidates[-1]}, which is of its time.")
        return candidates[-1]

    def _oldest_for(self, keras: Version) -> str:
        facts = self.releases.facts
        if keras.major >= 3:
            return str(facts["keras_backends"]["first_tensorflow"])
        return str(facts["oldest_tensorflow"])

    def _entry(self, tensorflow: Version, kerases: list[Version]) -> Axes:
        entry: Axes = {"tensorflow": (str(tensorflow),)}
        if pins := tuple(str(keras) for keras in kerases if not _comes_with_tensorflow(keras)):
            entry["keras"] = pins
        python = self.reported.python
        wheels = self.releases.wheels(tensorflow, "cpu")
        if python and wheels and python in wheels.pythons:
            entry["python"] = (python,)
        elif python:
            self.account.append(f"TensorFlow {tensorflow} cannot be built for Python {python}, so it gets another.")
        return entry


def _comes_with_tensorflow(keras: Version) -> bool:
    return keras.major == 2 and keras >= FIRST_KERAS_OF_TENSORFLOW


def _keras_beside(tensorflow: Version, kerases: list[Version]) -> list[Version]:
    """A text that compares two TensorFlows may name the Keras of only one."""
    if tensorflow >= Version("2.16.0.dev0"):
        return [keras for keras in kerases if keras.major >= 3]
    if tensorflow < FIRST_KERAS_OF_TENSORFLOW:
        return [keras for keras in kerases if keras < FIRST_KERAS_OF_TENSORFLOW]
    if len(kerases) == 1 and versions.minor(tensorflow) == "2.15":  # Keras 3 could be installed over its own.
        return kerases
    return []


def _as_reported(reported: ReportedVersions) -> str:
    named = [f"TensorFlow {version}" for version in reported.tensorflow]
    named += [f"Keras {version}" for version in reported.keras]
    if not named:
        return "Versions: the text names none of TensorFlow or Keras. Add the reporter's with --tf."
    if reported.python:
        named.append(f"Python {reported.python}")
    if reported.backend:
        named.append(f"the {reported.backend} backend")
    return f"Versions: {', '.join(named)}."
