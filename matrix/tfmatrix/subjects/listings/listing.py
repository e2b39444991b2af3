"""What a reader takes from a file."""

from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet


@dataclass(frozen=True)
class AxisLine:
    """A line that says which TensorFlow, Python, CUDA or cuDNN the environment has."""

    axis: str
    allowed: SpecifierSet
    written: str
    """The line as notes quote it."""
    marker: str = ""


@dataclass
class Listing:
    lines: dict[str, str] = field(default_factory=dict)
    """Lines of a requirements file, each by its place in the file: a line's number, or a package's name."""
    axis_lines: list[AxisLine] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def note_left_out(self, written: list[str], reason: str) -> None:
        """One note names every line that is dropped for the same reason."""
        if written:
            self.notes.append(f"Left out, as {reason}: {', '.join(written)}.")
