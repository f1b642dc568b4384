"""A snapshot maps each public name to its traits, one to a line. This says which changes to it break a program."""

import json
import re
from pathlib import Path

RELEASES = Path(__file__).parent / "releases"

_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
BOUNDS = (*_LOWER_BOUNDS, *_UPPER_BOUNDS)


def releases():
    return sorted(folder.name for folder in RELEASES.iterdir() if folder.is_dir())


def write(path, snapshot):
    lines = (f"{name} {json.dumps(traits, sort_keys=True)}".removesuffix(" {}") for name, traits in snapshot.items())
    path.write_text("".join(f"{line}\n" for line in lines))


def read(path):
    parted = (line.partition(' {"') for line in path.read_text().splitlines() if not line.startswith("#"))
    return {name: json.loads(brace + traits) if brace else {} for name, brace, traits in parted}


def traits(**stated):
    """Leaves out what says nothing, so that None, () and [] are the same default."""
    plain = json.loads(json.dumps(stated, default=str))
    return {name: value for name, value in plain.items() if value is not False and value not in (None, "", [], {})}


def breaks(released, today):
    """One line for each promise that is no longer kept. Additions and loosening are none."""
    found = [f"{name}: is gone" for name in released if name not in today]
    for name, now in today.items():
        if name in released:
            was = released[name]
            found += (
                f"{name}: {trait} was {json.dumps(was.get(trait))}, and is {json.dumps(now.get(trait))}"
                for trait in sorted(was.keys() | now.keys())
                if not _is_kept(trait, was, now)
            )
        elif now.get("required") and re.sub(r"[ .][^ .]*$", "", name) in released:
            found.append(f"{name}: is new, and required")
    return found


def _is_kept(trait, was, now):
    old, new = was.get(trait), now.get(trait)
    if old == new:
        return True
    match trait:
        case "required" | "positionalOnly":
            return not new
        case "default":
            return bool(was.get("required") or was.get("unstatedDefault"))
        case "accepts":
            return not new or (bool(old) and set(old) <= {*new, *(["integer"] if "number" in new else [])})
        case "returns":
            return not old or (bool(new) and set(new) <= set(old))
        case "choices":
            old = old or was.get("valuesInUse")
            return not new or (bool(old) and all(choice in new for choice in old))
        case "pattern":
            return not new or ("choices" in was and all(re.search(new, choice) for choice in was["choices"]))
        case "values":
            return not old or not new or all(value in new for value in old)
        case "rules":
            return all(any(f"{rule} || ".startswith(f"{one} || ") for one in old or ()) for rule in new or ())
        case "aliases" | "variables" | "bases" | "fields":
            return set(old or ()) <= set(new or ())
        case "always" | "repeats" | "position" | "open":
            return old is None
        case "unstatedDefault" | "valuesInUse":
            return True
    if trait in BOUNDS:
        if new is not None and old is None and "choices" in was:
            return all(_is_within(trait, len(choice), new) for choice in was["choices"])
        return new is None or (old is not None and _is_within(trait, old, new))
    return False


def _is_within(bound, value, limit):
    return value >= limit if bound in _LOWER_BOUNDS else value <= limit
