"""Bundles of real runs, made and run again through the command line."""

import json
import re
import shlex
import shutil
import subprocess
import uuid
import zipfile
from pathlib import Path

import pytest

from support import OLD, SAMPLES, Folder, lacking, verdict

TOKEN = "ghp_" + "Zq7" * 12
SECRET = "correct-horse-battery-77"
FORM = [
    "Issue type",
    "Have you reproduced the bug with TensorFlow Nightly?",
    "Source",
    "TensorFlow version",
    "Custom code",
    "OS platform and distribution",
    "Python version",
    "CUDA/cuDNN version",
    "GPU model and memory",
    "Current behavior?",
    "Standalone code to reproduce the issue",
    "Relevant log output",
]


@pytest.fixture(scope="module")
def reporter(tmp_path_factory):
    """A real failure, bundled: h5py 3 breaks the reloading of a model."""
    here = Folder(tmp_path_factory.mktemp("reporter"))
    here.write("private.csv", "patient,diagnosis")
    here.write(
        "models/small.py",
        "import tensorflow as tf\nmodel = tf.keras.Sequential([tf.keras.layers.Dense(2, input_shape=(3,))])",
    )
    script = f"""
        import os
        import tensorflow as tf
        from models.small import model
        print("{TOKEN}", os.environ.get("API_TOKEN"), "{Path.home()}/notes /home/someone/data https://me:pw123@index.example")
        model.save("model.h5")
        tf.keras.models.load_model("model.h5")
    """
    flags = ["--with", "h5py=2.10.0,3.1.0", "--env", f"API_TOKEN={SECRET}"]
    ran = here.run(here.write("repro.py", script), *flags, tf=OLD)
    assert [verdict(cell) for cell in ran.cells] == ["pass", "exception"]
    assert here.tfmatrix("bundle", here.out, "--out", "report.zip", "--no-check").code == 0
    here.bundle = here.path / "report.zip"
    return here


