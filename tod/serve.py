"""Serve a checkpoint: a JSON API with its docs at /docs, and a chat page at /."""

import argparse
import logging
import os
import re
import socket
from collections.abc import Sequence
from importlib.util import find_spec

from tod.agent import Agent
from tod.agent.arguments import add_arguments, load_agent
from tod.cli import Parser, run, uncollected
from tod.errors import UserError
from tod.options import add_options, values_for
from tod.serving.options import ServingOptions

log = logging.getLogger(__name__)

_BEARER_TOKEN = re.compile(r"[\w.~+/=-]*", re.ASCII)


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parser().parse_args(argv)
    options = ServingOptions(**values_for(ServingOptions, arguments))
    if not all(map(find_spec, ["fastapi_offline", "uvicorn", *["gradio"] * arguments.page])):
        raise UserError("the server's packages are missing; run: pip install 'todtune[serve]'")
    from tod.serving.guard import is_loopback

    token = arguments.token or os.environ.get("TOD_TOKEN", "")
    if not _BEARER_TOKEN.fullmatch(token):
        raise UserError("a token may hold only Latin letters, digits and . _ ~ + / = -")
    if not token and not is_loopback(arguments.host):
        raise UserError(f"--host {arguments.host} is open to other machines; set TOD_TOKEN to a long secret")
    with _listen(arguments.host, arguments.port) as listener:
        agent = _load_on_one_thread(arguments)
        import uvicorn

        from tod.serving.api import create_app
        from tod.serving.service import Service

        app = create_app(Service(agent, options), token, arguments.page)
        host, port = listener.getsockname()[:2]
        print(f"http://{f'[{host}]' if ':' in host else host}:{port}", flush=True)
        log.info("Serving, with the API's docs at /docs. Ctrl-C stops.")
        # No access log: a conversation's id is in the path, and it is the key to that conversation.
        config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=5)
        uvicorn.Server(config).run([listener])


def _parser() -> argparse.ArgumentParser:
    parser = Parser(prog="python -m tod.serve", description=__doc__)
    add_arguments(parser)
    group = parser.add_argument_group("server")
    add = group.add_argument
    add("--host", default="127.0.0.1", help="any but loopback needs a token (default: %(default)s)")
    add("--port", type=int, default=8000, help="0 takes a free one (default: %(default)s)")
    add("--token", help="the bearer token; prefer the variable TOD_TOKEN, which process lists do not show")
    add("--no-page", dest="page", action="store_false", help="serve the API alone")
    add_options(group, ServingOptions)
    return parser


def _load_on_one_thread(arguments: argparse.Namespace) -> Agent:
    """With a team of threads here too, OpenMP would find the cores overbooked and let the model's team sleep."""
    with uncollected():
        import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        return load_agent(arguments)
    finally:
        torch.set_num_threads(threads)


def _listen(host: str, port: int) -> socket.socket:
    """Before the model loads, so that a port in use is reported at once."""
    if not 0 <= port < 1 << 16:
        raise UserError(f"--port {port}: it must be between 0 and 65535")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise UserError(f"cannot listen on {host}:{port} ({error.strerror}); choose another --port") from None
    # Connections inherit it. Without it every response waits 40 ms for the client's delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


if __name__ == "__main__":
    run(main)
