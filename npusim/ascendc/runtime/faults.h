#pragma once

namespace npusim {

// From now on, a crash is reported to the simulator with its call stack.
void catchSignals();

}  // namespace npusim
