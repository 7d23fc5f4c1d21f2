"""Polite HTTP with bounded retries. No message or log holds more of a URL than its host."""

import email.utils
import json
import logging
import os
import re
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import TypeVar
from urllib.parse import unquote
from xml.etree import ElementTree

import httpx
import tenacity

from sidewalkmapper.errors import SidewalkMapperError

CONNECTIONS = 8
ATTEMPTS = 5
LONGEST_WAIT_S = 120
LARGEST_BODY = 64 * 2**20
LONGEST_REASON = 200
ABSENT = (204, 404, 410)
TRANSIENT = (408, 429, 500, 502, 503, 504)
USER_AGENT = f"sidewalkmapper/{version('sidewalkmapper')}"

Result = TypeVar("Result")

# httpx logs every URL in full, keys included.
logging.getLogger("httpx").setLevel(logging.WARNING)


class Transient(Exception):
    """A failure that may pass."""

    def __init__(self, cause: str, wait_s: float = 0, attempts: int = ATTEMPTS) -> None:
        super().__init__(cause)
        self.wait_s, self.attempts = wait_s, attempts if wait_s <= LONGEST_WAIT_S else 1


class Failed(SidewalkMapperError):
    """A service gave no use. The first argument is the cause, and the second is the way round."""

    def __str__(self) -> str:
        return "{}. {}".format(*self.args)


class Rejected(Failed):
    """The service answered, but not with what was asked for."""


def host_of(url: str) -> str:
    """A key can be in the query, the path or the user name, so only this is shown."""
    host = re.match(r"\w+://(?:[^/?#]*@)?((?:\[[\da-fA-F:]+\]|[\w.-]+)(?::\d+\b)?)", url)
    return host[1] if host else "The service"


def stated_reason(content: bytes, response: httpx.Response) -> str:
    """What an ArcGIS or OGC error says, less any part of the address, which it may echo."""
    words: list[object] = []
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        error = json.loads(content)["error"]
        words = [error.get("code"), error.get("message"), *(error.get("details") or ())]
    with suppress(ElementTree.ParseError, ValueError, LookupError):
        if b"ExceptionReport" in content[:1000]:
            for part in ElementTree.fromstring(content).iter():
                words += [part.get("code") or part.get("exceptionCode"), part.text]
    reason = " ".join(dict.fromkeys(str(word).strip() for word in words if word))
    reason = re.sub(r"\S*(://|%3A%2F)\S*", "…", reason, flags=re.IGNORECASE)
    for url in (one.url for one in (*response.history, response)):
        private = {url.username, url.password, *(p for p in url.path.split("/") if len(p) > 4)}
        for name, _, value in (pair.partition("=") for pair in url.query.decode().split("&")):
            if name.lower() not in ("layer", "layers", "service", "request", "f", "format"):
                private |= {value or name, unquote(value), unquote(value.replace("+", " "))}
        for secret in sorted(private - {""}, key=len, reverse=True):
            # A short value, such as a tile's row, is also a piece of many an innocent word.
            edge = r"\b" if len(secret) <= 4 else ""
            reason = re.sub(edge + re.escape(secret) + edge, "…", reason, flags=re.IGNORECASE)
    return "".join(filter(str.isprintable, " ".join(reason.split())))[:LONGEST_REASON].rstrip(".")


def timeout_s() -> float:
    try:
        return float(os.environ.get("SIDEWALKMAPPER_TIMEOUT", "12"))
    except ValueError:
        raise SidewalkMapperError("Set SIDEWALKMAPPER_TIMEOUT to a number of seconds.") from None


def retry_after_s(header: str) -> float:
    with suppress(ValueError):
        return (
            float(header)
            if header.isdigit()
            else email.utils.parsedate_to_datetime(header).timestamp() - time.time()
        )
    return 0


def with_retries(attempt: Callable[[], Result], sleep: Callable[[float], object]) -> Result:
    def failure(state: tenacity.RetryCallState) -> Transient:
        return state.outcome.exception()  # type: ignore[union-attr, return-value]

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Transient),
        stop=lambda state: state.attempt_number >= failure(state).attempts,
        wait=lambda state: max(failure(state).wait_s, 0.125 * 2**state.attempt_number),
        sleep=sleep,  # type: ignore[arg-type]
        reraise=True,
    )(attempt)


