"""The built-in kernels. Each is a folder written on `npusim.lang` alone, and a line here."""

# Named rather than imported, so that a run loads only its own.
BUILT_IN = {
    "flash_attention": "npusim.kernels.attention.kernel:FlashAttention",
    "matmul": "npusim.kernels.matmul:Matmul",
    "copy": "npusim.kernels.microbenchmarks:Copy",
    "add": "npusim.kernels.microbenchmarks:Add",
    "mla_prolog": "npusim.kernels.mla_prolog:MlaProlog",
    "mla_decode": "npusim.kernels.mla_decode:MlaDecode",
    "lightning_indexer": "npusim.kernels.lightning_indexer:LightningIndexer",
    "sparse_mla": "npusim.kernels.sparse_mla:SparseMla",
    "kv_shuffle": "npusim.kernels.kv_shuffle:KvShuffle",
}

ASCEND_C = "ascendc"  # the type of a config that names C++ sources
TYPES = BUILT_IN | {ASCEND_C: "npusim.ascendc.kernel:AscendC"}

# A chip family that is listed here runs only these kernels.
BY_FAMILY = {"hopper": {"flash_attention": "npusim.kernels.attention.hopper.kernel:HopperAttention"}}
