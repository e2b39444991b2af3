"""The answer of `why`, in words."""

import textwrap

from tfmatrix.model.why import Place, Why
from tfmatrix.util import units
from tfmatrix.workflows.bisect.settings import spelled

MOST_CAUSES = 8
STAGES = {
    "input": "the input",
    "variables": "the variables",
    "forward": "the forward pass",
    "loss": "the loss",
    "gradient": "the gradient",
    "update": "the update",
}
UNLIKE = 1e6
"""The error that the probe gives to values of different shapes, or of which only one is finite."""


def in_words(answer: Why, last_step: int) -> str:
    """`last_step` is the last that trains, or 0."""
    paragraphs = [
        _failure(answer),
        _where(answer, last_step),
        _workarounds(answer),
        _the_rest(answer),
        list(answer.notes),
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _failure(answer: Why) -> list[str]:
    bad = spelled(answer.bad, answer.bad.keys())
    if answer.kind:
        return [f"{answer.scenario} with {bad} gives {answer.kind}.", f"  {answer.failure}"]
    if answer.good is None:
        return [f"{answer.scenario} passes with {bad}. Give --good to look for a silent difference, or --repeat."]
    good = spelled(answer.good, answer.good.keys())
    if answer.causes:
        return [f"{answer.scenario} passes with {bad}. It differs from {good}, but by less than --compare allows."]
    return [f"{answer.scenario} passes with {bad}, and no difference from {good} was found."]


def _where(answer: Why, last_step: int) -> list[str]:
    if not answer.causes:
        return []
    lines = ["Where"]
    if len(answer.causes) > 1:
        lines = [f"Where: {len(answer.causes)} causes, each of which shows by itself"]
    for place in answer.causes[:MOST_CAUSES]:
        lines += [f"  {_heading(place, last_step)}", f"    {place.text}{_size(place)}"]
    left_out = len(answer.causes) - MOST_CAUSES
    if left_out > 0:
        lines.append(f"  {left_out:,} more are in why.json.")
    return lines


def _heading(place: Place, last_step: int) -> str:
    heading = f"Step {place.step:,}, in {STAGES[place.stage]}"
    if not last_step:
        heading = f"In {STAGES[place.stage]}"
    elif place.step > last_step:
        heading = f"After training, in {STAGES[place.stage]}"
    if place.line:
        heading += f", at {place.line}"
    if place.op and place.op not in place.text:
        heading += f" ({place.op})"
    return heading


def _size(place: Place) -> str:
    if not place.error:
        return ""
    if place.error >= UNLIKE:
        return " The two differ in shape, or only one is finite."
    return f" The relative difference is {place.error:.2g}."


def _workarounds(answer: Why) -> list[str]:
    if not answer.workarounds:
        return []
    lines = ["What makes it pass"]
    if len(answer.workarounds) > 1:
        lines = ["What makes it pass: any one of these"]
    for workaround in answer.workarounds:
        lines.append(f"  {workaround.title}, which passed {units.plural(workaround.attempts, 'attempt')}:")
        lines.append(textwrap.indent(workaround.change, "    "))
    lines.append(f"  To see it pass again: {answer.command}")
    return lines


def _the_rest(answer: Why) -> list[str]:
    lines = []
    if answer.no_help:
        lines.append(f"No help: {'; '.join(answer.no_help)}.")
    for title, reason in answer.not_counted.items():
        lines += [f"Not counted: {title}.", f"  {reason}"]
    return lines
