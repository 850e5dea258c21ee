"""One file over HTTP, with a progress bar, past Google Drive's confirmation page."""

import hashlib
import itertools
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

import requests
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn, TransferSpeedColumn

from xbench.errors import InputError
from xbench.storage.atomic import atomic_write

MAX_DOWNLOAD_BYTES = 64 * 2**30
_CHUNK_BYTES = 2**20
_TIMEOUT_SECONDS = (10, 60)  # to connect, and between two chunks
_MAX_CONFIRMATIONS = 2
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<(!doctype html|html|head|body|!--)", re.IGNORECASE)


def download(url: str, target: Path, md5: str | None = None) -> None:
    """Write the file at `url` to `target`, whole and checked, or write nothing."""
    try:
        with requests.Session() as session:
            size, chunks = _open(session, direct_url(url))
            _save(chunks, size, target, md5)
    except requests.RequestException as error:
        raise InputError(f"{url} did not answer, or broke off ({type(error).__name__})") from error


def direct_url(url: str) -> str:
    """The address of the file itself, where `url` is that of Drive's page about it."""
    parts = urlsplit(url)
    query = dict(parse_qsl(parts.query))
    if shared := re.match(r"/file/d/([\w-]+)", parts.path):
        query["id"] = shared[1]
    elif parts.path != "/open":
        return url
    kept = {"export": "download"} | {key: query[key] for key in ("id", "resourcekey") if key in query}
    return parts._replace(path="/uc", query=urlencode(kept)).geturl()


def _open(session: requests.Session, url: str) -> tuple[int | None, Iterator[bytes]]:
    """The file's size, if the server gives it, and its bytes."""
    for _ in range(1 + _MAX_CONFIRMATIONS):
        # Without "identity", a server may mark a .gz file as encoded, and it would be saved unpacked.
        response = session.get(url, stream=True, timeout=_TIMEOUT_SECONDS, headers={"Accept-Encoding": "identity"})
        if not response.ok:
            raise InputError(f"{url} answered with status {response.status_code}")
        length = response.headers.get("Content-Length", "")
        size = int(length) if length.isdecimal() else None
        _check_size(size or 0)
        chunks = response.iter_content(_CHUNK_BYTES)
        first = next(chunks, b"")
        if not _WEB_PAGE.match(first):
            return size, itertools.chain([first], chunks)
        page = _ConfirmationPage()
        page.feed(b"".join([first, *itertools.islice(chunks, 64)]).decode(errors="replace"))
        if not (onward := page.onward()):
            break
        url = urljoin(response.url, onward)
    raise InputError(f"{url} gave an HTML page in place of the file; it may want a sign-in, or be over its quota")


def _save(chunks: Iterator[bytes], size: int | None, target: Path, md5: str | None) -> None:
    digest = hashlib.md5(usedforsecurity=False)
    columns = BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn()
    bar = Progress(TextColumn("{task.description}", markup=False), *columns, console=Console(stderr=True))
    with bar, atomic_write(target) as file:
        task = bar.add_task(target.name, total=size)
        for chunk in chunks:
            file.write(chunk)
            digest.update(chunk)
            bar.advance(task, len(chunk))
            _check_size(file.tell())
        if md5 not in (None, digest.hexdigest()):
            raise InputError(f"{target.name} has the MD5 checksum {digest.hexdigest()}, not {md5}")


def _check_size(size: int) -> None:
    if size > MAX_DOWNLOAD_BYTES:
        raise InputError(f"the file passes the limit of {MAX_DOWNLOAD_BYTES // 2**30} GiB for a download")


class _ConfirmationPage(HTMLParser):
    """Drive asks before it sends a file too large to scan for viruses: by a form or, in older pages, by a link."""

    def __init__(self) -> None:
        super().__init__()
        self.address: str | None = None
        self.fields: dict[str, str] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        match tag, dict(attrs):
            case "form", {"id": "download-form", "action": str(address)}:
                self.address, self.fields = address, {}
            case "a", {"id": "uc-download-link", "href": str(address)}:
                self.address, self.fields = address, {}
            case "input", {"type": "hidden", "name": str(name), "value": str(value)}:
                self.fields[name] = value

    def onward(self) -> str | None:
        if self.address is None:
            return None
        parts = urlsplit(self.address)
        return parts._replace(query=urlencode(dict(parse_qsl(parts.query)) | self.fields)).geturl()
