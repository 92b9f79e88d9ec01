"""Showing a model's names to people. Names are untrusted, so none reaches a terminal raw."""

from collections.abc import Iterable

_MOST_LISTED = 8


def printable(text: str) -> str:
    """`text` with control characters and undecodable bytes written as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def quoted(name: str) -> str:
    return f"'{printable(name)}'"


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices` and lists them when they are few; may be empty."""
    import difflib

    names = sorted(choices)
    nearest = difflib.get_close_matches(name, names, n=1, cutoff=0.5)
    nearest = nearest or [choice for choice in names if name and name.lower() in choice.lower()][:1]
    sentences = [f" Did you mean {quoted(choice)}?" for choice in nearest]
    if 0 < len(names) <= _MOST_LISTED and names != nearest:
        sentences.append(f" The choices are {', '.join(map(quoted, names))}.")
    return "".join(sentences)
