"""Model folders on the Hugging Face Hub."""

import re
from pathlib import Path

from seqloom.errors import SeqloomError, require
from seqloom.storage.folder import CHECKPOINT, FILES

NAME = re.compile(r"([A-Za-z\d][\w.-]*/[\w.-]+)(?:@([\w.-]+))?", re.ASCII)


def locate(path: Path) -> Path:
    """`path`, or for "owner/name" or "owner/name@revision" the folder that it is downloaded to.

    If `owner` is a folder here, this is a path, and a slip in it is never sent anywhere.
    """
    if not (name := NAME.fullmatch(path.as_posix())) or path.parent.exists():
        return path
    hub = require("huggingface_hub", f"{path} does not exist here, and fetching it from the Hub", extra="hub")
    try:
        wanted = [file for file in FILES if file != CHECKPOINT]
        return Path(hub.snapshot_download(name[1], revision=name[2], allow_patterns=wanted))
    except (OSError, ValueError, hub.errors.HfHubHTTPError) as error:
        cause = str(error).strip().splitlines()[0]
        raise SeqloomError(f"{path} does not exist here, and the Hugging Face Hub did not give it: {cause}") from None
