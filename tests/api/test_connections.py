"""The gunicorn worker, in this process and under a small app, so that its minutes can be fractions of a second."""

import os
import select
import selectors
import socket
import threading
import time
from contextlib import ExitStack, suppress
from http.client import HTTPResponse, IncompleteRead
from itertools import repeat

import pytest
from gunicorn.config import Config
from gunicorn.glogging import Logger
from gunicorn.http.errors import ParseException

from nearkin.api import client_socket, gthread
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


class Server(gthread.ThreadPerConnection):
    def __init__(self, stack, most):
        self.stack, self.ended = stack, []
        self.begun, self.release = threading.Semaphore(0), threading.Event()
        self.address = (listener := socket.create_server(("127.0.0.1", 0))).getsockname()
        (config := Config()).set("worker_connections", most)
        super().__init__(0, os.getppid(), [listener], None, 30, config, Logger(config))
        # `init_process` does this too, but it takes over the process's signals.
        self.wsgi, self.tpool, self.poller = self.respond, self.get_thread_pool(), selectors.DefaultSelector()
        self.method_queue.init()
        (thread := threading.Thread(target=self.run)).start()
        stack.callback(self.tmp.close)
        stack.callback(thread.join)
        stack.callback(setattr, self, "alive", False)

    def wait_for_and_dispatch_events(self, timeout):
        super().wait_for_and_dispatch_events(0.01)

    def finish_request(self, conn, future):
        self.ended.append(conn.client[1])
        super().finish_request(conn, future)

    def respond(self, environ, start_response):
        start_response("200 OK", [])
        self.begun.release()
        match environ["PATH_INFO"]:
            case "/echo":
                try:
                    yield environ["wsgi.input"].read()
                except (OSError, ParseException):
                    yield b"broken off"
            case "/endless":
                yield from repeat(bytes(1 << 20))
            case "/failing":
                yield b"half"
                raise ValueError
            case "/nothing":
                return
            case "/long":
                self.release.wait(30)
        yield b"."

    def send(self, data):
        client = self.stack.enter_context(socket.create_connection(self.address, 10))
        client.sendall(data)
        return client

    def has_ended(self, client):
        return client.getsockname()[1] in self.ended


@pytest.fixture
def server(request, monkeypatch):
    monkeypatch.setattr(gthread, "CROWDED_SECONDS", 0.05)
    with ExitStack() as stack:
        yield Server(stack, getattr(request, "param", 1000))


def answer(client):
    with HTTPResponse(client) as response:
        response.begin()
        return response.read()


@pytest.mark.parametrize("kind", STALLS)
def test_a_stalled_client_is_dropped_in_time(server, monkeypatch, kind):
    monkeypatch.setattr(client_socket, "SILENCE_SECONDS", 0.1)
    monkeypatch.setattr(gthread, "HEAD_SECONDS", 0.1)
    client = server.send(STALLS[kind])
    eventually(lambda: server.has_ended(client))
    if "upload" in kind:  # `body_pieces` refuses a body that is short of its length
        assert answer(client) == (b"red." if kind == "upload" else b"broken off.")
    elif kind == "download":
        with pytest.raises((ConnectionResetError, IncompleteRead)):
            answer(client)
    else:
        assert client.recv(1) == b""


def test_a_head_gains_no_time_by_dripping_but_a_body_does(server, monkeypatch):
    monkeypatch.setattr(gthread, "HEAD_SECONDS", 0.3)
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


@pytest.mark.parametrize("server", [2], indirect=True)
def test_past_the_limit_a_connection_waits_until_there_is_room(server):
    *long, late = (server.send(GET % path) for path in (b"/long", b"/long", b"/"))
    assert select.select([late], [], [], 0.2)[0] == []
    server.release.set()
    assert [answer(client) for client in (*long, late)] == [b"."] * 3


def test_only_so_many_downloads_may_stall(server, monkeypatch):
    monkeypatch.setattr(gthread, "MOST_STALLED_DOWNLOADS", 2)
    silent, *downloads = (server.send(STALLS[kind]) for kind in ["silent"] + ["download"] * 5)
    eventually(lambda: sum(map(server.has_ended, downloads)) >= 3)
    assert answer(server.send(GET % b"/")) == b"."
    assert len(server.ended) == 3
    assert not server.has_ended(silent)


def test_a_stop_closes_idle_connections_and_lets_requests_end(server):
    idle, upload = server.send(b""), server.send(STALLS["upload"])
    server.begun.acquire()
    server.alive = False
    assert idle.recv(1) == b""
    upload.sendall(b" foxes")
    assert answer(upload) == b"red foxes."
    assert upload.recv(1) == b""


def test_an_answer_that_fails_midway_is_not_taken_for_whole(server):
    with pytest.raises(IncompleteRead):
        answer(server.send(GET % b"/failing"))


def test_a_client_that_asks_first_is_told_to_send_its_body(server):
    client = server.send(POST + b"Expect: 100-continue\r\nContent-Length: 3\r\n\r\n")
    assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.sendall(b"red")
    assert answer(client) == b"red."


@pytest.mark.parametrize("header", [b"Connection: keep-alive", b"Connection: close", b"Bad header: a"])
def test_a_client_that_is_answered_early_can_send_everything_and_then_read(server, header):
    client = server.send(b"POST / HTTP/1.1\r\n%b\r\nContent-Length: 20000000\r\n\r\n" % header + bytes(20_000_000))
    assert (b"malformed_request" if b"Bad" in header else b".") in answer(client)
    if b"keep-alive" in header:
        client.sendall(GET % b"/")
        assert answer(client) == b"."


def test_an_unread_body_is_awaited_only_so_long(server, monkeypatch):
    monkeypatch.setattr(gthread, "DISCARD_SECONDS", 0.1)
    client = server.send(b"POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nred")
    assert answer(client) == b"."
    eventually(lambda: server.has_ended(client))


def test_an_answer_of_only_a_head_is_sent_at_once(server):
    assert server.send(b"HEAD /nothing HTTP/1.1\r\n\r\n").recv(1000).endswith(b"\r\n\r\n")


def test_an_unread_body_is_never_taken_for_the_next_request(server):
    hidden = GET % b"/failing"
    client = server.send(b"POST / HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(hidden))
    assert answer(client) == b"."
    client.sendall(hidden + POST + b"Content-Length: 3\r\n\r\nred")
    assert answer(client) == b"red."


def test_a_malformed_chunk_breaks_the_body_off(server):
    assert answer(server.send(STALLS["chunked upload"] + b"zz\r\n0\r\n\r\n")) == b"broken off."
