// Calls that are declared, so that libraries which mention them compile, but that fail by name when they are reached.
#pragma once

#include "npusim/fields.h"

#define NPUSIM_NOT_SIMULATED(Call) \
    template <class T = void, auto... options, class... Arguments> \
    void Call(const Arguments&...) { \
        npusim::notSimulated(#Call); \
    } \
    template <class T, class U, auto... options, class... Arguments> \
    void Call(const Arguments&...) { \
        npusim::notSimulated(#Call); \
    }

namespace AscendC {

// Of the basic API.
NPUSIM_NOT_SIMULATED(AddDeqRelu)
NPUSIM_NOT_SIMULATED(AddReluCast)
NPUSIM_NOT_SIMULATED(CastDeq)
NPUSIM_NOT_SIMULATED(GetCmpMask)
NPUSIM_NOT_SIMULATED(LoadDataWithSparse)
NPUSIM_NOT_SIMULATED(MmadWithSparse)
NPUSIM_NOT_SIMULATED(MulCast)
NPUSIM_NOT_SIMULATED(SetCmpMask)
NPUSIM_NOT_SIMULATED(SetLoadDataBoundary)
NPUSIM_NOT_SIMULATED(SubReluCast)

// Of the high-level API, whose instruction sequences are the vendor's own.
NPUSIM_NOT_SIMULATED(AscendDequant)
NPUSIM_NOT_SIMULATED(AscendQuant)
NPUSIM_NOT_SIMULATED(Erf)
NPUSIM_NOT_SIMULATED(Gelu)
NPUSIM_NOT_SIMULATED(Log)
NPUSIM_NOT_SIMULATED(Power)
NPUSIM_NOT_SIMULATED(Tanh)

}  // namespace AscendC

#undef NPUSIM_NOT_SIMULATED
