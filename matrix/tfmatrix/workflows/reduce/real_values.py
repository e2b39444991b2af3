"""For a failure that generated arrays do not show: keeping the few rows of the user's data that do."""

import ast
import shutil
from collections import defaultdict
from pathlib import Path

from tfmatrix.model.reads import BATCH_SUFFIX
from tfmatrix.model.reduction import Candidate
from tfmatrix.shrinking import generating
from tfmatrix.shrinking.edits import Edit, called_name, edited, nodes_in, parse, replacing, text_of
from tfmatrix.shrinking.generating import Array
from tfmatrix.shrinking.recording import Recording
from tfmatrix.util.files import is_plain_file, sha256_of
from tfmatrix.workflows.reduce.oracle import Oracle
from tfmatrix.workflows.reduce.search import Progress
from tfmatrix.workflows.reduce.values import record, with_its_imports


class RealValues:
    def __init__(self, progress: Progress, oracle: Oracle, folder: Path) -> None:
        """The files are kept in `folder`, under names that come from their content."""
        self._progress = progress
        self._oracle = oracle
        self._folder = folder
        self._rows: dict[str, int] = {}

    def load_from_files(self) -> None:
        """Have the script load its arrays from files of their own, in place of making them from the data."""
        progress = self._progress
        edits = self._loading(progress.best, record(self._oracle, progress.best).sites_of_arrays())
        with_files = Candidate(progress.best.source, files=tuple(self._folder / name for name in self._rows))
        progress.best = with_files
        progress.apply(edits, with_its_imports)
        progress.take(self._with_the_files_it_names(progress.best.source, stands_alone=False))

    def keep_few_rows(self) -> None:
        """Arrays of one length are cut together, since they are mostly inputs and their labels."""
        progress = self._progress
        by_length = defaultdict(list)
        for file in progress.best.files:
            by_length[self._rows.get(file.name, 0)].append(file.name)
        whole = progress.best
        for length, files in by_length.items():
            self._cut(files, length)
        if progress.best == whole:
            return

        cut = progress.best
        recording = Recording(cut.source)
        slices = [node for node in nodes_in(parse(cut.source), ast.Subscript) if _loaded_file(node.value)]
        edits = self._loading(cut, recording.sites_of(slices))
        saved = self._with_the_files_it_names(text_of(edited(cut.source, edits)), cut.stands_alone)
        progress.offer(saved)

    def _cut(self, files: list[str], length: int) -> None:
        source = self._progress.best.source
        loads = [node for node in nodes_in(parse(source), ast.Call) if _loaded_file(node) in files]
        start, end = 0, length
        while end - start > 1:
            middle = (start + end) // 2
            quarter = (end - start) // 4
            parts = [(start, middle), (middle, end), *([(start + quarter, end - quarter)] if quarter else [])]
            for part in parts:
                edits = [replacing(node, f"{ast.unparse(node)}[{part[0]}:{part[1]}]") for node in loads]
                if self._progress.offer(self._progress.with_source(text_of(edited(source, edits)))):
                    start, end = part
                    break
            else:
                return

    def _loading(self, candidate: Candidate, sites: list[int]) -> list[Edit]:
        """An edit for each of the sites, which loads the value that it had last."""
        recording = Recording(candidate.source)
        saving = Candidate(recording.script(sites), candidate.stands_alone, candidate.files)
        edits = []
        with self._oracle.runs_of(saving) as runs:
            ran = runs.at(self._oracle.bad)
            recording.read(ran.seen.timeline.all("value"))
            for node, value in recording.saved():
                if source := generating.written(value, lambda array: self._keep(array, ran.folder)):
                    edits.append(replacing(node, source))
        return edits

    def _keep(self, array: Array, made_in: Path) -> str:
        made = made_in / Path(array.file).name
        if not array.file or not array.shape or not is_plain_file(made):
            return ""
        name = f"{sha256_of(made)[:6]}{BATCH_SUFFIX}"
        self._folder.mkdir(exist_ok=True)
        shutil.copyfile(made, self._folder / name)
        self._rows[name] = array.shape[0]
        return f"np.load({name!r})"

    def _with_the_files_it_names(self, source: str, stands_alone: bool) -> Candidate:
        return Candidate(source, stands_alone, files_named_in(source, self._folder))


def files_named_in(source: str, folder: Path) -> tuple[Path, ...]:
    loaded = dict.fromkeys(map(_loaded_file, nodes_in(parse(source), ast.Call)))
    return tuple(folder / name for name in loaded if name and is_plain_file(folder / name))


def _loaded_file(node: ast.AST) -> str:
    if called_name(node) != "load" or not isinstance(node, ast.Call) or not node.args:
        return ""
    name = getattr(node.args[0], "value", "")
    return name if isinstance(name, str) and name.endswith(BATCH_SUFFIX) and "/" not in name else ""
