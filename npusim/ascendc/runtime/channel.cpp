#include "channel.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace npusim {
namespace {

constexpr int MAX_UNWOUND_FRAMES = 64;

int channel = -1;
std::vector<void*> libraries;

// If the simulator has gone, nothing is left to do.
template <class Transfer>
void transferAll(Transfer transfer, char* bytes, size_t count) {
    while (count) {
        const ssize_t done = transfer(channel, bytes, count);
        if (done < 0 && errno == EINTR) continue;
        if (done <= 0) _exit(1);
        bytes += done;
        count -= done;
    }
}

}  // namespace

void connect(int descriptor) {
    channel = descriptor;
    fcntl(channel, F_SETFD, FD_CLOEXEC);
}

Reply receive() {
    Reply reply;
    transferAll(read, reinterpret_cast<char*>(&reply), sizeof reply);
    return reply;
}

std::string quoted(const char* text) {
    std::string result = "\"";
    for (; text && *text; ++text) {
        if (*text == '"' || *text == '\\' || static_cast<unsigned char>(*text) < ' ') {
            char escape[8];
            snprintf(escape, sizeof escape, "\\u%04x", *text);
            result += escape;
        } else {
            result += *text;
        }
    }
    return result + '"';
}

Message::Message(const char* event) : text_("{\"event\":" + quoted(event)) {}

Message& Message::number(const char* key, int64_t value) { return json(key, std::to_string(value)); }

Message& Message::text(const char* key, const char* value) { return json(key, quoted(value)); }

Message& Message::json(const char* key, const std::string& value) {
    text_.append(",\"").append(key).append("\":").append(value);
    return *this;
}

Reply Message::send(const Words& data) {
    const uint32_t sizes[] = {uint32_t(text_.size() + 1), uint32_t(data.size() * sizeof(int64_t))};
    std::string bytes(reinterpret_cast<const char*>(sizes), sizeof sizes);
    bytes.append(text_).append("}").append(reinterpret_cast<const char*>(data.data()), sizes[1]);
    transferAll(write, bytes.data(), bytes.size());
    return receive();
}

void addLibrary(void* base) { libraries.push_back(base); }

std::string described(const Stack& stack) {
    std::string result;
    for (void* address : stack) {
        Dl_info found;
        if (!dladdr(address, &found)) continue;
        for (size_t library = 0; library < libraries.size(); ++library) {
            if (libraries[library] != found.dli_fbase) continue;
            // A return address lies just after its call.
            const auto offset = static_cast<char*>(address) - static_cast<char*>(found.dli_fbase) - 1;
            result += (result.empty() ? "[" : ",[") + std::to_string(library) + "," + std::to_string(offset) + "]";
        }
    }
    return "[" + result + "]";
}

Stack unwound() {
    Stack stack(MAX_UNWOUND_FRAMES);
    stack.resize(backtrace(stack.data(), MAX_UNWOUND_FRAMES));
    return stack;
}

}  // namespace npusim
