"""Moving environments to a host that has no network."""

import io
import json
import tarfile

import pytest

from support import NO_NETWORK, OLD, SAMPLES, verdict

FLAGS = ["--tf", "1.14", "--device", "cpu"]
OFFLINE = NO_NETWORK | dict.fromkeys(("http_proxy", "HTTP_PROXY"), "http://127.0.0.1:9")


@pytest.mark.parametrize("lab", ["apptainer"], indirect=True)
def test_what_docker_exports_runs_in_apptainer_without_the_network(here, engine, lab):
    shipment = lab.path / "for the cluster.tar"
    exported = here.tfmatrix("build", "fit_hang", *FLAGS, "--backend", "docker", "--export", shipment)
    assert exported.code == 0, exported.err
    assert f"Wrote {shipment}, {round(shipment.stat().st_size / 2**20)} MB." in exported.err

    lab.use_cache(lab.path / "cache")
    offline = OFFLINE | {"DOCKER_HOST": "unix:///nonexistent"}
    imported = lab.tfmatrix("build", "--import", shipment, "--json", env=offline)
    (environment,) = imported.json["environments"]
    assert (environment["status"], environment["backend"]) == ("ready", "apptainer"), imported.err
    assert environment["axes"]["tensorflow"] == OLD

    script = lab.write("project/a.py", (SAMPLES / "small_fit.py").read_text())
    ran = lab.tfmatrix("run", script, *FLAGS, "--json", env=offline)
    assert verdict(ran.cell) == "pass"
    assert "Building" not in ran.err


def tar_with(path, members):
    with tarfile.open(path, "w") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


def manifest(lock):
    environment = {"axes": {}, "spec": {"tensorflow": OLD}, "lock": lock}
    return json.dumps({"format": 1, "environments": [environment]}).encode()


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("absent", "No such file"),
        ("text", "is cut short, or is no file of --export"),
        ("cut", "is cut short, or is no file of --export"),
        ("another tar", "is no file of --export"),
        ("leaves the folder", "is no file of --export"),
        ("newer", "has format 99"),
        ("altered", "does not have its hash"),
    ],
)
def test_a_file_that_cannot_be_imported_is_named_and_changes_nothing(here, old_lock, fault, words):
    first = old_lock["interpreter"][0]
    lock = old_lock | {"interpreter": [first], "packages": []}
    whole = {"shipment.json": manifest(lock), f"files/{first['sha256']}/{first['filename']}": bytes(2**16)}
    members = {
        "another tar": {"notes.txt": b""},
        "leaves the folder": whole | {f"files/{first['sha256']}/../../../../../escaped": b""},
        "newer": {"shipment.json": b'{"format": 99}'},
    }
    path = here.path / "a.tar"
    tar_with(path, members.get(fault, whole))
    if fault == "absent":
        path.unlink()
    if fault == "text":
        path.write_text("hello")
    if fault == "cut":
        path.write_bytes(path.read_bytes()[: 2**15])
    ran = here.tfmatrix("build", "--import", "a.tar", env={"TFMATRIX_CACHE": str(here.path / "cache")})
    assert ran.code == 2
    assert words in ran.err
    assert "a.tar" in ran.err
    assert not [path for path in here.path.rglob("*") if path.name in (first["filename"], "escaped", "locks")]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["fit_hang", "--export", "train.py"], "would overwrite train.py"),
        (["fit_hang", "--export", "absent/a.tar"], "in a folder that exists"),
        (["fit_hang", "--image", "some:image", "--export", "a.tar"], "not --image or --interpreter"),
        (["train.py", "--import", "a.tar"], "takes no target"),
        (["--tf", "2.15", "--import", "a.tar"], "takes no versions"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_built(here, flags, words):
    here.write("train.py", "print('mine')")
    ran = here.tfmatrix("build", *flags)
    assert ran.code == 2
    assert words in ran.err
    assert (here.path / "train.py").read_text() == "print('mine')"
