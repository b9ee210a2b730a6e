// Flags and barriers, within a core and between cores; and which core this is.
#pragma once

#include "npusim/tensors.h"

// A flag between pipes that this kind of core does not have does nothing.
NPUSIM_INLINE void set_flag(pipe_t from, pipe_t to, int32_t id) {
    using npusim::integer;
    npusim::issue("set_flag", {integer("source", from), integer("destination", to), integer("id", id)});
}

NPUSIM_INLINE void wait_flag(pipe_t from, pipe_t to, int32_t id) {
    using npusim::integer;
    npusim::issue("wait_flag", {integer("source", from), integer("destination", to), integer("id", id)});
}

NPUSIM_INLINE void pipe_barrier(pipe_t pipe) { npusim::issue("barrier", {npusim::integer("pipe", pipe)}); }

namespace AscendC {

using TEventID = int8_t;

enum class HardEvent : uint8_t {
    S_V = PIPE_S * 8 + PIPE_V,
    S_MTE2 = PIPE_S * 8 + PIPE_MTE2,
    S_MTE3 = PIPE_S * 8 + PIPE_MTE3,
    V_S = PIPE_V * 8 + PIPE_S,
    V_MTE2 = PIPE_V * 8 + PIPE_MTE2,
    V_MTE3 = PIPE_V * 8 + PIPE_MTE3,
    MTE2_S = PIPE_MTE2 * 8 + PIPE_S,
    MTE2_V = PIPE_MTE2 * 8 + PIPE_V,
    MTE2_MTE3 = PIPE_MTE2 * 8 + PIPE_MTE3,
    MTE3_S = PIPE_MTE3 * 8 + PIPE_S,
    MTE3_V = PIPE_MTE3 * 8 + PIPE_V,
    MTE3_MTE2 = PIPE_MTE3 * 8 + PIPE_MTE2,
    S_M = PIPE_S * 8 + PIPE_M,
    S_MTE1 = PIPE_S * 8 + PIPE_MTE1,
    S_FIX = PIPE_S * 8 + PIPE_FIX,
    M_S = PIPE_M * 8 + PIPE_S,
    M_MTE1 = PIPE_M * 8 + PIPE_MTE1,
    M_MTE2 = PIPE_M * 8 + PIPE_MTE2,
    M_MTE3 = PIPE_M * 8 + PIPE_MTE3,
    M_FIX = PIPE_M * 8 + PIPE_FIX,
    MTE1_S = PIPE_MTE1 * 8 + PIPE_S,
    MTE1_M = PIPE_MTE1 * 8 + PIPE_M,
    MTE1_MTE2 = PIPE_MTE1 * 8 + PIPE_MTE2,
    MTE1_MTE3 = PIPE_MTE1 * 8 + PIPE_MTE3,
    MTE1_FIX = PIPE_MTE1 * 8 + PIPE_FIX,
    MTE2_M = PIPE_MTE2 * 8 + PIPE_M,
    MTE2_MTE1 = PIPE_MTE2 * 8 + PIPE_MTE1,
    MTE2_FIX = PIPE_MTE2 * 8 + PIPE_FIX,
    MTE3_M = PIPE_MTE3 * 8 + PIPE_M,
    MTE3_MTE1 = PIPE_MTE3 * 8 + PIPE_MTE1,
    MTE3_FIX = PIPE_MTE3 * 8 + PIPE_FIX,
    FIX_S = PIPE_FIX * 8 + PIPE_S,
    FIX_M = PIPE_FIX * 8 + PIPE_M,
    FIX_MTE1 = PIPE_FIX * 8 + PIPE_MTE1,
    FIX_MTE2 = PIPE_FIX * 8 + PIPE_MTE2,
    FIX_MTE3 = PIPE_FIX * 8 + PIPE_MTE3,
    V_V = PIPE_V * 8 + PIPE_V,
    FIX_FIX = PIPE_FIX * 8 + PIPE_FIX,
    M_V = PIPE_M * 8 + PIPE_V,
    V_M = PIPE_V * 8 + PIPE_M,
    MTE1_V = PIPE_MTE1 * 8 + PIPE_V,
    V_MTE1 = PIPE_V * 8 + PIPE_MTE1,
    V_FIX = PIPE_V * 8 + PIPE_FIX,
    FIX_V = PIPE_FIX * 8 + PIPE_V,
    MAX = 64,
};

template <HardEvent event>
void SetFlag(int32_t id) {
    set_flag(pipe_t(int(event) / 8), pipe_t(int(event) % 8), id);
}

template <HardEvent event>
void WaitFlag(int32_t id) {
    wait_flag(pipe_t(int(event) / 8), pipe_t(int(event) % 8), id);
}

template <pipe_t pipe>
void PipeBarrier() {
    pipe_barrier(pipe);
}

template <uint8_t mode, pipe_t pipe>
void CrossCoreSetFlag(uint16_t id) {
    using npusim::integer;
    if constexpr (mode == 2) npusim::usesBoth();
    npusim::issue("cross_set", {integer("mode", mode), integer("pipe", pipe), integer("id", id, 4)});
}

template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id) {
    npusim::issue("cross_wait", {npusim::integer("id", id, 4)});
    npusim::acquire();
}

