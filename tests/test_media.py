"""From media files to rows: the same content gives the same rows, and a bad file is named."""

import gzip
import io
import json
import zipfile

import numpy as np
import pytest
from PIL import Image
from toy import CPU
from toy_media import encoded, picture, save_backbone, sound_file, strokes, tones, video

from seqloom import SeqloomError
from seqloom.codecs.media import containers, photos
from seqloom.codecs.media.choice import Wishes, choose_medium
from seqloom.codecs.media.images import Cells, Grid, Regions
from seqloom.codecs.media.items import Item, Unreadable
from seqloom.codecs.media.pixels import Pixels
from seqloom.codecs.media.regions import selective_search
from seqloom.codecs.media.sound import Hearing, Voice, wav
from seqloom.codecs.media.strokes import Pen
from seqloom.codecs.media.video import Film, Scenes
from seqloom.data import extraction
from seqloom.data.cache import Cache
from seqloom.data.corpus import Reading, read_corpus
from seqloom.kernels.workers import Workers

PHOTO = np.asarray(
    Image.fromarray(np.random.default_rng(0).integers(256, size=(5, 7, 3), dtype=np.uint8)).resize((140, 100))
)
HEARING, FILM = Hearing(rate=8000, bands=40), Film(rate=10, down=8, across=8, channels=1)


def extract(medium, items, most=1024, how=extraction.cached):
    with Workers(CPU, 1) as workers:
        return how(medium, items, most, workers)


def rows(medium, content, boxes="", most=1024):
    found = extract(medium, [Item.of("file", content=content, boxes=boxes)], most, extraction.in_memory)
    if found.faults:
        raise Unreadable(found.faults[0])
    return found.rows(0).astype(float)


def turned(orientation, transpose):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encoded(Image.fromarray(PHOTO).transpose(transpose), exif=exif)


