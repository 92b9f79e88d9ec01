import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from graphweld.runtime.locks import Claim, VariableLocks
from tests.models import named, tf
from tests.state.graphs import add, after, assign, handle, read

THREADS, CALLS = 4, 150
PATIENCE = 60  # seconds, after which a thread counts as stuck


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def counters():
    """`up` and `down` move together, in plans that name them in either order and with a host node in between."""
    up, down = handle("up", [64]), handle("down", [64])
    one = tf.ones(64)
    with after(assign(up, read(up) + one), assign(down, read(down) - one)):
        named("ticket", read(up)[0])
    with after(add(down, -one)):
        tf.group(assign(up, read(up) + tf.unique(one)[0]), name="by_host")
    named("balance", read(up) + read(down))


@pytest.mark.parametrize("jit", ["off", "auto", "always"])
def test_concurrent_calls_lose_no_update_and_see_no_half_step(frozen, jit):
    model = frozen(counters).load(jit)
    model.variables["up"] = model.variables["down"] = np.zeros(64)

    def work(thread):
        tickets = []
        for _ in range(CALLS):
            tickets += model.run(["ticket:0"])
            if thread == 0:
                model.run([], targets=["by_host"])
            elif thread == 1:
                assert not model.run(["balance:0"])[0].any()
                assert not sum(model._executor.state.snapshot().values()).any()
        return [float(ticket) for ticket in tickets]

    with ThreadPoolExecutor(THREADS) as pool:
        tickets = [ticket for found in pool.map(work, range(THREADS)) for ticket in found]
    assert len(set(tickets)) == THREADS * CALLS
    np.testing.assert_array_equal(model.variables["up"], np.full(64, (THREADS + 1) * CALLS))


def test_readers_share_and_a_writer_waits_only_for_its_own_variables():
    locks, entered = VariableLocks(), []

    def enter(name, claim):
        def run():
            with locks.holding(claim):
                entered.append(name)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    with locks.holding(Claim(used=0b011, written=0b001)):
        enter("reader", Claim(used=0b010)).join(PATIENCE)
        writer = enter("writer", Claim(used=0b010, written=0b010))
        enter("stranger", Claim(used=0b100, written=0b100)).join(PATIENCE)
        # As a signal handler would, which saves a checkpoint in the middle of a call.
        with locks.holding(Claim(used=0b111)):
            assert entered == ["reader", "stranger"]
    writer.join(PATIENCE)
    assert entered[-1] == "writer"
