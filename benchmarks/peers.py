"""seqloom beside CTranslate2, Eole, Joey NMT and Yoyodyne, on the same work.

python benchmarks/peers.py [RACE ...] [--cores N]... [--avx2]

The peers are installed from PyPI into runs/peers/environment. Their long training runs are kept in runs/peers/results.
All races together take about an hour and a half. The plot of score against time is runs/peers/race.png.
"""

import argparse

from harness import data_folder, machine
from versus import decoding, racing, recurrent, throughput, words
from versus.arena import Arena

RACES = {race.__name__.partition(".")[2]: race for race in (decoding, recurrent, throughput, racing, words)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("races", nargs="*", help=", ".join(RACES))
    parser.add_argument("--cores", type=int, action="append", help="for decoding and throughput; by default 1, then 2")
    parser.add_argument("--avx2", action="store_true", help="hold every toolkit to AVX2")
    options, _ = parser.parse_args(), data_folder()
    if strange := set(options.races) - set(RACES):
        parser.error(f"no race {min(strange)!r}; choose from {', '.join(RACES)}")
    print(f"{machine()}.")
    for name in options.races or RACES:
        print(f"\n{RACES[name].__doc__}")
        RACES[name].main([Arena(cores, options.avx2) for cores in options.cores or (1, 2)])


if __name__ == "__main__":
    main()
