"""The edits of `reduce`, on plain Python."""

import ast
import contextlib
import io
import textwrap

import numpy as np
import pytest

from tfmatrix.shrinking import (
    callbacks,
    classes,
    entering,
    generating,
    inlining,
    own_checks,
    parameters,
    pruning,
    sizes,
)
from tfmatrix.shrinking.beginning import MOST_LINES, one_file
from tfmatrix.shrinking.edits import edited, nodes_in, parse, text_of
from tfmatrix.shrinking.flattening import flattened
from tfmatrix.shrinking.generating import Array, Value
from tfmatrix.shrinking.guards import Guard
from tfmatrix.shrinking.recording import Recording
from tfmatrix.shrinking.warmth import early_variables
from tfmatrix.util.errors import UserError


def printed_by(source):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(compile(source, "script", "exec"), {"__name__": "__main__"})
    return output.getvalue().strip()


def after(edits_for, source):
    source = textwrap.dedent(source)
    return text_of(edited(source, edits_for(parse(source))))


PROJECTS = {
    "two modules with the same names": {
        "main.py": "import a, b\nSIZE = 3\nprint(a.size(), b.size(), SIZE)",
        "a.py": "SIZE = 1\ndef size(): return SIZE",
        "b.py": "SIZE = 2\ndef size(): return SIZE",
    },
    "a package with relative imports": {
        "main.py": "from lab.parts import two as second\nimport lab.first\nprint(lab.first.one, second, 3)",
        "lab/__init__.py": "",
        "lab/first.py": "one = 1",
        "lab/parts.py": "from .first import one\ntwo = one + 1",
    },
    "a star, and a module's own main": {
        "main.py": "from a import *\nif __name__ == '__main__':\n    print(one, two, 3)",
        "a.py": "one, two = 1, 2\nif __name__ == '__main__':\n    print('wrong')",
    },
    "an import inside a function": {
        "main.py": "def show():\n    import a\n    print(*a.values)\nshow()",
        "a.py": "values = [1, 2, 3]",
    },
    "a module's variable that is set from outside": {
        "main.py": "import a\na.last = 3\na.show()",
        "a.py": "last = 0\ndef show(): print(1, 2, last)",
    },
    "a local variable with the name of an imported one": {
        "main.py": "import a\ndef show(value):\n    print(value, a.value, 3)\nshow(1)",
        "a.py": "value = 2",
    },
}


@pytest.mark.parametrize("name", PROJECTS)
def test_a_project_does_the_same_as_one_file(name):
    assert printed_by(flattened("main.py", PROJECTS[name])) == "1 2 3"


def test_a_scripts_arguments_go_into_its_file():
    joined = one_file("main.py", {"main.py": "import sys\nprint(sys.argv[-1])"}, ("--name", "it's"))
    assert "sys.argv += ['--name', \"it's\"]" in joined


@pytest.mark.parametrize(
    ("text", "words"), [("print 'old'", "main.py:1 is not Python"), ("x = 1\n" * (MOST_LINES + 1), "the limit is")]
)
def test_a_script_that_cannot_be_reduced_is_refused(text, words):
    with pytest.raises(UserError, match=words):
        one_file("main.py", {"main.py": text}, ())


def test_an_inlined_function_does_not_overwrite_its_callers_names():
    source = """
        def scaled(x, factor=2):
            y = x * factor
            return y
        y = 5
        print(scaled(y + 1), y)
    """
    inlined = after(inlining.functions, source)
    assert "def" not in inlined
    assert printed_by(inlined) == "12 5"


def test_a_call_is_not_moved_into_a_loop():
    assert "model = make()" in after(inlining.variables, "model = make()\nfor step in steps:\n    model.train()")
    assert after(inlining.variables, "model = make()\nmodel.train()") == "make().train()\n"


def test_a_class_with_one_instance_is_dissolved():
    source = """
        class Trainer:
            def __init__(self, rate):
                self.rate = rate
            def step(self):
                self.rate += 1
                return self.rate
        trainer = Trainer(1)
        print(trainer.step(), trainer.rate)
    """
    dissolved = after(classes.single_instances, source)
    assert "class" not in dissolved
    assert printed_by(dissolved) == "2 2"


def test_layers_that_only_hold_layers_are_dissolved():
    source = """
        class Block(keras.layers.Layer):
            def __init__(self, width):
                super().__init__()
                self.norm = Norm(width)
            def call(self, hidden):
                return self.norm(hidden)
        class Net(keras.Model):
            def __init__(self):
                super().__init__()
                self.blocks = [Block(8)]
            def call(self, rows):
                for block in self.blocks:
                    block(rows)
        Net()(data)
    """
    for edits_for in 4 * (classes.single_layers, pruning.first_turns, inlining.functions, inlining.variables):
        source = after(edits_for, source)
    assert source == "Norm(8)(data)\n"


