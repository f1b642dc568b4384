"""Tells the name of a field from a value, where a file does not say which of the two it has."""

import re

from headwater.model.redaction.credentials import redact
from headwater.model.redaction.values import is_random, without_personal_values

_VALUE = re.compile(
    r"""[-+$€£#]?\d[\d\s.,:/+TZ%-]*                        # A number, a time or an IP address.
    | (?:[^\W\d]{1,16}[-_:#|]?){0,2}(?!(?:19|20)\d\d$)\d{4,}[\d-]*  # An id with a prefix, but not sales_2024.
    | (?i:user|customer|member|patient|employee|account|order)[-_:#|]?\d+
    | .*(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]{0,15}\d)[0-9a-f]{16}).*
    | \w{2,16}://.* | .*\w@[\w-]+\.\w.*""",
    re.VERBOSE | re.DOTALL,
)
_FULL_NAME = re.compile(r"[^\W\d_][\w'.-]*(?:,? [^\W\d_][\w'.-]*){1,3}")
_LONGEST_NAME = 256
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_COMMON_WORDS = frozenset(
    """
    account action active address age amount at attribute author balance bank bic billing birth birthday body born
    brand buyer by campaign card category channel city class client code color colour column comment company contact
    content cost count country county created currency customer data date datetime day definition deleted department
    desc description destination detail device dob domain due duration e email employee end entity error event family
    field file first firstname flag format from full fullname gender given group home host hour iban id identifier
    image index info invoice ip is iso item job key kind label lang language last lastname lat latitude length level
    line link locale location login lon longitude mail manager member message meta metadata method middle mobile model
    month name nickname no note num number of office order org organisation organization origin owner parent password
    path payload payment person phone place plan position postal postcode price priority product profile project
    province qty quantity question answer rank rate rating reason recipient ref reference region request response
    result role salary score segment sender service session setting sex shipping size sku source ssn start state status
    store street subject summary supplier surname tag target team tel telephone term text time timestamp title to token
    total type unit updated uri url user username uuid val value vendor version website week weight year zip zipcode
    adresse betrag datum kunde land nachname ort plz stadt strasse straße telefon vorname
    courriel nom pays prenom prénom téléphone ville apellido ciudad correo dirección fecha nombre país teléfono
    """.split()  # noqa: SIM905
)


def is_a_value(text: str) -> bool:
    """Whether nobody would name a field so.

    >>> [is_a_value(text) for text in ("ann@example.com", "u-10293", "2024-04-06", "address2", "sha256")]
    [True, True, True, False, False]
    """
    text = text[:_LONGEST_NAME].strip()
    if text.replace("_", "").isalpha() and len(text) < 20:
        return False
    is_id = bool(_VALUE.fullmatch(text)) or any(map(is_random, re.split(r"[\W_]", text)))
    return is_id or without_personal_values(text) != text or redact(text) != text


def is_a_common_name(text: str) -> bool:
    """Whether it is made of the words that fields are usually named with.

    >>> [is_a_common_name(text) for text in ("E-Mail", "Full Name", "warehouse_id", "Ann Price")]
    [True, True, True, False]
    """
    words = [word.lower() for word in _WORD.findall(text[:_LONGEST_NAME])]
    known = [word in _COMMON_WORDS or word.removesuffix("s") in _COMMON_WORDS for word in words]
    # In an identifier, the last word says what it holds. A person or a street may end in such a word too.
    is_identifier = text.isidentifier() and ("_" in text or text[0].islower() or words[-1:] == ["id"])
    return bool(known) and (all(known) or (is_identifier and known[-1])) and not is_a_value(text)


def may_be_a_person(text: str, *, in_any_case: bool = False) -> bool:
    """Whether it reads like Ann Lee, and not like Home Team."""
    words = text.split()
    if not _FULL_NAME.fullmatch(text) or is_a_common_name(words[-1]):
        return False
    return text.istitle() or (in_any_case and not any(map(is_a_common_name, words)))
