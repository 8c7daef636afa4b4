"""What the tests of the pages share."""

import csv
import os
import subprocess

EVENTS = 200
REJECTED = 80
HOSTILE = '</script><b>&amp;"x'


def multibeam(*arguments):
    command = [os.environ["MULTIBEAM"], *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def visit(page, folder, name="report.html"):
    page.goto((folder / name).as_uri())


def shown_rows(page, name):
    """The rows that a table shows, by their columns' names. A scan's sigma is named as in the CSV file."""
    head, _, *rows = page.get_by_role("table", name=name, exact=True).evaluate(
        "(table) => [...table.rows].map((row) => [...row.cells].map((cell) => cell.textContent))"
    )
    names = [name.split()[0] if name.startswith("sigma_") else name for name in head]
    return [dict(zip(names, row, strict=True)) for row in rows]


def shown_numbers(page, name):
    return [int(row["#"]) for row in shown_rows(page, name)]


def filter_box(page, name, column):
    return page.get_by_role("table", name=name, exact=True).get_by_label(f"Filter by {column}", exact=True)


def saved(page, key, path):
    """Presses a key, and keeps the file that it saves."""
    with page.expect_download() as download:
        page.keyboard.press(key)
    download.value.save_as(path)
    return path


def saved_labels(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))
