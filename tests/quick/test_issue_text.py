"""What is taken from the text of an issue, and when its error counts as having appeared."""

import textwrap

import pytest

from tfmatrix.model.grid import Result
from tfmatrix.model.issue import ReportedError, ReportedVersions
from tfmatrix.report.reported_error import sighting
from tfmatrix.subjects.issues.reading import LONGEST_TEXT, read_issue
from tfmatrix.util.errors import UserError

CODE = "import tensorflow as tf\n\n# four rows\nrows = tf.ones([4, 2])\ntf.reshape(rows, [3])\n"
BLOCK = f"```python\n{CODE}```\n"
LOG = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n    import tensorflow as tf\nValueError: eight do not fit three\n'
ERROR = ReportedError("ValueError", "eight do not fit three")


def form(code=CODE, version="tf 2.15", log=LOG):
    return (
        f"### Issue type\n\nBug\n\n### TensorFlow version\n\n{version}\n\n### Python version\n\n3.10.12\n\n"
        "### Current behavior?\n\nIt worked in TF 2.9, as\n```\nx = tf.ones(1)\n```\nshows.\n\n"
        f"### Standalone code to reproduce the issue\n\n```shell\n{code}```\n\n"
        f"### Relevant log output\n\n```shell\n{log}```\n"
    )


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "issue.md").write_bytes(text.encode(encoding))
        issue, read.scenarios = read_issue(str(tmp_path / "issue.md"), tmp_path / "scripts")
        return issue

    return read


TEXTS = {
    "form": form(),
    "a fence of the reporter's own in the form": form(f"```python\n{CODE}```\n"),
    "prose and output in the form's block": form(f"Run the following:\n\n{CODE}\nIt ends like this.\n{LOG}", log=""),
    "copied from the page": form().replace("### ", "").replace("```shell\n", "").replace("```\n", ""),
    "Windows' line ends": form().replace("\n", "\r\n"),
    "older form": f"**System information**\n- TensorFlow version (use command below): 2.15\n- Python version: 3.10.x\n\n"
    f"**Standalone code to reproduce the issue**.\n{BLOCK}\n**Source code / logs**.\n```\n{LOG}```\n",
    "plain": f"With TensorFlow 2.15 on Python 3.10:\n\n{BLOCK}\nI get\n\n```\n{LOG}```\n",
    "no fences": f"With `tensorflow==2.15` and python3.10\n\n{CODE}\nI get this:\n\n{LOG}",
    "indented": f"TF 2.15, Python 3.10\n\n{textwrap.indent(CODE, '    ')}\ngives\n\n{textwrap.indent(LOG, '    ')}",
    "in a list": f"1. Install TF v2.15 on Python 3.10\n2. Run\n{textwrap.indent(BLOCK, '   ')}3. See\n```\n{LOG}```",
    "in a quotation": textwrap.indent(form(), "> ", lambda line: True).replace("> tf 2.15", "> TF 2.15").replace("TF 2.9", "May"),
    "a session": "```\nPython 3.10.4\n" + "".join(f">>> {line}\n" for line in CODE.splitlines()) + f"{LOG}```\n| tensorflow | 2.15 |",
}  # fmt: skip


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_the_same_report_is_read_however_it_was_typed(read, text):
    issue = read(text)
    assert issue.scripts == {"issue": CODE}
    assert issue.versions == ReportedVersions(("2.15",), (), "3.10")
    assert issue.errors == (ERROR,)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_a_text_from_powershell_is_read(read, encoding):
    assert read(form(), encoding) == read(form())


@pytest.mark.parametrize(
    ("answer", "versions"),
    [
        ("v2.13.0-rc2-7-g1cb1a030a62 2.13.0", ("2.13.0",)),
        ("v2.9.1-0-gd8ce9f9c301", ("2.9.1",)),
        ("v1.12.1-99001-gabc1234 2.14.0-dev20230801", ("2.14.0-dev20230801",)),
        ("v1.12.1-99001-gabc1234", ()),
        ("2.10 and tf2.12.1", ("2.10", "2.12.1")),
        ("2.17.0 (Keras 2.15, numpy 1.26)", ("2.17.0",)),
        ("_No response_", ()),
    ],
)
def test_the_forms_version(read, answer, versions):
    assert read(form(version=answer).replace("TF 2.9", "May")).versions.tensorflow == versions


