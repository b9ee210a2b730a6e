// Crashes, and divisions by zero.
#include "faults.h"

#include <signal.h>
#include <unistd.h>

#include <cstdio>
#include <set>
#include <type_traits>

#include "cores.h"

namespace npusim {
namespace {

char hostSignalStack[256 << 10];

void onSignal(int number, siginfo_t* details, void*) {
    Allocation* allocation = number == SIGSEGV ? allocationAt(details->si_addr) : nullptr;
    if (allocation && inKernel() && !allocation->open && allocation->holds(details->si_addr)) {
        return admitPointer(*allocation);
    }
    // A broken stack may crash the unwinding too. Afterwards, other cores may still crash before this one is reported.
    struct sigaction ours, none = {};
    sigaction(number, &none, &ours);
    Stack stack = unwound();
    sigaction(number, &ours, nullptr);
    // Behind this handler comes the faulting instruction itself. `described` expects the address after it.
    for (void*& address : stack) address = static_cast<char*>(address) + (&address == &stack[3]);
    const auto* address = static_cast<const uint8_t*>(details->si_addr);
    Message message("crash");
    message.number("signal", number).number("allocation", allocation ? allocation->number : -1);
    message.number("address", allocation ? address - allocation->start : reinterpret_cast<int64_t>(address));
    report(message.json("stack", described(stack)));
    _exit(1);
}

// An NPU core goes on after a division by zero, and real kernels do divide by zero where the result is not used.
template <class T>
__attribute__((always_inline)) inline T divide(T a, T b, bool remainder) {
    static std::set<void*> reported;
    if (b == 0) {
        if (reported.insert(__builtin_return_address(0)).second) {
            report(Message("division").json("stack", described(unwound())));
        }
        return 0;
    }
    if (std::is_signed_v<T> && b == T(-1)) return remainder ? 0 : T(0 - std::make_unsigned_t<T>(a));
    return remainder ? a % b : a / b;
}

}  // namespace

void catchSignals() {
    unwound();  // the first call loads a library, which a signal handler should not do
    const stack_t stack = {hostSignalStack, 0, sizeof hostSignalStack};
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_sigaction = onSignal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
    for (int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP}) sigaction(number, &action, nullptr);
}

}  // namespace npusim

// The build step turns each integer division by a variable into one of these calls.
extern "C" {
int32_t npusim_sdiv_i32(int32_t a, int32_t b) { return npusim::divide(a, b, false); }
int32_t npusim_srem_i32(int32_t a, int32_t b) { return npusim::divide(a, b, true); }
int64_t npusim_sdiv_i64(int64_t a, int64_t b) { return npusim::divide(a, b, false); }
int64_t npusim_srem_i64(int64_t a, int64_t b) { return npusim::divide(a, b, true); }
uint32_t npusim_udiv_i32(uint32_t a, uint32_t b) { return npusim::divide(a, b, false); }
uint32_t npusim_urem_i32(uint32_t a, uint32_t b) { return npusim::divide(a, b, true); }
uint64_t npusim_udiv_i64(uint64_t a, uint64_t b) { return npusim::divide(a, b, false); }
uint64_t npusim_urem_i64(uint64_t a, uint64_t b) { return npusim::divide(a, b, true); }
}
