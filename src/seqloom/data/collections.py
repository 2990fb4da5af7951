"""Collections of pictures in the forms in which they are published, each read into a table."""

from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from seqloom.codecs.media.items import LARGEST_FILE, Item, archives, kind_of
from seqloom.data.formats import json_document, listed_records
from seqloom.data.lines import read_bytes, suffix_of
from seqloom.data.tables import Row, Table, table_from_records
from seqloom.errors import SeqloomError


def read_collection(paths: list[Path], encoding: str | None, alone: bool = False) -> Table | None:
    """None if the files are none of these forms."""
    if all("-ubyte" in path.name for path in paths) and len(paths) <= 2:
        return _idx(paths)
    if len(paths) == 1 and paths[0].is_dir():
        return _folder(paths[0])
    if len(paths) == 1 and suffix_of(paths[0]) == ".json":
        whole = json_document(paths[0], encoding)
        return _captions(paths[0], whole) or listed_records(paths[0], whole, alone)
    return None


def _folder(folder: Path) -> Table | None:
    """Pictures in a folder; or in its subfolders, whose names are their labels."""
    visible = (path.relative_to(folder) for pattern in ("[!.]*", "[!.]*/[!.]*") for path in folder.glob(pattern))
    paths = sorted(path for path in visible if kind_of(path.name) == "image")
    if not paths:
        return None
    labelled = len({path.parent for path in paths}) > 1
    rows = [Row(n, [Item.of(p.as_posix(), folder), *[p.parent.name] * labelled]) for n, p in enumerate(paths, 1)]
    return Table(str(folder), rows, ["image", "label"][: 1 + labelled])


def _idx_array(path: Path) -> np.ndarray:
    content = read_bytes(path, LARGEST_FILE)
    try:
        if content[:3] != b"\0\0\x08":
            raise ValueError
        return np.frombuffer(content, np.uint8, offset=4 + 4 * content[3]).reshape(
            np.frombuffer(content, ">i4", content[3], 4)
        )
    except (ValueError, IndexError):
        raise SeqloomError(f"{path} is cut off, over 1 GiB, or not an IDX file of bytes. Copy it again.") from None


def _idx(paths: list[Path]) -> Table:
    """MNIST's format: a file of grey pictures, and perhaps one of their labels."""
    pictures, *labels = sorted(map(_idx_array, paths), key=lambda array: -array.ndim)
    if pictures.ndim != 3 or not pictures.size or any(each.shape != pictures.shape[:1] for each in labels):
        raise SeqloomError(f"{paths[0]}: give one IDX file of pictures, and at most one with a label for each.")
    head, name = f"P5 {pictures.shape[2]} {pictures.shape[1]} 255\n".encode(), paths[0].name
    rows = [
        Row(
            n + 1, [Item.of(f"{name}/{n + 1}.pgm", content=head + pixels.tobytes()), *(str(each[n]) for each in labels)]
        )
        for n, pixels in enumerate(pictures)
    ]
    return Table(str(paths[0]), rows, ["image", "label"][: len(paths)])


def _captions(path: Path, whole: Any) -> Table | None:
    """COCO's caption annotations, or AI Challenger's. A row is a picture, numbered in the file's order."""
    captions: dict[str, list[Any]] = {}
    try:
        if isinstance(whole, dict) and {"images", "annotations"} <= whole.keys():
            names = {image["id"]: image["file_name"] for image in whole["images"]}
            entries = [(names[entry["image_id"]], entry["caption"]) for entry in whole["annotations"]]
        elif isinstance(whole, list) and whole and isinstance(whole[0], dict) and "image_id" in whole[0]:
            entries = [(entry["image_id"], entry["caption"]) for entry in whole]
        else:
            return None
        for name, texts in entries:
            captions.setdefault(str(name), []).extend([texts] if isinstance(texts, str) else texts)
    except (KeyError, TypeError) as error:
        raise SeqloomError(
            f"{path} looks like COCO or AI Challenger captions, but an entry lacks {error}. Each caption needs "
            "`image_id` and `caption`, and each of COCO's images needs `id` and `file_name`."
        ) from None
    folder = _picture_folder(path, next(iter(captions), ""))
    records = ({"image": name, "captions": texts} for name, texts in captions.items())
    table = table_from_records(str(path), enumerate(records, 1))
    table.folder = folder
    return table


def _picture_folder(path: Path, name: str) -> Path:
    """These files give bare names. Look for the first beside the file, in the folders around it, and in archives."""
    here = path.absolute().parent
    near = [
        here,
        *sorted(here.glob("*/")),
        here.parent,
        *sorted(here.parent.glob("*/")),
        *here.parent.glob("images/*/"),
    ]
    for folder in near:
        if (folder / name).is_file():
            return folder
    for folder in (here, here.parent):
        for member in (PurePosixPath(member) for archive in archives(folder)[0] for member in archive.members):
            if member.name == name:
                return folder / member.parent
    return here
