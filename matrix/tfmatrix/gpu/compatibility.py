"""Which CUDA and cuDNN suit a TensorFlow wheel, and which cards can run the result. Pure; the facts are in a table."""

from dataclasses import dataclass

import msgspec
from packaging.version import Version

from tfmatrix.model.plan import Card
from tfmatrix.util import versions
from tfmatrix.util.resources import table


@dataclass(frozen=True)
class Build:
    """What a TensorFlow minor's GPU wheel was built for."""

    cuda: str
    cudnn: str
    accepts: str
    """The range of CUDA releases whose library names satisfy the wheel."""
    sass: tuple[str, ...]
    """The capabilities for which it has compiled kernels."""
    ptx: str
    """The lowest capability for which a driver can compile the rest."""
    needs_driver: bool = False
    image: str = ""
    """Where its CUDA is borrowed from by default, if no package channel has that."""


@dataclass(frozen=True)
class Compatibility:
    blocker: str = ""
    notes: tuple[str, ...] = ()
    compiles_ptx: bool = False


@dataclass(frozen=True)
class _CudaRelease:
    name: str
    oldest_driver: str
    shipped_with: str
    """The oldest driver that can also compile its PTX."""
    oldest_card: Version
    newest_card: Version
    unknown_cards: tuple[Version, ...]
    """Those between the two that came out after it."""

    def knows(self, capability: Version) -> bool:
        return capability <= self.newest_card and capability not in self.unknown_cards


def known_minors() -> list[str]:
    return sorted(table("cuda")["tensorflow"], key=Version)


def build_of(tensorflow: str) -> Build:
    """A minor that the table lacks is taken to be like the newest that it has."""
    rows = table("cuda")["tensorflow"]
    minor = versions.minor(tensorflow)
    if minor not in rows:
        minor = known_minors()[-1]
    return msgspec.convert(rows[minor], Build)


def cuda_releases() -> list[Version]:
    return sorted(Version(name) for name in table("cuda")["cuda"])


def _cuda_release(name: str) -> _CudaRelease:
    row = table("cuda")["cuda"][name]
    oldest_card, newest_card = row["cards"]
    unknown_cards = tuple(map(Version, row.get("unknown_cards", ())))
    return _CudaRelease(
        name, row["driver"], row["shipped_with"], Version(oldest_card), Version(newest_card), unknown_cards
    )


def check_pair(tensorflow: str, cuda: str, cudnn: str) -> Compatibility:
    """Whether a TensorFlow can load this CUDA and cuDNN."""
    build = build_of(tensorflow)
    minor = versions.minor(tensorflow)
    name = f"TensorFlow {minor}"
    if not versions.matches(build.accepts, cuda):
        needed = build.accepts.replace("..", " to ")
        return Compatibility(f"{name} opens the libraries of CUDA {needed} by name, and CUDA {cuda} lacks those names.")
    built_for = Version(build.cudnn)
    given = Version(cudnn)
    if given.major != built_for.major:
        return Compatibility(f"{name} opens libcudnn.so.{built_for.major}, which cuDNN {cudnn} does not have.")

    notes = []
    if minor not in table("cuda")["tensorflow"]:
        notes.append(f"{name} is newer than tfmatrix's table of builds, so CUDA {build.cuda} is assumed to suit it.")
    elif cuda != build.cuda:
        notes.append(f"{name} was built for CUDA {build.cuda}; it is untested with {cuda}.")
    if _names_a_minor(given) and given.minor < built_for.minor:
        notes.append(f"{name} was built for cuDNN {build.cudnn}, and may refuse the older {cudnn} for convolutions.")
    elif _names_a_minor(built_for) and given.minor > built_for.minor:
        notes.append(f"{name} was built for cuDNN {build.cudnn}; it is untested with {cudnn}.")
    return Compatibility(notes=tuple(notes))


def _names_a_minor(version: Version) -> bool:
    return len(version.release) > 1


