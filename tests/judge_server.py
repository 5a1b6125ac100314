"""A chat server on loopback that keeps its own account of what it bills, and fails on demand."""

import json
import math
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, repeat
from urllib.parse import urlsplit

PRICES = {"price_in": 1.0, "price_out": 4.0}
FREE_FAULTS = {
    "429": (429, "Rate limit reached."),
    "quota": (429, "insufficient_quota"),
    "400": (400, "This model's maximum context length is exceeded."),
    "404": (404, "No such model."),
    "redirect": (307, ""),
    "429 in 200": (200, {"error": {"code": 429, "message": "Rate-limited upstream."}}),
    "400 in 200": (200, {"error": {"code": 400, "message": "The context is too short."}}),
    "no logprobs": (400, "Logprobs is not enabled for this model"),
}
BILLED_FAULTS = (
    "500",
    "drop",
    "slow",
    "html",
    "no usage",
    "refusal",
    "cut off",
    "malformed",
    "wordy",
    "trickle",
    "trickled headers",
    "error midway",
    "prompt cut",
)
TRICKLE_SECONDS = 20


def in_turn(*faults):
    turns = chain(faults, repeat(None))
    return lambda body: next(turns)


def row_of(body):
    content = body["messages"][1]["content"]
    text = content if isinstance(content, str) else content[0]["text"]
    return json.loads(re.fullmatch(r"<row>\n(.*)\n</row>", text)[1])


def logprobs_of(label, rival, probability):
    def entry(token, chance):
        return {"token": token, "logprob": math.log(max(chance, 1e-300)), "bytes": None}

    fixed = [{**entry(token, 1), "top_logprobs": []} for token in ('{"label":', ' "', '"}')]
    top = [entry(label, probability), entry(rival, 1 - probability)]
    return {"content": [*fixed[:2], {**top[0], "top_logprobs": top}, fixed[2]]}


class MockServer(ThreadingHTTPServer):
    """`answer(row)` gives a label, or a label and its probability. `fault(body)` names a fault,
    or gives a status and a message or a whole body. Unless `count(text)` is replaced, a token is a
    byte, which is the dearest that a tokenizer can be. It also stands in for a proxy.
    """

    request_queue_size = 256

    def __init__(self, answer, fault=lambda body: None, delay=0.0):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.fault, self.delay = answer, fault, delay
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.lock = threading.Lock()
        self.after_billing = lambda: None
        self.bodies, self.headers, self.answered = [], [], []
        self.billed = self.at_once = self.most_at_once = self.hidden_tokens = 0
        self.count = lambda text: len(text.encode()) + 100
        self.runaway_tokens, self.trickled_to_the_end = 30_000, False
        self.retry_after = {"retry-after-ms": "1"}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        pass  # a client that timed out or was killed


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_CONNECT(self):
        self.server.headers.append({"connect": self.path, **self.headers})
        self.send(403, "")

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        with server.lock:
            server.bodies.append(body)
            server.headers.append({name.lower(): value for name, value in self.headers.items()})
            is_found = urlsplit(self.path).path == "/v1/chat/completions"
            fault = server.fault(body) if is_found else "404"
            if not (declined := fault if isinstance(fault, tuple) else FREE_FAULTS.get(fault)):
                usage = self.bill(body, fault)
                server.at_once += 1
                server.most_at_once = max(server.most_at_once, server.at_once)
        if declined:
            status, said = declined
            self.send(
                status, json.dumps({"error": {"message": said}} if type(said) is str else said)
            )
            return
        time.sleep(0.3 if fault == "slow" else server.delay)
        with server.lock:
            server.at_once -= 1
        if fault in ("drop", "slow"):
            self.close_connection = True
        elif fault in ("trickle", "trickled headers"):
            self.trickle(b"x-wait: " if fault == "trickled headers" else b"\r\n")
        elif fault in ("500", "html"):
            self.send(500 if fault == "500" else 200, "<html>Bad gateway</html>")
        else:
            reply = {"choices": [self.choice(body, fault)], "usage": usage}
            self.send(200, json.dumps(reply | ({"usage": None} if fault == "no usage" else {})))

    def trickle(self, start):
        self.close_connection = True
        self.wfile.write(b"HTTP/1.1 200 OK\r\nconnection: close\r\n" + start)
        for _ in range(100 * TRICKLE_SECONDS):
            self.wfile.write(b" ")
            time.sleep(0.01)
        self.server.trickled_to_the_end = True

    def bill(self, body, fault):
        texts = [str(message["content"])[:100_000] for message in body["messages"]]
        texts = [text[:1000] if text.startswith("[{") else text for text in texts]  # an image
        sent = self.server.count("".join([*texts, json.dumps(body.get("response_format"))]))
        sent = 20 if fault == "prompt cut" else sent
        limit = body.get("max_completion_tokens") or body["max_tokens"]
        made = {None: 8, "past the limit": self.server.runaway_tokens}.get(fault, limit)
        sent += self.server.hidden_tokens
        self.server.billed += (sent * PRICES["price_in"] + made * PRICES["price_out"]) / 1e6
        self.server.after_billing()
        return {"prompt_tokens": sent, "completion_tokens": made, "total_tokens": sent + made}

    def choice(self, body, fault):
        said = self.server.answer(row_of(body))
        label, probability = said if isinstance(said, tuple) else (said, None)
        self.server.answered.append(json.dumps(body["messages"]))
        field = re.findall(r'JSON object, \{"(\w+)"', body["messages"][0]["content"])[-1]
        if field != "label":
            return {"message": {"content": json.dumps({field: label})}, "finish_reason": "stop"}
        message = {
            "refusal": {"content": None, "refusal": "I cannot help with that."},
            "cut off": {"content": '{"label": "' + label[:2]},
            "malformed": {"content": '{"label": "no such class"}'},
        }.get(fault, {"content": json.dumps({"label": label})})
        has_logprobs = probability is not None and body.get("logprobs")
        return {
            "message": message,
            "finish_reason": {"cut off": "length", "error midway": "error"}.get(fault, "stop"),
            "logprobs": logprobs_of(label, "unsure", probability) if has_logprobs else None,
        }

    def send(self, status, text):
        self.send_response(status)
        elsewhere = {"location": f"{self.server.url}/elsewhere"}
        for name, value in {**self.server.retry_after, **elsewhere, "set-cookie": "a=b"}.items():
            self.send_header(name, value)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())
