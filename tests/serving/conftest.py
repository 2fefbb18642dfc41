import threading
import time
from contextlib import contextmanager

import pytest

pytest.importorskip("fastapi_offline")

import uvicorn

from tod import Agent
from tod.serve import _listen
from tod.serving.api import create_app
from tod.serving.options import ServingOptions
from tod.serving.service import Service


@pytest.fixture(scope="package")
def agent(trained):
    return Agent.from_pretrained(trained[0], trained[1].folder, book=lambda request: "R1")


@pytest.fixture(scope="package")
def serving(agent):
    """with serving(token="t") as url: a real server on a free loopback port."""

    @contextmanager
    def start(token="", page=False, clock=time.monotonic, **limits):
        app = create_app(Service(agent, ServingOptions(**limits), clock), token, page)
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1))
        with _listen("127.0.0.1", 0) as listener:
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                thread.join()

    return start