def check_card(tensorflow: str, cuda: str, cudnn: str, driver: str, card: Card) -> Compatibility:
    """Whether a card and its driver can run a TensorFlow with this CUDA and cuDNN."""
    release = _cuda_release(cuda)
    capability = Version(card.capability)
    subject = f"The {card.model} (capability {capability})"
    if _is_older(driver, than=release.oldest_driver):
        problem = f"Driver {driver} is too old for CUDA {cuda}, which needs {release.oldest_driver} or later."
        return Compatibility(problem)
    fault = _fault_of_card(tensorflow, release, cudnn, capability)
    if fault:
        return Compatibility(f"{subject} {fault}")

    notes = []
    if capability > release.newest_card:
        notes.append(f"{subject} is newer than CUDA {cuda}, which knows cards up to {release.newest_card}.")
    if _predates_the_card(cudnn, capability):
        advice = _advice_for_a_new_card(build_of(tensorflow), capability)
        notes.append(f"{subject} is newer than cuDNN {cudnn}, so convolutions may fail. {advice}")
    compiles_ptx = not _has_kernels(build_of(tensorflow), capability)
    if compiles_ptx:
        notes.append("This wheel has no kernels for the card; they are compiled from PTX at first use, which is slow.")
        if _is_older(driver, than=release.shipped_with):
            notes.append(f"Compiling them may need driver {release.shipped_with} or later.")
    return Compatibility(notes=tuple(notes), compiles_ptx=compiles_ptx)


def cards_that_can_run(tensorflow: str, cuda: str, cudnn: str) -> str:
    """A sentence about the cards whose capabilities the table has."""
    capabilities = sorted(set(table("cuda")["generations"]), key=Version)
    release = _cuda_release(cuda)
    fitting = [each for each in capabilities if not _fault_of_card(tensorflow, release, cudnn, Version(each))]
    first, last = (f"{each} ({table('cuda')['generations'][each]})" for each in (fitting[0], fitting[-1]))
    return f"With CUDA {cuda}, it runs on cards of capability {first} to {last}, and on none later."


def _is_older(driver: str, than: str) -> bool:
    """A driver whose version is unknown is taken to be new enough."""
    installed = versions.try_parse(driver)
    return installed is not None and installed < Version(than)


def _has_kernels(build: Build, capability: Version) -> bool:
    """Compiled kernels run on their own capability, and on later ones of the same major."""
    compiled_for = [Version(each) for each in build.sass]
    return any(each.major == capability.major and each <= capability for each in compiled_for)


def _fault_of_card(tensorflow: str, release: _CudaRelease, cudnn: str, capability: Version) -> str:
    """The rest of a sentence about a card that cannot run this. It is empty if the card can."""
    build = build_of(tensorflow)
    cuda = release.name
    can_get_kernels = _has_kernels(build, capability) or Version(build.ptx) <= capability
    if capability < release.oldest_card or not can_get_kernels:
        return f"is too old for TensorFlow {versions.minor(tensorflow)} with CUDA {cuda}."
    floor = table("cuda")["cudnn_floor"]
    if Version(cudnn) >= Version(floor["cudnn"]) and capability < Version(floor["capability"]):
        return f"is too old for cuDNN {cudnn}; use a cuDNN below {floor['cudnn']}."
    # Before CUDA 11, cuBLAS and cuDNN give errors or wrong values on a later architecture.
    if capability.major > release.newest_card.major and Version(cuda).major < 11:
        return f"is too new for CUDA {cuda}, whose libraries know cards up to {release.newest_card}."
    if _needs_own_ptxas(capability) and not release.knows(capability):
        return f"is too new for the ptxas of CUDA {cuda}. {_advice_for_a_new_card(build, capability)}"
    return ""


def _needs_own_ptxas(capability: Version) -> bool:
    return capability >= Version(table("cuda")["needs_own_ptxas"]["capability"])


def _predates_the_card(cudnn: str, capability: Version) -> bool:
    """A cuDNN that is named only by its major is the newest of that major."""
    given = Version(cudnn)
    first = Version(table("cuda")["needs_own_ptxas"]["cudnn"])
    is_older = given.release < first.release[: len(given.release)]
    return _needs_own_ptxas(capability) and is_older


def _advice_for_a_new_card(build: Build, capability: Version) -> str:
    first_cudnn = table("cuda")["needs_own_ptxas"]["cudnn"]
    if Version(build.cudnn).major == Version(first_cudnn).major:
        cudnn = max(build.cudnn, first_cudnn, key=Version)
        for version in cuda_releases():
            release = _cuda_release(str(version))
            if release.knows(capability) and versions.matches(build.accepts, release.name):
                return f"Try --cuda {release.name} --cudnn {cudnn}."
    return "Use a later TensorFlow."
