"""Teach a picking robot the way back to its dock."""

import logging
import os
import tempfile
from types import SimpleNamespace

import numpy as np
from agent import Agent, LinearSchedule, seed_everything
from warehouse import FLOOR, Move, ReplayBuffer, Warehouse, load_site

CONFIG = SimpleNamespace(
    site=os.environ.get("SITE", "annex"),
    episodes=int(os.environ.get("EPISODES", "60")),
    hidden=32,
    learning_rate=5e-3,
    discount=0.95,
    tau=0.1,
    batch_size=32,
    capacity=2000,
    warm_up=100,
    explore_steps=600,
    report_every=15,
    seed=9,
)
ARROWS = "^>v<"

log = logging.getLogger("dock")


class Runner:
    def __init__(self, env, agent, config):
        self.env = env
        self.agent = agent
        self.config = config
        self.memory = ReplayBuffer(config.capacity, config.seed)
        self.epsilon = LinearSchedule(1.0, 0.05, config.explore_steps)
        self.steps = 0
        self.returns = []

    def episode(self):
        state, total, over = self.env.reset(), 0.0, False
        while not over:
            action = self.agent.act(state, self.epsilon(self.steps))
            next_state, reward, docked, out_of_time = self.env.step(action)
            self.memory.push(state, action, reward, next_state, docked)
            if len(self.memory) >= self.config.warm_up:
                self.agent.learn(self.memory.sample(self.config.batch_size))
            state, over = next_state, docked or out_of_time
            total += reward
            self.steps += 1
        self.returns.append(total)

    def run(self, folder):
        every = self.config.report_every
        for number in range(1, self.config.episodes + 1):
            self.episode()
            if number % every == 0:
                recent = np.mean(self.returns[-every:])
                log.info("episode %d: return %.2f, epsilon %.2f", number, recent, self.epsilon(self.steps))
                self.agent.save(os.path.join(folder, "episode-%d" % number))


def drive(env, agent, start):
    """The number of moves to the dock, or None if the robot never gets there."""
    state = env.reset(start)
    while True:
        state, _, docked, out_of_time = env.step(agent.act(state))
        if docked:
            return env.moves
        if out_of_time:
            return None


def evaluate(env, agent):
    detours = []
    for start in env.starts:
        moves = drive(env, agent, start)
        if moves is not None:
            detours.append(moves - env.shortest_route(start))
    log.info("docked from %d of %d places", len(detours), len(env.starts))
    if detours:
        log.info("the mean detour is %.2f moves", np.mean(detours))


def draw_policy(env, agent):
    picture = [list(row) for row in env.plan]
    for row, column in env.cells:
        if picture[row][column] == FLOOR:
            picture[row][column] = ARROWS[agent.act(env.reset((row, column)))]
    return "\n".join("".join(row) for row in picture)


def moving_average(values, width):
    return np.convolve(values, np.ones(width) / width, mode="valid")


def main(config):
    logging.basicConfig(level=logging.INFO, format="%(name)s: %(message)s")
    seed_everything(config.seed)
    plan, rewards = load_site(config.site)
    env = Warehouse(plan, rewards, seed=config.seed)
    agent = Agent(env.n_states, len(Move), config)
    log.info("%s has %d reachable cells", config.site, env.n_states)

    with tempfile.TemporaryDirectory() as folder:
        Runner(env, agent, config).run(folder)
    evaluate(env, agent)
    print(draw_policy(env, agent))


if __name__ == "__main__":
    main(CONFIG)
