"""Names as part of a sentence."""


def listed(names: list[str]) -> str:
    """As in "a, b and c". A long list is cut short."""
    shown = names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
