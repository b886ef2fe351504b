import asyncio
import contextlib
import socket
import subprocess
import sys

import aiohttp
import pytest
from yarl import URL

from isoloom.pipeline.serving import routes
from support.namespaces import OWN_NETWORK, works
from support.processes import status_for_another_user
from support.served import Client, in_event_loop, served_with


async def status_of(served, address, **headers):
    try:
        await served.http.ws_connect(address, headers=headers)
    except aiohttp.WSServerHandshakeError as error:
        return error.status
    return 101


@in_event_loop
async def test_by_default_it_is_on_loopback_and_refuses_other_sites():
    cases = [
        ({}, 101),
        ({"Host": "localhost:9999", "Origin": "http://localhost:9999"}, 101),
        ({"Host": "[::1]:9999", "Origin": "http://[::1]:9999"}, 101),
        ({"Host": "localhost:9999", "Origin": "http://localhost:3000"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "rebound.example:8000", "Origin": "http://rebound.example:8000"}, 403),
        ({"Host": "localhost.rebound.example"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Host": "["}, 403),
    ]
    async with served_with() as served:
        assert (URL(served.server.url).host, URL(served.server.url).query) == ("127.0.0.1", {})
        for headers, status in cases:
            assert await status_of(served, served.address("/play"), **headers) == status, headers
        assert (await served.http.get(served.server.url, headers={"Host": "rebound.example"})).status == 403


@in_event_loop
async def test_it_works_through_a_tunnel_on_another_port():
    async def pipe(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)

    async def forward(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", served.address("/").port)
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async with served_with() as served, await asyncio.start_server(forward, "127.0.0.1", 0) as tunnel:
        site = f"http://127.0.0.1:{tunnel.sockets[0].getsockname()[1]}"
        async with served.http.ws_connect(f"{site}/play", origin=site) as connection:
            await Client(connection).expect("hello")


@in_event_loop
async def test_without_a_token_another_user_of_the_machine_is_not_answered():
    async with served_with() as served:
        assert await asyncio.to_thread(status_for_another_user, served.address("/").port) == 403


@in_event_loop
async def test_a_token_guards_the_page_and_both_sockets_under_any_name():
    async with served_with(token=True) as served:
        (ada,) = await served.start_match("Ada")
        key, token = ada.latest["match"]["key"], URL(served.server.url).query["token"]
        for query in ({}, {"token": ""}, {"token": token[:-1]}, {"token": "é"}):
            assert (await served.http.get(served.address("/").with_query(query))).status == 403
            for path in ("/play", "/video"):
                assert await status_of(served, served.address(path).with_query(query | {"key": key})) == 403
        assert await status_of(served, served.address("/video").update_query(key="another")) == 403
        assert await status_of(served, served.address("/video").update_query(key=key)) == 404
        proxied = {"Host": "game.example", "Origin": "https://game.example"}
        assert await status_of(served, served.address("/play"), **proxied) == 101
        assert await status_of(served, served.address("/play"), Origin="https://other.example") == 403


@pytest.mark.parametrize(
    ("address", "shown"), [("0.0.0.0", socket.gethostname()), ("192.0.2.7", "192.0.2.7"), ("fd00::7", "[fd00::7]")]
)
def test_any_other_address_gets_a_token_in_its_link(monkeypatch, address, shown):
    class Listening:
        def getsockname(self):
            return address, 8000

    monkeypatch.setattr(routes, "_listen", lambda *_: Listening())
    first, second = (routes.Listener(address, 8000, wants_token=False) for _ in range(2))
    assert first.url == f"http://{shown}:8000/?token={first.token}"
    assert len(first.token) >= 20 and first.token != second.token


@in_event_loop
async def test_only_the_pages_own_files_are_served_and_inline_script_is_forbidden():
    async with served_with() as served:
        page = await served.http.get(served.server.url)
        assert (page.status, page.content_type) == (200, "text/html")
        assert page.headers["Content-Security-Policy"].startswith("default-src 'self';")
        for path in ("page/..%2Froutes.py", "page/%2Fetc%2Fpasswd", "page/", "portraits/ogre.png"):
            assert (await served.http.get(URL(served.server.url + path, encoded=True))).status == 404


def test_a_server_on_every_interface_also_gives_a_link_for_each_address():
    if not works(*OWN_NETWORK, "true"):
        pytest.skip("this needs a network namespace")
    script = "from isoloom.pipeline.serving.routes import Listener as L; it = L('0.0.0.0', 80, False); "
    script += "print(it.token, *it.other_urls)"
    command = [*OWN_NETWORK, "sh", "-c", 'ip address add 192.0.2.1/32 dev lo && exec "$@"', "sh", sys.executable]
    token, *links = subprocess.check_output([*command, "-P", "-c", script], text=True).split()
    assert links == [f"http://192.0.2.1:80/?token={token}"]
