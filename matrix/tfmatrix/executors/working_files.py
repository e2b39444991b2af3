"""The files that a cell starts with: its script's folder, the run's copy of the scripts, and what `--setup` made."""

import dataclasses
import shutil
import threading
from pathlib import Path

from tfmatrix.backends.base import layered
from tfmatrix.executors.held_environment import HeldEnvironment
from tfmatrix.executors.read_files import READS, READS_FILE, ReadFiles
from tfmatrix.model.axis_groups import AxisGroup
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.mounts import parse_mount
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.model.revisions import REVISION_AXIS
from tfmatrix.model.scenario import Scenario
from tfmatrix.model.why import TRACE_FOLDER
from tfmatrix.runtime import usage
from tfmatrix.runtime.context import Context
from tfmatrix.store.run import Run
from tfmatrix.watch.folder import Listing, list_folder
from tfmatrix.watch.reads import ReadWatch
from tfmatrix.watch.setup import set_up, touched_by_setup
from tfmatrix.watch.workspace import Workspace


class WorkingFiles:
    """Each folder is listed once in a run, and `--setup` runs once for each environment."""

    def __init__(self, context: Context, run: Run, plan: Plan) -> None:
        self._context = context
        self._run = run
        self._plan = plan
        self.data = [parse_mount(text) for text in plan.matrix.options.data]
        self.trace_folder = run.folder.resolve() / TRACE_FOLDER
        self._listings: dict[tuple[str, bool], Listing] = {}
        self._read_files: dict[tuple[str, bool], ReadFiles] = {}
        self._listings_guard = threading.Lock()
        self._setups: dict[tuple[str, Path], Path | CellError] = {}

    def listing(self, cell: Cell, held: HeldEnvironment) -> Listing:
        can_protect = held.backend.can_bind
        key = (cell.scenario, can_protect)
        with self._listings_guard:
            if key not in self._listings:
                scenario = self._plan.scenarios[cell.scenario]
                listing = self._list(scenario, can_protect)
                if not scenario.bundled:
                    trusted = not self._plan.matrix.untrusted
                    self._read_files[key] = ReadFiles(self._run, scenario, listing, trusted)
                self._listings[key] = listing
            return self._listings[key]

    def overlays(self, cell: Cell, held: HeldEnvironment) -> list[Path]:
        """The folders to lay over the listing, in order. Raises CellError if `--setup` fails."""
        scenario = self._plan.scenarios[cell.scenario]
        folders = [self._run.script_folder(scenario)]
        if self._plan.matrix.options.setup and not scenario.bundled:
            folders.append(self._made_by_setup(cell, held))
        if cell.loads_from and (saved := self._run.saved_files(cell.loads_from)):
            folders.append(saved)
        return folders

    def with_its_revision(self, cell: Cell, space: Workspace) -> Cell:
        """The cell with its commit or nightly first on the import path. Raises CellError if the run lacks that."""
        name = cell.axes.get(REVISION_AXIS)
        if not name:
            return cell
        folder = self._run.revision_folder(name)
        if not folder.is_dir():
            raise CellError(Kind.LOCK, f"This run does not hold the files of {name}. Repeat `bisect --commits`.")
        seen_at = space.expose(folder.resolve(), "revision")
        variables = layered(cell.variables, {"PYTHONPATH": seen_at})
        return dataclasses.replace(
            cell, axes=cell.axes | {AxisGroup.VARIABLE.key("PYTHONPATH"): variables["PYTHONPATH"]}
        )

    def save_reads(self, cell: Cell, held: HeldEnvironment, watch: ReadWatch, folder: Path) -> None:
        """Record in `folder` what the attempt, and `--setup` before it, used of the script's folder."""
        read_files = self._read_files.get((cell.scenario, held.backend.can_bind))
        if read_files is None:
            return
        made = None
        by_setup = None
        if self._plan.matrix.options.setup:
            made = self._made_by_setup(cell, held)
            by_setup = touched_by_setup(made.parent)
        READS.write(folder / READS_FILE, read_files.of_attempt(watch, by_setup, made))

    def _list(self, scenario: Scenario, can_protect: bool) -> Listing:
        root = Path(scenario.folder)
        if scenario.bundled:
            return Listing(root)
        left_out = {self._context.cache.root, self._run.folder.resolve()}
        for mount in self.data:
            if not mount.target.is_absolute():
                left_out.add(root / mount.target)
        listing = list_folder(root, scenario.in_project, can_protect, left_out, scenario.sources)
        if not can_protect and (listing.links or listing.outside):
            self._context.events.notice(f"This host cannot make the largest files in {root} read-only for cells.")
        return listing

    def _made_by_setup(self, cell: Cell, held: HeldEnvironment) -> Path:
        listing = self.listing(cell, held)
        key = (cell.environment, listing.root)
        with self._context.exclusive(f"setup-of-{id(self)}-{cell.environment}"), usage.holding(held.hold):
            if key not in self._setups:
                try:
                    self._setups[key] = self._set_up(cell, held, listing)
                    # The cache may drop the files once the environment is no longer held.
                    held.hold.callback(self._setups.pop, key)
                except CellError as error:
                    self._setups[key] = error
        made = self._setups[key]
        if isinstance(made, CellError):
            raise made
        return made

    def _set_up(self, cell: Cell, held: HeldEnvironment, listing: Listing) -> Path:
        matrix = self._plan.matrix
        trusted = not matrix.untrusted
        made = set_up(self._context, held.backend, held.environment, listing, matrix.options, self.data, trusted)
        environment_folder = self._run.environment_folder(cell.environment)
        environment_folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(made / "setup.log", environment_folder / "setup.log")
        return made / "files"
