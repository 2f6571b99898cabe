"""The worker's HTTP, in this process and under a small app, so that its minutes can be fractions of a second."""

import select
import socket
import threading
import time
from contextlib import ExitStack, suppress
from functools import partial
from http.client import HTTPResponse, IncompleteRead
from itertools import pairwise, repeat

import h11
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin.api.http import connections, gateway
from nearkin.api.http.connections import Connections
from nearkin.api.http.parsing import RequestParser
from tests.service import eventually

GET = b"GET %b HTTP/1.1\r\nHost: a\r\n\r\n"
POST = b"POST /echo HTTP/1.1\r\nHost: a\r\n"
STALLS = {
    "silent": b"",
    "head": POST,
    "upload": POST + b"Content-Length: 9\r\n\r\nred",
    "chunked upload": POST + b"Transfer-Encoding: chunked\r\n\r\n3\r\nred\r\n",
    "download": GET % b"/endless",
}


class Server:
    def __init__(self, stack, most):
        self.stack, self.ended, self.is_stopped = stack, [], False
        self.begun, self.release = threading.Semaphore(0), threading.Event()
        self.listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.connections = Connections(self.serve, most)
        (thread := threading.Thread(target=self.run)).start()
        stack.callback(thread.join)
        stack.callback(setattr, self, "is_stopped", True)

    def run(self):
        while not self.is_stopped:
            self.connections.drop_stalled()
            if select.select([self.listener], [], [], 0.01)[0]:
                self.connections.accept(self.listener, 0.01)
        self.connections.finish(5)

    def serve(self, connection):
        port = connection.socket.getpeername()[1]
        try:
            gateway.serve_connection(self.app, connection)
        finally:
            self.ended.append(port)

    def app(self, environ, start_response):
        start_response("200 OK", [])
        self.begun.release()
        match environ["PATH_INFO"]:
            case "/echo":
                try:
                    yield environ["wsgi.input"].read()
                except OSError:
                    yield b"broken off"
            case "/endless":
                yield from repeat(bytes(1 << 20))
            case "/failing":
                yield b"half"
                raise ValueError
            case "/long":
                self.release.wait(30)
        yield b"."

    def send(self, data):
        client = self.stack.enter_context(socket.create_connection(self.listener.getsockname(), 10))
        client.sendall(data)
        return client

    def has_ended(self, client):
        return client.getsockname()[1] in self.ended


@pytest.fixture
def server(request, monkeypatch):
    monkeypatch.setattr(connections, "CROWDED_SECONDS", 0.05)
    with ExitStack() as stack:
        yield Server(stack, getattr(request, "param", 1000))


def answer(client):
    with HTTPResponse(client) as response:
        response.begin()
        return response.read()


@pytest.mark.parametrize("kind", STALLS)
def test_a_stalled_client_is_dropped_in_time(server, monkeypatch, kind):
    monkeypatch.setattr(connections, "SILENCE_SECONDS", 0.1)
    monkeypatch.setattr(gateway, "HEAD_SECONDS", 0.1)
    client = server.send(STALLS[kind])
    eventually(lambda: server.has_ended(client))
    if "upload" in kind:
        assert answer(client) == b"broken off."
    elif kind == "download":
        with pytest.raises((ConnectionResetError, IncompleteRead)):
            answer(client)
    else:
        assert client.recv(1) == b""


def test_a_head_gains_no_time_by_dripping_but_a_body_does(server, monkeypatch):
    monkeypatch.setattr(gateway, "HEAD_SECONDS", 0.3)
    head, body, drops = server.send(POST + b"Cookie: "), server.send(POST + b"Transfer-Encoding: chunked\r\n\r\n"), 0
    while not server.has_ended(head):
        assert (drops := drops + 1) < 1000
        body.sendall(b"1\r\na\r\n")
        with suppress(OSError):
            head.sendall(b"a")
        time.sleep(0.02)
    body.sendall(b"0\r\n\r\n")
    assert answer(body) == b"a" * drops + b"."


@pytest.mark.parametrize("server", [2], indirect=True)
@pytest.mark.parametrize("kind", STALLS)
def test_at_the_limit_a_stalled_client_makes_room_and_a_long_request_stays(server, kind):
    long, stalled = server.send(GET % b"/long"), server.send(STALLS[kind])
    assert answer(server.send(GET % b"/")) == b"."
    assert server.has_ended(stalled)
    server.release.set()
    assert answer(long) == b"."


@pytest.mark.parametrize("server", [1], indirect=True)
def test_past_the_limit_a_connection_waits_until_there_is_room(server):
    long, late = server.send(GET % b"/long"), server.send(GET % b"/")
    assert select.select([late], [], [], 0.2)[0] == []
    server.release.set()
    assert answer(long) == answer(late) == b"."


