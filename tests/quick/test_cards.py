"""Which cards a run uses, what they can run, and how Docker hands them over."""

import dataclasses
import json
import os
import subprocess
import sys

import pytest

from tfmatrix.backends.docker.cards import request
from tfmatrix.backends.docker.checks import toolkit
from tfmatrix.gpu.compatibility import check_card, check_pair, known_minors
from tfmatrix.gpu.selection import select_cards
from tfmatrix.gpu.telemetry import MOST_READINGS, thinned
from tfmatrix.model.attempt import Reading
from tfmatrix.model.plan import Card, Host
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.doctor import support

TURING = Card(0, "GPU-b2", "GeForce RTX 2080 Ti", "7.5", 0)
HOPPER = Card(1, "GPU-a1", "H100", "9.0", 0)
SLICE = Card(2, "MIG-c3", "A100 MIG 1g.5gb", "8.0", 0, slice=1)
CARDS = [TURING, HOPPER, SLICE]


@pytest.mark.parametrize(
    ("word", "chosen"),
    [("all", CARDS), ("1", [HOPPER]), ("2:1", [SLICE]), ("2080", [TURING]), ("h100", [HOPPER]), ("GPU-a", [HOPPER])],
)
def test_gpus_names_cards_whatever_is_visible(monkeypatch, word, chosen):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert list(select_cards(CARDS, [word], "")) == chosen


@pytest.mark.parametrize(("visible", "chosen"), [("1, 0", [TURING, HOPPER]), ("", []), ("-1", [])])
def test_without_gpus_the_visible_cards_are_used(monkeypatch, visible, chosen):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert list(select_cards(CARDS, [], "")) == chosen


def test_a_word_that_names_no_card_is_refused():
    with pytest.raises(UserError, match="On this host, 0 is a GeForce RTX 2080 Ti; 1 is a H100"):
        select_cards(CARDS, ["0", "7"], "")
    with pytest.raises(UserError, match="This host has none: no driver"):
        select_cards([], ["all"], "no driver")


@pytest.mark.parametrize(
    ("tensorflow", "cuda", "cudnn", "driver", "capability", "words"),
    [
        ("2.15", "12.2", "8.9", "440.33", "7.5", "Driver 440.33 is too old"),
        ("2.18", "12.5", "9.3", "560", "5.0", "too old for TensorFlow 2.18"),
        ("2.20", "12.5", "9.11", "560", "6.1", "too old for cuDNN 9.11"),
        ("1.14", "10.0", "7.6", "560", "9.0", "too new for CUDA 10.0"),
        ("2.15", "12.2", "8.9", "575", "12.0", "Use a later TensorFlow."),
        ("2.20", "12.5", "9.3", "575", "12.0", "Try --cuda 12.8 --cudnn 9.7."),
    ],
)
def test_why_a_card_cannot_run_a_wheel(tensorflow, cuda, cudnn, driver, capability, words):
    card = Card(0, "GPU-1", "card", capability, 0)
    assert words in check_card(tensorflow, cuda, cudnn, driver, card).blocker


def test_a_card_without_kernels_compiles_them():
    found = check_card("2.10", "11.2", "8.1", "455.23", HOPPER)
    assert not found.blocker
    assert found.compiles_ptx
    assert "may need driver 460.27.03" in found.notes[-1]


def test_a_wheel_needs_its_libraries_names_and_notes_other_versions():
    assert "lacks those names" in check_pair("2.4", "11.2", "8.0").blocker
    assert "libcudnn.so.9" in check_pair("2.18", "12.5", "8.9").blocker
    assert check_pair("2.18", "12.5", "9.3").notes == ()
    assert "may refuse the older 9.1" in check_pair("2.18", "12.5", "9.1").notes[0]
    assert "newer than tfmatrix's table" in check_pair("2.99", "12.5", "9").notes[0]


def test_doctor_lists_each_minor_once_for_each_model():
    rows = support(Host(driver="515.43", cards=(HOPPER, HOPPER)))
    listed = []
    for row in rows:
        listed += row.tensorflow
    assert listed == known_minors()
    (runnable,) = [row for row in rows if row.runs]
    assert runnable.tensorflow == tuple(f"2.{minor}" for minor in range(4, 15))


