import pytest


@pytest.fixture(autouse=True)
def no_real_sources(monkeypatch):
    """Whatever a test forgets to set, both sources point at a closed port on this machine."""
    monkeypatch.setenv("IMFCAST_TUSHARE_URL", "http://127.0.0.1:9/dataapi")
    monkeypatch.setenv("IMFCAST_BAOSTOCK_ADDRESS", "127.0.0.1:9")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
