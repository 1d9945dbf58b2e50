"""What rides along in a name or an address: C/O, ATTN, DBA, trustee and S/O parts."""

from stream_dq.standardize.tokens import Token, words_of

ASIDE_PARTS = ("care_of", "attention", "dba", "trustee")
_PARTS = dict(zip(("C / O", "ATTN", "DBA", "TRUSTEE"), ASIDE_PARTS, strict=True))
_PARTS |= dict.fromkeys(["S / O", "D / O", "W / O", "H / O"], "relative")


def pull_asides(tokens: list[Token]) -> tuple[list[Token], dict[str, str]]:
    """The tokens before the first marker (class C), and the words after each marker.

    With nothing before it, as in "c/o Ann Vole", the first aside is the value too.
    """
    main: list[Token] = []
    asides: dict[str, list[Token]] = {}
    current = main
    for token in tokens:
        if token.kind == "C" and token.standard in _PARTS:
            current = asides.setdefault(_PARTS[token.standard], [])
        else:
            current.append(token)
    parts = {part: words_of(_trim(found)).replace(" ,", "") for part, found in asides.items()}
    if parts.get("trustee") == "":
        parts["trustee"] = "TRUSTEE"
    return next(filter(None, map(_trim, [main, *asides.values()])), tokens), parts


def _trim(tokens: list[Token]) -> list[Token]:
    words = [place for place, token in enumerate(tokens) if token.kind not in ",&#/"]
    return tokens[words[0] : words[-1] + 1] if words else []
