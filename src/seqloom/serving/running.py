"""`seqloom.serve`."""

import logging
import os
import socket
from typing import Any

from seqloom.api.model import Model, PathLike, load
from seqloom.errors import SeqloomError, require
from seqloom.training.interrupts import stop_requests

GRACE = 60  # seconds that a shutdown waits for the requests in flight


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise SeqloomError(f"Cannot listen on {host}, port {port}: {cause}. Change --host or --port.") from None


def serve(
    model: Model | PathLike, *, host: str = "127.0.0.1", port: int = 8000, token: str | None = None, **defaults: Any
) -> None:
    """Answer over HTTP until Ctrl-C or SIGTERM. `defaults` are decoding options, which a request may override."""
    *_, uvicorn = (
        require(module, "serve", "fastapi python-multipart 'uvicorn[standard]'", "serve")
        for module in ("fastapi", "python_multipart", "uvicorn")
    )
    from seqloom.serving.app import create_app
    from seqloom.serving.guard import is_loopback

    if not (token or is_loopback(host)):
        raise SeqloomError(f"Other machines could reach {host!r}, so it needs a token. Set SEQLOOM_TOKEN, or --token.")
    model = model if isinstance(model, Model) else load(model)
    app = create_app(model, token=token, **defaults)
    if model.codec.kinds == ("text", "text"):  # so that the first request does not wait for the kernels
        model.predict([("a",) * model.codec.source_count])
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, timeout_graceful_shutdown=GRACE, ws="none", proxy_headers=False
    )
    with _listen(host, port) as listener, stop_requests():  # uvicorn sends a signal again once it has stopped for it
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        logging.getLogger("seqloom").warning("Serving %s at %s", model.path, address)
        uvicorn.Server(config).run([listener])