def test_a_callback_gives_way_to_what_its_hook_does():
    source = """
        class Store:
            def add(self, model):
                model.save("a.h5")
        class Snapshots(callbacks.Callback):
            def __init__(self, store):
                super().__init__()
                self.store = store
            def on_epoch_end(self, epoch, logs):
                self.store.add(self.model)
        store = Store()
        network = make()
        network.fit(rows, callbacks=[Snapshots(store)])
    """
    for edits_for in 4 * (callbacks.after_fit, classes.single_instances, inlining.functions, inlining.variables):
        source = after(edits_for, source)
    assert after(pruning.noise, source) == "network = make()\nnetwork.fit(rows)\nnetwork.save('a.h5')\n"


@pytest.mark.parametrize("shape", [(1,), (5, 3)])
def test_a_missing_value_is_generated_in_one_row(shape):
    made = eval(generating.with_a_missing_row(Array(shape, "float32", is_finite=False)), {"np": np})
    assert (made.shape, made.dtype.name, np.isnan(made).sum()) == (shape, "float32", made[0].size)


def test_a_layer_that_keras_is_given_stays_a_layer():
    source = "class Block(Layer):\n\n    def call(self, x):\n        return x\nSequential([Block()])\n"
    assert after(classes.single_layers, source) == source


def recorded(source, values_by_text):
    recording = Recording(source)
    events = []
    for node in nodes_in(parse(source), ast.expr):
        for value in values_by_text.get(ast.unparse(node), ()):
            events += [{"site": site, "value": value} for site in recording.sites_of([node])]
    recording.read(events)
    return recording


def test_one_label_stands_for_all_that_the_data_had():
    source = "train(rows[n].label)"
    recording = recorded(source, {"rows[n].label": [{"literal": "2"}, {"literal": "0"}]})
    assert text_of(edited(source, recording.first_values())) == "train(2)\n"


def test_an_array_that_needs_no_data_is_never_saved():
    array = [{"array": {"shape": [3], "dtype": "float64"}}]
    recording = recorded("train(np.ones(3), read(path))", {"np.ones(3)": array, "read(path)": array})
    assert len(recording.sites_of_arrays()) == 1


def test_a_string_with_a_format_specification_is_recorded_as_a_whole():
    assert Recording("print(f'{share:.1f}')").script().endswith("f'{share:.1f}'])\n")


def test_the_layer_at_fault_stays_while_the_others_go():
    source = "Sequential([Dense(8), Norm(name='norm'), Dense(1)])"
    assert after(lambda tree: pruning.layers(tree, but_for="'norm'"), source) == "Sequential([Norm(name='norm')])\n"


def test_equal_sizes_shrink_together():
    (edit,) = sizes.smaller_numbers(parse("Dense(64)(ones((2, 64)))"), 8)
    assert text_of(edited("Dense(64)(ones((2, 64)))", [edit])) == "Dense(8)(ones((2, 8)))\n"


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "uint8", "bool"])
@pytest.mark.parametrize("shape", [(5,), (4, 3, 2), (0, 3)])
@pytest.mark.parametrize("like_the_data", [False, True])
def test_a_generated_array_has_the_shape_and_the_type_of_the_real_one(dtype, shape, like_the_data):
    made = eval(generating.source_for(Value(array=Array(shape, dtype)), 0, like_the_data), {"np": np})
    assert (made.shape, made.dtype.name) == (shape, dtype)


LOOP = "step = 0\nwhile step < 3:\n    print(step)\n    step += 1\n"
WRITES_ITS_OWN_FAULT = {
    "a loop that has lost its counter": (LOOP, LOOP.replace("    step += 1\n", "")),
    "a loop that has lost its break": ("while True:\n    print()\n    break", "while True:\n    print()"),
    "a loop that empties no list": ("left = [1]\nwhile left:\n    left.pop()", "left = [1]\nwhile left:\n    pass"),
    "a bare raise": ("raise ValueError('x')", "raise"),
    "an undefined name": ("x = 1\nprint(x)", "print(x)"),
    "a check of constants": ("x = 2\nassert x == 1", "assert 2 == 1"),
    "a lost seed": ("import random\nrandom.Random(0)", "import random\nrandom.Random()"),
}


@pytest.mark.parametrize("name", WRITES_ITS_OWN_FAULT)
def test_a_candidate_that_writes_its_own_fault_is_never_run(name):
    original, candidate = WRITES_ITS_OWN_FAULT[name]
    assert Guard(original).allows(original)
    assert not Guard(original).allows(candidate)


def test_a_loop_may_lose_what_does_not_end_it():
    assert Guard(LOOP).allows(LOOP.replace("    print(step)\n", ""))


def test_only_variables_that_are_set_before_the_import_decide_the_fork():
    source = "import os\nos.environ['A'] = '1'\nos.environ.setdefault('B', '2')\nimport keras\nos.environ['C'] = '3'"
    assert early_variables(source) == {"A": "1", "B": "2"}


def test_a_block_that_loses_its_last_statement_is_still_python():
    emptied = after(lambda tree: pruning.statements(tree)[:2], "try:\n    a()\nexcept OSError:\n    b()")
    assert isinstance(parse(emptied).body[0], ast.Try)


