import re
from pathlib import Path

from controller.loop.modes import NEXT

ARCHITECTURE = Path(__file__).parents[2] / "docs/reference/architecture.md"


def test_the_table_in_the_docs_is_the_one_that_the_loop_follows():
    table = re.search(r"^\| mode \|.*?\n\n", ARCHITECTURE.read_text(encoding="utf-8"), re.M | re.S)
    lines = table[0].strip().splitlines()
    (_, *triggers), _, *rows = [[c.strip(" `") for c in line.split("|")[1:-1]] for line in lines]
    documented = {
        mode: {trigger: cell for trigger, cell in zip(triggers, cells, strict=True) if cell}
        for mode, *cells in rows
    }
    assert documented == NEXT
