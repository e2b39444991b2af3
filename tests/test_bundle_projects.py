"""Bundles of real projects: the files that the cells read, and the check that the zip alone reproduces the failure."""

import re
import shutil
import subprocess
import uuid
import zipfile

import pytest

from support import OLD, Folder, lacking, verdict

TRAIN = """
    import importlib, json, os
    import tensorflow as tf
    settings = json.load(open("current/settings.json"))
    layers = importlib.import_module("plugins." + settings["plugin"])
    with tf.Session() as session:
        labels = session.run(tf.io.read_file("labels.txt"))
    open("checkpoints/last", "w").close()
    raise ValueError("%s %s %s" % (open("build/made.txt").read().strip(), labels.decode().strip(), layers.NAME))
"""
SETUP = "cat ops/source.txt > build/made.txt"


def members(bundle):
    with zipfile.ZipFile(bundle) as archive:
        return {name: archive.read(name).decode(errors="replace") for name in archive.namelist()}


def project_files(bundle):
    return {name.split("/", 2)[2] for name in members(bundle) if name.startswith("scripts/")}


def git(folder, *arguments):
    command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def write_project(here):
    files = {
        "train.py": TRAIN,
        "configs/settings.json": '{"plugin": "dense", "api_key": "Blue7-giraffe"}',
        "plugins/__init__.py": "",
        "plugins/dense.py": "NAME = 'dense'",
        "plugins/unused.py": "",
        "labels.txt": "cat",
        "ops/source.txt": "made",
        "build/.gitkeep": "",
        "checkpoints/.gitkeep": "",
        "notes.md": "never read",
    }
    for name, text in files.items():
        here.write(f"repo/{name}", text)
    (here.path / "repo/current").symlink_to("configs")


def bundled(here, *flags):
    ran = here.tfmatrix("bundle", here.out, "--out", "a.zip", "--json", *flags)
    assert ran.code == 0, ran.err
    return ran.json


def test_a_project_reproduces_from_its_bundle_alone(here, backend):
    write_project(here)
    repo = here.path / "repo"
    git(repo, "init")
    git(repo, "add", ".")
    git(repo, "commit", "-m", "Start")
    git(repo, "remote", "add", "origin", "https://me:pw77@git.example/lab/repo.git")
    commit = git(repo, "rev-parse", "HEAD")
    flags = ["--project", "repo", "train.py", "--setup", SETUP]
    ran = here.run(*flags, tf=OLD, backend=backend)
    if backend == "local":
        ran = here.run(*flags, tf=OLD)  # This one finds what --setup made in the cache.
    assert ran.cell["message"].endswith("made cat dense")
    shutil.rmtree(repo)

    answer = bundled(here)
    assert answer["check"]["result"] == "reproduced", answer
    assert project_files(here.path / "a.zip") == {
        *("train.py", "configs/settings.json", "current/settings.json", "plugins/__init__.py", "plugins/dense.py"),
        *("labels.txt", "ops/source.txt", "build/.gitkeep", "checkpoints/.gitkeep"),
    }
    files = members(here.path / "a.zip")
    for name in ("issue.md", "MANIFEST.txt"):
        assert "the failure reproduced from this bundle alone" in files[name]
        assert f"https://git.example/lab/repo.git, at commit {commit}, with no uncommitted changes" in files[name]
    assert not re.search("giraffe|pw77", "".join(files.values()))


def test_a_run_of_a_bundle_has_its_files_and_can_be_bundled_again(here):
    write_project(here)
    here.run("--project", "repo", "train.py", "--setup", SETUP, tf=OLD)
    assert bundled(here, "--no-check")["check"]["result"] == "not-checked"
    first_files = project_files(here.path / "a.zip")
    shutil.rmtree(here.path / "repo")
    assert here.run("a.zip", tf=OLD).cell["message"].endswith("made cat dense")
    bundled(here, "--no-check")
    assert project_files(here.path / "a.zip") == first_files - {"configs/settings.json"}  # It is read as `current`.


def test_a_warm_cells_reads_are_seen(here):
    here.write("read.txt", "1")
    here.write("unread.txt", "1")
    ran = here.run(here.write("a.py", "import tensorflow\nopen('read.txt').read()"), "--warm", tf=OLD)
    assert ran.cell["warm"]
    assert bundled(here)["check"] == {"result": "not-checked", "reason": "No cell failed.", "cell": ""}
    assert project_files(here.path / "a.zip") == {"a.py", "read.txt"}


def test_a_compilers_inputs_are_packed_and_its_output_is_not(here):
    if not shutil.which("g++"):
        lacking("This test needs g++.")
    here.write("repo/op.cc", '#include "op.h"\nextern "C" int answer() { return ANSWER; }')
    here.write("repo/op.h", "#define ANSWER 41")
    (here.path / "repo/op.so").write_bytes(b"\0an earlier build")
    here.write("repo/a.py", "import ctypes\nassert ctypes.CDLL('./op.so').answer() == 42")
    here.run("--project", "repo", "a.py", "--setup", "g++ -shared -fPIC op.cc -o op.so", tf=OLD)
    assert bundled(here)["check"]["result"] == "reproduced"
    assert project_files(here.path / "a.zip") == {"a.py", "op.cc", "op.h"}


