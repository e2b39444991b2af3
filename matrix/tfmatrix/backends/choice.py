"""Which backend runs each environment."""

from collections.abc import Iterable
from pathlib import Path

from tfmatrix.backends.base import Backend
from tfmatrix.backends.docker.backend import DockerBackend
from tfmatrix.backends.docker.engine import Engine, NoEngine
from tfmatrix.backends.local import LocalBackend
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.matrix import Options
from tfmatrix.model.mounts import parse_mount
from tfmatrix.model.plan import EnvironmentSpec
from tfmatrix.sources.conda import Conda
from tfmatrix.util.errors import UserError


class Backends:
    """An image always runs on Docker, and an interpreter always runs locally."""

    def __init__(
        self, conda: Conda, options: Options, wanted: Iterable[EnvironmentSpec], untrusted: bool = False
    ) -> None:
        self._untrusted = untrusted
        environments = list(wanted)
        has_image = any(each.image for each in environments)
        has_interpreter = any(each.interpreter for each in environments)
        builds = any(each.tensorflow for each in environments)
        if has_image and options.backend == "local":
            raise UserError("--image needs Docker.", "Leave out --backend local.")
        if has_interpreter and options.backend == "docker":
            raise UserError("--interpreter runs on the host, not in Docker.", "Leave out --backend docker.")
        self.local = LocalBackend(conda, options)
        self.docker: DockerBackend | None = None
        self.default: Backend = self.local
        if has_image or options.backend == "docker" or (builds and options.backend == "auto"):
            self._try_docker(conda, options, required=has_image or options.backend == "docker", builds=builds)
        if has_interpreter or (builds and self.default is self.local):
            self._check_local(options)

    def _try_docker(self, conda: Conda, options: Options, required: bool, builds: bool) -> None:
        fallback = "Using the local backend, which is no sandbox."
        try:
            self.docker = DockerBackend(Engine(conda.context), conda, options)
            if builds:
                self.docker.builder()
            self.default = self.docker
        except NoEngine as error:
            if required:
                other = ", or use --backend local." if options.backend == "docker" else "."
                why = " A bundle is a stranger's code, so it runs in a container." if self._untrusted else ""
                other = ", or if you trust it, use --backend local." if self._untrusted else other
                raise UserError(f"{error}{why}", f"{error.fix}{other}") from None
            conda.context.events.notice(f"{error} {fallback}")
        except CellError as error:
            if options.backend == "docker" or options.base_image:
                raise UserError(error.message, "Name an image that the engine has with --base-image.") from None
            conda.context.events.notice(f"There is no base image. {error.message} {fallback}")

    def _check_local(self, options: Options) -> None:
        if not options.network and not self.local.can_bind:
            problem = "--no-network needs Docker here, because this host does not let users make namespaces."
            raise UserError(problem, "Use --backend docker, or leave the flag out.")
        for mount in map(parse_mount, options.data):
            moved = mount.target.is_absolute() and mount.source != Path(mount.target).resolve()
            if moved and not (self.local.can_bind and Path(mount.target).exists()):
                fix = f"Give a place inside the working folder, like {mount.source}:data, or use --backend docker."
                raise UserError(f"The local backend cannot make the folder {mount.target} on the host.", fix)
            if not mount.writable and not self.local.can_bind:
                self.local.context.events.notice(
                    "This host does not let users make namespaces, so --data stays writable."
                )

    def of(self, wanted: EnvironmentSpec) -> Backend:
        if wanted.image and self.docker:
            return self.docker
        return self.local if wanted.interpreter else self.default

    def close(self) -> None:
        if self.docker:
            self.docker.close()
