// The host's bf16. Arithmetic is done in fp32, and rounded when it is stored.
#pragma once

#include "npusim/host_float.h"

namespace op {
using bfloat16 = npusim::HostFloat<bfloat16_t>;
}
