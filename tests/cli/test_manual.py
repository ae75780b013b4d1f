"""The manual's commands and examples, run as they are written."""

import os
import re
import shlex
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from loopback.baostock import BaostockServer
from loopback.market import Market, walk

import imfcast
from imfcast.settings.loading import flattened, load_settings

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    return [shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines()]


def test_both_readmes_give_the_same_commands_and_output():
    assert commands("README.md") == commands("README.zh.md")
    assert blocks("README.md", "(?:bash|bat|python|text)") == blocks(
        "README.zh.md", "(?:bash|bat|python|text)"
    )


@pytest.mark.skipif(sys.platform == "win32", reason="uses make")
def test_the_readmes_commands_run(tmp_path):
    (sample,) = subprocess.check_output(
        ["make", "-n", "-s", "-o", "setup", "run"], cwd=ROOT, text=True
    ).splitlines()
    *listed, serve = [words[1:] for words in commands("README.md") if words[0] == "imfcast"]
    assert serve == ["serve"]
    walk(530, 2).to_csv(tmp_path / "export.csv")
    market = Market({"600519.SH": walk(530), "000300.SH": walk(530, 1)}, {"600519.SH": "贵州茅台"})
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("PREFECT_", "MLFLOW_"))
    }
    with BaostockServer(market) as source:
        variables = {"IMFCAST_HOME": str(tmp_path / "home"), "IMFCAST_BAOSTOCK_ADDRESS": source.address}
        options = {"cwd": tmp_path, "env": inherited | variables, "encoding": "utf-8"}
        program = [sys.executable, "-m", "imfcast"]
        outputs = [
            subprocess.check_output([*program, *words], **options) for words in [sample.split()[1:], *listed]
        ]
        ports = ["--set=serve.prefect_port=0", "--set=serve.mlflow_port=0"]  # the usual ones may be in use
        with subprocess.Popen([*program, *serve, *ports], stdout=subprocess.PIPE, **options) as serving:
            try:
                address = next(
                    found[0] for line in serving.stdout if (found := re.findall(r"http://\S+", line))
                )
                with urllib.request.build_opener(urllib.request.HTTPCookieProcessor).open(address) as page:
                    assert page.status == 200
            finally:
                serving.terminate()
                serving.communicate()

    dates = re.findall(r"^\d{4}-\d\d-\d\d", blocks("README.md", "text")[0], re.MULTILINE)
    assert len(dates) == 5
    assert re.findall(r"^\d{4}-\d\d-\d\d", outputs[0], re.MULTILINE) == dates
    assert "贵州茅台" in outputs[1]
    assert "source: baostock" in outputs[1]
    for words, output in zip(listed, outputs[1:], strict=True):
        assert words[0] == "init" or Path(re.search(r"Report: +(.*)", output)[1]).is_file()


def test_the_python_example_runs():
    names = {}
    exec(blocks("docs/python.md", "python")[0], names)
    assert (len(names["table"]), set(names["scores"].model)) == (5, {"range", "garch", "naive"})


def test_the_example_settings_load(tmp_path):
    for block in blocks("docs/settings.md", "toml"):
        (tmp_path / "example.toml").write_text(block, encoding="utf-8")
        assert load_settings(tmp_path / "example.toml") != imfcast.Settings()


def test_every_setting_is_in_the_manual():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    keys = flattened(imfcast.Settings().model_dump())
    assert [key for key in keys if f"`{key}" not in text and f"`{key.partition('.')[2]}`" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
