// Host code includes this file for the chip's constants, too. The tiling of the high-level API is not simulated.
#pragma once

#include "kernel_tiling/kernel_tiling.h"
#include "tiling/platform/platform_ascendc.h"
