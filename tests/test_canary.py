"""The one test that follows `latest`. If only this fails, a new release of TensorFlow needs attention."""

from support import SAMPLES, verdict


def test_a_small_fit_passes_and_is_watched_on_the_latest_release(here):
    cell = here.run(SAMPLES / "small_fit.py", "--device", "cpu", tf="latest").cell
    assert verdict(cell) == "pass", cell
    assert "steps" in cell["basis"]
    assert not [note for note in cell["notes"] if "cannot watch" in note]