@pytest.fixture(scope="module")
def needy(tmp_path_factory):
    """A run that read each kind of file that is not packed unless it is asked for."""
    here = Folder(tmp_path_factory.mktemp("needy"))
    here.write("repo/.gitignore", "local.cfg")
    here.write("repo/local.cfg", "a")
    here.write("repo/large.txt", "a b\n" * 300_000)
    here.write("repo/.env", "SERVICE_PASSWORD=sunshinedog")
    here.write("images/one.txt", "a")
    script = """
        for name in ("local.cfg", "large.txt", "data/one.txt"):
            open(name).read()
        print(open(".env").read().split("=")[1])
        raise ValueError("all were read")
    """
    here.run("--project", "repo", here.write("repo/a.py", script), "--data", "images:data", tf=OLD)
    return here


def test_what_is_left_out_is_named_and_the_bundle_does_not_claim_to_reproduce(needy):
    answer = bundled(needy)
    assert answer["check"]["result"] == "not-reproduced"
    assert "local.cfg" in answer["check"]["reason"]
    assert project_files(needy.path / "a.zip") == {"a.py"}
    files = members(needy.path / "a.zip")
    assert "did NOT reproduce" in files["issue.md"]
    assert "sunshinedog" not in "".join(files.values())

    suggested = re.findall(r"--include (\S+)", "\n".join(answer["warnings"]))
    assert sorted(suggested) == [".env", "data", "large.txt", "local.cfg"]
    answer = bundled(needy, *(f"--include={pattern}" for pattern in suggested))
    assert answer["check"]["result"] == "reproduced"
    assert members(needy.path / "a.zip")["scripts/a/.env"] == "SERVICE_PASSWORD=REDACTED"


@pytest.mark.parametrize(("pattern", "words"), [("*.absent", "matches no file"), ("../images", "not a path inside")])
def test_a_wrong_include_is_refused(needy, pattern, words):
    ran = needy.tfmatrix("bundle", needy.out, "--out", "never.zip", "--include", pattern)
    assert ran.code == 2
    assert words in ran.err
    assert not (needy.path / "never.zip").exists()


def test_a_mismatch_reproduces_with_its_reference_and_its_ids_lose_their_secrets(here):
    script = """
        import os
        print("loss:", os.environ["SCALE"])
    """
    flags = ["--env", "SCALE=1,2", "--env", "API_TOKEN=Zq7x9", "--compare", "--loss", r"loss: (\S+)"]
    ran = here.run(here.write("a.py", script), *flags, tf=OLD)
    assert [verdict(cell) for cell in ran.cells] == ["pass", "mismatch"]
    assert "Zq7x9" in ran.cells[0]["id"]
    assert bundled(here)["check"]["result"] == "reproduced"
    files = members(here.path / "a.zip")
    everything = "".join([*files, *files.values()])
    for word in ("Zq7x9", *(cell["id"].rpartition("-")[2] for cell in ran.cells)):
        assert word not in everything


def test_a_script_that_reaches_its_folder_by_an_absolute_path_is_not_said_to_reproduce(here):
    here.write("settings.txt", "a")
    here.run(here.write("a.py", f"raise ValueError(open('{here.path}/settings.txt').read())"), tf=OLD)
    assert "the project's own folder" in bundled(here)["check"]["reason"]


@pytest.mark.builds_images
def test_the_portable_dockerfile_runs_the_setup(here, engine):
    if not shutil.which("docker"):
        lacking("This test needs Docker's command line.")
    write_project(here)
    here.run("--project", "repo", "train.py", "--setup", SETUP, tf=OLD)
    bundled(here, "--no-check")
    shutil.unpack_archive(here.path / "a.zip", here.path / "unzipped")
    (folder,) = here.path.glob("unzipped/environments/*")
    name = f"tfmatrix-portable:{uuid.uuid4().hex}"
    build = ["docker", "build", "-t", name, "--force-rm", "--build-arg", f"BASE={engine.base}", folder]
    built = subprocess.run(build, capture_output=True, text=True)
    try:
        assert built.returncode == 0, built.stdout[-3000:] + built.stderr
        ran = subprocess.run(["docker", "run", "--rm", "--network=none", name], capture_output=True, text=True)
        assert "ValueError: made cat dense" in ran.stderr
    finally:
        stages = re.findall(r"---> ([0-9a-f]{12})\n(?:Step \S+ : FROM|Successfully)", built.stdout)
        subprocess.run(["docker", "rmi", name, *stages[::-1]], capture_output=True)
