import re
import sys
from pathlib import Path

from benchmarks import corpora
from benchmarks.papers import born, sphere

DOCS = Path(__file__).parents[2] / "docs"


def write_table(name, rows):
    """Replace what stands between the two comments of that name."""
    rows, page = list(rows), DOCS / "papers.md"
    lines = [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    print(table, flush=True)
    mark = f"<!-- {name} -->\n"
    page.write_text(
        re.sub(f"{mark}.*?{mark}", f"{mark}\n{table}\n{mark}", page.read_text(), flags=re.S)
    )


if __name__ == "__main__":
    if corpora.FOLDER is None:
        sys.exit("Set STREAMBORN_DATA to the folder of corpora; see docs/benchmarks.md.")
    wanted = sys.argv[1:] or ["born", "sphere"]
    if "born" in wanted:
        write_table("born", born.table())
    if "sphere" in wanted:
        accuracies = sphere.experiment()
        write_table("sphere", sphere.table(accuracies))
        sphere.plot(accuracies, DOCS / "images/sphere.png")
