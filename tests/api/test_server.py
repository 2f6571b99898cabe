"""What the HTTP server decides before the app sees a request."""

import socket
from http.client import HTTPResponse
from urllib.parse import quote

import httpx
import pytest

from tests.service import ok, refused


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
        ("GET / HTTP/1.1\r\nMy header: a", 400, "malformed_request", "Invalid header"),
        ("POST / HTTP/1.1\r\nTransfer-Encoding: zip", 400, "malformed_request", "zip"),
        ("héllo", 400, "malformed_request", "Invalid method"),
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
