"""Messages fit each service, and a refusal is never taken for a delivery."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from apprise.plugins.dingtalk import NotifyDingTalk
from apprise.plugins.wecombot import NotifyWeComBot
from hypothesis import given
from hypothesis import strategies as st

from imfcast.errors import ServiceError
from imfcast.operations.notification import in_parts, send

LINES = [f"{600000 + number}.SH 收盘 12.34（+1.23%），明日 80% 区间 12.01 ~ 12.67" for number in range(60)]


class _Bot(BaseHTTPRequestHandler):
    """Answers as WeCom and DingTalk do: with HTTP 200, whatever it thinks of the message."""

    def do_POST(self):
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]["content"]
        code = self.server.errcode or (40058 if len(text.encode()) > 2048 and "key=" in self.path else 0)
        if not code:
            self.server.taken.append((self.path, text))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"errcode": code, "errmsg": self.path}).encode())

    def log_message(self, *_):
        """Keep the tests' output clean."""


@pytest.fixture
def bot(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), _Bot) as server:
        server.taken, server.errcode = [], 0
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(NotifyWeComBot, "notify_url", address + "/send?key={key}")
        monkeypatch.setattr(NotifyDingTalk, "notify_url", address + "/send?access_token={token}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_sixty_symbols_in_chinese_reach_wecom_whole_and_dingtalk_in_one_signed_message(bot, monkeypatch):
    monkeypatch.setenv("IMFCAST_NOTIFY", "wecombot://hunter2 dingtalk://secret@hunter2")
    send("新预测", "\n".join(LINES))
    *wecom, (path, dingtalk) = bot.taken
    assert [line for _, text in wecom for line in text.splitlines()[1:]] == LINES
    assert [text.splitlines()[0] for _, text in wecom] == ["新预测 (1/3)", "新预测 (2/3)", "新预测 (3/3)"]
    assert dingtalk.splitlines() == ["新预测", *LINES]
    assert "&sign=" in path


@pytest.mark.parametrize("url", ["wecombot://hunter2", "dingtalk://hunter2"])
def test_a_refusal_with_http_200_is_an_error_that_hides_the_key(bot, monkeypatch, url):
    monkeypatch.setenv("IMFCAST_NOTIFY", url)
    bot.errcode = 310000
    with pytest.raises(ServiceError, match="errcode 310000") as refusal:
        send("title", "text")
    assert "hunter2" not in str(refusal.value)


@given(st.text("a名\n", max_size=3000), st.text("t题", min_size=1, max_size=200), st.integers(140, 2048))
def test_every_part_fits_its_limit_in_bytes(text, title, limit):
    parts = in_parts(title, text * 20, limit)
    assert 1 <= len(parts) <= 5
    assert all(len("\r\n".join(part).encode()) <= limit for part in parts)
