"""Telling a URL from a path, and showing one without its secrets."""

import os
import re
from urllib.parse import unquote

_URL = re.compile(r"(?:[A-Za-z][\w+.-]+::)*[A-Za-z][\w+.-]+://")
_LOGIN = re.compile(r"(?<=://)(?:[^/@:\s]*:(?!:)[^@\s]+|[^/@\s]+)(?:@[^/@\s]*)*(?=@)")
"""A password may hold a slash or an @, as people paste it."""
_QUERY = re.compile(r"(://[^?\s]*\?)([^\s'\"]*=[^\s'\"]*)")
_SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_SHORTEST_SECRET = 8
"""Hiding a shorter one wherever it occurs would spoil ordinary words."""


def is_url(location: str) -> bool:
    return bool(_URL.match(location))


def has_login(url: str) -> bool:
    return bool(_LOGIN.search(url))


def redacted(text: str, url: str = "") -> str:
    """Without the logins and queries of URLs, the password of `url`, or the keys in the environment."""
    passwords = [login.partition(":")[2] for login in _LOGIN.findall(url)]
    text = _QUERY.sub(r"\1***", _LOGIN.sub("***", text))
    for secret in (*passwords, *map(unquote, passwords), *map(os.getenv, _SECRET_VARIABLES)):
        if secret and len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return text
