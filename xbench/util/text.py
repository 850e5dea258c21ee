"""Makes users' text safe to print. Every command imports this at start-up, so it imports nothing."""

_HARMLESS = "\u00a0\u202f\u3000\u200c\u200d"  # spaces and joiners that ordinary writing needs


def printable(text: str) -> str:
    """Escape control characters and line breaks, so that a name cannot move the cursor or end a table row."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() or each in _HARMLESS else repr(each)[1:-1] for each in text)
