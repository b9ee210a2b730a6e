// What the vendor's build generates for an operator of the framework: tiling data, tiling keys and the kernel's type.
#pragma once

#include "npusim/fields.h"

enum KernelMetaType {
    KERNEL_TYPE_AIV_ONLY,
    KERNEL_TYPE_AIC_ONLY,
    KERNEL_TYPE_MIX_AIV_1_0,
    KERNEL_TYPE_MIX_AIC_1_0,
    KERNEL_TYPE_MIX_AIC_1_1,
    KERNEL_TYPE_MIX_AIC_1_2
};

namespace npusim {

__vector__ inline void declaresVector() {}
__cube__ inline void declaresCube() {}
__mix__(1, 1) inline void declaresOneToOne() {}
__mix__(1, 2) inline void declaresOneToTwo() {}
NPUSIM_MARK("keyed_0_1") inline void keyedVector() {}
NPUSIM_MARK("keyed_1_0") inline void keyedCube() {}
NPUSIM_MARK("keyed_1_1") inline void keyedOneToOne() {}
NPUSIM_MARK("keyed_1_2") inline void keyedOneToTwo() {}

// The type for the present tiling key takes the place of the default one.
template <KernelMetaType type, bool keyed>
void declareType() {
    if constexpr (type == KERNEL_TYPE_AIV_ONLY || type == KERNEL_TYPE_MIX_AIV_1_0)
        keyed ? keyedVector() : declaresVector();
    if constexpr (type == KERNEL_TYPE_AIC_ONLY || type == KERNEL_TYPE_MIX_AIC_1_0) keyed ? keyedCube() : declaresCube();
    if constexpr (type == KERNEL_TYPE_MIX_AIC_1_1) keyed ? keyedOneToOne() : declaresOneToOne();
    if constexpr (type == KERNEL_TYPE_MIX_AIC_1_2) keyed ? keyedOneToTwo() : declaresOneToTwo();
}

template <class Tiling>
Tiling readTiling(const void* address) {
    return *static_cast<const Tiling*>(address);
}

[[noreturn]] inline void missingTilingKey() {
    refuseArgument("tiling_key", "is required, because this kernel chooses its code with TILING_KEY_IS");
}

}  // namespace npusim

#define KERNEL_TASK_TYPE_DEFAULT(type) npusim::declareType<type, false>()

#ifdef TILING_KEY_VAR
#define TILING_KEY_IS(key) (uint64_t(TILING_KEY_VAR) == uint64_t(key))
#define KERNEL_TASK_TYPE(key, type) \
    if (TILING_KEY_IS(key)) npusim::declareType<type, true>()
#else
#define TILING_KEY_IS(key) (npusim::missingTilingKey(), false)
#define KERNEL_TASK_TYPE(key, type) npusim::missingTilingKey()
#endif

// The config's `tiling` argument names the struct. Without one, the kernel's REGISTER_TILING_DEFAULT does.
#define REGISTER_TILING_DEFAULT(Tiling) using RegisteredTiling [[maybe_unused]] = Tiling
#define REGISTER_TILING_FOR_TILINGKEY(condition, Tiling)
#define REGISTER_NONE_TILING
#ifndef NPUSIM_TILING
#define NPUSIM_TILING RegisteredTiling
#endif
#define GET_TILING_DATA_WITH_STRUCT(Tiling, name, address) Tiling name = npusim::readTiling<Tiling>(address)
#define GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT(NPUSIM_TILING, name, address)
#define GET_TILING_DATA_MEMBER(Tiling, member, name, address) auto name = npusim::readTiling<Tiling>(address).member

// The values of ORIG_DTYPE_X. They are macros, because kernels compare them in #if.
#define DT_FLOAT 0
#define DT_FLOAT16 1
#define DT_INT8 2
#define DT_INT32 3
#define DT_UINT8 4
#define DT_INT16 6
#define DT_UINT16 7
#define DT_UINT32 8
#define DT_INT64 9
#define DT_UINT64 10
#define DT_BOOL 12
#define DT_BF16 27
#define DT_INT4 29

namespace AscendC {

// The system's part of a workspace serves the Matmul class alone, so here it is empty.
inline uint8_t* GetUserWorkspace(uint8_t* workspace) { return workspace; }
inline void SetSysWorkspace(uint8_t* workspace) { npusim::block->workspace = workspace; }
inline void SetSysWorkspaceForce(uint8_t* workspace) { SetSysWorkspace(workspace); }

}  // namespace AscendC

inline uint8_t* GetSysWorkSpacePtr() { return npusim::block->workspace; }
inline void SetSysWorkSpacePtr(uint8_t* workspace) { AscendC::SetSysWorkspace(workspace); }

namespace AscendC {
using ::GetSysWorkSpacePtr, ::SetSysWorkSpacePtr;
}
