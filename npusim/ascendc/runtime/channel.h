// The connection to the simulator. child.py describes the messages.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace npusim {

using Words = std::vector<int64_t>;
using Stack = std::vector<void*>;  // return addresses, innermost first

struct Reply {
    int64_t values[4];
};

// A JSON object that is being written.
class Message {
public:
    explicit Message(const char* event);
    Message& number(const char* key, int64_t value);
    Message& text(const char* key, const char* value);
    Message& json(const char* key, const std::string& value);
    // Sends it, with `data` after it, and waits for the reply.
    Reply send(const Words& data = {});

private:
    std::string text_;
};

void connect(int descriptor);
Reply receive();
std::string quoted(const char* text);

// Makes the addresses in this library known to `described`.
void addLibrary(void* base);
// As [[library, offset], ...], without the frames that are not the program's.
std::string described(const Stack& stack);
// The present call stack. It is slow, but works through code that has no frame pointers.
Stack unwound();

}  // namespace npusim