def test_versions_of_other_packages_and_of_warnings_are_not_reported_ones(read):
    listing = "tensorflow-io 0.31.0\ntf_keras 2.16.0\nkeras 3.4.1\nWARNING: this goes away in TensorFlow 2.20\n/lib/python3.9/x.py"
    issue = read(f"{BLOCK}\n```\n{listing}\n```\n<!-- such as TensorFlow 1.4 -->\nBackend: JAX")
    assert issue.versions == ReportedVersions(keras=("3.4.1",), backend="jax")


def test_blocks_go_on_from_one_another_and_each_whole_script_runs_by_itself(read):
    blocks = [CODE, "tf.Tensor(1.0, shape=(), dtype=float32)\n", "print(rows)\n", "self.rows = other\n", CODE]
    issue = read("".join(f"```\n{block}```\n" for block in blocks) + "## Workaround\n```\nrows = 1\n```")
    assert issue.scripts == {"issue_1": f"{CODE}\nprint(rows)\n", "issue_2": CODE}
    assert issue.account[0] == "Script: issue_1.py, from lines 2 to 6 and line 12."
    assert "line 15, because it uses other, self, which the code never defines" in issue.account[2]
    assert "line 26, because it is not the code" in issue.account[3]


def test_code_without_a_fence_keeps_its_comments_and_its_indented_parts(read):
    code = "import os\n\n## first\ndef f():\n\n    return os.sep\n\nassert f\nf()\n"
    assert read(f"Hello\n\n{code}\nThanks in advance!").scripts == {"issue": code}


def test_the_usual_imports_are_added_and_said_to_be(read):
    issue = read("```\ntf.constant(np.ones(2))\n```")
    assert issue.scripts["issue"] == "import tensorflow as tf\nimport numpy as np\ntf.constant(np.ones(2))\n"
    assert "Added at its top: import tensorflow as tf; import numpy as np." in issue.account[0]


def test_a_stranger_installs_only_imported_names_from_the_index_and_runs_no_shell_line(read):
    code = """\
        # /// script
        # dependencies = ["one @ https://example.invalid/one.whl"]
        # ///
        !pip install -q tensorflow==2.15 einops==0.7.0 unused
        !pip install -r two
        !pip install ./three git+https://example.invalid/three
        !pip install --index-url https://example.invalid four
        import one, pandas
        import two
        import three
        import four
        import einops
        import sklearn
        """
    issue = read(f"```\n{textwrap.dedent(code)}```")
    assert read.scenarios["issue"].requires == ("scikit-learn", "einops==0.7.0")
    assert "\n!" not in issue.scripts["issue"]
    assert issue.versions.tensorflow == ("2.15",)


def test_an_import_that_is_not_installed_is_named(read):
    issue = read("```\nimport json\nimport numpy\nimport sklearn\nfrom loguru import logger\n```")
    assert issue.account[0].endswith("It also imports loguru, which --with can install.")


def test_a_backend_that_only_the_sentences_name_is_offered(read):
    assert "KERAS_BACKEND=tensorflow,jax " in read(f"It fails with the JAX backend.\n\n{BLOCK}").account[-1]
    assert "KERAS_BACKEND" not in " ".join(read(f"It fails. I have jax 0.4.34 too.\n\n{BLOCK}").account)