GREY = np.asarray(Image.fromarray(PHOTO).convert("L"))
HOLE = np.zeros(PHOTO.shape[:2], bool)
HOLE[20:60, 30:90] = True
FORMS = {
    "rotated": (turned(6, Image.Transpose.ROTATE_90), PHOTO),
    "mirrored": (turned(2, Image.Transpose.FLIP_LEFT_RIGHT), PHOTO),
    "transparent": (encoded(np.dstack([PHOTO, 255 * ~HOLE]).astype(np.uint8)), np.where(HOLE[..., None], 255, PHOTO)),
    "grey": (encoded(GREY), np.dstack([GREY] * 3)),
    "16 bits": (encoded(GREY.astype(np.uint16) * 257), np.dstack([GREY] * 3)),
    "CMYK": (encoded(Image.fromarray(PHOTO).convert("CMYK"), "TIFF"), PHOTO),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_picture_gives_the_features_of_its_plain_form(form, backbone):
    content, plain = FORMS[form]
    for medium in (Grid.of(backbone, grid=3), Cells(down=4, across=6, channels=3)):
        assert np.array_equal(rows(medium, content), rows(medium, encoded(plain.astype(np.uint8))))
        assert not np.array_equal(rows(medium, content), rows(medium, encoded(PHOTO[::-1])))


@pytest.mark.parametrize(("name", "features"), [("microsoft/resnet-50", 2048), ("facebook/dinov2-small", 384)])
def test_a_real_backbone_finds_like_pictures_alike(real_data, name, features):
    medium, folder = Grid.of(name, grid=7), real_data / "captions"
    names = [json.loads(line)["image"] for line in (folder / "dev.jsonl").read_text().splitlines()[:2]]
    first, second = (photos.open_picture(Item.of(each, folder).read()) for each in names)
    a, near, far = (rows(medium, encoded(p)) for p in (first, first.crop((9, 9, 215, 215)), second))
    assert a.shape == (50, features + 16)
    assert np.linalg.norm(a[0] - near[0]) < 0.6 * np.linalg.norm(a[0] - far[0])


def test_a_region_has_the_mean_features_of_its_cells(backbone):
    content, medium = encoded(PHOTO), Regions.of(backbone, grid=2, count=5)
    cells, (_, left) = rows(medium.base, content), rows(medium, content, "[[0, 0, 70, 100]]")
    assert left[:48] == pytest.approx((cells[1, :48] + cells[3, :48]) / 2, abs=0.01)
    assert np.array_equal(rows(medium, content, "[[0, 0, 0.5, 1]]")[1], left)
    for boxes in ("[[5, 5, 2, 9]]", "[[1, 2, 3]]", "left"):
        with pytest.raises(Unreadable, match="left, top, right, bottom"):
            rows(medium, content, boxes)


def test_selective_search_finds_things():
    pixels = np.full((64, 64, 3), 230, np.uint8)
    pixels[8:24, 8:40], pixels[40:56, 32:48] = (200, 0, 0), (0, 0, 200)
    boxes = 64 * selective_search(pixels, 20)
    for thing in ([8, 8, 40, 24], [32, 40, 48, 56]):
        assert np.abs(boxes - thing).max(1).min() <= 2


@pytest.mark.parametrize(("kind", "rate", "channels"), [("wav", 44_100, 2), ("flac", 22_050, 1), ("mp3", 48_000, 2)])
def test_sound_is_the_same_in_any_format(kind, rate, channels):
    plain, other = (
        rows(HEARING, wav(tones("bad"), 8000)),
        rows(HEARING, sound_file(tones("bad", rate) / 3, rate, kind, channels)),
    )
    assert abs(len(other) - len(plain)) <= 1
    assert np.corrcoef(plain[:12].ravel(), other[:12].ravel())[0, 1] > 0.97


def test_written_sound_has_the_spectrogram_that_was_asked_for():
    voice = Voice(rate=8000, bands=64)
    wanted = rows(voice, wav(tones("cafe"), 8000))
    again = rows(voice, voice.render(wanted).content)
    assert np.corrcoef(wanted[:15].ravel(), again[:15].ravel())[0, 1] > 0.9


def test_strokes_and_pixels_come_back_as_they_were():
    pen, drawn = Pen(unit=10), np.array(strokes("cab"))
    assert pen.render(rows(pen, json.dumps(drawn.tolist()).encode())).data == (drawn - drawn.min((0, 1))).tolist()
    pixels = Pixels(down=100, across=140, channels=3, shades=256)
    assert np.array_equal(
        Image.open(io.BytesIO(pixels.render(pixels.rows(encoded(PHOTO), Item(""), 0, None)).content)), PHOTO
    )


def test_video_is_read_at_the_models_rate(backbone):
    assert [len(rows(FILM.model_copy(update={"rate": rate}), video("abc"))) for rate in (5, 10, 20)] == [6, 12, 24]
    assert np.array_equal(rows(FILM, video("abc")), rows(FILM, video("abc", "matroska")))
    assert rows(Scenes.of(backbone, rate=5), video("abc")).shape == (6, 48)


def test_the_medium_follows_from_the_files(monkeypatch):
    def chosen(content, written=False):
        return choose_medium("image", [Item.of("a.png", content=content)], Wishes(), written)

    monkeypatch.setattr(Grid, "of", lambda name, grid: name)
    assert chosen(encoded(PHOTO)) == "facebook/dinov2-small"
    assert chosen(encoded(picture("abc"))) == Cells(down=1, across=6, channels=1)
    assert chosen(encoded(PHOTO), written=True) == Pixels(down=23, across=32, channels=3, shades=256)
    assert chosen(encoded(picture("abc")[:, :8]), written=True) == Pixels(down=8, across=8, channels=1, shades=2)


LONG = np.tile(tones("abcdefgh"), 3)
WHOLE = {
    "jpg": (Cells(down=1, across=1, channels=1), encoded(PHOTO, "JPEG")),
    "png": (Cells(down=1, across=1, channels=1), encoded(PHOTO)),
    "wav": (HEARING, wav(LONG, 8000)),
    "flac": (HEARING, sound_file(LONG, 8000, "flac")),
    "mp3": (HEARING, sound_file(LONG, 8000, "mp3")),
    "mp4": (FILM, video("abcdefgh" * 4)),
    "mkv": (FILM, video("abcdefgh" * 4, "matroska")),
}


@pytest.mark.parametrize("kind", WHOLE)
@pytest.mark.parametrize("share", [0, 0.01, 0.7])
def test_a_file_that_is_cut_off_is_refused(kind, share):
    medium, content = WHOLE[kind]
    assert len(rows(medium, content))
    with pytest.raises(Unreadable, match="cut off"):
        rows(medium, content[: int(share * len(content))])


def test_a_guessed_or_late_duration_is_no_sign_of_damage():
    samples, variable = np.append(np.zeros(16_000), tones("abcdefgh")), {"flags": "+qscale", "global_quality": "1"}
    headless = sound_file(samples, 8000, "mp3", coding=variable, write_xing="0")
    assert len(containers.read_sound(headless, 8000, 99)) == pytest.approx(len(samples), rel=0.1)
    late = video("abc", "matroska", output_ts_offset="10")
    assert len([*containers.read_frames(io.BytesIO(late), 10)]) == 12


@pytest.mark.parametrize("saved", ["re\u0301ve\u0301/a.png", "révé\\a.png"], ids=["macOS", "PowerShell"])
def test_archives_of_other_systems(tmp_path, saved):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(plain := "x" * len(saved.encode()), b"content")  # so that it has no flag for UTF-8
    (tmp_path / "all.zip").write_bytes(file.getvalue().replace(plain.encode(), saved.encode()))
    assert Item.of("révé/a.png", tmp_path).read() == b"content"


def test_a_file_past_a_limit_is_refused(monkeypatch):
    for kind in ("flac", "mp4"):
        with pytest.raises(Unreadable, match=r"longer than the limit of \d.\d s"):
            rows(*WHOLE[kind], most=20)
    monkeypatch.setattr(photos, "MOST_PIXELS", 10_000)
    with pytest.raises(Unreadable, match="million pixels"):
        rows(*WHOLE["png"])


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.wav").write_bytes(WHOLE["wav"][1])
    with pytest.raises(Unreadable, match="is not audio"):
        containers.read_sound(b"ffconcat version 1.0\nfile other.wav\n", 8000, 99)


def test_the_cache_notices_a_changed_picture_or_backbone(tmp_path):
    medium, items = Grid.of(save_backbone(tmp_path / "net", 1), grid=2), [Item.of("a.png", tmp_path)] * 2
    (tmp_path / "a.png").write_bytes(encoded(PHOTO))
    first, again = extract(medium, items), extract(medium, items)
    assert (first.fresh, again.fresh, len(again.table), type(again.table)) == (True, False, 5, np.memmap)
    (tmp_path / "a.png").write_bytes(encoded(PHOTO[::-1]))
    changed = extract(medium, items)
    other = extract(Grid.of(save_backbone(tmp_path / "net", 2), grid=2), items)
    assert changed.checksum != first.checksum
    assert not np.array_equal(changed.rows(0), first.rows(0))
    assert not np.array_equal(other.rows(0), changed.rows(0))


def test_a_cache_that_was_cut_off_is_filled_again():
    medium, items = Hearing(rate=8000, bands=9), [Item.of(w, content=wav(tones(w), 8000)) for w in ("abc", "de")]
    wanted = np.array(extract(medium, items).rows(1))
    with Cache(medium).path.open("r+b") as file:
        file.truncate(Cache(medium).path.stat().st_size - 100)
    assert np.array_equal(extract(medium, items).rows(1), wanted)


def read(*paths, **options):
    corpus = read_corpus(paths, Reading(**options))
    return corpus.kinds, [
        ([cell.read() for cell in e.source if isinstance(cell, Item)], e.targets) for e in corpus.examples
    ]


@pytest.mark.parametrize("zipped", [False, True])
def test_caption_files_are_read_as_published(tmp_path, zipped):
    (tmp_path / "annotations").mkdir()
    if zipped:
        with zipfile.ZipFile(tmp_path / "val.zip", "w") as archive:
            archive.writestr("val/1.jpg", b"1"), archive.writestr("val/2.jpg", b"2")
    else:
        (tmp_path / "val").mkdir()
        (tmp_path / "val/1.jpg").write_bytes(b"1"), (tmp_path / "val/2.jpg").write_bytes(b"2")
    captions = {"1.jpg": ["a dog", "一只狗"], "2.jpg": ["a cat"]}
    coco = {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(captions)],
        "annotations": [{"image_id": n, "caption": c} for n, group in enumerate(captions.values()) for c in group],
    }
    files = {
        "annotations/coco.json": json.dumps(coco, indent=1),
        "challenger.json": json.dumps([{"url": "", "image_id": name, "caption": c} for name, c in captions.items()]),
        "own.jsonl": "\n".join(json.dumps({"captions": c, "image": f"val/{name}"}) for name, c in captions.items()),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
        assert read(tmp_path / name) == (("image", "text"), [([b"1"], ("a dog", "一只狗")), ([b"2"], ("a cat",))])


@pytest.mark.parametrize(
    ("text", "options", "kinds"),
    [
        ("a.wav\tyes\tann\nb.WAV\tno\tbob", {}, ("audio", "text")),
        ("a.wav\t\tyes\nb.wav\t\tno", {}, ("audio", "text")),
        ("yes\ta.wav\nno\tb.wav", {}, ("text", "audio")),
        ("a.wav\tyes\nb.wav\tno", {"writes": "audio"}, ("text", "audio")),
        ("file\tsaid\na.mp3\tyes\nb.mp3\tno", {}, ("audio", "text")),
        ("yes\ta.png\nno\tb.png", {}, ("image", "text")),
        ("a.png\nb.png", {}, ("nothing", "image")),
        ("yes\t[[[0,0],[1,1]]]\nno\t[[[0,0],[1,2]]]", {"sources": ["none"]}, ("nothing", "strokes")),
        ("a.png\tyes\nb.png\tno", {"plain": True}, ("text", "text")),
    ],
)
def test_the_kinds_of_the_columns_are_recognised(tmp_path, text, options, kinds):
    (tmp_path / "data.tsv").write_text(text)
    corpus = read_corpus(tmp_path / "data.tsv", Reading(**options))
    assert (corpus.kinds, len(corpus.examples)) == (kinds, 2)


def test_idx_files_and_folders_of_pictures(tmp_path):
    images, labels = tmp_path / "images-idx3-ubyte.gz", tmp_path / "labels-idx1-ubyte"
    images.write_bytes(gzip.compress(bytes([0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 2, 9, 8, 7, 6])))
    labels.write_bytes(bytes([0, 0, 8, 1, 0, 0, 0, 2, 4, 5]))
    second = read_corpus([images, labels], Reading(writes="image")).examples[1]
    assert (second.source, np.asarray(photos.open_picture(second.targets[0].read()))[0, :, 0].tolist()) == (
        ("5",),
        [7, 6],
    )
    labels.write_bytes(labels.read_bytes()[:-1])
    with pytest.raises(SeqloomError, match="labels-idx1-ubyte is cut off"):
        read(images, labels)
    for label in ("cat", "dog"):
        (tmp_path / "pets" / label).mkdir(parents=True)
        (tmp_path / "pets" / label / "1.png").write_text(label)
    assert read(tmp_path / "pets") == (("image", "text"), [([b"cat"], ("cat",)), ([b"dog"], ("dog",))])
