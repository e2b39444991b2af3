"""Whether a GPU cell's outcome counts as one about the GPU."""

import pytest
from recordings import FALLING, Recording

from tfmatrix.judge.metrics import measures
from tfmatrix.model.attempt import Reading, Telemetry


def on_a_card(**report):
    return Recording().add("gpu", **report)


def test_a_pass_needs_a_kernel():
    busy = on_a_card(kernels=3, visible=1).judge(device="gpu")
    assert busy.status == "pass"
    assert busy.basis.endswith("It launched 3 kernels.")

    idle = on_a_card(kernels=0, visible=1).judge(device="gpu")
    assert idle.status == "error"
    assert idle.kind == "gpu-unused"


def test_a_cpu_cell_needs_no_kernel():
    assert on_a_card(kernels=0, visible=0).judge(device="cpu").status == "pass"


@pytest.mark.parametrize(
    ("report", "reason"),
    [
        ({"hidden_by": "-1", "visible": 0}, "It set CUDA_VISIBLE_DEVICES to '-1' itself."),
        ({"is_uncounted": True}, "could not count kernels"),
        ({"visible": 0}, "It saw no GPU."),
        ({"visible": 1}, "computed nothing there"),
        ({}, "It ran no operation there."),
    ],
)
def test_an_unused_gpu_has_its_reason(report, reason):
    assert reason in on_a_card(**report).judge(device="gpu").message


def test_a_failure_without_a_kernel_stands_only_if_the_script_had_the_card():
    assert on_a_card(visible=1).raises().judge(device="gpu").kind == "exception"

    without_card = on_a_card(visible=0).raises().judge(device="gpu")
    assert without_card.kind == "gpu-unused"
    assert without_card.notes == ("On the CPU it gave exception: ValueError: no",)


def test_a_fallback_is_the_cause_unless_the_script_hid_the_card():
    warning = "failed call to cuInit"
    assert on_a_card().shows(output=warning).judge(device="gpu").cause.id == "no-driver"
    assert on_a_card(hidden_by="").shows(output=warning).judge(device="gpu").cause is None


def test_an_xid_of_the_card_is_the_hosts_and_one_of_the_application_a_note():
    fallen_off_the_bus = on_a_card(kernels=1).shows(telemetry=Telemetry("H100", xids=(79,))).judge(device="gpu")
    assert fallen_off_the_bus.status == "error"
    assert fallen_off_the_bus.kind == "host"

    bad_address = on_a_card(kernels=1).shows(telemetry=Telemetry("H100", xids=(31, 31))).judge(device="gpu")
    assert bad_address.status == "pass"
    assert bad_address.notes == ("The driver reported Xid 31, which an application can cause.",)


def test_throttling_is_a_note_with_the_highest_temperature():
    readings = (Reading(1, temperature=91, throttled=("heat",)), Reading(2, temperature=60))
    outcome = on_a_card(kernels=1).shows(telemetry=Telemetry("H100", readings=readings)).judge(device="gpu")
    assert outcome.notes == ("The card was throttled (heat), and reached 91 °C.",)


def test_a_pass_says_where_the_training_ran():
    on_cpu = on_a_card(kernels=1).loop(FALLING, facts=["off_card"]).judge(device="gpu")
    assert on_cpu.basis.endswith("but trained on the CPU.")
    assert "launched no kernels" in on_cpu.notes[0]

    on_card = on_a_card(kernels=1).loop(FALLING, facts=["on_card"]).judge(device="gpu")
    assert on_card.basis.endswith("its steps ran on the card.")
    assert on_card.notes == ()


def test_the_largest_graph_gives_the_share_left_on_the_cpu():
    recording = on_a_card(kernels=7)
    recording.add("placement", operations=2, on_cpu=2, kinds=["Print"])
    recording.add("placement", operations=8, on_cpu=2, kinds=["Unique"])
    assert measures(recording.timeline) == {"gpu_kernels": 7, "cpu_operation_share": 0.25}
    assert "(2 of 8: Unique)" in recording.judge(device="gpu").notes[0]
