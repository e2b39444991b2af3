"""A module, named with `-m` and started as `python -m` starts it."""

from pathlib import Path

from tfmatrix.model.matrix import Options
from tfmatrix.model.scenario import Scenario
from tfmatrix.subjects.base import TargetKind, project_words
from tfmatrix.subjects.imports import module_files, source_text, sources_of
from tfmatrix.util.errors import UserError


class Module(TargetKind):
    name = "module"
    python_words = ("-m",)
    can_start_warm = True
    entry_is_source = True

    def from_options(self, options: Options) -> dict[str, Scenario]:
        module = options.module
        if not module:
            return {}
        folder = Path(options.project or ".").resolve()
        sources = _sources(module, folder)
        may_be_installed = bool(options.requires or options.requirements)
        if not sources and not may_be_installed:
            problem = f"There is no module {module} in {folder}."
            raise UserError(problem, "Name its folder with --project, or install it with --with.")
        scenario = Scenario(
            name=module,
            kind=self.name,
            entry=module,
            folder=str(folder),
            sources=sources,
            in_project=True,
        )
        return {f"-m {module}": scenario}

    def target_words(self, scenario: Scenario, options: Options) -> list[str]:
        words = ["-m", scenario.entry]
        if options.project:
            return project_words(scenario) + words
        return words


def _sources(module: str, folder: Path) -> dict[str, str]:
    main = f"{module}.__main__"
    files = module_files(folder, main) + module_files(folder / "src", main)
    if not files:
        return {}
    text = "\n".join(map(source_text, files))
    innermost_first = files[::-1]
    return sources_of(innermost_first, text, folder)
