"""One resolution, with the cell's own interpreter."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Archive
from tfmatrix.resolve import without_uv
from tfmatrix.resolve.archives import choose_archives
from tfmatrix.resolve.local import staged
from tfmatrix.resolve.request import Request
from tfmatrix.resolve.requirements import name_of
from tfmatrix.resolve.unresolved import Unresolved
from tfmatrix.resolve.uv import complaint, cutoff_arguments, run_uv
from tfmatrix.resolve.wheels import wheel_of
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.settings import Sources
from tfmatrix.sources.wheel_tags import GLIBC_MINOR

SIGNS_OF_CONFLICT = ("No solution found", "Failed to build", "build backend")
"""When uv says one of these, other requirements or another Python may work. Otherwise nothing will."""


@dataclass(frozen=True)
class Resolver:
    downloads: Downloads
    interpreter: Path
    python: str
    buildable: Sequence[str] | None = None
    """If given, the only packages that may be built from source."""

    def resolve(self, request: Request) -> list[Archive]:
        if without_uv.is_needed(self.python):
            return without_uv.resolve(self.downloads, request, self.python, self.buildable, self._wheel_of)
        return self._with_uv(request)

    def _wheel_of(self, archive: Archive) -> Path:
        return wheel_of(self.downloads, archive, self.interpreter, self.python, as_of="")

    def _with_uv(self, request: Request) -> list[Archive]:
        names = [name_of(each) for each in map(Requirement, request.requirements) if not each.url]
        sources = self.downloads.index.sources_that_answer(names)
        with tempfile.TemporaryDirectory(dir=self.downloads.context.cache.scratch()) as scratch:
            folder = Path(scratch)
            _write_lines(folder / "in.txt", [staged(line, folder) for line in request.requirements])
            _write_lines(folder / "overrides.txt", request.overrides)
            _write_lines(folder / "excludes.txt", request.excludes)
            arguments = self._arguments(request)
            if request.prefer:
                # uv takes an existing output file as its preferences; the pins that come back then fix the lock.
                pins = [f"{name}=={version}" for name, version in request.prefer.items()]
                _write_lines(folder / "kept.txt", pins)
                self._run([*arguments, "--output-file=kept.txt", "--no-header", "--no-annotate"], sources, folder)
                arguments.append("--constraints=kept.txt")
            self._run([*arguments, "--output-file=pylock.toml"], sources, folder)
            return choose_archives(self.downloads, folder / "pylock.toml", self.python)

    def _arguments(self, request: Request) -> list[str]:
        arguments = [
            "pip",
            "compile",
            "in.txt",
            "--overrides=overrides.txt",
            "--excludes=excludes.txt",
            "--quiet",
            f"--python={self.interpreter}",
            f"--python-platform=x86_64-manylinux_2_{GLIBC_MINOR}",
            *cutoff_arguments(request.date, request.later),
        ]
        if self.downloads.index.refreshes:
            arguments.append("--refresh")
        if self.buildable is not None:
            arguments.append("--only-binary=:all:")
            arguments += [f"--no-binary={name}" for name in self.buildable]
        return arguments

    def _run(self, arguments: Sequence[str], sources: Sources, folder: Path) -> None:
        result = run_uv(self.downloads.context, sources, arguments, cwd=folder)
        if result.returncode == 0:
            return
        output = result.stdout
        if any(sign in output for sign in SIGNS_OF_CONFLICT):
            raise Unresolved(complaint(output), output)
        raise CellError(Kind.LOCK, f"Cannot resolve: {complaint(output)}", output)


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    text = "".join(f"{line}\n" for line in lines)
    path.write_text(text, encoding="utf-8")
