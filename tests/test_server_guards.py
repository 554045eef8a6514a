"""Whom the server refuses, and what."""

import json
from contextlib import closing
from http.client import HTTPConnection

import pytest
from serving import eventually, picture, serving, uploads
from support import enrolled

TOKEN = "a-token-for-the-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def guarded(model_file):
    with serving(model_file, "--max-mb", 0.1, "--queue", 1, MANYWAY_TOKEN=TOKEN) as own:
        own.http.headers.update(BEARER)
        yield own


def begin_upload(server, headers):
    """A request whose body is still to come."""
    client = HTTPConnection(server.url.removeprefix("http://"), timeout=20)
    client.putrequest("POST", "/api/predict")
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    for name, value in (BEARER | form | headers).items():
        client.putheader(name, value)
    client.endheaders()
    return closing(client)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "shop.test"}, 400),
        ({"Host": "localhost.shop.test"}, 400),
        ({"Host": "[::1"}, 400),
        ({"Origin": "http://shop.test"}, 403),
        ({"Origin": "http://127.0.0.1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_other_sites_can_neither_read_nor_change(server, headers, status):
    before, form = enrolled(server.model), uploads(picture(1))
    assert server.http.get("/api/classes", headers=headers).status_code == status
    sent = server.http.post("/api/pictures?label=x", files=form, headers=headers)
    assert sent.status_code == status
    assert enrolled(server.model) == before


@pytest.mark.parametrize("host", ["localhost:9000", "[::1]:9000", "127.0.0.1"])
def test_this_machine_may_go_by_any_of_its_names(server, host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert server.http.get("/api/classes", headers=headers).status_code == 200


def test_every_part_of_the_api_needs_the_token(guarded):
    paths = guarded.http.get("/openapi.json").json()["paths"]
    for given in (b"", b"Bearer", TOKEN.encode(), b"Bearer \xff", b"Bearer a-token"):
        statuses = {
            (path, guarded.http.request(m, path, headers={"Authorization": given}))
            for path in paths
            for m in paths[path]
        }
        assert {path for path, got in statuses if got.status_code != 401} == {"/health"}
    assert guarded.http.get("/api/model", headers={"Host": "shop.test"}).is_success
    assert TOKEN not in guarded.log()


def test_a_server_that_cannot_start_says_why(server, cli, model_file):
    def complaint(*arguments):
        return cli("serve", *arguments, ok=False, MANYWAY_TOKEN="").stderr

    # No such model, so that nothing would be served even if the check were gone.
    assert "needs a token" in complaint("none.mw", "--host", "0.0.0.0", "--port", 0)
    assert "no such file" in complaint("none.mw", "--port", 0)
    assert "in use" in complaint(model_file, "--port", server.url.rpartition(":")[2])


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_upload_is_refused_before_it_ends(guarded, chunked):
    headers = {"Transfer-Encoding": "chunked"} if chunked else {"Content-Length": 10**9}
    with begin_upload(guarded, headers) as client:
        if chunked:
            part = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a"'
            part += b"\r\n\r\n" + bytes(110_000)
            client.send(b"%x\r\n%s\r\n" % (len(part), part))
        response = client.getresponse()
        assert response.status == 413
        assert "0.1 MB" in json.load(response)["detail"]


def test_a_full_queue_refuses_at_once_and_frees_a_dropped_place(guarded):
    with begin_upload(
        guarded, {"Content-Length": 1000, "Expect": "100-continue"}
    ) as first:
        # Being asked for the body shows that it has its place.
        assert b"100 Continue" in first.sock.recv(4096)
        with begin_upload(guarded, {"Content-Length": 1000}) as second:
            response = second.getresponse()
        assert (response.status, response.headers["Retry-After"]) == (503, "1")
        assert guarded.add("new", picture(1)).status_code == 200
        assert guarded.http.get("/health").status_code == 200
    eventually(lambda: guarded.predict(picture(1)).status_code == 200)
