"""Where the corpus of real models is. It is other people's work, so it lives outside the repository."""

from pathlib import Path

import pytest

CORPUS = Path(__file__).resolve().parents[2] / "shared" / "corpus"

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason=f"the corpus of real models is not at {CORPUS}")
