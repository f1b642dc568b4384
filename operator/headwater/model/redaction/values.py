"""Recognises data values that identify somebody, such as an email address, in names and paths."""

import re

# A name such as logo@2x.png or events@v2.json ends in a file's type, and is no address.
_FILE_TYPE = r"(?:csv|tsv|jsonl?|ndjson|parquet|parq|avro|orc|txt|xml|xlsx?|pdf|png|jpe?g|gif|svg|gz|gzip|zip|log)\b"
# Nor is rev@prod.daily. These are the countries' domains, and the others that mail commonly goes to.
_TOP_LEVEL = r"""(?:[a-z]{2}|[^\W\x00-\x7f]{2,24}|com|org|net|edu|gov|mil|int|info|biz|name|pro|mobi|aero|coop|asia|cat
    |app|dev|xyz|top|online|site|website|shop|store|tech|cloud|club|blog|live|life|email|space|world|one|art|law|bank
    |agency|academy|capital|care|company|consulting|design|digital|finance|global|group|health|media|network|services
    |social|software|solutions|studio|systems|team|ventures|works|berlin|london|nyc|paris|swiss|tokyo
    |example|test|invalid|local|internal|corp|lan)(?![^\W\d_])"""
_OCTET, _HEX = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)", "[0-9a-f]{1,4}"
_PERSONAL = re.compile(
    rf"""(?P<email> (?<![\w.%+-]) (?<!://) [\w.%+-]{{1,128}}? (?:'[\w.%+-]{{1,64}}?)? (?:@|%40|%2540)
                    (?: [^\W_](?:[^\W_]|-){{0,62}}+ \.(?!(?i:{_FILE_TYPE})) ){{1,8}} (?i:{_TOP_LEVEL}) )
    | (?<![A-Za-z\d]) (?:
        (?P<iban> [A-Z]{{2}}\d\d (?:[ ][A-Z\d]{{4}}){{2,7}} (?:[ ]\d{{1,3}})?
                | (?![0-9a-f]{{16}}|[0-9A-F]{{32}})  # A hash.
                  (?:[A-Z]{{2}}\d\d[A-Z\d]{{4}}|[a-z]{{2}}\d\d[a-z\d]{{4}}) \d{{6}}[A-Za-z\d]{{1,20}} )
      | (?P<phone> (?:\+|%2[Bb])[1-9](?:[ ().-]{{0,2}}\d){{7,14}} | \(?[2-9]\d\d\)?[ .-]\d{{3}}[ .-]\d{{4}} )
      | (?P<id> (?<!\d-)\d{{3}}-\d\d-\d{{4}}(?!-\d) )
      | (?P<ip> (?<!\d\.) (?<!://) (?!\d(?:\.\d\d?){{3}}(?!\d))  # Not a server, and not a version.
                {_OCTET}(?:\.{_OCTET}){{3}} (?![.:]\d)
              | [2f][0-9a-f]{{3}} (?: (?::{_HEX}){{7}} | (?::{_HEX}){{1,5}}:(?::{_HEX}){{1,5}} ) )
    ) (?![A-Za-z\d])""",
    re.VERBOSE,
)
_PERSON = "user|customer|patient|member|person|employee"
_PARTITION = re.compile(
    rf"""(?<![^/]) ( (?:{_PERSON})(?:_?(?:id|name|number))? | account_?(?:id|number)
                   | (?:first|last|full|sur)_?name | name(?==(?-i:[A-Z][a-z]|[^/]{{1,64}}(?:[ ]|%20)))
                   | dob | birth_?(?:date|day) | date_?of_?birth | phone(?:_?number)? | ssn ) =[^/]+""",
    re.IGNORECASE | re.VERBOSE,
)
_NUMBERED = re.compile(
    rf"""(?<![a-z]) ((?:{_PERSON}|account|order)s?(?:[_-]?id)?[/=_-]?)
    (?!(?:19|20)\d\d(?:[01]\d(?:[0-3]\d\d{{0,6}})?)?(?!\d)) \d{{4,}}+ (?![a-z])  # A number that is no date.""",
    re.IGNORECASE | re.VERBOSE,
)
_TURN = re.compile(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)|[a-z](?=[A-Z])")
_SHORTEST_ID = 12
_TURNS_IN_AN_ID = 0.26
"""For each character. A random one has about 0.4."""
_SIGN = re.compile(r"@|%40|%2540|\d\d")


def without_personal_values(name: str) -> str:
    """Puts placeholders for email and IP addresses, IBANs, phone and social security numbers, and people's folders.

    >>> without_personal_values("exports/ann@example.com/DE02120300000000202051.csv")
    'exports/{email}/{iban}.csv'
    """
    name = _PARTITION.sub(r"\1={\1}", name) if "=" in name else name
    return _PERSONAL.sub(lambda found: f"{{{found.lastgroup}}}", name) if _SIGN.search(name) else name


def path_without_personal_values(path: str) -> str:
    """Also puts one for somebody's number. In a table's name that must stay, or it would not meet its table.

    >>> path_without_personal_values("users/48213777/2024/customer-48213888.csv")
    'users/{N}/2024/customer-{N}.csv'
    """
    return _NUMBERED.sub(r"\1{N}", without_personal_values(path))


def is_random(word: str) -> bool:
    """Whether letters and digits alternate as in a generated id, and not as in a name.

    >>> is_random("9s6XKzkNRiz8i3"), is_random("Q1Sales2024Report")
    (True, False)
    """
    return len(word) >= _SHORTEST_ID and len(_TURN.findall(word)) >= _TURNS_IN_AN_ID * len(word) and not word.isalpha()