def test_a_list_of_like_blocks_in_an_attribute_becomes_one_block():
    source = """
        class Net:
            def __init__(self):
                self.blocks = [abs for _ in range(3)]
                self.count = 0

            def call(self, x):
                self.count += 1
                for block in self.blocks:
                    x = block(x)
                return [x * each for each in (self.count, 2)]

        print(Net().call(-2))
    """
    for edits_for in (classes.attributes, pruning.first_items, pruning.first_turns):
        source = after(edits_for, source)
    assert "block = abs" in source
    assert printed_by(source) == "[2, 4]"


@pytest.mark.parametrize(
    ("check", "line", "shown"),
    [
        ("assert ours - theirs < 0.5, 'wrong'", 0, ["2.0"]),
        ("assert np.allclose(ours, theirs, 0.1)", 0, ["3.0", "1.0"]),
        ("np.testing.assert_allclose(ours, theirs)", 0, ["3.0", "1.0"]),
        ("if not ours <= theirs:\n    raise ValueError('wrong')", 1, ["3.0", "1.0"]),
        ("raise ValueError(ours)", 0, []),
        ("total = ours / 0", 0, []),
    ],
)
def test_a_check_gives_way_to_each_of_its_sides(check, line, shown):
    source = f"import numpy as np\nours, theirs = 3.0, 1.0\n{check}\n"
    assert [printed_by(each) for each in own_checks.restatements(source, 3 + line)] == shown


@pytest.mark.parametrize(("good", "bad"), [(0.51234, 0.52), (1e-7, 0.3), (123456.7, 99.0), (2e-4, 9e-4)])
def test_a_shown_value_becomes_a_check_that_tells_the_ends_apart(good, bad):
    def checking(value):
        return own_checks.as_a_check(f"import numpy as np\nvalue = {value}\nprint(np.abs(value).mean())", good, bad)

    printed_by(checking(good + abs(bad - good) / 500))
    with pytest.raises(AssertionError, match="expected"):
        printed_by(checking(good + (bad - good) / 2))


def test_the_line_that_shows_the_value_must_stay():
    source = "import numpy as np\nx = np.ones(2)\nprint(np.abs(x + x).mean())\n"
    guard = Guard(source, shows_a_value=True)
    assert guard.allows(source.replace("x + x", "x"))
    assert not guard.allows(source.replace(".mean()", ""))


def test_the_message_of_a_check_is_not_written_out():
    source = "assert done == wanted, f'only {done}'"
    recording = recorded(source, {"wanted": [{"literal": "9"}], "f'only {done}'": [{"literal": "'only 2'"}]})
    assert text_of(edited(source, recording.constants())) == "assert done == 9, f'only {done}'\n"


def test_a_parameter_that_is_never_read_goes_with_its_arguments():
    source = """
        class Block:
            def __init__(self, span, width, depth=1, bias=5, name=""):
                self.size = width + bias

        def show(first, block):
            print(block.size)

        show(0, Block(7, 2, 9, name="one"))
        show(block=Block(width=3, span=0, bias=1), first=1)
    """
    shorter = after(parameters.unused, source)
    assert "(self, width, bias=5)" in shorter
    assert "show(Block(2))" in shorter
    assert printed_by(shorter).split() == ["7", "4"]


def test_a_model_that_holds_layers_gives_way_to_a_sequential():
    source = """
        class Net(tf.keras.Model):
            def __init__(self):
                self.depth = 2
                self.first = Embedding(9, 2)
                self.blocks = [Block(1), Block(2)]
                self.heads = [Head() for _ in "ab"]
        Net().predict(rows)
    """
    last_line = after(classes.as_sequential, source).splitlines()[-1]
    layers = "Embedding(9, 2), Block(1), Block(2), *[Head() for _ in 'ab']"
    assert last_line == f"tf.keras.Sequential([{layers}]).predict(rows)"


def test_what_follows_the_failure_takes_its_values_from_the_good_end():
    source = "hang(size)\nuse(label)"
    recording = recorded(source, {"size": [{"literal": "1"}]})
    _, size, _, label = sorted(nodes_in(parse(source), ast.Name), key=lambda name: name.lineno)
    further = [{"site": site, "value": {"literal": "2"}} for site in recording.sites_of([size, label])]
    recording.read_further(further)
    assert text_of(edited(source, recording.constants())) == "hang(1)\nuse(2)\n"


def test_calls_are_entered_through_a_base_class_and_a_table():
    source = textwrap.dedent("""
        class Base:
            def fit(self, rows):
                return self._fit(rows + 1, None)
        class Linear(Base):
            def __init__(self):
                self.ready = print("made")
            def _fit(self, values, unread):
                print(values)
        for model in {"linear": Linear()}.values():
            score = model.fit(1)
    """)
    entering_the_method, entering_the_constructor, _ = entering.calls(parse(source))
    assert printed_by(text_of(edited(source, [entering_the_constructor]))) == "made"
    source = text_of(edited(source, [entering_the_method]))
    source = text_of(edited(source, entering.calls(parse(source))[-1:]))
    assert source.endswith("    rows = 1\n    values = rows + 1\n    print(values)\n")
