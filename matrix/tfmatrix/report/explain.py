"""For each failure in a grid, a sentence that says when it occurs."""

import itertools
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence

from tfmatrix.gpu import compatibility
from tfmatrix.model.grid import Explanation, Result
from tfmatrix.model.selectors import axis_order, is_versioned
from tfmatrix.report.commands import axis_flags
from tfmatrix.report.conditions import ABSENT, Conditions, Term
from tfmatrix.report.text import axis_name, one_line, short_key
from tfmatrix.util import versions

FOLLOWERS = ("python", "cudnn", "host", "run")
"""These mostly change because something else did, so a statement uses them only when nothing else will do."""
VERBS = {
    "hang": "hangs",
    "timeout": "runs out of time",
    "crash": "crashes",
    "exit": "exits with an error",
    "oom": "runs out of memory",
    "nan": "gives NaN",
    "diverged": "diverges",
    "mismatch": "is wrong",
    "untrained": "returns without training",
    "starved": "waits for input",
    "leak": "leaks memory",
    "slow": "is slow",
    "flat": "learns nothing",
    "output": "prints forbidden text",
}
MOST_FAILURES = 50


def explain(results: Sequence[Result], targets: Mapping[str, str] | None = None) -> tuple[Explanation, ...]:
    """Errors and skips say nothing of a scenario, so they take no part. `targets` names scenarios in commands."""
    ran: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        if result.failed or result.status == "pass":
            ran[result.scenario].append(result)
    found = []
    for scenario, cells in ran.items():
        failures: dict[tuple[str, str], int] = defaultdict(int)
        for number, cell in enumerate(cells):
            if cell.failed:
                failures[cell.kind or "fail", cell.signature] |= 1 << number
        if failures:
            keys = sorted(dict.fromkeys(key for cell in cells for key in cell.axes), key=axis_order)
            conditions = Conditions([cell.axes for cell in cells], sorted(keys, key=FOLLOWERS.__contains__))
            target = (targets or {}).get(scenario, scenario)
            commonest = sorted(failures.values(), key=lambda mask: -mask.bit_count())[:MOST_FAILURES]
            found += [_explanation(conditions, cells, mask, target) for mask in commonest]
    return tuple(found)


def _explanation(conditions: Conditions, cells: Sequence[Result], mask: int, target: str) -> Explanation:
    failing = [cell for number, cell in enumerate(cells) if mask >> number & 1]
    first, terms = failing[0], conditions.find(mask)
    subject = f"{first.scenario} {_verb(failing)}"
    if terms is None:
        text = f"{subject} in {len(failing):,} of {len(cells):,} cells, which no short rule on the axes picks out."
        when: tuple[Term, ...] = tuple(
            {key: (cell.axes.get(key, ABSENT),) for key in conditions.keys} for cell in failing
        )
        return Explanation(first.scenario, first.kind or "", when, one_line(text), first.signature)
    groups: dict[tuple[str, ...], None] = {}
    for term in terms:
        for key in list(term):
            if others := conditions.moved_with(key, term):
                groups[key, *others] = None
                for other in (each for each in others if each not in FOLLOWERS):
                    term |= conditions.values(other, conditions.covered(term))
    order = sorted(conditions.keys, key=axis_order)
    when = tuple(
        {key: tuple(sorted(term[key], key=versions.natural)) for key in order if key in term} for term in terms
    )
    everywhere = f"in {'the one cell' if len(cells) == 1 else f'all {len(cells):,} cells'} that ran"
    text = f"{subject} {'; or '.join(_phrase(term, conditions) for term in when) if any(when) else everywhere}"
    text += " (a control, caused on purpose)." if all(cell.control for cell in failing) else "."
    command = ""
    for group in groups:
        advice, separating = _separation(group, _straddling(group[0], cells, mask), target)
        text += f" {_moved_together(group)}{advice}"
        command = command or separating
    return Explanation(first.scenario, first.kind or "", when, one_line(text), first.signature, tuple(groups), command)


def _moved_together(group: Sequence[str]) -> str:
    names = _listed([axis_name(key) for key in group], "and")
    return f"{names.replace('the ', 'The ', 1) if names.startswith('the ') else names} moved together"


