import pytest
from typer.testing import CliRunner

import imfcast
from imfcast.cli.app import app


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rank"], "No universe was given"),
        (["rank", "--universe", "csi301"], "one of csi300"),
        (["rank", "--universe", "csi300", "--bars", "nowhere"], "no file or folder"),
        (["rank", "--universe", "csi300", "--model", "garch"], "no ranking model"),
        (["backtest", "--universe", "csi300", "--horizon", "5"], "does not use the setting horizon"),
        (["backtest", "600519.SH", "--universe", "csi300"], "does not use the setting watchlist"),
        (["rank", "--universe=csi300", "--model=trees", "--set=network.hidden=4"], "trees has no networks"),
    ],
)
def test_the_commands_refuse_bad_input_before_a_flow_starts(arguments, message, tmp_path, monkeypatch):
    monkeypatch.setenv("IMFCAST_HOME", str(tmp_path))
    monkeypatch.setattr("imfcast.cli.running.run_flow", None)
    with pytest.raises(imfcast.InputError, match=message):
        CliRunner().invoke(app, arguments, catch_exceptions=False)
