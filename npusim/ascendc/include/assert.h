// Takes the place of the system's file, because a kernel's assert may have a format and values after its condition.
// Like that file, it may be included again after NDEBUG has changed.
#include "npusim/assertions.h"

#undef assert
#ifdef NDEBUG
#define assert(...) npusim_assert("", true)
#else
#define assert(...) npusim_assert(#__VA_ARGS__, __VA_ARGS__)
#endif
