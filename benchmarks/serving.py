"""The server beside offline decoding, on Multi30k, with clients that each wait for one answer at a time.

python benchmarks/serving.py [--requests N]

The clients run on the same cores as the server. Memory is read from /proc, so this needs Linux.
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import uvloop
from harness import machine, multi30k, multi30k_model, print_table, verdict

import seqloom
from seqloom.cli.main import tune_memory

CLIENTS = 32


async def load(port: int, bodies: list[bytes], count: int, clients: int) -> tuple[float, list[float]]:
    """Requests a second, and each one's seconds."""
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    requests, latencies = islice(cycle([head % len(body) + body for body in bodies]), count), []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in requests:
            began = time.perf_counter()
            writer.write(request)
            answer = await reader.readuntil(b"]}")
            latencies.append(time.perf_counter() - began)
            if not answer.startswith(b"HTTP/1.1 200"):
                sys.exit(f"The server answered {answer!r}")
        writer.close()

    began = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(clients)))
    return count / (time.perf_counter() - began), latencies


def offline(model: seqloom.Model, sentences: list[str], beam: int) -> float:
    model.predict(sentences, beam=beam)
    began = time.perf_counter()
    return len(model.predict(sentences * 4, beam=beam)) / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--requests", type=int, default=100_000, help="over which to watch the memory")
    count, folder = parser.parse_args().requests, multi30k_model("multi30k", "--minutes", 3)
    tune_memory()
    sentences, model = multi30k("test")[0].read_text(encoding="utf-8").splitlines(), seqloom.load(folder)
    command, rows, memory = [sys.executable, "-m", "seqloom", "serve", folder, "--port", "0"], [], []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(server.stderr.readline().rpartition(":")[2])
            for beam, clients, size in ((5, CLIENTS, 1), (5, CLIENTS, 8), (5, 1, 1), (1, CLIENTS, 1)):
                groups = (sentences[start : start + size] for start in range(0, len(sentences), size))
                bodies = [json.dumps({"inputs": group, "beam": beam}).encode() for group in groups]
                uvloop.run(load(port, bodies, 200, clients))
                speed, latencies = uvloop.run(load(port, bodies, 6000 // size if clients > 1 else 1000, clients))
                share, times = size * speed / offline(model, sentences, beam), np.quantile(latencies, [0.5, 0.99])
                rows.append(
                    [beam, clients, size, f"{size * speed:,.0f}", f"{share:.0%}", *(f"{1000 * t:.1f}" for t in times)]
                )
            for _ in range(5):
                status = Path(f"/proc/{server.pid}/status").read_text()
                memory.append(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1000)
                if len(memory) < 5:
                    uvloop.run(load(port, bodies, count // 4, CLIENTS))
        finally:
            server.terminate()
    print(f"{machine()}.")
    print_table(
        [
            "Beam",
            "Clients",
            "Sentences a request",
            "Sentences/s",
            "Of offline speed",
            "Median, ms",
            "99th percentile, ms",
        ],
        rows,
    )
    print(f"\nMB at the start, and after each quarter of {count:,} requests: {', '.join(f'{m:.0f}' for m in memory)}.")
    verdict("60% of offline speed with 32 clients of one sentence", int(rows[0][4][:-1]) >= 60)


if __name__ == "__main__":
    main()