template <pipe_t from, pipe_t to>
struct TQueSync {
    void SetFlag(TEventID id) const { set_flag(from, to, id); }
    void WaitFlag(TEventID id) const { wait_flag(from, to, id); }
};

template <pipe_t pipe>
void NotifyEvent(uint16_t id) {
    CrossCoreSetFlag<2, pipe>(id);
}

inline void WaitEvent(uint16_t id) { CrossCoreWaitFlag(id); }

template <bool vectorOnly = true>
void SyncAll() {
    PipeBarrier<PIPE_ALL>();
    if constexpr (vectorOnly) {
        if (npusim::CUBE_BUILD) return;
        CrossCoreSetFlag<0, PIPE_MTE3>(14);
        CrossCoreWaitFlag(14);
    } else if constexpr (npusim::CUBE_BUILD) {
        CrossCoreWaitFlag(12);
        CrossCoreSetFlag<0, PIPE_FIX>(11);
        CrossCoreWaitFlag(11);
        CrossCoreSetFlag<2, PIPE_MTE3>(13);
    } else {
        CrossCoreSetFlag<2, PIPE_MTE3>(12);
        CrossCoreWaitFlag(13);
    }
}

inline int64_t GetBlockNum() { return npusim::block->count; }
inline int64_t GetSubBlockIdx() { return npusim::block->subIndex; }
inline int64_t GetSubBlockNum() { return npusim::block->subCount; }
inline int64_t GetTaskRation() { return GetSubBlockNum(); }
inline int64_t GetTaskRatio() { return GetSubBlockNum(); }
inline int64_t GetBlockIdx() { return npusim::block->index * GetSubBlockNum() + GetSubBlockIdx(); }

// Cross-core flags need no memory here.
inline void SetSyncBaseAddr(uint64_t) {}

}  // namespace AscendC

inline int64_t get_block_idx() { return npusim::block->index; }
inline int64_t get_block_num() { return AscendC::GetBlockNum(); }
inline int64_t get_subblockid() { return AscendC::GetSubBlockIdx(); }
inline int64_t get_subblockdim() { return AscendC::GetSubBlockNum(); }
inline void set_ffts_base_addr(uint64_t) {}
inline void wait_flag_dev(uint16_t id) { AscendC::CrossCoreWaitFlag(id); }

// The message has the mode in bits 4 and 5, and the id from bit 8.
inline void ffts_cross_core_sync(pipe_t pipe, uint64_t message) {
    using npusim::integer;
    npusim::issue("cross_set",
                  {integer("mode", message >> 4 & 3), integer("pipe", pipe), integer("id", message >> 8, 4)});
}
