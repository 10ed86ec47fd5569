"""The sheets of a spreadsheet, as the lines of a text file."""

from pathlib import Path

from python_calamine import CalamineWorkbook

ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def load_sheets(path: Path) -> dict[str, list[str]]:
    """By name. A sheet of notes or results, which has few rows beside the longest, is no log."""
    book = CalamineWorkbook.from_path(path)
    sheets = {
        name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        for name in book.sheet_names
    }
    longest = max(map(len, sheets.values()))
    return {
        name: ["\t".join(" ".join(str(cell).split()) for cell in row) for row in rows]
        for name, rows in sheets.items()
        if len(rows) >= min(longest, 50)
    }
