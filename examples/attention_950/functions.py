"""The vector functions of the tutorial. The scores are transposed, so each of a core's 64 queries is one lane."""

LOWEST = -3.4e38


def softmax(core, scores, row_max, row_sum, rescale, scale, first):
    """In place, on [keys, queries]. `rescale` gets the factor that brings earlier blocks to the new maximum."""
    with core.function("softmax") as v:
        x, top, total, old, factor = v.registers(5)
        v.fill(top, LOWEST)
        for key in v.loop(scores.shape[0]):
            v.load(x, scores[key])
            v.muls(x, x, scale)
            v.max(top, top, x)
        if first:
            v.fill(factor, 1)
        else:
            v.load(old, row_max)
            v.max(top, top, old)
            v.sub(factor, old, top)
            v.exp(factor, factor)
        v.store(rescale, factor)
        v.store(row_max, top)
        v.fill(total, 0)
        for key in v.loop(scores.shape[0]):
            v.load(x, scores[key])
            v.muls(x, x, scale)
            v.exp_sub(x, x, top)
            v.add(total, total, x)
            v.store(scores[key], x)
        if not first:
            v.load(old, row_sum)
            v.mul(old, old, factor)
            v.add(total, total, old)
        v.store(row_sum, total)


def to_nz(core, strips, p):
    """Casts [keys, queries] to bf16, and lays it out as L1 needs it: [strips of queries, keys, 16]."""
    with core.function("to NZ") as v:
        wide, narrow = v.register(), v.register("bf16")
        for key in v.loop(p.shape[0]):
            v.load(wide, p[key])
            v.cast(narrow, wide)
            v.pack(narrow, narrow)
            v.store_blocks(strips[:, key], narrow)


def update(core, out, block_out, rescale):
    """out = out * rescale + block_out, with one factor for each row."""
    out, block_out = (each.reshape(each.shape[0], 2, 64) for each in (out, block_out))
    with core.function("update") as v:
        factor, old, new = v.registers(3)
        for row in v.loop(out.shape[0]):
            v.load_broadcast(factor, rescale[row])
            for half in v.loop(2):
                v.load(old, out[row, half])
                v.load(new, block_out[row, half])
                v.mul(old, old, factor)
                v.add(old, old, new)
                v.store(out[row, half], old)


def finish(core, result, out, row_sum):
    """result = out / row_sum, in bf16."""
    with core.function("finish") as v:
        total, even, odd = v.registers(3)
        low, high = v.registers(2, "bf16")
        for row in v.loop(out.shape[0]):
            v.load_broadcast(total, row_sum[row])
            v.load_deinterleaved(even, odd, out[row])
            v.div(even, even, total)
            v.div(odd, odd, total)
            v.cast(low, even, 0)
            v.cast(high, odd, 1)
            v.bit_or(low, low, high)
            v.store(result[row], low)
