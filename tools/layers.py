"""The rule that a folder of src includes only folders on lower lines."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

LAYERS = [
    {"cli", "fuzz"},
    {"server"},
    {"sql"},
    {"jobs"},
    {"derived"},
    {"query"},
    {"catalog"},
    {"maintain", "federation", "reverse"},
    {"engine"},
    {"table", "publish", "verify"},
    {"delta", "iceberg", "metastore", "files"},
    {"storage", "schema", "avro"},
    {"base"},
]
DEPTH = {folder: depth for depth, line in enumerate(LAYERS) for folder in line}


@functools.cache
def includes(source: Path) -> list[str]:
    """The project's own headers that `source` names, as paths under src."""
    return re.findall(r'^\s*#\s*include\s*"([^"]+)"', source.read_text(), re.M)


def violations(source: Path) -> Iterator[str]:
    folder = source.parent.name
    if folder not in DEPTH:
        yield f"{source}: give the folder {folder} a line in tools/layers.py"
        return
    for header in includes(source):
        other = header.split("/")[0]
        if other != folder and DEPTH.get(other, -1) <= DEPTH[folder]:
            yield f"{source}: {folder} may include only lower layers, and not {header}"
