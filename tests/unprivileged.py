"""Running tfmatrix as a user without privileges, as on a shared host. Root's tests use TFMATRIX_TEST_USER."""

import os
import pwd
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from support import COMMAND, ROOT, Folder, lacking

ENGINES = {name: os.environ.get(f"TFMATRIX_TEST_{name.upper()}", name) for name in ("podman", "apptainer")}


@dataclass(frozen=True)
class User:
    name: str
    start: list
    """What goes before a command that this user runs."""
    tfmatrix: list

    def run(self, *command, **options):
        return subprocess.run([*self.start, *map(str, command)], cwd="/", capture_output=True, text=True, **options)


class TheirFolder(Folder):
    """A working folder whose files become the user's before each command. They have one of `ENGINES`."""

    def __init__(self, path, user, engine):
        super().__init__(path)
        self.user = user
        self.engine_name = engine
        self.program = ENGINES[engine]
        self.cache = Path(f"~{user.name}/.cache/tfmatrix-{engine}").expanduser()
        self.use_cache(self.cache)

    def use_cache(self, cache):
        own = [f"TFMATRIX_{self.engine_name.upper()}={self.program}", f"TFMATRIX_CACHE={cache}"]
        self.command = [*self.user.start, "env", *own, *self.user.tfmatrix]

    def hand_over(self):
        subprocess.run(["chown", "-R", f"{self.user.name}:", self.path], check=True)

    def tfmatrix(self, *arguments, **options):
        self.hand_over()
        return super().tfmatrix(*arguments, **options)

    def start(self, *arguments, **options):
        self.hand_over()
        return super().start(*arguments, **options)


def unprivileged_user(folder):
    """`folder` is open to every user, and lasts as long as this one is needed."""
    if os.geteuid() != 0:
        return User(pwd.getpwuid(os.getuid()).pw_name, [], COMMAND)
    name = os.environ.get("TFMATRIX_TEST_USER")
    if not name:
        lacking('As root, this test needs another user: eval "$(.ci/engines)"')
    account = pwd.getpwnam(name)
    python, libraries = _installation_in(folder)
    become = ["setpriv", f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", "--init-groups"]
    own = [f"HOME={account.pw_dir}", f"USER={name}", f"LOGNAME={name}", "PATH=/usr/local/bin:/usr/bin:/bin"]
    not_roots = [f"--unset={variable}" for variable in ("XDG_CACHE_HOME", "XDG_RUNTIME_DIR", "TMPDIR")]
    with_libpython = ["sh", "-c", f'LD_LIBRARY_PATH={libraries}:$LD_LIBRARY_PATH exec "$@"', "sh"]
    return User(name, [*become, "env", *not_roots, *own, *with_libpython], [str(python), "-m", "tfmatrix"])


def _installation_in(folder):
    """Root's Python and this checkout may be in folders that no other user can enter."""
    base = folder / "python"
    environment = folder / "environment"
    _copy(sys.prefix, environment)
    for name in ("matrix", "images", "scenarios"):
        shutil.copytree(ROOT / name, folder / name)
    if sys.base_prefix in ("/usr", "/usr/local"):
        base = Path(sys.base_prefix)
    else:
        _copy(sys.base_prefix, base)

    (pointer,) = environment.glob("lib/*/site-packages/*tfmatrix*.pth")
    python = environment / "bin/python"
    settings = environment / "pyvenv.cfg"
    for shared in (pointer, python, settings):
        shared.unlink()
    pointer.write_text(str(folder / "matrix"))
    python.symlink_to(base / "bin/python{}.{}".format(*sys.version_info))
    settings.write_text(f"home = {base}/bin\n")
    return python, base / "lib"


def _copy(source, target):
    """Hard links take no time, but cannot lead to another disk."""
    is_one_disk = os.stat(source).st_dev == target.parent.stat().st_dev
    subprocess.run(["cp", "--archive", *(["--link"] if is_one_disk else []), source, target], check=True)
