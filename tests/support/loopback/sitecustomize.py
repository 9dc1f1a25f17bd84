"""Refuse every look-up, connection and listener that is not on loopback."""

import sys


def _loopback_only(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname") and arguments[0]:
        host = arguments[0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else str(host)
    if host not in ("localhost", "::1") and not (host.startswith("127.") and host.replace(".", "").isdigit()):
        raise PermissionError(f"tests reach loopback only, not {host!r}")


sys.addaudithook(_loopback_only)
