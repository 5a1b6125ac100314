"""POST to one URL from many threads, with a limit on each whole call.

An HTTP client's own time-outs start again with every byte, so a trickle never trips them. Calls
therefore run on an event loop, where they can be cancelled at any point.
"""

from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, aclosing
from dataclasses import dataclass, field

import httpx2
from anyio import fail_after
from anyio.from_thread import start_blocking_portal

from nextlabel.errors import NextlabelError
from nextlabel.llm.config import Endpoint

MOST_BYTES = 2**27
HEADERS = {
    "accept": "application/json",
    "content-type": "application/json",
    "user-agent": "nextlabel",
}


@dataclass
class Exchange:
    """How far a call got."""

    is_sent: bool = False
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytearray = field(default_factory=bytearray)
    trouble: str | None = None
    """Why it ended early."""


class Connection:
    def __init__(self, endpoint: Endpoint, headers: dict[str, str], timeout: float) -> None:
        self._headers, self._timeout = HEADERS | headers, timeout
        try:
            self._url = httpx2.URL(endpoint.url)
            self._client = httpx2.AsyncClient(
                verify=httpx2.create_ssl_context(),  # reads SSL_CERT_FILE for this machine too
                trust_env=not endpoint.is_local,  # or a proxy would get what need not leave
                timeout=None,
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            )
        except (httpx2.InvalidURL, ImportError, OSError, ValueError) as error:
            raise NextlabelError(
                f"Cannot connect to {endpoint.name}: {error}. Check the URL, and the environment's "
                "proxy and certificate settings."
            ) from None
        stack = ExitStack()
        self._loop = stack.enter_context(start_blocking_portal())
        stack.callback(self._loop.call, self._client.aclose)
        self.close = stack.close

    def post(self, body: bytes) -> Exchange:
        return self._loop.call(self._post, body)

    async def _post(self, body: bytes) -> Exchange:
        exchange = Exchange()
        try:
            with fail_after(self._timeout):
                await self._fill(exchange, body)
        except TimeoutError:
            exchange.trouble = f"the call passed --timeout (timeout=), which is {self._timeout:g} s"
        except (httpx2.RequestError, OSError) as error:
            exchange.trouble = str(error) or type(error).__name__
        return exchange

    async def _fill(self, exchange: Exchange, body: bytes) -> None:
        async def content() -> AsyncIterator[bytes]:
            exchange.is_sent = True  # only read once there is a connection to the server
            yield body

        # A bare request has these headers alone: the client adds no cookies or defaults to it.
        headers = self._headers | {"content-length": str(len(body))}
        request = httpx2.Request("POST", self._url, headers=headers, content=content())
        sending = self._client.send(request, stream=True, follow_redirects=False)
        async with aclosing(await sending) as response:
            exchange.status, exchange.headers = response.status_code, response.headers
            async for chunk in response.aiter_bytes():
                exchange.body += chunk
                if len(exchange.body) > MOST_BYTES:
                    exchange.trouble = f"the reply passed {MOST_BYTES >> 20} MiB"
                    return
