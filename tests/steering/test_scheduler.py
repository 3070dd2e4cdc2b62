"""The scheduler on made-up tasks: each pass carries all that is waited for, and nothing else."""

import gc

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from frh_generate.steering.scheduler import Need, Scheduler, read, run, together

from .made_up import MadeUp


def counting(prompts):
    """A model whose one logit is the sum of its text."""
    return MadeUp(lambda ids: torch.tensor([float(sum(ids))]), prompts)


def write(lanes, lane, count):
    """Each token is the last logit, so it needs a pass of its own."""
    for _ in range(count):
        yield from read([lane])
        lane.feed([int(lanes.logits([lane]))])
    return lane.tokens[-1]


@given(st.lists(st.lists(st.lists(st.integers(1, 5), min_size=1, max_size=3), max_size=3), min_size=1, max_size=4))
def test_tasks_take_as_many_passes_as_the_longest_alone_however_they_fork(plans):
    """A plan has stages, and a stage has forks, each of some length."""
    lanes = counting([[1]] * len(plans))

    def follow(root, plan):
        ends = []
        for stage in plan:
            ends += yield from together(write(lanes, root.fork(), count) for count in stage)
        return ends

    ends = run(together(map(follow, lanes.roots, plans)), lanes)
    assert ends == [[2 ** (count - 1) for stage in plan for count in stage] for plan in plans]
    assert lanes.passes == max(sum(map(max, plan)) for plan in plans)


def test_a_task_joins_at_the_next_pass_and_what_is_known_takes_none():
    lanes = counting([[1], [3]])
    scheduler, (early, late) = Scheduler(lanes), lanes.roots
    scheduler.add(write(lanes, early, 9))
    for _ in range(3):
        scheduler.step()
    scheduler.add(write(lanes, late, 2))
    scheduler.run_until(lambda: len(late) == 3)
    assert (lanes.passes, len(early), late.tokens) == (5, 6, [3, 3, 6])
    run(read([early.follow([1, 2])]), lanes)
    assert lanes.passes == 5


def test_needs_of_one_kind_are_answered_together_and_each_gets_its_own():
    lanes, batches = counting([[1], [2], [3]]), []

    def doubled(questions):
        batches.append(questions)
        yield from ()
        return [2 * question for question in questions]

    def ask(lane, question):
        need = Need([lane], doubled, question, batch=question % 2)
        while not need.is_done:
            yield [need]
        return need.result

    assert run(together(map(ask, lanes.roots, [1, 2, 3])), lanes) == [2, 4, 6]
    assert sorted(batches) == [[1, 3], [2]] and lanes.passes == 1


def test_a_finished_tasks_lanes_are_freed_without_a_collection():
    lanes = counting([[1]])
    gc.disable()
    try:
        run(together(write(lanes, lanes.roots[0].fork(), count) for count in (1, 4)), lanes)
        assert list(lanes.live) == lanes.roots
    finally:
        gc.enable()


def test_a_need_whose_answer_failed_is_answered_if_the_caller_goes_on():
    lanes, errors = counting([[1]]), [MemoryError()]
    scheduler = Scheduler(lanes)

    def answer(questions):
        yield from ()
        if errors:
            raise errors.pop()
        return questions

    def task():
        while not need.is_done:
            yield [need]

    need = Need(lanes.roots, answer, "asked")
    scheduler.add(task())
    with pytest.raises(MemoryError):
        scheduler.step()
    scheduler.step()
    assert need.result == "asked"
