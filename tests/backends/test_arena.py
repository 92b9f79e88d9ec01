import itertools

from graphweld.backends.llvm.arena import Lifetime, plan_arena
from graphweld.backends.llvm.target import CACHE_LINE
from graphweld.core.dim import Symbol, evaluate
from tests.core.trees import seeded

N, K = Symbol("n"), Symbol("k", low=0)
n, k = N.dim, K.dim
SYMBOLIC_SIZES = [4 * n, 4 * n, 64 * n, 4 * n * k, k, 256 * (n // 2), 4 * n - 4]


@seeded(300)
def test_live_buffers_never_overlap(rng):
    symbolic_share = rng.choice([0, 0.3, 0.9])
    buffers = [
        Lifetime(
            rng.choice(SYMBOLIC_SIZES if rng.random() < symbolic_share else [0, 1, 64, 65, 128, rng.randrange(1000)]),
            first,
            first + rng.choice([0, 1, 1, 2, rng.randrange(12)]),
        )
        for first in sorted(rng.choices(range(15), k=rng.randrange(30)))
    ]
    offsets, total = plan_arena(buffers)
    sizes = {N: rng.randint(1, 40), K: rng.randint(0, 3)}
    starts = [evaluate(offset, sizes) for offset in offsets]
    spans = [range(start, start + evaluate(buffer.size, sizes)) for start, buffer in zip(starts, buffers, strict=True)]
    assert all(0 <= span.start <= span.stop <= evaluate(total, sizes) for span in spans)
    assert all(start % CACHE_LINE == 0 for start in starts)
    for (earlier, a), (later, b) in itertools.combinations(zip(buffers, spans), 2):
        if later.first <= earlier.last:
            assert max(a.start, b.start) >= min(a.stop, b.stop), (buffers, offsets, sizes)


def test_a_chain_needs_room_for_two_buffers():
    for size in (4 * CACHE_LINE, n * CACHE_LINE):
        _, total = plan_arena([Lifetime(size, step, step + 1) for step in range(10)])
        assert total == 2 * size


def test_neighbouring_gaps_join():
    small = [Lifetime(CACHE_LINE, 0, last) for last in (0, 1, 0, 2)]
    offsets, total = plan_arena([*small, Lifetime(3 * CACHE_LINE, 2, 2)])
    assert (offsets[-1], total) == (0, 4 * CACHE_LINE)
