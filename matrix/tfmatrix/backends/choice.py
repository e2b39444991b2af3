"""Which backend runs each environment."""

from collections.abc import Iterable

from tfmatrix.backends import limits, table
from tfmatrix.backends.base import Backend, NotInstalled, Unavailable
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import EnvironmentSpec
from tfmatrix.sources.conda import Conda
from tfmatrix.util.errors import UserError

STRANGERS_CODE = "A bundle or an issue's text is a stranger's code, so it runs in a container."
FALLBACK = "Using the local backend, which is no sandbox."


class Backends:
    """An image always runs in a container, and an interpreter always on the host. The rest runs on `default`."""

    def __init__(
        self,
        conda: Conda,
        options: Options,
        specs: Iterable[EnvironmentSpec],
        untrusted: bool = False,
        for_nodes: bool = False,
    ) -> None:
        """A stranger's code leaves the container only if the user names the local backend."""
        self._for_nodes = for_nodes
        self._conda = conda
        self._options = options
        self._untrusted = untrusted
        specs = list(specs)
        self._has_image = any(spec.image for spec in specs)
        self._has_interpreter = any(spec.interpreter for spec in specs)
        self._builds = any(spec.tensorflow for spec in specs)
        self._refuse_contradictions()
        limits.process_limit()  # A wrong value is refused before anything is built.

        self._opened: list[Backend] = []
        self._container: Backend | None = None
        self._on_host = self._open_on_host()
        self.default = self._on_host
        if self._needs_container() or (self._builds and options.backend == table.AUTO):
            self._choose_container()

        for backend in self._opened:
            if any(self.of(spec) is backend for spec in specs):
                backend.check_options()

    def of(self, spec: EnvironmentSpec) -> Backend:
        if spec.image and self._container:
            return self._container
        if spec.interpreter:
            return self._on_host
        return self.default

    def close(self) -> None:
        for backend in self._opened:
            backend.close()

    def _refuse_contradictions(self) -> None:
        named = self._options.backend
        fix = f"Leave out --backend {named}."
        if self._has_image and table.runs_on_the_host(named):
            titles = [table.BACKENDS[name].title for name in table.containers()]
            raise UserError(f"--image needs {', '.join(titles[:-1])} or {titles[-1]}.", fix)
        if self._has_interpreter and self._must_contain() and named == table.AUTO:
            problem = f"--interpreter runs on the host. {STRANGERS_CODE}"
            raise UserError(problem, "If you trust it, use --backend local.")
        if self._has_interpreter and table.is_container(named):
            raise UserError(f"--interpreter runs on the host, not in {table.BACKENDS[named].title}.", fix)

    def _must_contain(self) -> bool:
        """Whether even the environments that tfmatrix builds may not run on the host."""
        named = self._options.backend
        return table.is_container(named) or (self._untrusted and named == table.AUTO)

    def _needs_container(self) -> bool:
        return self._has_image or self._must_contain()

    def _open(self, name: str) -> Backend:
        backend = table.load(name)(self._conda, self._options, self._untrusted)
        self._opened.append(backend)
        return backend

    def _open_on_host(self) -> Backend:
        name = table.LOCAL
        if table.runs_on_the_host(self._options.backend):
            name = self._options.backend
        try:
            return self._open(name)
        except Unavailable as error:
            raise UserError(str(error), f"{error.fix}.") from None

    def _choose_container(self) -> None:
        """Make the first container backend that works the default. One that cannot build can still run images."""
        unavailable: list[Unavailable] = []
        cannot_build: list[CellError] = []
        for name in self._candidates():
            try:
                self._container = self._open_container(name)
                if self._builds:
                    self._container.prepare_to_build()
            except Unavailable as error:
                unavailable.append(error)
            except CellError as error:
                cannot_build.append(error)
            else:
                self.default = self._container
                return
        if cannot_build:
            self._do_without_base_image(cannot_build[0])
        else:
            self._do_without_container(_together(unavailable))

    def _candidates(self) -> list[str]:
        if self._options.backend != table.AUTO:
            return [self._options.backend]
        if self._for_nodes:
            return [name for name in table.containers() if table.BACKENDS[name].reaches_nodes]
        return table.containers()

    def _open_container(self, name: str) -> Backend:
        backend = self._open(name)
        drawback = backend.drawback()
        if drawback and self._options.backend == table.AUTO:
            raise Unavailable(drawback, f"To use it all the same, add --backend {name}")
        if drawback:
            self._conda.context.events.notice(drawback)
        return backend

    def _do_without_base_image(self, error: CellError) -> None:
        if self._must_contain() or self._options.base_image:
            raise UserError(error.message, "Name an image that the engine has with --base-image.")
        self._conda.context.events.notice(f"There is no base image. {error.message} {FALLBACK}")

    def _do_without_container(self, error: Unavailable) -> None:
        if self._needs_container():
            raise self._refusal(error)
        self._conda.context.events.notice(f"{error} {FALLBACK}")

    def _refusal(self, error: Unavailable) -> UserError:
        if self._untrusted:
            problem = f"{error} {STRANGERS_CODE}"
            return UserError(problem, f"{error.fix}, or if you trust it, use --backend local.")
        if table.is_container(self._options.backend):
            return UserError(str(error), f"{error.fix}, or use --backend local.")
        return UserError(str(error), f"{error.fix}.")


def _together(errors: list[Unavailable]) -> Unavailable:
    """The first engine's trouble and fix, and the trouble of each other one that the host has."""
    first, *others = errors
    installed = [error for error in others if not isinstance(error, NotInstalled)]
    return Unavailable(" ".join(map(str, [first, *installed])), first.fix)
