"""Moves pages of a KV cache between ranks, after SHMEM's kv_shuffle example. See docs/kv-shuffle.md."""

from .kernel import KvShuffle

__all__ = ["KvShuffle"]
