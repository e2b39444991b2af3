"""`init` and `doctor`."""

from pathlib import Path

from tfmatrix.cli.console import print_json
from tfmatrix.gpu.host import describe_host
from tfmatrix.report.text import one_line
from tfmatrix.runtime.context import Context
from tfmatrix.util.errors import Exit, UserError
from tfmatrix.util.resources import PACKAGE
from tfmatrix.workflows.doctor import examine, support


def init(path: str) -> Exit:
    target = Path(path, "tfmatrix.toml") if Path(path).is_dir() else Path(path)
    if target.suffix != ".toml":
        raise UserError(f"A matrix file's name ends in .toml, and {target} does not.", f"Did you mean {target}.toml?")
    try:
        with target.open("xb") as stream:
            stream.write((PACKAGE / "data/example.toml").read_bytes())
    except FileExistsError:
        raise UserError(f"{target} exists already.", "Name another file, or remove that one.") from None
    except OSError as error:
        raise UserError(f"Cannot write {target}: {error.strerror}.", "Name another file.") from None
    argument = "" if target == Path("tfmatrix.toml") else f" {target}"
    print(f"Wrote {target}. See its cells with `tfmatrix plan{argument}`, and run them with `tfmatrix run{argument}`.")
    return Exit.OK


def doctor(as_json: bool) -> Exit:
    host = describe_host()
    findings, supported = examine(Context(), host), support(host)
    if as_json:
        print_json({"format": 1, "host": host, "findings": findings, "tensorflow": supported})
    else:
        for finding in findings:
            print(f"{finding.status:<8} {finding.check:<18} {one_line(finding.message)}")
            print(f"{'':<27} Fix: {finding.fix}\n" if finding.fix else "", end="")
        for number, row in enumerate(supported):
            if number == 0 or supported[number - 1].card != row.card:
                print(f"\nTensorFlow on the {row.card}:")
            span = " to ".join(dict.fromkeys((row.tensorflow[0], row.tensorflow[-1])))
            print(f"  {span:<13} {'runs' if row.runs else 'no':<5} {row.remark}".rstrip())
    return Exit.ERROR if any(finding.status == "problem" for finding in findings) else Exit.OK
