// The build turns `kernel<<<blocks, l2, stream>>>(arguments)` into `launcher<site>(lambda, "kernel", blocks, l2,
// stream)(arguments)`, where the lambda calls the kernel. So a kernel may be overloaded, or a template. `site` is a
// number that tells the launches of one function apart, and is the same in both builds.
#pragma once

#include <typeinfo>

#include "npusim/wire.h"

namespace npusim {

#ifdef __DAV_CUBE__
constexpr bool CUBE_BUILD = true;
#else
constexpr bool CUBE_BUILD = false;
#endif

// Each build registers its own code for each launch in the program, before `main` starts.
template <class Bound>
struct Entry {
    static void run(void* bound) { (*static_cast<Bound*>(bound))(); }
    static Kernel kernel() { return {typeid(Bound).name(), run, npusim_reachable_marks()}; }
    static inline const bool registered = registerKernel(kernel(), CUBE_BUILD);
};

// Host code may give a void* for any pointer of a kernel.
struct AnyPointer {
    void* address;

    template <class T>
    operator T*() const {
        return static_cast<T*>(address);
    }
};

template <class T>
const T& passed(const T& argument) {
    return argument;
}
inline AnyPointer passed(void* argument) { return {argument}; }

template <uint64_t site, class Call>
struct Launcher {
    Call call;
    const char* name;
    int64_t blocks;

    template <class... Arguments>
    void operator()(Arguments... arguments) const {
        // Each core gets its own copy of the arguments.
        auto bound = [call = call, arguments...] { call(passed(arguments)...); };
        using ThisEntry = Entry<decltype(bound)>;
        (void)ThisEntry::registered;
        launch(name, ThisEntry::kernel(), blocks, &bound);
    }
};

template <uint64_t site, class Call, class... Ignored>
Launcher<site, Call> launcher(Call call, const char* name, int64_t blocks, Ignored...) {
    return {call, name, blocks};
}

}  // namespace npusim
