"""No command writes over anything that it reads."""

import pytest
from synthetic import random_walk
from typer.main import get_command
from typer.testing import CliRunner

from imfcast.cli.app import app
from imfcast.errors import SettingsError
from imfcast.settings.loading import load_settings

WRITERS = [
    name
    for name, command in get_command(app).commands.items()
    if name != "init" and any("--out" in option.opts for option in command.params)
]
ARGUMENTS = {"reproduce": ["pca-lstm"], "decompose": ["a.csv"], "replay": ["600519.SH", "2024-01-02"]}
CONFIG = """
watchlist = ["a.csv", "exports"]
reproduce.series = "paper.csv"
features.extras = [{name = "mood", file = "mood.csv"}]
variants.other.features.extras = [{name = "index", series = "index.csv"}]
"""
READ = ["a.csv", "a.adj_factor.csv", "mood.csv", "index.csv", "index.adj_factor.csv", "paper.csv", "my.toml"]
READ += [
    "exports/b.csv",
    "linked.csv",
    "home/config.toml",
    "home/record/bars.parquet",
    "home/bars/x/y.parquet",
]


def typed(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IMFCAST_HOME", str(tmp_path / "home"))
    for name in READ:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(CONFIG)
    (tmp_path / "exports/c.csv").symlink_to(tmp_path / "linked.csv")
    (tmp_path / "alias").symlink_to(tmp_path)
    return tmp_path


@pytest.mark.parametrize("command", WRITERS)
def test_an_output_is_refused_wherever_the_command_reads(files, command):
    for out in (*READ, "alias/a.csv", "exports/../a.csv", "exports/new.csv", "a.adj_factor.parquet"):
        if command == "decompose" and out in ("exports/b.csv", "exports/new.csv", "linked.csv"):
            continue  # it reads no watchlist
        with pytest.raises(SettingsError, match="Write it somewhere else"):
            typed(command, *ARGUMENTS.get(command, []), "--config=my.toml", f"--out={out}")
    assert {(files / name).read_text() for name in READ} == {CONFIG}


def test_daily_keeps_the_export_that_it_is_given(files):
    with pytest.raises(SettingsError, match="is one of the inputs"):
        typed("daily", "paper.csv", "--out", "paper.csv")


def test_an_earlier_output_beside_the_inputs_is_replaced(files):
    (files / "table.csv").write_text("old")
    typed("history", "--config=my.toml", "--out=table.csv")
    assert (files / "table.csv").read_text("utf-8-sig").startswith("symbol,")


def test_exports_kept_in_the_workspace_move_with_it(files):
    for folder in ("home", "exports"):
        random_walk(50).to_csv(files / folder / "600519.csv")
    typed("init", "home/600519.csv", "exports/600519.csv", "sh600036", "--force")
    (files / "home").rename(files / "moved")
    assert load_settings(files / "moved/config.toml").watchlist == (
        str(files / "moved/600519.csv"),
        str(files / "exports/600519.csv"),
        "sh600036",
    )
