import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy import reversal, sentences

from seqloom.codecs.choice import choose_tokenizers
from seqloom.codecs.codec import Codec
from seqloom.codecs.tokenizers import Subwords, normalise
from seqloom.codecs.vocabulary import END, FIRST_PIECE, SEPARATOR
from seqloom.data.corpus import Reading, read_corpus

KINDS = pytest.mark.parametrize("kind", ["characters", "symbols", "subwords"])
DELICATE = [
    "tʰa x² ﬁ Ａ",
    "a\u200cb\u200dc\u00a0d\u3000e",
    "a </s> b <pad> <unk> ▁ <s> ▁x▁ ▅ ⁇",
    "two  spaces\tand a tab\nand a line",
    "a\u2028b\x85c\x0cd",
    "한국어 文字 🙂",
]


def fit(sources, targets, kind="auto"):
    """A codec, after a trip through its saved form."""
    columns = [*sources, targets]
    codec = Codec.fit(choose_tokenizers(columns, [kind] * len(columns), None), columns)
    return Codec.restore(json.loads(json.dumps(codec.describe())), codec.subwords and codec.subwords.model)


def round_trip(codec, text):
    (encoded,) = codec.encode_targets([text])
    assert encoded.ids[-1] == END
    assert min(encoded.ids[:-1]) >= FIRST_PIECE
    return codec.decode(encoded.ids[:-1])


@KINDS
def test_delicate_text_survives(kind):
    codec = fit([DELICATE], DELICATE, kind)
    assert [round_trip(codec, text) for text in DELICATE] == DELICATE


texts = st.text(
    st.characters(exclude_categories=["Cs"], exclude_characters="\0") | st.sampled_from(" ▁a\t"), min_size=1
)


@KINDS
@given(texts.map(lambda text: unicodedata.normalize("NFC", f"x{text}")))
def test_any_text_survives(kind, text):
    assert round_trip(fit([[text]], [text], kind), text) == text


@given(texts)
def test_subwords_lose_nothing_of_unseen_text(text):
    tokenizer = Subwords.train(DELICATE, 100)
    assert tokenizer.join(tokenizer.split([text])[0]) == normalise(text)


@KINDS
def test_composed_and_decomposed_accents_are_the_same_input(kind):
    codec = fit([["café crème"]], ["x"], kind)
    composed, decomposed = codec.encode_sources([("café crème",), ("cafe\u0301 cre\u0300me",)])
    assert composed == decomposed
    assert not composed.unknown


def test_outputs_are_written_in_the_form_of_the_targets():
    assert round_trip(fit([["a"]], ["a\u0303 o\u0303"]), "ã õ") == "a\u0303 o\u0303"


@pytest.mark.parametrize("kind", ["characters", "subwords"])
def test_unseen_korean_syllables_are_built_from_letters(kind):
    codec = fit([["한국", "가나"]], ["한국", "가나"], kind)
    assert not next(codec.encode_sources([("난뷁",)])).unknown
    assert round_trip(codec, "난뷁") == "난뷁"


@pytest.mark.parametrize(
    ("kind", "names"), [("characters", ("é", "☃")), ("subwords", ("é", "☃")), ("symbols", ("aé☃",))]
)
def test_unseen_characters_are_named(kind, names):
    codec = fit([["a b ab"]], ["a"], kind)
    (encoded,) = codec.encode_sources([("b aé☃",)])
    assert encoded.unknown == names
    assert sum(token >= codec.vocabulary.size for token in encoded.ids) == len(encoded.extra) == len(names)


def test_columns_cannot_run_together():
    codec = fit([["ab", "a"], ["c", "bc"]], ["x", "y"])
    first, second = codec.encode_sources([("ab", "c"), ("a", "bc")])
    assert (first.ids.index(SEPARATOR), second.ids.index(SEPARATOR)) == (2, 1)


@pytest.mark.parametrize(
    ("column", "kind", "separator"),
    [
        ([word for word, _ in reversal(200)], "characters", ""),
        ([phones for _, phones in reversal(200)], "symbols", " "),
        (["V;PST;3;SG", "N;NOM;PL", "V;PRS;1;PL"] * 9, "symbols", ";"),
        ([text for text, _ in sentences(200)], "subwords", " "),
        ([f"{a} + {a * 7 % 90}" for a in range(200)], "characters", ""),
        (["".join(chr(0x4E00 + i * j % 2000) for j in range(70)) for i in range(200)], "characters", ""),
    ],
    ids=["words", "phonemes", "tags", "sentences", "sums", "chinese"],
)
def test_the_tokenizer_follows_from_the_text(column, kind, separator):
    assert choose_tokenizers([column], ["auto"], None)[0].describe() == {"kind": kind, "separator": separator}


@pytest.mark.parametrize(
    ("files", "reading", "kinds"),
    [
        (["multi30k/dev.de", "multi30k/dev.en"], Reading(), "subwords subwords"),
        (["tatoeba/cmn.txt"], Reading(), "subwords characters"),
        *(([f"g2p/{name}/train.tsv"], Reading(), "characters symbols") for name in ("fre", "kor", "bul", "geo")),
        (["g2p/cmudict/dev.tsv"], Reading(), "characters symbols"),
        (["inflection/finnish/train-low.tsv"], Reading([1, 3], 2), "characters symbols characters"),
        (["copying/dev.jsonl"], Reading(), "subwords subwords"),
    ],
)
def test_real_data_gets_the_right_tokenizers_and_survives(real_data, files, reading, kinds):
    examples = read_corpus([real_data / name for name in files], reading).examples
    targets = [example.targets[0] for example in examples]
    codec = fit(list(zip(*(example.source for example in examples), strict=True)), targets)
    assert [tokenizer.kind for tokenizer in codec.tokenizers] == kinds.split()
    decoded = [codec.decode(encoded.ids[:-1]) for encoded in codec.encode_targets(targets)]
    assert decoded == [unicodedata.normalize(codec.form, target) for target in targets]


@pytest.mark.parametrize("text", ["a \u2585 b", "\u2581", "<unk>", "", "ab" * 40_000], ids=len)
def test_subwords_learn_from_what_sentencepiece_would_skip(text):
    subwords = Subwords.train([text], 200)
    assert subwords.join(subwords.split([text])[0]) == text
