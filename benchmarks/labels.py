"""Classifiers on movie reviews, beside a linear model; and taggers on English parts of speech.

python benchmarks/labels.py

Each classifier has a minute on one core, and each tagger a minute and a half.
"""

import time

from harness import RUNS, data_folder, machine, print_table, records, scores, split_flags, train_each, verdict
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import seqloom

POOLINGS = ("last", "mean", "max", "attention")


def reviews() -> None:
    data = data_folder() / "documents"
    systems = dict.fromkeys(["han", *(f"classifier pooling={kind}" for kind in POOLINGS)], ("--minutes", 1))
    models = zip(systems, train_each(RUNS / "reviews", systems, *split_flags(data)), strict=True)
    results = {name: scores(model, data / "test.jsonl")["accuracy"] for name, model in models}
    train, dev, test = (
        [[row[key] for row in records(data / f"{split}.jsonl")] for key in ("text", "label")]
        for split in ("train", "dev", "test")
    )
    linear = (
        make_pipeline(TfidfVectorizer(ngram_range=(1, n), sublinear_tf=True, min_df=2), LinearSVC(C=c)).fit(*train)
        for n in (1, 2)
        for c in (0.3, 1, 10)
    )
    results["TF-IDF and a linear SVM, tuned on dev"] = 100 * max(linear, key=lambda model: model.score(*dev)).score(
        *test
    )
    print_table(["Reviews", "Accuracy"], [[name, f"{value:.1f}"] for name, value in results.items()])
    verdict("\nhan at 83% or more", results["han"] >= 83)


def parts_of_speech() -> None:
    data, systems = data_folder() / "tagging", {"tagger": (), "tagger live=true": ()}
    models = train_each(
        RUNS / "tagging", systems, data / "train.conllu", "--dev", data / "dev.conllu", "--minutes", 1.5
    )
    results = [scores(model, data / "test.conllu")["accuracy"] for model in models]
    print_table(
        ["Parts of speech", "Accuracy"], [[name, f"{value:.1f}"] for name, value in zip(systems, results, strict=True)]
    )
    verdict("\n94% or more", results[0] >= 94)
    lines = (data / "test.conllu").read_text(encoding="utf-8").splitlines()
    words, stream = [line.split("\t")[1] for line in lines if line[:1].isdigit()], seqloom.load(models[1]).stream()
    times = []
    for word in (word for word in words[:10_000] if " " not in word):
        started = time.perf_counter()
        stream(word)
        times.append(time.perf_counter() - started)
    print(f"One stream: {sum(times[100:1100]):.2f} ms a word at its start, {sum(times[-1000:]):.2f} ms after 9,000.")


if __name__ == "__main__":
    print(f"{machine()}.")
    reviews()
    parts_of_speech()
