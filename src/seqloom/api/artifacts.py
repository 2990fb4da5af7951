"""Writing the pictures, sound and strokes of predictions to a folder."""

from dataclasses import replace
from pathlib import Path

from seqloom.errors import SeqloomError
from seqloom.inference.results import Prediction


class ArtifactFolder:
    """Files are numbered on from the highest number that is there, so nothing is ever replaced."""

    def __init__(self, path: Path, suffix: str) -> None:
        self.path, self.suffix = path, suffix
        if path.suffix.lower() == suffix and not path.is_dir():
            raise SeqloomError(
                f"--out names a folder, which gets a file for each output. Write --out {path.with_suffix('')}."
            )
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SeqloomError(f"Cannot make the folder {path}: {error.strerror}. Choose another --out.") from None
        self.number = max((int(file.stem) for file in path.glob(f"*{suffix}") if file.stem.isdecimal()), default=0)

    def save(self, prediction: Prediction) -> Prediction:
        """The prediction, with the paths of its files as its outputs."""
        for name in ("samples", "nbest"):
            if listed := tuple(map(self.save, getattr(prediction, name))):
                return replace(prediction, output=listed[0].output, **{name: listed})  # type: ignore[arg-type]
        while prediction.media:
            self.number += 1
            path = self.path / f"{self.number:04}{self.suffix}"
            try:
                with path.open("xb") as file:
                    file.write(prediction.media.content)
                return replace(prediction, output=str(path))
            except FileExistsError:  # another run is writing here too
                continue
            except OSError as error:
                raise SeqloomError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None
        return prediction
