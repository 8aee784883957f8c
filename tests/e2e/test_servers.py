"""What the dashboard and the exporter make of odd requests and slow clients, and the login to Prometheus."""

import gzip
import http.client
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from programs import CEILING_SECONDS, execute
from servers import COMMAND, fetch, needs_prometheus, prometheus_over, serving

ARGUMENTS = {"dashboard": ["dashboard"], "monitor": ["monitor", "--collect=host", "--config=/dev/null"]}
MOST_CONNECTIONS = 256


def started(name, *options, before=()):
    return serving(*before, COMMAND, *ARGUMENTS[name], "--listen=127.0.0.1:0", *options)


@pytest.fixture(scope="module", params=ARGUMENTS)
def url(request):
    with started(request.param, "--allow-host", "GPUs.example.org:443, other.example.") as address:
        yield address


def connect(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=CEILING_SECONDS)


def ask(url, *headers, method="GET", host="localhost"):
    """The answer and its content."""
    with connect(url) as connection:
        lines = [f"{method} {urlsplit(url).path} HTTP/1.1", f"Host: {host}", *headers, "", ""]
        connection.sendall("\r\n".join(lines).encode())
        answer = http.client.HTTPResponse(connection, method=method)
        answer.begin()
        return answer, answer.read()


def test_a_range_gets_the_page_and_not_a_byte_more():
    with started("dashboard") as url:
        page = ask(url)[1]
        assert page.rstrip().endswith(b"</html>")
        size = len(page)
        for asked in (f"0-{size + 126_000}", f"{size}-{size + 9}", f"-{2 * size}", "0-9,5-99999999", "9-0", "9" * 30):
            answer, content = ask(url, f"Range: bytes={asked}")
            assert (answer.status, content == page) == (200, True), asked
        answer, content = ask(url, method="HEAD")
        assert (answer.getheader("Content-Length"), content) == (str(size), b"")


def test_headers_that_never_end_are_cut_off_and_a_proxys_large_cookie_is_not(url):
    assert ask(url, "Cookie: login=" + "x" * 12_000)[0].status == 200
    for opening, more in ((b"GET /", b"a" * 4096), (b"GET / HTTP/1.1\r\n", b"A: " + b"b" * 4090 + b"\r\n")):
        with connect(url) as connection, pytest.raises(ConnectionError):
            connection.sendall(opening + more * 16_000)
    assert ask(url)[0].status == 200


@pytest.mark.parametrize(
    ("method", "header", "status"),
    [
        ("GET", "Content-Length: 9000000000", 413),
        ("GET", "Transfer-Encoding: chunked", 413),
        ("POST", "Transfer-Encoding: chunked", 405),
        ("GET", "Content-Length: 0", 200),
    ],
)
def test_a_body_is_refused_before_any_of_it_is_sent(url, method, header, status):
    assert ask(url, header, method=method)[0].status == status


def test_clients_that_never_finish_make_way_for_one_that_does(url):
    with ExitStack() as stack:
        slow = []
        for _ in range(MOST_CONNECTIONS + 50):
            slow.append(stack.enter_context(connect(url)))
            slow[-1].sendall(f"GET {urlsplit(url).path} HTTP/1.1\r\nHost: localhost\r\n".encode())

        assert ask(url)[0].status == 200
        # The newest is still served, so it was not a timeout that made room.
        slow[-1].sendall(b"\r\n")
        assert slow[-1].recv(12) == b"HTTP/1.1 200"
        slow[0].setblocking(False)
        with suppress(ConnectionResetError):
            assert slow[0].recv(1) == b""


def test_only_this_machines_names_and_those_allowed_are_served(url):
    own = ["localhost:9789", "LOCALHOST.", socket.gethostname(), "127.0.0.1:80", "[::1]:9789", "192.0.2.7"]
    for host in (*own, "gpus.example.org", "Other.Example:8080"):
        assert ask(url, host=host)[0].status == 200, host
    for host in ("evil.example", "localhost.evil.example:9789", "127.0.0.1.evil.example", "x.gpus.example.org", "<b>"):
        answer, content = ask(url, host=host)
        assert (answer.status, answer.getheader("Content-Type")) == (403, "text/plain; charset=utf-8"), host
        assert b"--allow-host" in content


