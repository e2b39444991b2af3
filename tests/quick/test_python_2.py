"""Telling a script in Python 2's syntax from one that is modern, or merely wrong."""

import pytest

from tfmatrix.subjects.kinds.script import read_script
from tfmatrix.subjects.python_2 import first_line_of_it


@pytest.mark.parametrize(
    "line",
    [
        "print 'loss', loss",
        "print >>sys.stderr, 'a'\nprint 1",
        "exec 'a = 1' in space",
        "try: a\nexcept KeyError, error: b",
        "raise ValueError, 'text'",
        "assert a <> b",
        "text = `a`",
        "os.chmod(path, 0755)",
        "size = 10L",
        "pattern = ur'a'",
        "def f((a, b)): pass",
        "key = lambda (a, b): b",
        "if a:\n        b\n\tc",
    ],
)
def test_each_form_that_only_python_2_reads(line):
    assert first_line_of_it(f"import os\n{line}\n") in (2, 3, 4)


@pytest.mark.parametrize(
    "text",
    [
        "print('a')",
        "print >> log",
        "text = '''\nprint \"a\"\n'''",
        "a = 00",
        "print('a'",
        "def f():\nreturn 1",
        "print 'a'\nname = f'{a}'",
        "print 'a'\ndef f(a: int): pass",
        "print 'a'\ndef f():\n    yield from g()",
        "%matplotlib inline\nprint 'a'",
        "type Later[T = int] = list[T]",
        "try: a\nexcept KeyError, ValueError: print(f'{a}')",
    ],
)
def test_what_python_3_reads_or_neither_does_is_not_python_2(text):
    assert first_line_of_it(text) is None


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_its_imports_are_found_in_every_form(here, saved):
    for name in ("pkg/__init__.py", "pkg/one.py", "pkg/two.py", "three.py", "unused.py"):
        here.write(name, "")
    script = here.path / "train.py"
    script.write_bytes(
        saved("from pkg import (one,\n    two as second)\nif a:\n    import os as o, three\nprint 'é'\n")
    )
    scenario = read_script(script, here.path)
    assert set(scenario.sources) == {"train.py", "pkg/__init__.py", "pkg/one.py", "pkg/two.py", "three.py"}
    assert scenario.python_2_at == "train.py:5"


@pytest.mark.parametrize(
    ("script", "found"),
    [("import middle", "old.py:1"), ("if PY2:\n    import old", ""), ("try: import old\nexcept: pass", "")],
)
def test_a_module_counts_only_if_it_is_always_imported(here, script, found):
    here.scripts(train=script, middle="import old, train", old="print 'a'")
    assert read_script(here.path / "train.py", here.path).python_2_at == found
