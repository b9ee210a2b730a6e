"""Four pairs of ranks, each moving 256 MiB."""

from collections.abc import Iterator

from harness import Row, config, u_an_instruction


def case_pairs() -> Iterator[Row]:
    pages = list(range(512))
    transfers = [{"sender": rank, "receiver": rank + 4, "source": pages, "destination": pages} for rank in range(4)]
    run = config({"type": "kv_shuffle", "ranks": 8, "pages": len(pages), "kv_heads": 8, "transfers": transfers})
    yield Row("timing only, KV shuffle on 8 ranks", u_an_instruction(run), 16, "u")  # each one goes to GM and misses L2
