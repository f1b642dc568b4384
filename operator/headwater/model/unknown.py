"""The message for a name that is not known."""

import difflib


def unknown(what: str, written: str, known: list[str]) -> str:
    near = difflib.get_close_matches(written.lower(), [name.lower() for name in known], n=1)
    meant = next((name for name in known if name.lower() in near), None)
    return f"unknown {what}; " + (f"did you mean {meant}?" if meant else f"use one of {', '.join(known)}")
