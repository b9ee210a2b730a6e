"""Element types, tiles, and the table of instructions. Nothing here knows a chip, or what an instruction costs."""
