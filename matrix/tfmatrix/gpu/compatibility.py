"""Which CUDA and cuDNN suit a TensorFlow wheel, and which cards can run the result. Pure; the facts are in a table."""

from dataclasses import dataclass

import msgspec
from packaging.version import Version

from tfmatrix.model.plan import Card
from tfmatrix.util import versions
from tfmatrix.util.resources import table


@dataclass(frozen=True)
class Build:
    cuda: str
    cudnn: str
    accepts: str
    sass: tuple[str, ...]
    ptx: str
    needs_driver: bool = False


@dataclass(frozen=True)
class Compatibility:
    blocker: str = ""
    notes: tuple[str, ...] = ()
    compiles_ptx: bool = False


def build_of(tensorflow: str) -> Build:
    rows = table("cuda")["tensorflow"]
    return msgspec.convert(rows.get(versions.minor(tensorflow)) or rows[max(rows, key=Version)], Build)


def cuda_releases() -> list[Version]:
    return sorted(map(Version, table("cuda")["cuda"]))


def check_pair(tensorflow: str, cuda: str, cudnn: str) -> Compatibility:
    build, name = build_of(tensorflow), f"TensorFlow {versions.minor(tensorflow)}"
    if not versions.matches(build.accepts, cuda):
        needed = build.accepts.replace("..", " to ")
        return Compatibility(f"{name} opens the libraries of CUDA {needed} by name, and CUDA {cuda} lacks those names.")
    built_for, given = Version(build.cudnn), Version(cudnn)
    if given.major != built_for.major:
        return Compatibility(f"{name} opens libcudnn.so.{built_for.major}, which cuDNN {cudnn} does not have.")
    notes = []
    if versions.minor(tensorflow) not in table("cuda")["tensorflow"]:
        notes.append(f"{name} is newer than tfmatrix's table of builds, so CUDA {build.cuda} is assumed to suit it.")
    elif cuda != build.cuda:
        notes.append(f"{name} was built for CUDA {build.cuda}; it is untested with {cuda}.")
    if len(given.release) > 1 and given.minor < built_for.minor:
        notes.append(f"{name} was built for cuDNN {build.cudnn}, and may refuse the older {cudnn} for convolutions.")
    elif len(built_for.release) > 1 and given.minor > built_for.minor:
        notes.append(f"{name} was built for cuDNN {build.cudnn}; it is untested with {cudnn}.")
    return Compatibility(notes=tuple(notes))


def check_card(tensorflow: str, cuda: str, cudnn: str, driver: str, card: Card) -> Compatibility:
    facts, build = table("cuda"), build_of(tensorflow)
    release, capability = facts["cuda"][cuda], Version(card.capability)
    oldest, newest = map(Version, release["cards"])
    subject = f"The {card.model} (capability {capability})"
    installed = versions.try_parse(driver)
    if installed and installed < Version(release["driver"]):
        return Compatibility(f"Driver {driver} is too old for CUDA {cuda}, which needs {release['driver']} or later.")
    has_code = any(Version(code).major == capability.major and Version(code) <= capability for code in build.sass)
    if capability < oldest or not (has_code or Version(build.ptx) <= capability):
        return Compatibility(f"{subject} is too old for TensorFlow {versions.minor(tensorflow)} with CUDA {cuda}.")
    floor = facts["cudnn_floor"]
    if Version(cudnn) >= Version(floor["cudnn"]) and capability < Version(floor["capability"]):
        return Compatibility(f"{subject} is too old for cuDNN {cudnn}; use a cuDNN below {floor['cudnn']}.")
    # Before CUDA 11, cuBLAS and cuDNN give errors or wrong values on a later architecture.
    if capability.major > newest.major and Version(cuda).major < 11:
        return Compatibility(f"{subject} is too new for CUDA {cuda}, whose libraries know cards up to {newest}.")
    if blocker := _too_new_for_ptxas(build, cuda, capability):
        return Compatibility(f"{subject} {blocker}")
    notes = []
    if capability > newest:
        notes.append(f"{subject} is newer than CUDA {cuda}, which knows cards up to {newest}.")
    if not has_code:
        notes.append("This wheel has no kernels for the card; they are compiled from PTX at first use, which is slow.")
        if installed and installed < Version(release["shipped_with"]):
            notes.append(f"Compiling them may need driver {release['shipped_with']} or later.")
    return Compatibility(notes=tuple(notes), compiles_ptx=not has_code)


def _too_new_for_ptxas(build: Build, cuda: str, capability: Version) -> str:
    facts = table("cuda")
    least = facts["needs_own_ptxas"]
    knowing = [str(each) for each in cuda_releases() if capability <= Version(facts["cuda"][str(each)]["cards"][1])]
    if capability < Version(least["capability"]) or cuda in knowing:
        return ""
    usable = [each for each in knowing if versions.matches(build.accepts, each)]
    if not usable or Version(build.cudnn).major != Version(least["cudnn"]).major:
        return f"is too new for the ptxas of CUDA {cuda}. Use a later TensorFlow."
    cudnn = max(build.cudnn, least["cudnn"], key=Version)
    return f"is too new for the ptxas of CUDA {cuda}. Try --cuda {usable[0]} --cudnn {cudnn}."
