"""The Ascend 950 (architecture 3510). It extends the A2. See docs/ascend-950.md."""
