import ssl
from pathlib import Path

import trustme


def server_tls(folder: Path) -> ssl.SSLContext:
    """Write ca.pem and server.pem. As with Bridge, the certificate names only 127.0.0.1."""
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)
    return context
