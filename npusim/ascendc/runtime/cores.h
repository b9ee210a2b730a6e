// The cores of a launch. Each is a fiber, which runs only when the simulator asks for its next instructions.
#pragma once

#include "channel.h"
#include "memory.h"

namespace npusim {

bool inKernel();
// A kernel has touched closed GM through a plain pointer.
void admitPointer(Allocation& allocation);
// Sends a message, after the instructions that the running core has issued.
void report(Message& message);

}  // namespace npusim
