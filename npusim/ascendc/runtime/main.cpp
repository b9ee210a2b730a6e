// The child process: runtime CHANNEL MEMORY_FILE VECTOR_LIBRARY CUBE_LIBRARY PROGRAM_NAME ARGUMENTS...
//
// The program is built once for each kind of core. Its `main` runs from the vector build. CUBE_LIBRARY may be empty.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "channel.h"
#include "faults.h"
#include "memory.h"
#include "npusim/wire.h"

namespace {

void* load(const char* path) {
    void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        npusim::Message("unlinked").text("message", dlerror()).send();
        _exit(1);
    }
    link_map* place;
    dlinfo(library, RTLD_DI_LINKMAP, &place);
    npusim::addLibrary(reinterpret_cast<void*>(place->l_addr));
    npusim::findConstants(place->l_addr);
    return library;
}

}  // namespace

int main(int count, char** words) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // even an endless loop ends with the simulator
    const rlimit noCoreFile = {0, 0};
    setrlimit(RLIMIT_CORE, &noCoreFile);
    setvbuf(stdout, nullptr, _IOLBF, 0);
    npusim::connect(atoi(words[1]));
    npusim::useMemoryFile(atoi(words[2]));
    npusim::catchSignals();
    npusim::Message("started").send();

    void* vectorBuild = load(words[3]);
    if (*words[4]) load(words[4]);
    void* start = dlsym(vectorBuild, "npusim_main");  // it is generated for a config that has an `entry`
    if (!start) start = dlsym(vectorBuild, "main");
    if (!start) npusim::refuseArgument("entry", "is required, because the sources have no main");
    exit(reinterpret_cast<int (*)(int, char**, char**)>(start)(count - 5, words + 5, environ));
}
