"""Who gets into a workspace's servers, and how those answer under load."""

import os
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from imfcast.servers.access import Addresses, password_of, serving, token_of
from imfcast.servers.guard import Guard, is_allowed
from imfcast.workspace.home import Workspace


@pytest.fixture
def api(prefect_api, template):
    with httpx.Client(base_url=prefect_api, auth=("imfcast", password_of(template)), timeout=120) as client:
        yield client


@pytest.mark.skipif(os.name == "nt", reason="reads POSIX modes")
def test_each_workspace_makes_a_password_that_only_its_owner_reads(tmp_path, monkeypatch):
    one, other = Workspace(tmp_path / "one"), Workspace(tmp_path / "other")
    first = password_of(one)
    assert len(first) == 48
    assert password_of(other) != first
    one.password.chmod(0o644)
    assert password_of(one) == first
    with serving(one) as announce:
        announce(Addresses(token=token_of(first)))
        assert {(one.root / name).stat().st_mode & 0o777 for name in ("password", "serve.json")} == {0o600}
    monkeypatch.setenv("IMFCAST_SERVE_PASSWORD", "chosen")
    assert password_of(one) == "chosen"


def test_the_temporary_server_answers_nothing_but_its_health_without_the_password(prefect_api, api):
    assert api.post("/flows/filter").status_code == 200
    assert api.get("/health", auth=None).status_code == 200
    for login in (None, ("imfcast", ""), ("imfcast", "wrong")):
        assert api.post("/flows/", json={"name": "stranger"}, auth=login).status_code == 401
    assert api.post("/flows/count", json={"flows": {"name": {"any_": ["stranger"]}}}).json() == 0
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"{prefect_api.replace('http', 'ws')}/events/in")


def test_a_login_link_sets_a_cookie_and_leaves_the_address_bar_clean():
    password = "密码 with: a colon"
    browser = TestClient(Guard(PlainTextResponse("inside"), password, "/health"), "http://127.0.0.1:4200")
    assert browser.get("/").status_code == browser.get("/?token=wrong").status_code == 401
    assert browser.post(f"/?token={token_of(password)}").status_code == 401
    assert browser.get("/", auth=("imfcast", password)).text == "inside"
    assert browser.get("/", auth=("someone", password)).status_code == 401
    page = browser.get(f"/runs?tab=1&token={token_of(password)}")
    assert (page.text, str(page.url)) == ("inside", "http://127.0.0.1:4200/runs?tab=1")
    assert "HttpOnly" in page.history[0].headers["set-cookie"]
    assert browser.post("/").text == "inside"
    assert browser.post("/", headers={"origin": "http://127.0.0.1:8000"}).status_code == 403
    elsewhere = TestClient(Guard(PlainTextResponse(""), "another", "/health"), "http://127.0.0.1:4201")
    elsewhere.cookies = browser.cookies
    assert elsewhere.get("/").status_code == 401


@pytest.mark.parametrize(
    ("method", "headers", "allowed"),
    [
        ("POST", {}, True),
        ("POST", {"host": "localhost:9000", "origin": "http://localhost:9000"}, True),
        ("GET", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, True),
        ("GET", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe"}, False),
        ("POST", {"sec-fetch-site": "same-site", "sec-fetch-dest": "document"}, False),
        ("POST", {"origin": "http://127.0.0.1:4201"}, False),
        ("GET", {"host": "127.0.0.1.rebound.invalid:4200"}, False),
    ],
)
def test_the_guard_admits_clients_its_own_pages_and_links(method, headers, allowed):
    assert is_allowed(method, Headers({"host": "127.0.0.1:4200"} | headers)) == allowed


def test_submit_succeeds_while_a_run_keeps_the_database_busy(api, template):
    flow = api.post("/flows/", json={"name": "busy"}).json()["id"]
    deployment = api.post("/deployments/", json={"name": "busy", "flow_id": flow}).json()["id"]
    done = threading.Event()

    def keep_writing():
        with closing(sqlite3.connect(template.prefect_database, timeout=60)) as database:
            while not done.wait(0.05):
                with database:
                    database.execute("UPDATE flow SET updated = updated WHERE name = 'busy'")
                    time.sleep(0.05)

    def submit(_):
        body = {"state": {"type": "PENDING"}}
        return api.post(f"/deployments/{deployment}/create_flow_run", json=body).status_code

    with ThreadPoolExecutor(5) as threads:
        threads.submit(keep_writing)
        try:
            statuses = list(threads.map(submit, range(40)))
        finally:
            done.set()
    assert statuses == [201] * 40
    assert api.post("/flow_runs/count", json={"deployments": {"id": {"any_": [deployment]}}}).json() == 40