def _verb(failing: Sequence[Result]) -> str:
    first = failing[0]
    verb = VERBS.get(first.kind or "", "fails")
    if first.kind == "exception":
        name = first.message.rpartition("attempts: ")[2].partition(":")[0]
        verb = f"raises {name}" if name.isidentifier() else "raises an exception"
    elif first.kind == "crash" and " " in first.signature:
        verb += f" with {first.signature.partition(' ')[2]}"
    flaky = sum(cell.status == "flaky" for cell in failing)
    return f"sometimes {verb}" if flaky == len(failing) else f"{verb}, in some cells only sometimes," if flaky else verb


def _phrase(term: Term, conditions: Conditions) -> str:
    """Such as `on the RTX 2080 Ti with TensorFlow 1.13.1 and CUDA 10.0`, or `when device=gpu and batch=32`."""
    parts = [f"on the {_listed(term['gpu'], 'or')}"] if ABSENT not in term.get("gpu", (ABSENT,)) else []
    stack, plain = [], []
    for key, values in term.items():
        if key == "gpu" and parts:
            continue
        if is_versioned(key) and ABSENT not in values:
            tried = sorted(conditions.masks[key], key=versions.natural)
            in_a_row = len(values) > 2 and tried[tried.index(values[0]) :][: len(values)] == list(values)
            span = f"from {values[0]} to {values[-1]} (all {len(values)} tried)" if in_a_row else _listed(values, "or")
            stack.append(f"{axis_name(key)} {span}")
        else:
            plain.append(f"{short_key(key)}={_listed(values, 'or')}")
    parts += [f"with {_listed(stack, 'and')}"] if stack else []
    return " ".join([*parts, *([f"when {_listed(plain, 'and')}"] if plain else [])])


def _listed(words: Sequence[str], joint: str) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} {joint} {words[-1]}"


def _straddling(key: str, cells: Sequence[Result], mask: int) -> tuple[Result, Result]:
    """A cell with this failure and one without, as near each other on this axis as any two are."""
    ranks = {value: n for n, value in enumerate(sorted({c.axes.get(key, "") for c in cells}, key=versions.natural))}
    inside = {cell.axes.get(key, ""): cell for number, cell in enumerate(cells) if mask >> number & 1}
    outside = {cell.axes.get(key, ""): cell for number, cell in enumerate(cells) if not mask >> number & 1}
    pairs = itertools.product(inside, outside)
    one, other = min(pairs, key=lambda pair: (pair[1] in inside, abs(ranks[pair[0]] - ranks[pair[1]]) or len(ranks)))
    return inside[one], outside[other]


def _separation(group: Sequence[str], pair: tuple[Result, Result], target: str) -> tuple[str, str]:
    """The end of the sentence, and the command that crosses the axes between these two cells."""
    failing = pair[0]
    crossed = [key for key in group if key not in ("host", "run", "gpu")]
    if len(crossed) < 2:
        return "; run both in one place to tell them apart.", ""
    if len(crossed) > 2:
        crossed = sorted(crossed, key=FOLLOWERS.__contains__)[:2]
    axes: dict[str, Sequence[str]] = {
        key: [value] for key, value in failing.axes.items() if key not in (*FOLLOWERS, "gpu") and key not in group
    }
    axes |= {
        key: sorted({cell.axes[key] for cell in pair if key in cell.axes}, key=versions.natural) for key in crossed
    }
    if failing.axes.get("image") or failing.axes.get("interpreter"):
        return ", and come with the image or interpreter.", ""
    words = shlex.split(target)
    cut = words.index("--") if "--" in words else len(words)
    flags = axis_flags(dict(sorted(axes.items(), key=lambda item: axis_order(item[0]))))
    command = shlex.join(["tfmatrix", "run", *words[:cut], *flags, *words[cut:]])
    caveat = ""
    if {"tensorflow", "cuda"} <= set(crossed) and all(map(versions.try_parse, (*axes["tensorflow"], *axes["cuda"]))):
        accepted = [
            [versions.matches(compatibility.build_of(tf).accepts, c) for c in axes["cuda"]] for tf in axes["tensorflow"]
        ]
        if all(sum(row) <= 1 for row in accepted):
            caveat = " (these wheels each need their own CUDA, so the crossed cells need an --image built for them)"
    return f"{caveat}. To separate them: {command}", command
