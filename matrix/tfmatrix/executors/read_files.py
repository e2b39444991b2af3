"""Keeping, in the run's folder, the small files that its cells read, so that a bundle has the versions that ran."""

import hashlib
import os
import re
import stat
import threading
from collections.abc import Iterable
from pathlib import Path

from tfmatrix.model import reads
from tfmatrix.model.reads import KeptFile, Reads
from tfmatrix.model.scenario import Scenario
from tfmatrix.store.formats import JsonFormat
from tfmatrix.store.run import Run
from tfmatrix.util.files import write_atomic
from tfmatrix.watch.folder import Listing
from tfmatrix.watch.reads import ReadWatch, Touched
from tfmatrix.watch.repository import ignored_by_git, repository_of

READS = JsonFormat(Reads)
READS_FILE = "reads.json"
KEPT_FOLDER = "read-files"
LARGEST_KEPT = 1_000_000
MOST_KEPT_BYTES = 5_000_000
MOST_KEPT_FILES = 1000
SAMPLE_BYTES = 8000
CREDENTIALS_FILE = re.compile(
    r"""(?:^|/)(?:
        \.env(?:rc|[._-][^/]*)? | [^/]*\.env
      | [._]netrc | \.pypirc | \.npmrc | \.pgpass | \.htpasswd | \.boto | \.s3cfg | \.my\.cnf | \.comet\.config
      | kaggle\.json | kubeconfig | rclone\.conf | id_(?:rsa|dsa|ecdsa|ed25519)[^/]*
      | [^/]*\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|keytab|token|secret)
      | \.(?:ssh|aws|azure|gnupg|kube|docker|kaggle|secrets?)/.* | (?:secrets|credentials)/.*
      | (?:[^/]*[._-])?(?:credentials?|creds|secrets?|passwords?|(?:api|access)[_-]?keys?|service[_-]?account)
        (?:[_-][^/.]*)?(?:\.(?:json|ya?ml|toml|ini|cfg|conf|txt|csv|pickle|pkl))?
      | (?:[^/]*[._-])?(?:token|key)(?:\.(?:json|txt|pickle))?
    )$""",
    re.IGNORECASE | re.VERBOSE,
)


