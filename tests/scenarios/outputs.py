"""Reading what `dedupe` wrote."""

import csv


def rows(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def write_rows(path, records):
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    return path


def cluster_ids(folder):
    return {row["id"]: row["cluster_id"] for row in rows(folder / "clusters.csv")}


def groups(labels):
    """The ids that share each label, sorted."""
    found = {}
    for id, label in labels.items():
        found.setdefault(label, []).append(id)
    return sorted(map(sorted, found.values()))