def test_only_so_many_downloads_may_stall(server, monkeypatch):
    monkeypatch.setattr(connections, "MOST_STALLED_DOWNLOADS", 2)
    silent, *downloads = (server.send(STALLS[kind]) for kind in ["silent"] + ["download"] * 5)
    eventually(lambda: sum(map(server.has_ended, downloads)) >= 3)
    assert answer(server.send(GET % b"/")) == b"."
    assert len(server.ended) == 3
    assert not server.has_ended(silent)


def test_a_stop_closes_idle_connections_and_lets_requests_end(server):
    idle, upload = server.send(b""), server.send(STALLS["upload"])
    server.begun.acquire()
    server.is_stopped = True
    assert idle.recv(1) == b""
    upload.sendall(b" foxes")
    assert answer(upload) == b"red foxes."
    assert upload.recv(1) == b""


def test_an_answer_that_fails_midway_is_not_taken_for_whole(server):
    with pytest.raises(IncompleteRead):
        answer(server.send(GET % b"/failing"))


def test_a_body_is_asked_for_only_when_the_app_reads_it(server):
    headers = b"Expect: 100-continue\r\nContent-Length: 3\r\n\r\n"
    wanted, unwanted = server.send(POST + headers), server.send(POST.replace(b"echo", b"") + headers)
    assert wanted.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    wanted.sendall(b"red")
    assert answer(wanted) == b"red."
    whole = b"".join(iter(partial(unwanted.recv, 1000), b""))
    assert whole.startswith(b"HTTP/1.1 200")
    assert b"Connection: close" in whole


def test_an_unread_body_is_never_taken_for_the_next_request(server):
    hidden = GET % b"/failing"
    client = server.send(b"POST / HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(hidden))
    assert answer(client) == b"."
    client.sendall(hidden + POST + b"Content-Length: 3\r\n\r\nred")
    assert answer(client) == b"red."


def test_a_malformed_chunk_breaks_the_body_off(server):
    assert answer(server.send(STALLS["chunked upload"] + b"zz\r\n0\r\n\r\n")) == b"broken off."


def test_an_old_client_gets_no_chunks(server):
    client = server.send(b"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
    assert b"".join(iter(partial(client.recv, 1000), b"")).endswith(b"Connection: close\r\n\r\n.")


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.lists(st.binary(min_size=1)), st.booleans(), st.booleans()), min_size=1, max_size=3),
    st.lists(st.integers(0, 500)),
)
def test_requests_that_h11_wrote_are_read_back_however_they_are_cut(requests, cuts):
    sent = b""
    for chunks, is_chunked, offers_upgrade in requests:
        headers = [("Host", "a"), ("Accept", "b"), ("Accept", "c"), ("Content_Type", "forged")]
        headers += [("Transfer-Encoding", "chunked") if is_chunked else ("Content-Length", str(len(b"".join(chunks))))]
        headers += [("Connection", "Upgrade"), ("Upgrade", "h2c")] * offers_upgrade
        head = h11.Request(method="POST", target="/a%2Fb%25?c=%20", headers=headers)
        end = h11.EndOfMessage(headers=[("Authorization", "late")] * is_chunked)
        sent += b"".join(map(h11.Connection(h11.CLIENT).send, [head, *(h11.Data(each) for each in chunks), end]))
    parser = RequestParser()
    for start, stop in pairwise([0, *sorted(cuts), None]):
        parser.feed(sent[start:stop])
    assert parser.problem is None
    for read, (chunks, *_) in zip(parser.requests, requests, strict=True):
        assert (read.unread, read.is_whole) == (b"".join(chunks), True)
        assert [read.environ[key] for key in ("PATH_INFO", "QUERY_STRING", "HTTP_ACCEPT")] == ["/a/b%", "c=%20", "b,c"]
        assert not read.environ.keys() & {"CONTENT_TYPE", "HTTP_AUTHORIZATION"}


@pytest.mark.parametrize(
    ("target", "path", "query"),
    [("http://a:1/b?c", "/b", "c"), ("http://a", "/", ""), ("//a/b#c", "//a/b", ""), ("/é?a=ж", "/é", "a=%D0%B6")],
)
def test_the_forms_of_a_url(target, path, query):
    parser, body = RequestParser(), "é\n".encode()
    for byte in (b"POST %b HTTP/1.1\r\nContent-Length: 3\r\n\r\n%b" % (target.encode(), body)) * 2:
        parser.feed(bytes([byte]))
    assert [read.unread for read in parser.requests] == [body, body]
    for read in parser.requests:
        assert (read.environ["PATH_INFO"].encode("latin-1").decode(), read.environ["QUERY_STRING"]) == (path, query)


def test_an_endless_header_is_refused_before_it_ends():
    (parser := RequestParser()).feed(POST + b"Cookie: ")
    for _ in range(20):
        parser.feed(b"a" * 50_000)
    assert parser.problem.code.status == 431