class ReadFiles:
    """One scenario's files. Each version of a file is looked at once, however many attempts read it."""

    def __init__(self, run: Run, scenario: Scenario, listing: Listing, trusted: bool) -> None:
        """Git obeys the settings that it finds in a folder, so it is asked only about a `trusted` one."""
        self._run = run
        self._scenario = scenario
        self._listing = listing
        self._repository = None
        if trusted:
            self._repository = repository_of(listing.root, scenario.sources)
        self._reasons = _reasons_in(listing)
        self._shown_to_git: set[str] = set()
        self._versions: dict[tuple[str, int, int], KeptFile] = {}
        self._kept_bytes = 0
        self._guard = threading.Lock()

    def of_attempt(self, watch: ReadWatch, by_setup: Touched | None, made_by_setup: Path | None) -> Reads:
        """Call this while the attempt's working folder is still there."""
        touched = watch.touched()
        copies = {name: watch.unchanged_copy(Path(name)) for name in touched.files}
        folders = set(touched.folders)
        complete = touched.complete
        if by_setup and made_by_setup:
            copies = {name: copy for name, copy in copies.items() if not os.path.lexists(made_by_setup / name)}
            inputs = [name for name in by_setup.files if not self._was_built_again(name, made_by_setup)]
            copies = dict.fromkeys(inputs) | copies
            folders.update(by_setup.folders)
            complete = complete and by_setup.complete

        sources = {name: copy or self._listing.root / name for name, copy in copies.items() if _is_utf8(name)}
        with self._guard:
            kept, not_kept = self._keep(sources)
        return Reads(kept, not_kept, tuple(sorted(filter(_is_utf8, folders))), complete, self._repository)

    def _was_built_again(self, name: str, made_by_setup: Path) -> bool:
        """A text that `--setup` replaced was probably edited, and so is an input. A binary file was built."""
        if not os.path.lexists(made_by_setup / name):
            return False
        try:
            with (self._listing.root / name).open("rb") as stream:
                return b"\0" in stream.read(SAMPLE_BYTES)
        except OSError:
            return False

    def _keep(self, sources: dict[str, Path]) -> tuple[dict[str, KeptFile], dict[str, str]]:
        """`sources` says where the content of each file is."""
        links = {str(path) for path in self._listing.inner_links} & sources.keys()
        names = sources.keys() - links - self._scenario.sources.keys()
        self._ask_git(names)
        kept: dict[str, KeptFile] = {}
        not_kept: dict[str, str] = {}
        for name in sorted(names, key=lambda name: (_size_of(sources[name]), name)):
            _file_under(name, self._keep_one(name, sources[name]), kept, not_kept)
        # A bundle holds no links, so what was read through one is also kept under the link's name.
        for alias, name in self._aliases(links, sources.keys() - links):
            if alias not in self._scenario.sources:
                _file_under(alias, self._keep_one(name, sources[name]), kept, not_kept)
        return kept, not_kept

    def _ask_git(self, names: set[str]) -> None:
        new_names = names - self._shown_to_git
        if self._repository and new_names:
            self._shown_to_git |= new_names
            self._reasons |= dict.fromkeys(ignored_by_git(self._listing.root, new_names), reads.IGNORED)

    def _aliases(self, links: set[str], names: set[str]) -> Iterable[tuple[str, str]]:
        """Each path through one of the links that leads to one of the files, with that file's own name."""
        root = self._listing.root
        for link in links:
            target = (root / link).resolve()
            for name in names:
                if (root / name).is_relative_to(target):
                    yield str(link / (root / name).relative_to(target)), name

    def _keep_one(self, name: str, source: Path) -> KeptFile | str:
        """Returns the reason if the file is not kept."""
        if CREDENTIALS_FILE.search(name):
            return reads.CREDENTIALS
        if name.endswith(reads.BATCH_SUFFIX):
            return reads.BATCH
        if name in self._reasons:
            return self._reasons[name]
        try:
            facts = source.stat()
            version = (name, facts.st_size, facts.st_mtime_ns)
            if version not in self._versions:
                if not self._has_room_for(facts.st_size):
                    return reads.LARGE
                self._versions[version] = self._store(source.read_bytes(), facts.st_mode)
        except (FileNotFoundError, PermissionError):
            return reads.GONE
        return self._versions[version]

    def _has_room_for(self, size: int) -> bool:
        if size > LARGEST_KEPT or len(self._versions) >= MOST_KEPT_FILES:
            return False
        return self._kept_bytes + size <= MOST_KEPT_BYTES

    def _store(self, content: bytes, mode: int) -> KeptFile:
        sha256 = hashlib.sha256(content).hexdigest()
        write_atomic(self._run.folder / KEPT_FOLDER / sha256, content)
        self._kept_bytes += len(content)
        return KeptFile(sha256, executable=bool(mode & stat.S_IXUSR))


def _file_under(name: str, outcome: KeptFile | str, kept: dict[str, KeptFile], not_kept: dict[str, str]) -> None:
    if isinstance(outcome, KeptFile):
        kept[name] = outcome
    else:
        not_kept[name] = outcome


def _reasons_in(listing: Listing) -> dict[str, str]:
    """Why each of the files that are never kept is not."""
    reasons = dict.fromkeys(listing.links, reads.LARGE)
    reasons |= dict.fromkeys(listing.ignored, reads.IGNORED)
    reasons |= dict.fromkeys(listing.outside, reads.OUTSIDE)
    return {str(path): reason for path, reason in reasons.items()}


def _size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


def _is_utf8(name: str) -> bool:
    """Neither JSON nor a zip can hold any other name."""
    return name.encode(errors="replace").decode() == name
