"""A Jupyter notebook. The probe runs it with the cell's own IPython."""

from pathlib import Path

from tfmatrix.model.scenario import Scenario
from tfmatrix.subjects.base import TargetKind
from tfmatrix.subjects.imports import sources_of
from tfmatrix.subjects.notebooks import add_notebook, code_cells
from tfmatrix.subjects.requirements import Requirements

# IPython's own reader needs nbformat, which the lock does not hold.
RUN_EACH_CELL = """\
import json, sys; from IPython import InteractiveShell as S; shell = S.instance()
for cell in json.load(open(sys.argv[1]))['cells']:
    if cell['cell_type'] == 'code' and not shell.run_cell(cell['source']).success: sys.exit(1)"""


class Notebook(TargetKind):
    name = "notebook"
    suffix = ".ipynb"
    noun = "a notebook"
    python_words = ("-c", RUN_EACH_CELL)

    def from_path(self, path: Path, folder: Path) -> Scenario | None:
        if path.suffix.lower() != self.suffix:
            return None
        needs = Requirements()
        add_notebook(needs, path)
        code = "\n".join(code_cells(path))
        return Scenario(
            name=path.stem,
            kind=self.name,
            entry=str(path.relative_to(folder)),
            folder=str(folder),
            sources=sources_of([path], code, folder),
            params={},
            requires=needs.result(),
            constraints=needs.constraints(),
            notes=tuple(needs.notes),
        )
