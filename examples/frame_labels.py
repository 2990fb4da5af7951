"""Running labels over video: a tagger says which way a dot is moving, as each frame arrives.

python examples/frame_labels.py folder [MINUTES]

It draws its own clips into the folder.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

import seqloom

MOVES = {"left": (0, -2), "right": (0, 2), "up": (-2, 0), "down": (2, 0)}


def clip(random: np.random.Generator) -> Iterator[tuple[np.ndarray, str]]:
    """Frames with their labels. The dot turns every five frames, and wraps around the edges."""
    frame = np.roll(np.pad(np.full((6, 6), 255, np.uint8), 13), random.integers(32, size=2), (0, 1))
    yield frame, "still"
    for move in random.choice(list(MOVES), 4).repeat(5):
        frame = np.roll(frame, MOVES[move], (0, 1))
        yield frame, str(move)


def main(folder: str, minutes: str = "0.5") -> None:
    random, pairs = np.random.default_rng(0), []
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number in range(200):
        path, (frames, labels) = Path(folder, f"{number}.mp4"), zip(*clip(random), strict=True)
        with av.open(path, "w") as file:
            video = file.add_stream("h264", 10, width=32, height=32)
            for frame in (*(av.VideoFrame.from_ndarray(pixels, "gray") for pixels in frames), None):
                file.mux(video.encode(frame))
        pairs.append((str(path), " ".join(labels)))
    model = seqloom.train(
        pairs, Path(folder, "model"), recipe="tagger", minutes=float(minutes), settings={"live": True}
    )
    stream = model.stream()
    for frame, move in clip(random):
        print(f"{move:<6} -> {stream(frame)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
