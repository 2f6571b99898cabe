"""What the HTTP server decides before the app sees a request, and the app under other servers."""

import io
import select
import socket
from contextlib import ExitStack, closing
from http.client import HTTPResponse
from urllib.parse import quote

import httpx
import pytest
from werkzeug.serving import DechunkedInput

from nearkin.api.app import create_app
from nearkin.api.service import Service
from nearkin.local.redis_server import running_redis
from nearkin.settings import Settings
from tests.service import eventually, ok, refused


@pytest.mark.parametrize("document_id", ["ж" * 1400, "🌷" * 4096], ids=["Cyrillic", "the longest"])
def test_any_id_fits_in_a_url(api, name, document_id):
    api.write(name, [{"id": document_id, "text": "red fox"}])
    path = f"/v1/collections/{name}/documents/{quote(document_id)}"
    assert ok(api.patch(path, json={"year": 2020})) == ok(api.get(path))
    assert ok(api.get(path)) == {"id": document_id, "text": "red fox", "year": 2020}
    assert api.delete(path).is_success
    refused(api.get(path), 404, "not_found")


@pytest.mark.parametrize(
    ("head", "status", "code", "mention"),
    [
        (f"GET /{'a' * 66_000} HTTP/1.1", 414, "url_too_long", "65,536 bytes"),
        (f"GET / HTTP/1.1\r\nCookie: {'a' * 9000}", 431, "headers_too_large", "8,190 bytes"),
        ("GET / HTTP/1.1" + "\r\nAccept: a" * 101, 431, "headers_too_large", "100 headers"),
        ("GET / HTTP/1.1\r\nMy header: a", 400, "malformed_request", "My header"),
        ("POST / HTTP/1.1\r\nTransfer-Encoding: zip", 400, "malformed_request", "zip"),
        ("héllo", 400, "malformed_request", "request line"),
        ("GET /?a=é HTTP/1.1", 400, "malformed_request", "percent-encoded"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_its_own_errors_are_problems_too(api, head, status, code, mention):
    with socket.create_connection(("127.0.0.1", api.port)) as connection, HTTPResponse(connection) as answer:
        connection.sendall(f"{head}\r\nHost: 127.0.0.1\r\n\r\n".encode())
        answer.begin()
        refused(
            httpx.Response(answer.status, headers=answer.getheaders(), content=answer.read()), status, code, mention
        )


def test_stalled_clients_of_every_kind_hold_nobody_up(api, name):
    api.write(
        name, [{"id": row, "text": f"red fox {row}", "filler": "." * 40_000} for row in range(200)], text_fields="text"
    )
    path = f"/v1/collections/{name}"
    download = f"GET {path}/documents?format=ndjson HTTP/1.1\r\nHost: localhost\r\n\r\n"
    upload = f"POST {path}/documents HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000\r\n\r\n["
    with ExitStack() as stack:
        clients = []
        for sent in [download, upload, upload[:30], ""] * 33:
            clients.append(stack.enter_context(socket.create_connection(("127.0.0.1", api.port))))
            clients[-1].sendall(sent.encode())
        eventually(lambda: select.select(clients, [], [], 0)[0] == clients[::4])

        api.write(name, [{"id": "new", "text": "grey hen"}])
        assert ok(api.post(f"{path}/similar", json={"text": "hen"}))["results"][0]["id"] == "new"
        assert len(api.export(name)) == 201
        assert {client.recv(12) for client in select.select(clients, [], [], 0)[0]} == {b"HTTP/1.1 200"}
    api.delete(path)


def test_uploads_need_nothing_of_the_server_but_wsgi(kernels, tmp_path):
    with running_redis(tmp_path) as url, closing((service := Service(Settings(redis_url=url))).store):
        client, path = create_app(service).test_client(), "/v1/collections/news/documents"

        def send(stream, **environ):
            environ = {"wsgi.input": stream, "CONTENT_LENGTH": "", **environ}
            return client.post(path, content_type="text/plain", environ_overrides=environ).json

        def chunked(sent):
            return send(
                DechunkedInput(io.BytesIO(sent)), HTTP_TRANSFER_ENCODING="chunked", **{"wsgi.input_terminated": True}
            )

        assert client.post(path, json=["red fox"]).json["documents"] == 1
        assert chunked(b"4\r\nhen\n\r\n0\r\n\r\n")["documents"] == 2
        assert chunked(b"4\r\nowl\n\r\n")["code"] == "incomplete_body"
        assert send(io.BytesIO(b"owl\n"), CONTENT_LENGTH="9")["code"] == "incomplete_body"
        assert send(io.BytesIO(b"4\r\nowl\n"), HTTP_TRANSFER_ENCODING="chunked")["code"] == "malformed_request"
        assert send(io.BytesIO(b"bee\nThe next request\n"), CONTENT_LENGTH="4")["documents"] == 3
