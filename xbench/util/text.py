"""Users' text made safe to show. Every command imports this at start-up, so it imports nothing."""

_HARMLESS = "\u00a0\u202f\u3000\u200c\u200d"  # spaces and joiners that ordinary writing needs


def printable(text: str) -> str:
    """The text on one line, with control characters spelt out, so that a name cannot move a cursor or end a row."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() or each in _HARMLESS else repr(each)[1:-1] for each in text)
