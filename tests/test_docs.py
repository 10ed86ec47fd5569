"""The manual's examples. A `sh` or `python` block is run; a `console` block is only parsed, since
it needs a board, another computer, a second terminal or a long wait."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import typer

from controller import cli
from harness.running import Service, eventually

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))]
SERVED = ("tutorial.md", "protocol.md", "recordings.md", "own-controller.md")


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [(language, code) for language, code in found if language in languages]


def run(language, code, folder, environment):
    """What the block prints. One that begins with a file's name is saved, as its page asks."""
    if named := re.match(r"# (\w+\.py)\n", code):
        (folder / named[1]).write_text(code, encoding="utf-8")
        return ""
    runner = ["bash", "-e"] if language == "sh" else [sys.executable]
    done = subprocess.run([*runner, "-c", code], cwd=folder, env=environment, capture_output=True)
    assert done.returncode == 0, f"{code}\n{done.stderr.decode()}"
    return done.stdout.decode()


def wording(output):
    """Its lines, without the numbers and ids, which may differ between computers."""
    masked = re.sub(r"\b[0-9a-f]{12}\b|\d[\d.,]*", "#", output)
    return {" ".join(line.split()) for line in masked.splitlines()}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh", "python")], ids=lambda page: page.name
)
def test_the_examples_run(page, short_folder, trained):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "XDG_CONFIG_HOME": str(short_folder)}
    with ExitStack() as stack:
        if page.name in SERVED:
            service = stack.enter_context(Service(short_folder))
            environment["CARTPOLE_ADDRESS"] = service.address
        if page.name == "recordings.md":
            service.run(trained(), seconds=0.5)
            service.wait_for("idle")
        elif page.name == "own-controller.md":
            service.client.deploy(trained())  # as the agent's fallback
        printed = ""
        for language, code in blocks(page, "sh", "python", "text"):
            if language != "text":
                printed = run(language, code, short_folder, environment)
            elif page.name == "tutorial.md":  # what the student is told to expect
                assert wording(code) <= wording(printed), printed
                eventually(lambda: service.client.status()["mode"] in ("idle", "running"))


def test_the_tutorial_s_commands_mean_the_same_in_powershell():
    for _, code in blocks(ROOT / "docs/tutorial.md", "sh"):
        unquoted = re.sub(r'"[\w,.=-]*"', "", code)
        assert re.fullmatch(r"(cartpole[\w .=-]*\n)+", unquoted), code


def test_every_command_shown_has_the_options_shown():
    root, checked = typer.main.get_command(cli.build()), 0
    for page in PAGES:
        for _, code in blocks(page, "console"):
            for line in re.findall(r"^\$ cartpole ([^>#\n]*)", code.replace("\\\n", ""), re.M):
                command, words = root, shlex.split(line)
                while hasattr(command, "commands"):
                    command = command.commands[words.pop(0)]
                command.make_context(page.name, words)
                checked += 1
    assert checked > 20


def test_every_link_leads_somewhere():
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
                slugs = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
                assert anchor in slugs, f"{page.name}: {file}#{anchor}"
