"""A warehouse floor for a picking robot to find its way across."""

import collections
import enum
import json
import os
import random

import numpy as np

Transition = collections.namedtuple("Transition", ["state", "action", "reward", "next_state", "done"])


class Move(enum.IntEnum):
    NORTH = 0
    EAST = 1
    SOUTH = 2
    WEST = 3


OFFSETS = {Move.NORTH: (-1, 0), Move.EAST: (0, 1), Move.SOUTH: (1, 0), Move.WEST: (0, -1)}
SHELF, DOCK, SPILL, FLOOR = "#", "D", "~", "."


def load_site(name, filename="sites.json"):
    with open(os.path.join(os.path.dirname(os.path.abspath(__file__)), filename)) as fp:
        document = json.load(fp)
    return document["floors"][name], document["rewards"]


class Warehouse:
    def __init__(self, plan, rewards, max_moves=30, seed=0):
        self.plan = plan
        self.rewards = rewards
        self.max_moves = max_moves
        self.random = random.Random(seed)
        self.cells = [(r, c) for r, row in enumerate(plan) for c, mark in enumerate(row) if mark != SHELF]
        self.starts = [cell for cell in self.cells if self.mark(cell) == FLOOR]
        self.position = self.starts[0]
        self.moves = 0

    @property
    def n_states(self):
        return len(self.cells)

    def mark(self, cell):
        return self.plan[cell[0]][cell[1]]

    def neighbour(self, cell, move):
        down, right = OFFSETS[Move(move)]
        target = (cell[0] + down, cell[1] + right)
        return cell if self.mark(target) == SHELF else target

    def observe(self):
        state = np.zeros(self.n_states, dtype=np.float32)
        state[self.cells.index(self.position)] = 1.0
        return state

    def reset(self, start=None):
        self.position = start or self.random.choice(self.starts)
        self.moves = 0
        return self.observe()

    def step(self, move):
        """Returns the state, the reward, whether it has docked, and whether time is up."""
        before = self.position
        self.position = self.neighbour(before, move)
        self.moves += 1
        reward = self.rewards["move"]
        if self.position == before:
            reward += self.rewards["bump"]
        if self.mark(self.position) == SPILL:
            reward += self.rewards["spill"]
        docked = self.mark(self.position) == DOCK
        if docked:
            reward += self.rewards["dock"]
        return self.observe(), reward, docked, self.moves >= self.max_moves

    def render(self):
        picture = [list(row) for row in self.plan]
        picture[self.position[0]][self.position[1]] = "R"
        return "\n".join("".join(row) for row in picture)

    def shortest_route(self, start):
        queue, seen = collections.deque([(start, 0)]), {start}
        while queue:
            cell, distance = queue.popleft()
            if self.mark(cell) == DOCK:
                return distance
            for move in Move:
                target = self.neighbour(cell, move)
                if target not in seen:
                    seen.add(target)
                    queue.append((target, distance + 1))
        return None


class ReplayBuffer:
    def __init__(self, capacity, seed=0):
        self.items = collections.deque(maxlen=capacity)
        self.random = random.Random(seed)

    def __len__(self):
        return len(self.items)

    def push(self, *fields):
        self.items.append(Transition(*fields))

    def sample(self, size):
        columns = zip(*self.random.sample(list(self.items), size))
        return Transition(*(np.array(column, dtype=np.float32) for column in columns))
