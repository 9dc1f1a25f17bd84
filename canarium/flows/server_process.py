"""The process of a Prefect server that Canarium starts. It prints its port, or 0 if it cannot listen."""

import os
import signal
import socket
import sys
import time

from canarium.flows.children import when_released

GOODBYE_SECONDS = 5


def main(port: int, *, scheduling: bool) -> None:
    when_released(_end)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError:
        print(0, flush=True)
        return
    # Bound before the slow import, so that the parent knows the address at once and nobody else can take it.
    port = listener.getsockname()[1]
    print(port, flush=True)
    os.dup2(2, 1)
    os.environ["PREFECT_SERVER_CORS_ALLOWED_ORIGINS"] = f"http://127.0.0.1:{port}"

    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=not scheduling, final=True)
    config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])


def _end() -> None:
    signal.raise_signal(signal.SIGTERM)
    time.sleep(GOODBYE_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]), scheduling=sys.argv[2] == "scheduling")
