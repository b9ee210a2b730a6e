"""The vector functions whose times others published. Run it to print the table of docs/vector-functions.md."""

from support import calls_of, sketch

from npusim.program.cost import TICKS_PER_CYCLE

C = 0.5  # a scalar operand; its value makes no difference to the time


def gelu(v, x, y, out, trips):
    a, b = v.registers(2)
    left = v.predicate()
    for i in v.loop(trips):
        v.count(left, 64 * trips)
        v.load(a, x[i])
        v.mul(b, a, a, mask=left)
        v.mul(b, b, a, mask=left)
        v.muls(b, b, C, mask=left)
        v.add(b, b, a, mask=left)
        v.muls(b, b, C, mask=left)
        v.exp(b, b, mask=left)
        v.adds(b, b, C, mask=left)
        v.div(b, a, b, mask=left)
        v.store(out[i], b, mask=left)


def row_softmax(v, x, y, out, together, counted):
    """128 rows of 128. One loop takes exponentials against the maximum, and the next divides by the sum."""
    rows, totals = v.registers(together), v.registers(together)
    left = v.predicate() if counted else None
    x, y, out = (each[:256].reshape(128 // together, together, 2, 64) for each in (x, y, out))

    def loaded_halves(src, group):
        for half in v.loop(2):
            if counted:
                v.count(left, 128)
            for r, row in enumerate(rows):
                v.load(row, src[group, r, half])
            yield half

    def one_pass(src, dst, start, combine, reduce, apply):
        for group in v.loop(128 // together):
            for total in totals:
                v.fill(total, start)
            for _ in loaded_halves(src, group):
                for row, total in zip(rows, totals, strict=True):
                    combine(total, total, row, mask=left)
            for operation in (reduce, v.broadcast):
                for total in totals:
                    operation(total, total)
            for half in loaded_halves(src, group):
                for row, total in zip(rows, totals, strict=True):
                    apply(row, row, total, mask=left)
                for r, row in enumerate(rows):
                    v.store(dst[group, r, half], row, mask=left)

    one_pass(x, y, -3e38, v.max, v.reduce_max, v.exp_sub)
    v.barrier("store", "load")
    one_pass(y, out, 0, v.add, v.reduce_sum, v.div)


def ratio(v, x, y, out, trips, gated):
    first, second, a, b = v.registers(4)
    for i in v.loop(trips):
        v.load(first, x[i])
        if gated:
            v.load(second, y[i])
        v.muls(a, first, C)
        v.exp(a, a)
        v.adds(a, a, C)
        v.muls(b, first, C)
        v.adds(b, b, C)
        v.div(b, b, a)
        v.mul(b, first, b)
        if gated:
            v.mul(b, b, second)
        v.store(out[i], b)


def chain(v, x, y, out, operation):
    a = v.register()
    for i in v.loop(16):
        v.load(a, x[i])
        for _ in range(512):
            v.adds(a, a, C) if operation == "adds" else v.exp(a, a)
        v.store(out[i], a)


def axpy(v, x, y, out):
    a, b = v.registers(2)
    left = v.predicate()
    for i in v.loop(305):
        v.count(left, 64 * 305)
        v.load(a, x[i])
        v.load(b, y[i])
        v.muls(a, a, C, mask=left)
        v.add(a, a, b, mask=left)
        v.store(out[i], a, mask=left)


def column_max(v, x, y, out, ways):
    """Four registers of columns, with 78 rows each."""
    loaded, tops = v.registers(ways), v.registers(ways)
    whole, left_over = divmod(78, ways)
    columns = x[:312].reshape(78, 4, 64)
    for column in v.loop(4):
        for top in tops:
            v.fill(top, -3e38)
        for i in v.loop(whole):
            for way in range(ways):
                v.load(loaded[way], columns[ways * i + way, column])
            for way in range(ways):
                v.max(tops[way], tops[way], loaded[way])
        for i in v.loop(left_over):
            v.load(loaded[0], columns[i + ways * whole, column])
            v.max(tops[0], tops[0], loaded[0])
        for top in tops[1:]:
            v.max(tops[0], tops[0], top)
        v.store(out[column], tops[0])


# The function, its arguments, the published cycles, and whether they are from silicon or from the vendor's simulator.
PUBLISHED = [
    (gelu, (128,), 854, "silicon"),
    (row_softmax, (1, False), 3424, "silicon"),
    (row_softmax, (2, False), 1785, "silicon"),
    (row_softmax, (1, True), 3413, "silicon"),
    (row_softmax, (2, True), 2197, "silicon"),
    *((ratio, (trips, False), cycles, "simulator") for trips, cycles in ((16, 160), (64, 386), (96, 538))),
    *((ratio, (trips, True), cycles, "simulator") for trips, cycles in ((16, 180), (64, 480), (96, 678))),
    (chain, ("adds",), 21823, "simulator"),
    (chain, ("exp",), 95492, "simulator"),
    (axpy, (), 625, "simulator"),
    (column_max, (1,), 510, "simulator"),
    (column_max, (4,), 358, "simulator"),
]


def cycles_of(function, *arguments):
    def launch(launch):
        tiles = [launch.buffer("UB", name, (312, 64), "fp32") for name in ("x", "y", "out")]

        def program(core):
            with core.function(function.__name__) as v:
                function(v, *tiles, *arguments)

        launch.start(vector=program, groups=1)

    [(recording, _)] = calls_of({"hardware": "ascend-950", "kernel": sketch(launch)}, "vector0.0")
    return recording.ops[0].cost.busy_ticks / TICKS_PER_CYCLE


if __name__ == "__main__":
    for function, arguments, published, source in PUBLISHED:
        ours = cycles_of(function, *arguments)
        print(f"{function.__name__}{arguments}, {source}: {ours:.0f} for {published}, {ours / published - 1:+.1%}")
