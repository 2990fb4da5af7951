"""Writing a model folder so that no file is ever half there, and no one else's file is touched."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from seqloom.errors import SeqloomError
from seqloom.storage.folder import FILES, GRAPHS, MANIFEST, SUBWORDS, WHOLE, read_manifest

LOCK = ".seqloom-lock"
PARTIAL = ".seqloom-partial"  # the folder of the files that are being written
STALE = ".stale"  # after the name of a file that is to go


def _own_files(folder: Path) -> set[str]:
    """The names in `folder` that belong to a seqloom model."""
    manifest = read_manifest(folder)
    if manifest is None:
        return set()
    return {name for name in FILES if name not in (SUBWORDS, *GRAPHS) or name in str(manifest.get("files"))}


def check_destination(folder: Path, overwrite: bool) -> None:
    """Refuse a folder in which a new model would replace something that it should not."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise SeqloomError(f"{folder} is a file. Give --out the name of a new folder.")
    present = {path.name for path in folder.iterdir() if not path.name.startswith(".seqloom-")}
    own = _own_files(folder)
    if not (folder / WHOLE).is_dir() and (clash := sorted(present.intersection(FILES) - own)):
        raise SeqloomError(
            f"{folder / clash[0]} is not part of a seqloom model and would be replaced. "
            "Move it, or choose another --out."
        )
    if own and not overwrite:
        raise SeqloomError(
            f"{folder} already holds a model. Add --resume to train it on, add --overwrite to replace it, "
            "or choose another --out."
        )
    if present and not overwrite:
        raise SeqloomError(
            f"{folder} already holds other files, such as {min(present)!r}. Choose another --out, "
            "or add --overwrite to put the model beside them; they stay as they are."
        )


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other runs out of it."""
    lock = FileLock(folder / LOCK, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
        _settle(folder)
    except Timeout:
        raise SeqloomError(f"Another run is training into {folder}. Wait for it, or choose another --out.") from None
    except OSError as error:
        raise SeqloomError(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from None
    try:
        yield
    finally:
        lock.release()


def _settle(folder: Path) -> None:
    """Move a new model's files into place, and remove what the old model had beyond them. A kill may have broken
    this off, so it can be repeated.
    """
    whole = folder / WHOLE
    if whole.is_dir() and not whole.is_symlink():
        for name in FILES:
            if (whole / f"{name}{STALE}").exists():
                (folder / name).unlink(missing_ok=True)
            elif (whole / name).exists():
                (whole / name).replace(folder / name)
        shutil.rmtree(whole)


def write(folder: Path, files: dict[str, bytes]) -> None:
    """Write all the files elsewhere, then rename them in their order: a failure on the way leaves the old ones.

    With a manifest among them they are a new model, which one rename makes the folder's. Readers look there first.
    """
    draft = folder / PARTIAL
    stale = {name + STALE: b"" for name in _own_files(folder) - set(files) if MANIFEST in files}
    try:
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        for name, content in (files | stale).items():
            with (draft / name).open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        if MANIFEST in files:
            draft.rename(folder / WHOLE)
            _settle(folder)
        else:
            for name in files:
                (draft / name).replace(folder / name)
    except OSError as error:
        raise SeqloomError(
            f"Cannot save to {folder}: {error.strerror}. What was saved before is intact. "
            "Make room or mend the permissions, then train again with --resume."
        ) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
