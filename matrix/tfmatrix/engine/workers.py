"""The threads that build environments and make attempts, and how many there are of each."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tfmatrix.engine.environments import BUILDERS
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.runtime import headroom

FOR_A_CELL = headroom.Amounts(memory=2 * 2**30, files=40, processes=128)
MOST_LOCAL_JOBS = 8
MOST_SLURM_JOBS = 50


def count_jobs(plan: Plan) -> int:
    """How many attempts run at once, besides those that have a card of this host."""
    if plan.matrix.options.jobs:
        return plan.matrix.options.jobs
    if plan.matrix.submit:
        return MOST_SLURM_JOBS
    fitting = headroom.free().how_many_fit(FOR_A_CELL)
    return max(1, min(plan.host.cores, fitting, MOST_LOCAL_JOBS))


class Workers:
    """Each model of card has its own threads, one for each card, so that cells that wait for it hold up no others."""

    def __init__(self, plan: Plan) -> None:
        jobs = count_jobs(plan)
        cards: Counter[str] = Counter()
        if not plan.matrix.submit:
            cards.update(card.model for card in plan.host.cards)

        builders = 1
        if jobs > 1:
            builders = BUILDERS + 1  # The extra one locks an environment ahead of its turn to build.

        self.builders = ThreadPoolExecutor(builders)
        self._general = ThreadPoolExecutor(jobs)
        self._by_model = {model: ThreadPoolExecutor(count) for model, count in cards.items()}
        self.most_environments = jobs + cards.total() + BUILDERS
        """This many keep every thread busy. More are not held at once, since each takes disk."""

    def for_cell(self, cell: Cell) -> ThreadPoolExecutor:
        return self._by_model.get(cell.axes.get("gpu", ""), self._general)

    def cancel_waiting_work(self) -> None:
        for pool in (self.builders, self._general, *self._by_model.values()):
            pool.shutdown(wait=False, cancel_futures=True)
