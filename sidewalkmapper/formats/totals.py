"""A CSV table of the network's length, by kind and street."""

import csv
from pathlib import Path

from sidewalkmapper.network.network import Network

# A spreadsheet takes a cell that starts so for a formula.
FORMULA = r"^(\s*[-+=@]|[\t\r])"


def write(network: Network, draft: Path, replaces: Path, crs: str) -> None:
    edges = network.edges.reindex(columns=["kind", "street", "length_m"])
    street = edges["street"].astype("string").fillna("").str.replace(FORMULA, r"'\1", regex=True)
    totals = edges.groupby([edges["kind"], street])["length_m"].agg(edges="size", length_m="sum")
    # Excel takes a file with no byte order mark for the system's own code page.
    totals.round(2).to_csv(draft, encoding="utf-8-sig", quoting=csv.QUOTE_NONNUMERIC)
