"""Failures, notifications and expiry."""

import json
import os

import httpx
import pytest
from prefect.blocks.notifications import CustomWebhookNotificationBlock

from imfcast.errors import InputError, SettingsError
from imfcast.flows.daily import daily
from imfcast.models.prices import BaselineModel
from imfcast.settings.loading import to_toml
from operations.desk import FIRST, A, B, C, at, bars_of, eventually, name_of, run_evening


def ask(url, json):
    return httpx.post(url, json=json, auth=tuple(os.environ["PREFECT_API_AUTH_STRING"].split(":")))


def test_one_symbols_failure_fails_the_run_by_name_with_the_rest_published(desk, inbox, prefect_api):
    desk.export(FIRST, A, B)
    desk.export(50, C)
    (desk.folder / "empty.csv").touch()
    config = desk.root / "config.toml"
    config.write_text(to_toml(desk.settings(model="range", watchlist=[str(desk.folder), "nowhere.csv"])))
    with pytest.raises(InputError) as failure:
        daily.with_options(flow_run_name="one failure")(str(config))
    assert set(desk.record()["symbol"]) == {A, B}
    assert not desk.record()["live"].any()  # the flow reads the real clock, and these files are old
    (message,) = inbox.messages
    (run,) = ask(
        f"{prefect_api}/flow_runs/filter", json={"flow_runs": {"name": {"any_": ["one failure"]}}}
    ).json()
    assert run["state_type"] == "FAILED"
    for text in (str(failure.value), run["state"]["message"], message["message"]):
        assert all(name in text for name in (f"{C} failed", "empty.csv failed", "nowhere.csv failed"))
    assert f"{A} {bars_of(A)['close'].iloc[FIRST]:.2f}" in message["message"]
    of_run = {"flow_runs": {"id": {"any_": [run["id"]]}}}
    artifacts = {a["key"]: a["data"] for a in ask(f"{prefect_api}/artifacts/filter", json=of_run).json()}
    assert f"| {B} | {bars_of(B)['close'].iloc[FIRST]:.2f} |" in artifacts["imfcast-daily-table"]
    assert desk.runs("imfcast-daily")[0].info.run_id in artifacts["imfcast-daily-mlflow"]


def test_an_error_in_one_fit_spares_the_others(desk, monkeypatch):
    honest = BaselineModel.combine

    def combine(model, data, *arguments):
        if B in data.panel.symbols:
            raise ArithmeticError("singular")
        return honest(model, data, *arguments)

    monkeypatch.setattr(BaselineModel, "combine", combine)
    evening = desk.evening(FIRST, A, B, C, model="range")
    assert evening.failure == f"{B} failed: ArithmeticError: singular"
    assert set(evening.published["symbol"]) == {A, C}


def test_a_broken_config_is_notified(desk, inbox):
    (desk.root / "config.toml").write_text("horizons = 3")
    with pytest.raises(SettingsError):
        daily(str(desk.root / "config.toml"))
    assert "no setting horizons" in inbox.messages[0]["message"]


def test_a_refused_notification_is_sent_by_the_next_run_and_its_password_is_never_shown(
    desk, inbox, prefect_api, caplog
):
    inbox.status = 500
    refused = desk.evening(FIRST, A, model="range")
    assert "notification was not sent" in refused.notices[-1].en
    inbox.status = 200
    for _ in range(2):
        desk.evening(FIRST, model="range")
    assert [message["title"] for message in inbox.messages] == ["imfcast: new forecasts for 1 symbol(s)"]

    def logged():
        lines = ask(f"{prefect_api}/logs/filter", json={"sort": "TIMESTAMP_DESC"}).text
        return lines if "notification was not sent" in lines else None

    assert "hunter2" not in eventually(logged) + caplog.text + json.dumps(inbox.messages)


def test_a_prefect_block_gets_the_forecasts(desk, inbox, monkeypatch):
    monkeypatch.delenv("IMFCAST_NOTIFY")
    url = f"http://127.0.0.1:{inbox.server_port}/"
    CustomWebhookNotificationBlock(name="chat", url=url, json_data={"text": "{{body}}"}).save(
        "chat", _sync=True
    )
    missing = desk.evening(FIRST, A, model="range", daily={"notify_block": "custom-webhook/nobody"})
    assert "no notification block custom-webhook/nobody" in missing.notices[-1].en
    desk.evening(FIRST, model="range", daily={"notify_block": "custom-webhook/chat"})
    assert f"{at(FIRST + 1):%m-%d} 80%" in inbox.messages[0]["text"]


def test_old_reports_and_runs_expire_but_no_model_no_row_and_nothing_else(desk):
    options = {"model": "range", "daily": {"keep_days": 10, "retrain_every": 1}}
    old = desk.evening(FIRST, A, **options)
    others = [desk.workspace.new_run_folder(kind, at(FIRST)) for kind in ("forecast", "daily-team")]
    for folder in others:
        folder.mkdir()
    kept = [desk.evening(day, A, **options) for day in (FIRST + 15, FIRST + 16)]
    assert set(desk.workspace.runs.iterdir()) == {*others, *(evening.report.parent for evening in kept)}
    assert {run.info.run_id for run in desk.runs("imfcast-daily")} == {evening.mlflow_run for evening in kept}
    assert not list(desk.workspace.mlflow.glob(f"artifacts/{old.mlflow_run}/**/*.html"))
    assert len(list(desk.workspace.mlflow.rglob("report.html"))) == 2
    assert desk.record()["origin"].nunique() == 3
    desk.client.set_registered_model_alias(name_of(A, "range"), "pinned", "1")
    assert set(desk.evening(FIRST + 17, A, **options).published["version"]) == {f"{name_of(A, 'range')}/1"}


def test_a_name_from_a_file_stays_text(desk):
    desk.export(FIRST, A)
    hostile = "a'b `c` [x](y) <b>&%_ 名称"
    (desk.folder / f"{A}.csv").rename(desk.folder / "mine.csv")
    settings = desk.settings(model="range", data={"symbol": hostile}, experiment="it's")
    evening = run_evening(settings, at(FIRST))
    assert not evening.failures
    assert set(desk.record()["symbol"]) == {hostile}
    assert "<b>&" not in evening.report.read_text(encoding="utf-8")
    assert run_evening(settings, at(FIRST)).published.empty
