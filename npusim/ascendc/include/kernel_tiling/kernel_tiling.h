// The tiling structs of the high-level API, which is not simulated. They are empty, so that an operator's own tiling
// struct compiles if it holds one that its kernel does not use.
#pragma once

struct Mc2CcTiling {};
struct Mc2InitTiling {};
struct SoftMaxTiling {};
struct TCubeTiling {};