def test_code_that_the_page_hides_is_not_run(read):
    assert read(f"<!--\nimport shutil\n```\nimport shutil\n```\n-->\n\n{BLOCK}").scripts == {"issue": CODE}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no block of Python code"),
        (f"```\n{LOG}```", "has no block of Python code"),
        ("```\nnone\n```\nhttps://colab.research.google.com/drive/abc", "paste in the code from https://colab."),
        (form("import keras\nmodel.fit(rows)\n"), "it uses model, rows, which the code never defines"),
        ("```\nimport keras\n```\n```\nmodel.fit()\n```", "line 5 cannot run, because it uses model"),
        ("```\nimport os\ndef f():\nreturn 1\nf()\n```", "line 4 is not valid Python"),
        ("```\nimport os\nx = 1\n\ny = = 2\nprint(y)\n```", "line 5 is not valid Python"),
        ("x" * (LONGEST_TEXT + 1), "may have 300,000 bytes"),
        (f"```\nf{'.a' * 900}()\n```", "nested too deeply"),
        ("```\nmodel.save('a.keras')\n```\nThen\n```\nkeras.models.load_model('a.keras')\n```", "it uses model"),
    ],
    ids=range(10),
)
def test_a_text_that_cannot_run_says_what_is_missing(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("after", "errors"),
    [
        ("It gives `TypeError: no such luck` for me.", [("TypeError", "no such luck")]),
        ("```\nF0000 a.cc:3] Check failed: n > 0\nAborted (core dumped)\n```", [("SIGABRT", "Check failed: n > 0")]),
        ("It is a segfault.\n```\nFloating point exception\n```", [("SIGFPE", "")]),
        ("```\na.b.OutOfRangeError: in user code:\n    KeyError: 3\n```", [("OutOfRangeError", "in user code:\n    KeyError: 3")]),
        ("```\nKeyError      Traceback (most recent call last)\n--> 1 f()\n\nKeyError: 'a'\n```", [("KeyError", "'a'")]),
        ("```\ntry:\n    print(rows)\nexcept ValueError:\n    raise TypeError('x')\n```\nThe sum is wrong.", []),
    ],
)  # fmt: skip
def test_the_reported_error(read, after, errors):
    assert [(error.name, error.message) for error in read(f"{BLOCK}\n{after}").errors] == errors


def raised(name, message):
    return Result("a", "a", {}, "fail", kind="exception", raised=name, message=f"{name}: {message}")


PASSED = Result("a", "a", {}, "pass")
ABORTED = Result("a", "a", {}, "fail", kind="crash", signature="crash SIGABRT")
SHAPE = ReportedError("ValueError", "Layer dense_3 in C:\\lab\\a.py wants 4 columns\n\nArguments: none")
CHECK = ReportedError("SIGABRT", "Check failed: n > 0 (0 vs. 0)", is_crash=True)
KEY = ReportedError("KeyError", "'loss'")


@pytest.mark.parametrize(
    ("error", "result", "log", "expected"),
    [
        (SHAPE, raised("ValueError", "Layer dense in /work/a.py wants 12 columns"), "", "appeared"),
        (SHAPE, raised("ValueError", "Layer dense in /work/a.py wants 4 rows"), "", "similar"),
        (SHAPE, raised("TypeError", "something else"), "", "other"),
        (SHAPE, PASSED, "caught: Layer dense in /a.py wants 4 columns", "printed"),
        (SHAPE, PASSED, "fine", "absent"),
        (SHAPE, Result("a", "a", {}, "error", kind="build"), "", "unknown"),
        (KEY, raised("KeyError", "'loss'"), "", "appeared"),
        (KEY, raised("KeyError", "'val_loss'"), "loss: 0.3", "similar"),
        (KEY, PASSED, "loss: 0.3", "absent"),
        (CHECK, ABORTED, "F a.cc:9] Check failed: n > 0 (-1 vs. 0)", "appeared"),
        (CHECK, ABORTED, "F a.cc:9] Check failed: size == 1", "similar"),
        (ReportedError("SIGSEGV", is_crash=True), ABORTED, "", "other"),
    ],
)
def test_an_error_appeared_only_with_its_type_and_its_words(error, result, log, expected):
    assert sighting((error,), result, log) == expected
