"""A chunked request takes one slot of the request pool, so a waiter gets the slot that is free."""

from cpu_scheduler import set_disaggregation_mode
from engine import Engine
from sglang.srt.disaggregation.utils import DisaggregationMode


def before_last_chunk(waiters, **limits):
    """Of 4 slots, two run and one holds a 160-token prompt that has had two chunks of 64."""
    engine = Engine(slots=4, chunk_size=64, **limits)
    engine.submit("first", 8)
    engine.submit("second", 8)
    engine.step()
    engine.submit("long", 160)
    for name in waiters:
        engine.submit(name, 8)
    for _ in range(2):
        batch = engine.step()
        assert (names(batch), batch.extend_lens) == (["long"], [64])
    return engine


def names(batch):
    return [req.rid for req in batch.reqs]


def test_waiter_is_admitted_within_a_pass_of_the_last_chunk():
    engine = before_last_chunk(["waiter"])

    engine.step()
    engine.step()

    assert engine.waiting == []


def test_waiter_shares_the_pass_of_the_last_chunk():
    # Clearing batch_is_full on each pass leaves the count wrong, and admits it a pass late.
    batch = before_last_chunk(["waiter"]).step()

    assert (names(batch), batch.extend_lens) == (["long", "waiter"], [32, 8])


def test_second_waiter_stays_queued():
    engine = before_last_chunk(["waiter", "one too many"])

    for _ in range(3):
        batch = engine.step()

    assert names(batch) == ["first", "second", "long", "waiter"]
    assert engine.waiting == ["one too many"]
    assert engine.free_slots == 0


def test_chunked_request_still_counts_against_the_batch_limit():
    engine = before_last_chunk(["waiter"], batch_limit=3)

    for _ in range(3):
        batch = engine.step()

    assert names(batch) == ["first", "second", "long"]
    assert engine.free_slots == 1


def test_disaggregated_prefill_counts_the_same():
    engine = before_last_chunk(["waiter", "one too many"])
    # Set this late, since queueing in this mode needs a decode server to talk to.
    set_disaggregation_mode(engine.scheduler, DisaggregationMode.PREFILL)

    assert names(engine.step()) == ["long", "waiter"]
