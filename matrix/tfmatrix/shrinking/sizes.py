"""Edits that make numbers smaller: epochs, sizes and widths."""

import ast
import re
from collections import defaultdict

from tfmatrix.shrinking.edits import Edit, nodes_in, replacing

COUNTS_ROUNDS = re.compile(r"(?i)epochs?$")


def fewer_epochs(tree: ast.Module) -> list[Edit]:
    """These come early, since they make every later candidate quicker."""
    values = [node.value for node in nodes_in(tree, ast.keyword) if COUNTS_ROUNDS.search(node.arg or "")]
    for loop in nodes_in(tree, ast.For):
        if COUNTS_ROUNDS.search(ast.unparse(loop.target)) and isinstance(loop.iter, ast.Call):
            values += loop.iter.args if len(loop.iter.args) == 1 else []
    return [replacing(value, "1") for value in values if ast.unparse(value) != "1"]


def smaller_numbers(tree: ast.Module, at_most: int) -> list[Edit]:
    """Equal numbers change together, because they are often one size that is written several times."""
    places = defaultdict(list)
    for node in nodes_in(tree, ast.Constant):
        if type(node.value) is int and node.value > at_most:
            places[node.value].append(node)
    edits: list[Edit] = []
    for value in sorted(places, reverse=True):
        edits.append({key: change for node in places[value] for key, change in replacing(node, str(at_most)).items()})
    return edits
