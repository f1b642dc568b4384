"""Recognises data values that identify somebody, such as an email address, in names and paths."""

import re

# A name such as logo@2x.png or events@v2.json ends in a file's type, and is no address.
_FILE_TYPE = r"(?:csv|tsv|jsonl?|ndjson|parquet|parq|avro|orc|txt|xml|xlsx?|pdf|png|jpe?g|gif|svg|gz|gzip|zip|log)\b"
_PERSONAL = re.compile(
    rf"""(?P<email> (?<![\w.%+-]) (?<!://) [\w.%+-]{{1,128}}? (?:'[\w.%+-]{{1,64}}?)? (?:@|%40|%2540)
                    (?: [^\W_](?:[^\W_]|-){{0,62}}+ \.(?!(?i:{_FILE_TYPE})) ){{1,8}} [^\W\d_]{{2,24}} )
    | (?<![A-Za-z\d]) (?:
        (?P<iban> [A-Z]{{2}}\d\d (?:[ ][A-Z\d]{{4}}){{2,7}} (?:[ ]\d{{1,3}})?
                | (?![0-9a-f]{{16}}|[0-9A-F]{{32}})  # A hash.
                  (?:[A-Z]{{2}}\d\d[A-Z\d]{{4}}|[a-z]{{2}}\d\d[a-z\d]{{4}}) \d{{6}}[A-Za-z\d]{{1,20}} )
      | (?P<phone> (?:\+|%2[Bb])[1-9](?:[ ().-]{{0,2}}\d){{7,14}} | \(?\d{{3}}\)?[ .-]\d{{3}}[ .-]\d{{4}} )
      | (?P<id> (?<!\d-)\d{{3}}-\d\d-\d{{4}}(?!-\d) )
    ) (?![A-Za-z\d])""",
    re.VERBOSE,
)
_PARTITION = re.compile(
    r"(?<![^/])((?:user|customer|account|patient|member|person|employee)(?:_?(?:id|name|number))?|phone|ssn)=[^/]+",
    re.IGNORECASE,
)
_TURN = re.compile(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)|[a-z](?=[A-Z])")
_SHORTEST_ID = 12
_TURNS_IN_AN_ID = 0.26
"""For each character. A random one has about 0.4."""
_SIGN = re.compile(r"@|%40|%2540|\d\d")


def without_personal_values(name: str) -> str:
    """Puts placeholders for email addresses, IBANs, phone and social security numbers, and partitions by person.

    >>> without_personal_values("exports/ann@example.com/DE02120300000000202051.csv")
    'exports/{email}/{iban}.csv'
    """
    name = _PARTITION.sub(r"\1={\1}", name) if "=" in name else name
    return _PERSONAL.sub(lambda found: f"{{{found.lastgroup}}}", name) if _SIGN.search(name) else name


def is_random(word: str) -> bool:
    """Whether letters and digits alternate as in a generated id, and not as in a name.

    >>> is_random("9s6XKzkNRiz8i3"), is_random("Q1Sales2024Report")
    (True, False)
    """
    return len(word) >= _SHORTEST_ID and len(_TURN.findall(word)) >= _TURNS_IN_AN_ID * len(word) and not word.isalpha()