def test_thinning_keeps_the_first_throttled_reading_and_the_last():
    readings = [Reading(seconds) for seconds in range(5000)]
    readings[1001] = Reading(1001, throttled=("power brake",))
    kept = thinned(readings)
    assert len(kept) <= MOST_READINGS + 2
    assert readings[1001] in kept
    assert kept[-1] == readings[-1]


SAMPLE_THE_LAST_CARD = """
import json, os, pathlib, sys
import msgspec
from tfmatrix.gpu.host import describe_host
from tfmatrix.gpu.nvml import why_lost
from tfmatrix.gpu.telemetry import Sampler

card = describe_host().cards[-1]
with Sampler(card) as sampler:
    for name, value in json.loads(sys.argv[1]).items():
        pathlib.Path(os.environ["FAKE_NVML"], name).write_text(str(value))
    telemetry = sampler.finish()
print(msgspec.json.encode({"card": card, "telemetry": telemetry, "why_lost": why_lost(card)}).decode())
"""


def sample(env, **changes):
    """Change the stand-in's state while a card is sampled. NVML is loaded once, so this takes a new process."""
    command = [sys.executable, "-c", SAMPLE_THE_LAST_CARD, json.dumps(changes)]
    return json.loads(subprocess.check_output(command, env=os.environ | env))


def test_a_slice_has_its_own_xids_and_processes_and_the_whole_cards_heat(host):
    env = host(("A100", 80), slices0=1, name10="A100 MIG 1g.5gb", uuid10="MIG-1", pid10=4321)
    seen = sample(env, heat0=44, throttle0=0x24, instance0=1, xid0=31)
    assert seen["card"]["slice"] == 0
    assert seen["why_lost"] == ""
    assert seen["telemetry"]["xids"] == [31]
    assert seen["telemetry"]["other_processes"] == [4321]
    last = seen["telemetry"]["readings"][-1]
    assert last["temperature"] == 84
    assert last["throttled"] == ["software thermal"]
    assert last["watts"] is None


def test_a_card_that_stops_answering_is_lost(host):
    seen = sample(host(("H100", 90)), lost0=1)
    assert seen["telemetry"]["lost"] == "GPU is lost"
    assert seen["why_lost"] == "GPU is lost"


@pytest.fixture
def no_hook(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))


def discovered(device):
    return {"DiscoveredDevices": [{"Source": "cdi", "ID": device}]}


def test_docker_uses_cdi_where_it_has_no_hook(no_hook, tmp_path):
    (tmp_path / "nvidia.yaml").write_text('kind: nvidia.com/gpu\ndevices:\n- name: "0"\n- name: GPU-a1\n')
    older_engine = {"CDISpecDirs": [str(tmp_path)]}
    for info in (older_engine, discovered("nvidia.com/gpu=GPU-a1")):
        assert "through CDI" in toolkit(info, Host(cards=(HOPPER,))).message
        asked = request(info, "GPU-a1")
        assert asked.driver == "cdi"
        assert asked.device_ids == ["nvidia.com/gpu=GPU-a1"]
        assert asked.count == 0


def test_cdi_must_name_nvidias_card_by_its_uuid(no_hook):
    host = Host(cards=(HOPPER,))
    assert "nvidia-ctk cdi generate" in toolkit(discovered("nvidia.com/gpu=0"), host).fix
    assert "Install" in toolkit(discovered("amd.com/gpu=0"), host).fix


def test_docker_prefers_the_hook(no_hook):
    info = discovered("nvidia.com/gpu=GPU-a1") | {"Runtimes": {"nvidia": {}}}
    assert request(info, "GPU-a1").device_ids == ["GPU-a1"]


def blackwell(capability):
    return dataclasses.replace(HOPPER, model="Blackwell", capability=capability)


def test_a_card_that_came_after_its_cuda_needs_the_next_one():
    assert not check_card("2.20", "12.8", "9.7", "580.65", blackwell("10.0")).blocker
    assert "Try --cuda 12.9" in check_card("2.20", "12.8", "9.7", "580.65", blackwell("10.3")).blocker
    assert not check_card("2.20", "12.9", "9.7", "580.65", blackwell("10.3")).blocker


@pytest.mark.parametrize(("cudnn", "is_too_old"), [("8.9", True), ("9.3", True), ("9.7", False), ("9.10", False)])
def test_a_cudnn_from_before_blackwell_gets_a_note(cudnn, is_too_old):
    notes = check_card("2.20", "12.8", cudnn, "580.65", blackwell("12.0")).notes
    assert any("convolutions may fail" in note for note in notes) == is_too_old