def test_a_name_of_the_site_is_served_if_it_leads_here_and_a_foreign_one_never(tmp_path):
    if execute("unshare", "--mount", "true", status=None).returncode != 0:
        pytest.skip("only root can give the server other files in /etc")
    files = {
        "hosts": f"127.0.0.1 first.elsewhere.test {socket.gethostname()} head-ib gpus.site.test evil.example\n"
        "192.0.2.7 neighbour neighbour.site.test\n",
        "resolv.conf": "search site.test\nnameserver 127.0.0.1\n",
        "nsswitch.conf": "hosts: files\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    script = f'for file in {" ".join(files)}; do mount --bind "$0/$file" /etc/$file || exit; done; exec "$@"'
    with started("dashboard", before=["unshare", "--mount", "sh", "-c", script, tmp_path]) as url:
        hosts = [
            "first.elsewhere.test",
            "head-ib",
            "gpus.site.test",
            "evil.example",
            "neighbour",
            "neighbour.site.test",
        ]
        assert [ask(url, host=host)[0].status for host in hosts] == [200, 200, 200, 403, 403, 403]


@pytest.mark.parametrize("name", ARGUMENTS)
def test_any_name_can_be_allowed_and_a_url_is_no_name(name):
    with started(name, "--allow-host=*") as url:
        assert ask(url, host="evil.example")[0].status == 200
    arguments = [*ARGUMENTS[name], "--listen=127.0.0.1:0", "--allow-host=https://gpus.example.org/"]
    assert "--allow-host takes names" in execute(COMMAND, *arguments, status=2).stderr


def test_a_scrape_is_compressed_on_request_and_counted():
    with started("monitor") as url:
        plain = ask(url)[1]
        answer, packed = ask(url, "Accept-Encoding: gzip")

    assert b"\nexposer_scrapes_total 0\n" in plain
    assert answer.getheader("Content-Encoding") == "gzip"
    for line in (
        "exposer_scrapes_total 1\n",
        f"exposer_transferred_bytes_total {len(plain)}\n",
        "sanity_monitor_info{",
    ):
        assert f"\n{line}" in gzip.decompress(packed).decode()


@contextmanager
def behind_a_login(prometheus, tokens):
    """Prometheus knows no tokens itself, so a site puts such a proxy before it."""

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            query = self.rfile.read(int(self.headers["Content-Length"]))
            status, content = 401, b"Unauthorized"
            if self.headers["Authorization"] in [f"Bearer {token}" for token in tokens]:
                behind = http.client.HTTPConnection(urlsplit(prometheus).netloc)
                behind.request("POST", self.path, query, {"Content-Type": self.headers["Content-Type"]})
                answer = behind.getresponse()
                status, content = answer.status, answer.read()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    ThreadingHTTPServer.request_queue_size = 64
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()


@needs_prometheus
def test_a_bearer_token_comes_from_a_file_and_may_be_renewed(tmp_path):
    token, valid = tmp_path / "token", ["s3cret.A-1=="]
    login = ["--prometheus-token-file", token]
    with prometheus_over(tmp_path / "data") as prometheus, behind_a_login(prometheus, valid) as proxy:
        diagnose = [COMMAND, "diagnose", "n1", "--prometheus", proxy]
        assert "asks for a login (HTTP status 401). Give --prometheus-token-file" in execute(*diagnose, status=3).stderr
        for saved in ("s3cret.A-1==", "\ufeffs3cret.A-1==\r\n\r\n", " Bearer s3cret.A-1==\n"):
            token.write_bytes(saved.encode())
            assert "has no metrics of sanity-check" in execute(*diagnose, *login, status=3).stderr

        with started("dashboard", "--prometheus", proxy, *login) as url:
            assert fetch(f"{url}api/overview")[0] == 200
            valid[0] = "renewed"
            status, text = fetch(f"{url}api/overview")
            assert (status, "refused the login" in text, "s3cret" in text) == (502, True, False)
            token.write_text("renewed\n")
            assert fetch(f"{url}api/overview")[0] == 200


@pytest.mark.parametrize("command", [["diagnose", "n1"], ["dashboard", "--listen=127.0.0.1:0"]])
def test_a_file_that_holds_no_token_is_named_and_not_quoted(tmp_path, command):
    def refusal(file, prometheus="127.0.0.1:1"):
        return execute(COMMAND, *command, "--prometheus", prometheus, "--prometheus-token-file", file, status=2).stderr

    (tmp_path / "two").write_text("s3cret\nX-Other: header\n")

    assert f"{tmp_path}/absent: cannot be read" in refusal(tmp_path / "absent")
    assert "the token alone" in refusal("/dev/null")
    assert "larger than 1 MiB" in refusal("/dev/zero")
    assert "the token alone" in refusal(tmp_path / "two")
    assert "s3cret" not in refusal(tmp_path / "two")
    assert "give either" in refusal(tmp_path / "two", "ada:word@127.0.0.1:1")
