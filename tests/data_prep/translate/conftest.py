import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tod.corpus import Act, Dialogue, Domain, Goal, Schema, Slot, Turn, write_corpus


@pytest.fixture
def english(tmp_path):
    slots = {
        "name": Slot(match="fuzzy"),
        "area": Slot(values=["centre", "north"], aliases={"center": "centre"}),
        "time": Slot("booking"),
        "phone": Slot("fact", requestable=True),
        "reference": Slot("receipt", requestable=True),
    }
    rows = [
        {"name": "golden wok", "area": "centre", "phone": "01223 350688"},
        {"name": "ask", "area": "north", "phone": "01223364917"},
    ]
    area, timed = {"diner": {"area": "center"}}, {"diner": {"area": "center", "time": "17:00"}}
    turns = [
        Turn(
            "May I ask for food in the center?",
            "Try golden wok. Call 01223 350688.",
            "Try [diner_name]. Call [diner_phone].",
            area,
            [Act("diner", "inform", "phone")],
        ),
        Turn(
            "Book golden wok after 5pm for £12.50 near CB2 1AB.",
            "Done, it is 7GAWK763.",
            "Done, it is [diner_reference].",
            timed,
            booked=["diner"],
        ),
    ]
    goal = {"diner": Goal({"area": "centre"}, ["phone", "reference"])}
    splits = {
        "train": [Dialogue("a", turns, goal), Dialogue("b", turns[:1], goal)],
        "test": [Dialogue("c", [Turn("Anything will do.", state={"diner": {"area": "dontcare"}})])],
    }
    schema = Schema({"diner": Domain(slots, "name", "reference")}, language="en")
    return write_corpus(tmp_path / "en", schema, splits, {"diner": rows})


class ChatServer(ThreadingHTTPServer):
    """Its language spells each word backwards. `fault(request number)` may stand in for a reply."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.answered = [], []
        self.fault = lambda number: None
        self.speak = lambda text: re.sub(r"\b[A-Za-z]+\b", lambda word: word[0][::-1], text)

    def handle_error(self, *_):
        """A client that has timed out or been killed is gone before its reply."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]["content"]
        server.requests.append(self.headers["Authorization"])
        fault = server.fault(len(server.requests))
        if isinstance(fault, int):
            return self._send(fault, {"error": {"message": f"no, {self.headers['Authorization']}"}})
        if fault:
            content, reason = fault
        elif text.startswith("{"):
            batch = json.loads(text)
            server.answered += batch.values()
            content, reason = json.dumps({key: server.speak(line) for key, line in batch.items()}), "stop"
        else:
            server.answered.append(text)
            content, reason = server.speak(text), "stop"
        self._send(200, {"choices": [{"message": {"content": content}, "finish_reason": reason}]})

    def _send(self, status, content):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    pytest.importorskip("openai")
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ChatServer() as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()