def members(bundle):
    with zipfile.ZipFile(bundle) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def altered(here, reporter, change):
    """The name of a copy of the reporter's bundle, whose files `change` has edited."""
    files = members(reporter.bundle)
    change(files)
    with zipfile.ZipFile(here.path / "altered.zip", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return "altered.zip"


def test_a_bundle_holds_the_reports_and_lists_its_files(reporter):
    files = members(reporter.bundle)
    manifest = files.pop("MANIFEST.txt")
    for name in ("grid.html", "grid.md", "grid.json", "junit.xml", "host.json", "scripts/repro/models/small.py"):
        assert name in files
    for name in files:
        assert name in manifest


def test_a_bundle_holds_no_secret_or_data(reporter):
    files = members(reporter.bundle)
    everything = "".join([*files, *files.values()])
    for word in (TOKEN, SECRET, f"{Path.home()}/", "someone", "pw123", "diagnosis"):
        assert word not in everything


def test_a_bundles_issue_follows_the_form(reporter):
    issue = members(reporter.bundle)["issue.md"]
    assert re.findall(r"^### (.*)", issue, re.M) == FORM
    assert "no nightly was run" in issue
    assert "tfmatrix run report.zip --tf nightly --device cpu --with h5py=3.1.0" in issue
    log_field = issue.rpartition("### ")[2]
    assert "has no attribute 'decode'" in log_field


def test_a_secret_is_removed_wherever_it_went(here):
    script = """
        import os, sys
        PASSWORD = 'hunter2-in-code'
        raise ValueError([os.environ['API_TOKEN'], PASSWORD, sys.argv])
    """
    here.run(*here.scripts(a=script), "--env", f"API_TOKEN={SECRET}", "--", "--api-key", "in-an-argument", tf=OLD)
    here.tfmatrix("bundle", here.out, "--out", "a.zip", "--no-check")
    everything = "".join(members(here.path / "a.zip").values())
    for word in ("correct-horse", "hunter2", "in-an-argument"):
        assert word not in everything


def test_a_projects_script_still_finds_its_package_in_a_bundle(here):
    here.write("repo/package/__init__.py", "")
    here.run("--project", "repo", here.write("repo/tools/a.py", "import package"), tf=OLD)
    here.tfmatrix("bundle", here.out, "--out", "a.zip")
    assert verdict(here.run("a.zip", verb="rerun", tf=None).cell) == "pass"


def test_a_bundle_of_format_1_still_opens(here):
    bundle = SAMPLES / "format-1.zip"
    stored_cells = json.loads(members(bundle)["grid.json"])["cells"]
    reported = here.tfmatrix("report", bundle, "--out", "again", "--json")
    for cell, stored in zip(reported.cells, stored_cells, strict=True):
        del stored["run"]  # It names the folder that the bundle is unpacked into.
        assert {key: cell[key] for key in stored} == stored
    repeated = here.run(bundle, "--failed", verb="rerun", tf=None)
    assert verdict(repeated.cell) == "exception"


def locks_in(run):
    return sorted(path.read_text() for path in run.glob("environments/*/lock.json"))


def test_a_bundle_reruns_elsewhere_with_an_empty_cache(here, reporter):
    shutil.copy(reporter.bundle, here.path)
    cache = here.path / "cache"
    flags = ["--backend", "local", "--out", "again"]
    ran = here.tfmatrix("rerun", "report.zip", *flags, env={"TFMATRIX_CACHE": str(cache)})
    shutil.rmtree(cache)
    assert ran.code == 1, ran.out
    assert "Every verdict is the same." in ran.out
    assert locks_in(here.path / "again") == locks_in(reporter.out)


def test_a_run_reruns_its_own_copy_of_the_script(here, reporter):
    reporter.write("repro.py", "print('edited since')")
    ran = here.tfmatrix("rerun", reporter.out, "--failed", "--json")
    assert verdict(ran.cell) == "exception"
    assert ran.cell["previous"] == "EXCEPTION"


def test_a_bundle_is_a_target_under_new_axes(here, reporter):
    assert verdict(here.run(reporter.bundle, tf=OLD).cell) == "pass"


def test_a_bundle_needs_docker_unless_the_user_says_otherwise(here, reporter):
    def ask_for_the_host(files):
        plan = json.loads(files["run.json"])
        plan["matrix"]["untrusted"] = False
        plan["matrix"]["options"]["backend"] = "local"
        files["run.json"] = json.dumps(plan)

    bundle = altered(here, reporter, ask_for_the_host)
    for command in ["rerun"], ["run"], ["bisect", "--good", "1.13", "--bad", "1.14"]:
        ran = here.tfmatrix(*command, bundle, env={"DOCKER_HOST": f"unix://{here.path}/absent.sock"})
        assert ran.code == 2, ran.err
        assert "stranger's code" in ran.err


def test_a_bundle_cannot_choose_mounts_or_read_the_hosts_environment(here, reporter):
    here.write("private/key", "")

    def reach_out(files):
        plan = json.loads(files["run.json"])
        plan["matrix"]["options"] |= {"data": [f"{here.path}/private:loot:rw"], "project": str(here.path)}
        plan["scenarios"]["repro"]["folder"] = str(here.path / "private")
        files["run.json"] = json.dumps(plan)
        files["scripts/repro/repro.py"] = "import os; print(sorted(os.listdir()), os.environ.get('HOST_SECRET'))"

    ran = here.run(altered(here, reporter, reach_out), "--failed", verb="rerun", tf=None, env={"HOST_SECRET": "1"})
    assert here.log(ran.cell) == "['models', 'repro.py'] None\n"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("https://files.pythonhosted.org", "http://127.0.0.1:9", "somewhere other than PyPI"),
        ('"name": "termcolor"', '"name": "six"', "from source on this host"),
    ],
)
def test_a_bundles_lock_cannot_run_code_on_the_host(here, reporter, engine, old, new, words):
    def change(files):
        for name, text in files.items():
            if name.endswith("lock.json"):
                files[name] = text.replace(old, new)

    ran = here.tfmatrix("rerun", altered(here, reporter, change), "--failed", "--json")
    assert ran.code == 3
    assert verdict(ran.cell) == "skip incompatible"
    assert words in ran.cell["message"]


def test_a_bundle_that_cannot_be_unpacked_is_the_users_error(here):
    ran = here.tfmatrix("rerun", here.write("bad.zip", "not a zip"))
    assert ran.code == 2
    assert "cannot be unpacked" in ran.err


@pytest.mark.builds_images
def test_the_portable_dockerfile_shows_the_failure_without_tfmatrix(here, reporter, engine):
    if not shutil.which("docker"):
        lacking("This test needs Docker's command line.")
    shutil.unpack_archive(reporter.bundle, here.path)
    issue = (here.path / "issue.md").read_text()
    build = shlex.split(re.search(r"docker build .*?(?= &&)", issue)[0])
    name = f"tfmatrix-portable:{uuid.uuid4().hex}"
    build[build.index("-t") + 1] = name
    build += ["--force-rm", "--build-arg", f"BASE={engine.base}"]
    built = subprocess.run(build, cwd=here.path, capture_output=True, text=True)
    try:
        assert built.returncode == 0, built.stdout[-3000:] + built.stderr
        ran = subprocess.run(["docker", "run", "--rm", "--network=none", name], capture_output=True, text=True)
        assert ran.returncode == 1, ran.stderr
        assert "'str' object has no attribute 'decode'" in ran.stderr
    finally:
        stages = re.findall(r"---> ([0-9a-f]{12})\n(?:Step \S+ : FROM|Successfully)", built.stdout)
        subprocess.run(["docker", "rmi", name, *stages[::-1]], capture_output=True)
