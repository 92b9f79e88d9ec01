"""The Philox4x32-10 generator (Salmon and others, 2011), seeded and advanced as TensorFlow's kernels do."""

import os
import threading
from dataclasses import dataclass

import numpy as np

_ROUNDS = 10
_MULTIPLIERS = np.uint64(0xD2511F53), np.uint64(0xCD9E8D57)
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
_WORD = 2**32 - 1
_DOUBLE_WORD = 2**64 - 1
_CHUNK = 1 << 14  # blocks at a time; the rounds then work in the cache

# What a call sets aside for each of its outputs, however few blocks it uses.
BLOCKS_PER_OUTPUT = 256


@dataclass(frozen=True)
class Generator:
    """A place in a stream of blocks, each of four 32-bit words."""

    key: int  # 64 bits
    counter: int  # 128 bits

    def blocks(self, offsets: np.ndarray) -> np.ndarray:
        """The blocks at these distances from here, as uint32[len(offsets), 4]."""
        result = np.empty((len(offsets), 4), np.uint32)
        for start in range(0, len(offsets), _CHUNK):
            words = self._encrypt(offsets[start : start + _CHUNK].astype(np.uint64))
            np.stack(words, axis=1, out=result[start : start + _CHUNK], casting="unsafe")
        return result

    def words(self, count: int) -> np.ndarray:
        """The next `count` words, or up to three more to fill a block."""
        return self.blocks(np.arange(-(-count // 4))).reshape(-1)

    def _encrypt(self, offsets: np.ndarray) -> list[np.ndarray]:
        low = offsets + np.uint64(self.counter & _DOUBLE_WORD)
        high = (low < offsets) + np.uint64(self.counter >> 64 & _DOUBLE_WORD)
        words = [low & _WORD, low >> 32, high & _WORD, high >> 32]
        keys = [self.key & _WORD, self.key >> 32]
        for _ in range(_ROUNDS):
            left, right = words[0] * _MULTIPLIERS[0], words[2] * _MULTIPLIERS[1]
            words = [right >> 32 ^ words[1] ^ keys[0], right & _WORD, left >> 32 ^ words[3] ^ keys[1], left & _WORD]
            keys = [key + step & _WORD for key, step in zip(keys, _KEY_STEPS)]
        return words


class Stream:
    """The state of one random node. Two seeds of zero ask for unpredictable ones."""

    def __init__(self, seed: int, seed2: int) -> None:
        if seed == seed2 == 0:
            seed, seed2 = (int.from_bytes(os.urandom(8)) for _ in range(2))
        self._next = Generator(seed & _DOUBLE_WORD, (seed2 & _DOUBLE_WORD) << 64)
        self._lock = threading.Lock()

    def reserve(self, outputs: int) -> Generator:
        """The start of a stretch that no other call gets."""
        with self._lock:
            start = self._next
            self._next = Generator(start.key, start.counter + outputs * BLOCKS_PER_OUTPUT)
        return start
