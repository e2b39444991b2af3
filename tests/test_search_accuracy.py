"""How often the search is right about a flaky failure. docs/development.md quotes what this prints."""

import random

from simulated_searches import failing_from, search

TRIALS = 500


def test_a_failure_in_30_percent_of_attempts_with_10_percent_of_versions_untestable():
    chance = random.Random(0)
    right = 0
    wrong = 0
    attempts = 0
    for _ in range(TRIALS):
        first_bad = chance.randrange(1, 100)
        untestable = {position for position in range(1, 99) if chance.random() < 0.1}
        searched = search(100, failing_from(first_bad, untestable, rate=0.3, chance=chance))
        attempts += len(searched.probes)
        answer = searched.answer
        if answer.outcome not in ("found", "range"):
            continue
        if answer.good < first_bad <= answer.bad and set(answer.untested) <= untestable:
            right += 1
        else:
            wrong += 1
    print(f"flaky: {right / TRIALS:.1%} right, {wrong / TRIALS:.1%} wrong, {attempts / TRIALS:.1f} attempts")
    assert right / TRIALS >= 0.96
    assert wrong / TRIALS < 0.03
    assert attempts / TRIALS <= 90
