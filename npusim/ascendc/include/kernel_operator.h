// The basic API of Ascend C for architecture 2201 (910B, 910C), as npusim simulates it. docs/ascendc.md lists its
// limits.
#pragma once

#include "kernel_tiling/kernel_tiling.h"
#include "npusim/allocators.h"
#include "npusim/arithmetic.h"
#include "npusim/composed.h"
#include "npusim/cube.h"
#include "npusim/expressions.h"
#include "npusim/flags.h"
#include "npusim/moves.h"
#include "npusim/older.h"
#include "npusim/operator.h"
#include "npusim/printing.h"
#include "npusim/queues.h"
#include "npusim/reductions.h"
#include "npusim/routines.h"
#include "npusim/scalar.h"
#include "npusim/selection.h"
#include "npusim/sorting.h"
#include "npusim/unsupported.h"
