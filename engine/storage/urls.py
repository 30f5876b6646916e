"""Telling a URL from a path, spelling one in one way, and showing one without its secrets."""

import os
import posixpath
import re
from urllib.parse import unquote

WRAPPERS = ("simplecache", "filecache", "blockcache", "cached", "asyncwrapper", "async_wrapper", "dir")
_URL = re.compile(r"(?:[A-Za-z][\w+.-]+::)*[A-Za-z][\w+.-]+://")
_WRAPPERS = re.compile(rf"(?:(?:{'|'.join(WRAPPERS)})(?:://)?::)*", re.I)
_SUBFOLDER = re.compile(r"dir://(.+?)::(.+)", re.I)
_LOCAL = re.compile(r"(?:file|local|asynclocal):(?://(?:localhost(?=/))?|(?=/))", re.I)
_SYNONYMS = {"s3a": "s3", "gcs": "gs", "az": "abfs", "abfss": "abfs", "ssh": "sftp", "dav": "webdav"}
_BUCKET_SCHEMES = ("s3", "gs", "abfs", "hf")
_VERBATIM_SCHEMES = ("http", "https", "root")
"""Their servers give every slash a meaning."""
_DEFAULT_PORTS = {"ftp": 21, "sftp": 22, "http": 80, "https": 443, "smb": 445}
_HUB_DEFAULTS = re.compile(r"^hf://(?:models/)?((?:datasets/|spaces/)?[^/]+/[^/@]+)(?:@main)?(?=/|$)")

_AZURE_ACCOUNT = r"(?i:(?<=az://)|(?<=abfs://)|(?<=abfss://))[\w$-]+@[\w.-]+(?![\w.-]*@)"
_PORT = r"[\w.-]+:\d{2,5}/"
_LOGIN = re.compile(
    rf"(?<=://)(?!{_AZURE_ACCOUNT}|{_PORT})(?:[^/@:\s]*:(?!:)[^@\s]+|[^/@\s]+)(?:@[^/@\s]*)*(?=@)"
)
"""A password may hold a slash or an @, as people paste it."""
_QUERY = re.compile(r"(://[^?\s]*\?)([^\s'\"]*=[^\s'\"]*)")
_SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_SHORTEST_SECRET = 8
"""Hiding a shorter one wherever it occurs would spoil ordinary words."""


def is_url(location: str) -> bool:
    return bool(_URL.match(location))


def unwrapped(location: str) -> str:
    """The place itself: a path if it is local, and without caches, which would hide what it is."""
    location = _WRAPPERS.sub("", location, count=1)
    if parts := _SUBFOLDER.fullmatch(location):
        return f"{unwrapped(parts[2])}/{parts[1]}"
    if scheme := _LOCAL.match(location):
        return os.path.expanduser(location[scheme.end() :])
    return location


def normalized(url: str) -> str:
    """With the usual name for its scheme, and its slashes and dots read as in a path."""
    if not is_url(url := unwrapped(url)):
        return url
    link, joint, archive = url.partition("::")
    scheme, _, rest = link.partition("://")
    scheme = _SYNONYMS.get(scheme.lower(), scheme.lower())
    if scheme in _VERBATIM_SCHEMES or joint:
        return f"{scheme}://{rest}{joint}{archive}"
    if scheme in _BUCKET_SCHEMES:
        rest = rest.lstrip("/")
    login = found[0] if (found := _LOGIN.match(url, url.index("://") + 3)) else ""
    host, slash, path = rest.removeprefix(login).partition("/")
    path = posixpath.normpath(slash + path.lstrip("/")) if slash else ""
    return _HUB_DEFAULTS.sub(r"hf://\1", f"{scheme}://{login}{host}{path}")


def canonical(url: str) -> str:
    """The same text for all spellings of one place, with no login or other secret."""
    url = redacted(normalized(url)).replace("://***@", "://")
    scheme, _, rest = url.partition("://")
    if scheme in _DEFAULT_PORTS:
        host, slash, path = rest.partition("/")
        url = f"{scheme}://{host.lower().removesuffix(f':{_DEFAULT_PORTS[scheme]}')}{slash}{path}"
    return re.sub(r"(?<=[^:/])/+$", "", url)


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
