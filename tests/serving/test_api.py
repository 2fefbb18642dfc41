import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from benchmarks import serve as benchmark
from tod import serve
from tod.errors import UserError
from tod.serving.batcher import Batcher

OPEN = "/v1/conversations"


@pytest.fixture
def connect(serving):
    @contextmanager
    def start(**options):
        with serving(**options) as url, httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
            yield client

    return start


def start(client):
    return f"{OPEN}/{client.post(OPEN).json()['id']}"


def say(client, path, text="我想找一家餐厅，想吃川菜。"):
    return client.post(f"{path}/turns", json={"text": text})


def test_a_conversation_from_start_to_end(connect):
    with connect() as client:
        path, other = start(client), start(client)
        reply = say(client, path).json()
        assert reply["state"] == {"餐厅": {"菜系": "川菜"}} and reply["matches"] == len(reply["rows"])
        assert client.get(path).json()["history"][1] == reply["text"]
        assert client.get(other).json()["state"] == {}
        assert client.delete(path).status_code == 204 and say(client, path).status_code == 404
        assert OPEN in client.get("/openapi.json").json()["paths"]
        assert "https://" not in client.get("/docs").text


def test_sixteen_at_once_get_what_each_gets_alone(serving, trained):
    dialogues = trained[1].split("val")[:16]
    for dialogue in dialogues:
        del dialogue.turns[2:]
    with serving(token="secret", cached_conversations=4) as url:
        result = benchmark.measure(benchmark.Client(url.removeprefix("http://"), "secret"), dialogues, 16, 1)
    assert result["at_once"]["errors"] == result["at_once"]["differing"] == 0


def test_conversations_are_bounded_and_expire(connect):
    now = [0]
    with connect(max_conversations=2, max_turns=1, expire_seconds=100, clock=lambda: now[0]) as client:
        idle, used = start(client), start(client)
        assert client.post(OPEN).status_code == 429
        now[0] = 60
        assert [say(client, used).status_code for _ in range(2)] == [200, 409]
        now[0] = 120
        assert [client.get(path).status_code for path in (idle, used)] == [404, 200]
        assert client.post(OPEN).status_code == 201


def test_a_slow_turn_refuses_a_second_and_holds_up_no_other_conversation(connect, agent, monkeypatch):
    entered, released, finish = threading.Event(), threading.Event(), agent.finish

    def slow(draft):
        if draft.situation.text == "慢":
            entered.set()
            released.wait(60)
        return finish(draft)

    monkeypatch.setattr(agent, "finish", slow)
    with connect() as client, ThreadPoolExecutor() as pool:
        path = start(client)
        first = pool.submit(say, client, path, "慢")
        entered.wait(60)
        statuses = say(client, path).status_code, say(client, start(client)).status_code
        released.set()
        assert (*statuses, first.result().status_code) == (409, 200, 200)


def test_bad_input_is_refused_and_leaves_no_trace(connect):
    with connect() as client:
        path, kind = start(client), {"Content-Type": "application/json"}
        for body in (
            b"{",
            b"[]",
            b'{"text": 1}',
            b'{"text": " "}',
            b'{"text": "\\ud800"}',
            b'{"\\ud800": 1}',
        ):
            assert client.post(f"{path}/turns", content=body, headers=kind).status_code == 422
        assert say(client, path, "字" * 1001).status_code == 422
        assert client.post(f"{path}/turns", content=iter([b" " * 9000] * 2), headers=kind).status_code == 413
        with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
            connection.sendall(
                f"POST {path}/turns HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999\r\n\r\n".encode()
            )
            assert connection.recv(20).startswith(b"HTTP/1.1 413")  # before any of the body is sent
        assert client.get(path).json()["history"] == []


def test_the_token_guards_every_path(connect):
    with connect(token="secret") as client:
        for path in ("/", "/docs", "/openapi.json", "/health", OPEN):
            for header in ("", "Bearer wrong", "Bearer", "Basic a", "secret"):
                assert client.get(path, headers={"Authorization": header}).status_code == 401
        assert client.get("/health", headers={"Authorization": "Bearer secret"}).status_code == 200
        assert client.get("/health", auth=("anyone", "secret")).status_code == 200


def test_other_sites_pages_are_refused(connect):
    with connect() as client:
        assert client.post(OPEN, headers={"Host": "site.invalid"}).status_code == 403
        assert client.post(OPEN, headers={"Origin": "http://site.invalid"}).status_code == 403
        assert client.post(OPEN, headers={"Origin": str(client.base_url)}).status_code == 201


def test_the_command_refuses_an_open_address_without_a_token_and_a_port_in_use(monkeypatch):
    monkeypatch.delenv("TOD_TOKEN", raising=False)
    with pytest.raises(UserError, match="set TOD_TOKEN"):
        serve.main(["run", "--data", "corpus", "--host", "0.0.0.0"])
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="another --port"):
        serve.main(["run", "--data", "corpus", "--port", str(taken.getsockname()[1])])


def test_jobs_are_batched_and_a_bad_one_fails_alone():
    batches = []

    def invert(jobs):
        batches.append(list(jobs))
        return [1 / job for job in jobs]

    async def submit():
        batcher = Batcher(invert, size=3)
        return await asyncio.gather(*map(batcher.submit, (1, 2, 4, 0, 5)), return_exceptions=True)

    *results, failed, last = asyncio.run(submit())
    assert (results, type(failed), last) == ([1, 0.5, 0.25], ZeroDivisionError, 0.2)
    assert batches == [[1, 2, 4], [0, 5], [0], [5]]
