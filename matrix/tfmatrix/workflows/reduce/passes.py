"""The order in which edits are tried. Those that remove the most for one run come first."""

import ast
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.shrinking import callbacks, classes, entering, inlining, own_checks, parameters, pruning, sizes
from tfmatrix.shrinking.edits import Edit, parse
from tfmatrix.shrinking.formatting import with_imports_first
from tfmatrix.shrinking.recording import Recording
from tfmatrix.shrinking.warmth import early_variables, with_tensorflow_first
from tfmatrix.workflows.reduce.oracle import Oracle
from tfmatrix.workflows.reduce.real_values import RealValues, files_named_in
from tfmatrix.workflows.reduce.search import Progress
from tfmatrix.workflows.reduce.syntax import minimise_syntax
from tfmatrix.workflows.reduce.values import record, with_its_imports

SIZES = (2, 8, 64, 512)
MOST_ROUNDS = 4
INLININGS = (
    callbacks.after_fit,
    classes.single_instances,
    classes.single_layers,
    parameters.unused,
    pruning.first_items,
    classes.as_sequential,
    classes.attributes,
    pruning.first_turns,
    inlining.functions,
    inlining.variables,
)
SHORT_ENOUGH = 12
"""A script of more lines gets further rounds at the end, since the last passes open new ways for the first."""
SELDOM_TOGETHER = 4
"""Most edits of some passes do not hold, so those begin with groups of this size."""


@dataclass
class Passes:
    progress: Progress
    oracle: Oracle
    batch_folder: Path
    announce: Callable[[str], None]
    layer: str = ""
    """The layer that `why` found."""
    may_change_formulas: bool = True
    may_generate_nan: bool = False
    """Where the failure is a NaN, a generated one would be a fault of our own writing."""

    def run(self) -> None:
        progress = self.progress
        self._begin("Leaving out what is not used")
        progress.offer(progress.with_source(with_tensorflow_first(progress.best.source)))
        if self.oracle.shows_a_value:
            self._apply(own_checks.references, largest_group=1)
        self._apply(pruning.noise)
        self._apply(sizes.fewer_epochs)
        self._apply_recorded("Leaving out what never runs", Recording.unreached)
        if self.layer:
            self._begin(f"Cutting to the layer {self.layer}")
            self._apply(lambda tree: pruning.layers(tree, but_for=repr(self.layer)))

        self._rounds()
        self._part_from_the_project()
        self._polish()

    def _rounds(self) -> None:
        for _ in range(MOST_ROUNDS):
            before = _size_of(self.progress.best.source)
            self._round()
            if _size_of(self.progress.best.source) > 0.8 * before:
                break

    def _round(self) -> None:
        self._apply_recorded("Writing out constants", Recording.constants)
        self._apply(pruning.noise)
        self._prune()
        self._apply_recorded("Generating the data", lambda recording: recording.generated(like_the_data=False))
        self._begin("Dropping layers, callbacks and arguments")
        self._apply(pruning.arguments)
        if self.may_change_formulas:
            self._apply(pruning.layers, SELDOM_TOGETHER)
        self._apply(pruning.noise)
        self._inline()

    def _prune(self) -> None:
        self._begin("Dropping statements")
        self._apply(pruning.statements)
        self._apply(pruning.blocks)

    def _inline(self) -> None:
        self._begin("Inlining")
        for _ in range(MOST_ROUNDS):
            before = self.progress.best
            for edits_for in INLININGS:
                self._apply(edits_for)
            if self.progress.best == before:
                break

    def _part_from_the_project(self) -> None:
        if self._stands_alone():
            return
        self._apply_recorded("Generating the data", lambda recording: recording.generated(like_the_data=True))
        if self.may_generate_nan:
            self._apply_recorded("Generating missing values", Recording.with_missing_values)
        self._apply_recorded("Writing out one value of several", Recording.first_values)
        self._prune()
        if self._stands_alone():
            return
        self._begin("Keeping the real values that it needs")
        without_files = self.progress.best
        real_values = RealValues(self.progress, self.oracle, self.batch_folder)
        real_values.load_from_files()
        self._prune()
        self._drop_unused_files()
        if self._stands_alone():
            real_values.keep_few_rows()
        else:
            self.progress.take(without_files)

    def _stands_alone(self) -> bool:
        return self.progress.offer(dataclasses.replace(self.progress.best, stands_alone=True))

    def _drop_unused_files(self) -> None:
        best = self.progress.best
        self.progress.take(dataclasses.replace(best, files=files_named_in(best.source, self.batch_folder)))

    def _enter_calls(self) -> None:
        for _ in range(MOST_ROUNDS):
            self._begin("Entering calls")
            before = self.progress.best
            self._apply(entering.calls, largest_group=1)
            if self.progress.best == before:
                return
            self._apply(pruning.noise)
            self._apply(pruning.blocks)
            self._inline()

    def _polish(self) -> None:
        progress = self.progress
        self._enter_calls()
        self._begin("Shrinking sizes")
        for size in SIZES:
            self._apply(lambda tree: sizes.smaller_numbers(tree, size))  # noqa: B023  It is called at once.
        self._prune()
        if self.may_change_formulas:
            self._begin("Simplifying expressions")
            minimise_syntax(progress)
        self._apply(pruning.noise)
        self._inline()
        if len(progress.best.source.splitlines()) > SHORT_ENOUGH:
            self._rounds()
        self._apply(pruning.noise)
        self._apply(pruning.imported_names)
        progress.offer(progress.with_source(with_imports_first(progress.best.source)))
        self._drop_unused_files()

    def _begin(self, title: str) -> None:
        self.announce(title)
        self.progress.trials.settle()
        variables = early_variables(self.progress.best.source)
        for end in filter(None, (self.oracle.bad, self.oracle.good)):
            end.import_under(variables)

    def _apply(self, edits_for: Callable[[ast.Module], list[Edit]], largest_group: int | None = None) -> None:
        self.progress.apply(edits_for(parse(self.progress.best.source)), largest_group=largest_group)

    def _apply_recorded(self, title: str, edits_for: Callable[[Recording], list[Edit]]) -> None:
        self._begin(title)
        self.progress.apply(edits_for(record(self.oracle, self.progress.best)), with_its_imports)


def _size_of(source: str) -> int:
    return sum(1 for _ in ast.walk(parse(source)))
