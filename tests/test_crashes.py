"""A short run of the loop behind scripts/crash."""

from crash.loop import VICTIMS, Loop


def test_no_kill_loses_a_row(work):
    loop = Loop(work, seed=1)
    loop.run(
        2 * len(VICTIMS) - 2
    )  # the last two victims, whose branches take long to set up, get one kill each
    print(loop.report())
