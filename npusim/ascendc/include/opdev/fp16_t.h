// The host's 16-bit float. Arithmetic is done in fp32, and rounded when it is stored.
#pragma once

#include "npusim/host_float.h"

namespace op {
using fp16_t = npusim::HostFloat<half>;
}
