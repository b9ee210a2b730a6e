"""A vector core's calls that compare, choose, rearrange and sort elements."""

from collections.abc import Sequence

from npusim.isa.instruction import checked_tile, require, require_vectors
from npusim.isa.selection import Comparison
from npusim.isa.sorting import RECORD_BYTES, SORTED_RUN
from npusim.isa.tile import Tile
from npusim.lang.core import Core
from npusim.lang.scalar import Scalar
from npusim.program.builder import Builder

_RUN = Builder.run


class Selection(Core):
    """A vector of bits has an unsigned type. Element j of the other operands has bit j % 8 of its byte j // 8."""

    def brcb(self, dst: Tile, src: Tile) -> None:
        """Fills the 32-byte row i of dst with src[i]."""
        self._issue(_RUN, "brcb", dst, src)

    def compare(self, bits: Tile, a: Tile, b: Tile, mode: Comparison) -> None:
        self._issue(_RUN, "compare", bits, a, b, mode)

    def compare_scalar(self, bits: Tile, a: Tile, value: Scalar | float, mode: Comparison) -> None:
        self._issue(_RUN, "compare_scalar", bits, a, self._number(value), mode)

    def select(self, dst: Tile, bits: Tile, a: Tile, b: Tile | Scalar | float) -> None:
        """Takes a where the bit is 1, and b where it is 0."""
        if isinstance(b, Tile):
            self._issue(_RUN, "select", dst, bits, a, b, None)
        else:
            self._issue(_RUN, "select scalar", dst, bits, a, self._number(b), None)

    def gather_mask(self, dst: Tile, src: Tile, pattern: Tile | int) -> Scalar:
        """Packs the elements that a pattern keeps into the vector dst, and returns their number.

        1 keeps the even columns, 2 the odd ones, 3 to 6 one of each four, and 7 all. A tile has a bit for each column.
        """
        count = Scalar(self._builder, on_vector_pipe=True)
        self._issue(
            _RUN, "gather_mask by bits" if isinstance(pattern, Tile) else "gather_mask", dst, count._slot, src, pattern
        )
        return count

    def gather(self, dst: Tile, src: Tile, offsets: Tile | None = None, *, base: Scalar | int = 0) -> None:
        """dst[j] is the element at byte base + offsets[j] of the vector src.

        Without offsets, it copies from a view with any strides, such as every second element.
        """
        if offsets is None:
            require(base == 0, "gather", "a base needs offsets; without them, slice the source", src)
            self._issue(_RUN, "gather", dst, src)
        else:
            self._issue(_RUN, "gather by offsets", dst, src, offsets, self._number(base))

    def gatherb(self, dst: Tile, src: Tile, offsets: Tile) -> None:
        """The 32-byte row j of dst is the block at byte offsets[j] of the vector src."""
        self._issue(_RUN, "gatherb", dst, src, offsets, 0)

    def transpose(self, dst: Tile, src: Tile) -> None:
        """Transposes [16, 16] elements of 16 bits, or each square of [n, 16, 16]. It can work in place."""
        self._issue(_RUN, "transpose", dst, src)

    trans_data_to_5hd = transpose  # a tile's strides say where its rows are

    def sort32(self, dst: Tile, scores: Tile, indices: Tile) -> None:
        """Sorts each 32 scores, best first, into records of 8 bytes: the score, and at byte 4 its index."""
        self._issue(_RUN, "sort32", dst, scores, indices)

    def mrg_sort(self, dst: Tile, lists: Sequence[Tile], *, suspend: bool = False) -> list[Scalar]:
        """Merges 2 to 4 sorted lists of records, and returns how many each supplied. `suspend` stops when one runs out.

        If the operands are matrices, each row is a merge of its own.
        """
        fits = isinstance(lists, Sequence) and 2 <= len(lists) <= 4
        require(fits, "mrg_sort", "it merges a list of 2, 3 or 4 tiles", checked_tile("mrg_sort", dst, ("UB",)))
        counts = [Scalar(self._builder, on_vector_pipe=True) for _ in lists]
        self._issue(_RUN, f"mrg_sort {len(lists)}", dst, *(count._slot for count in counts), *lists, suspend)
        return counts

    def sort(self, dst: Tile, scores: Tile, indices: Tile, work: Tile) -> None:
        """Sorts all the scores into one list of records: sort32, and then rounds of mrg_sort through `work`."""
        require_vectors("sort", *(checked_tile("sort", tile, ("UB",)) for tile in (dst, scores, work)))
        require(work.size >= dst.size, "sort", "work needs the size of the destination", dst, work)
        runs = [SORTED_RUN * RECORD_BYTES // dst.item_bytes]  # the elements of a sorted list, round by round
        while runs[-1] < dst.size:
            runs.append(4 * runs[-1])
        source, target = (dst, work[: dst.size]) if len(runs) % 2 else (work[: dst.size], dst)
        self.sort32(source, scores, indices)
        for run in runs[:-1]:
            self.barrier("V")
            self._merge_round(target, source, run)
            source, target = target, source

    def _merge_round(self, target: Tile, source: Tile, run: int) -> None:
        merges = source.size // (4 * run)
        if done := merges * 4 * run:
            fours = source[:done].reshape(merges, 4 * run)
            self.mrg_sort(target[:done].reshape(merges, 4 * run), [fours[:, i * run : (i + 1) * run] for i in range(4)])
        rest = [source[first : min(first + run, source.size)] for first in range(done, source.size, run)]
        if len(rest) > 1:
            self.mrg_sort(target[done:], rest)
        elif rest:
            self._issue(_RUN, "UB>UB", target[done:], rest[0])

    def extract(self, values: Tile, indices: Tile, records: Tile) -> None:
        """Splits records into their scores and their indices."""
        require_vectors("extract", *(checked_tile("extract", tile, ("UB",)) for tile in (values, indices, records)))
        count = records.size * records.item_bytes // RECORD_BYTES
        fits = values.size == indices.size == count and indices.item_bytes == 4
        require(fits, "extract", f"these records give {count} values and 32-bit indices", values, indices, records)
        self.gather_mask(values, records, 1 if records.item_bytes == 4 else 3)
        self.gather_mask(indices, records.view(2 * count, dtype=indices.dtype), 2)
