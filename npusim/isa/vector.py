"""The vector unit's instructions. All their operands are in UB."""

from npusim.isa import arithmetic, casts, reductions, selection, sorting

TABLE = {each.name: each for each in arithmetic.DEFINITIONS}
TABLE |= casts.TABLE | reductions.TABLE | selection.TABLE | sorting.TABLE
