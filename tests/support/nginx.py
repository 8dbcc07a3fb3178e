"""A real nginx on loopback, which ends HTTPS in front of a server."""

from contextlib import contextmanager

import trustme

from tests.support.processes import Process, listening
from tests.support.tools import need

_CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {}
http {
    access_log off;
    %(folders)s
    server {
        listen 127.0.0.1:%(port)d ssl;
        ssl_certificate site.pem;
        ssl_certificate_key site.pem;
        %(site)s
    }
}
"""


@contextmanager
def https_proxy(folder, port, site):
    """`site` is the rest of its `server` block."""
    trustme.CA().issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(folder / "site.pem")
    folders = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(_CONFIGURATION % {"folders": folders, "port": port, "site": site})
    process = Process([need("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"], folder / "nginx.log")
    try:
        process.wait_until(lambda: listening(port), what="nginx")
        yield
    finally:
        process.kill()
