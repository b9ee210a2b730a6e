"""Style `lite`: the fully pipelined schedule of the Flash Attention Lite sample, for the Ascend 950.

A task is up to 128 query rows, and an item is one block of 128 keys of a task. Each item goes through four stages:

    QK       cube     the transposed scores K Q^T, from L0C straight to the UB of both vector cores
    softmax  vector   the online softmax; P^T goes from UB straight to L1
    PV       cube     the item's output, to UB
    update   vector   output = output * rescale + the item's output

With transposed scores, each query is one lane of a register, so the softmax needs no reduction across lanes. Mutexes
guard the buffers within a core, and cross-core flags those between cores. See docs/lite-attention.md.
"""