class Web:
    """One service. `name` is what errors call it, and `advice` is how to get round it.

    Requests start `pause_s` apart. A service that is known to be slow is given `patience_s`.
    """

    def __init__(self, name: str, advice: str, pause_s: float = 0, patience_s: float = 0) -> None:
        self.name, self.advice = name, advice
        self.pause_s, self.timeout_s = pause_s, max(timeout_s(), patience_s)
        self._closed, self._lock = threading.Event(), threading.Lock()
        self._client: httpx.Client | None = None
        self._not_before = 0.0

    def get(
        self,
        url: str,
        read: Callable[[httpx.Response], Result],
        headers: dict[str, str] | None = None,
    ) -> Result | None:
        """What `read` makes of a good answer, or None if there is no such thing."""
        try:
            return with_retries(lambda: self.get_once(url, read, headers), self._closed.wait)
        except Transient as error:
            raise Failed(
                f"{self.name} {error}", f"Run again to continue from what is cached. {self.advice}"
            ) from None

    def body(self, response: httpx.Response) -> bytes:
        """ArcGIS and WMS report their errors with status 200."""
        content = self._content(response)
        if reason := stated_reason(content, response):
            raise self.rejected(f'answered "{reason}"')
        return content

    def rejected(self, cause: str) -> Rejected:
        return Rejected(f"{self.name} {cause}", self.advice)

    def close(self) -> None:
        self._closed.set()
        if self._client:
            self._client.close()

    def get_once(
        self,
        url: str,
        read: Callable[[httpx.Response], Result],
        headers: dict[str, str] | None = None,
    ) -> Result | None:
        """Like `get`, but a failure that may pass is raised as Transient."""
        with self._lock:
            start = max(self._not_before, time.monotonic())
            self._not_before = start + self.pause_s
        if self._closed.wait(max(0, start - time.monotonic())):
            raise SidewalkMapperError(f"Downloads from {self.name} were stopped.")
        try:
            with self._connect().stream("GET", url, headers=headers) as response:
                return self._answer(response, read)
        except httpx.TimeoutException:
            raise Transient(
                f"did not answer in {self.timeout_s:g} s (SIDEWALKMAPPER_TIMEOUT)", attempts=2
            ) from None
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.TooManyRedirects):
            raise self.rejected("has an address that leads nowhere") from None
        except httpx.RequestError as error:
            if _is_untrusted(error):
                raise Failed(
                    f"The certificate of {self.name} is not trusted",
                    "If your organisation has its own CA, set SSL_CERT_FILE to its bundle's path.",
                ) from None
            reached = not isinstance(error, httpx.ConnectError | httpx.ProxyError)
            raise Transient("broke off its answer" if reached else "could not be reached") from None

    def _answer(
        self, response: httpx.Response, read: Callable[[httpx.Response], Result]
    ) -> Result | None:
        status = f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
        if response.status_code in ABSENT or response.headers.get("blank-tile", "false") != "false":
            return None
        if response.status_code in TRANSIENT:
            wait_s = retry_after_s(response.headers.get("retry-after", ""))
            # A request to slow down holds back every connection, not only the one that got it.
            self._not_before = max(self._not_before, time.monotonic() + min(wait_s, LONGEST_WAIT_S))
            raise Transient(f"answered {status}", wait_s)
        if response.is_success:
            return read(response)
        reason = stated_reason(self._content(response), response)
        if "TileOutOfRange" in reason:
            return None
        status = f'{status.strip()}: "{reason}"' if reason else status
        if response.status_code in (401, 403):
            raise Failed(f"{self.name} refused access ({status})", f"Check the key. {self.advice}")
        raise self.rejected(f"answered {status}")

    def _content(self, response: httpx.Response) -> bytes:
        content = bytearray()
        for chunk in response.iter_bytes():
            content += chunk
            if len(content) > LARGEST_BODY:
                raise self.rejected(f"sent more than {LARGEST_BODY // 2**20} MB in one answer")
        return bytes(content)

    def _connect(self) -> httpx.Client:
        with self._lock:
            self._client = self._client or httpx.Client(
                headers={"User-Agent": USER_AGENT},
                timeout=httpx.Timeout(self.timeout_s, pool=None),
                limits=httpx.Limits(max_connections=CONNECTIONS),
                follow_redirects=True,
            )
            return self._client


def _is_untrusted(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None
