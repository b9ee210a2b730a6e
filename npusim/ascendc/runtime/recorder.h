// Finds the repeated stretches in a core's stream of instructions.
//
// GM offsets and scalar operands go into registers. What is left of an instruction, with its call stack, is an op.
// The ops are cut into windows at places that depend on their content, so a loop gives the same windows again and
// again. The simulator checks and compiles each distinct op and window once.
#pragma once

#include "channel.h"
#include "npusim/wire.h"

namespace npusim {

// Gives each distinct sequence of words a number, counting from 0.
class Numbering {
public:
    // Returns the number, and whether it is new.
    std::pair<int64_t, bool> number(const int64_t* words, size_t count);
    size_t storedWords() const { return words_.size(); }

private:
    struct Slot {
        uint64_t hash;
        uint32_t start, count;
        int64_t number = -1;
    };
    Slot& slotOf(uint64_t hash, const int64_t* words, size_t count);

    std::vector<Slot> slots_ = std::vector<Slot>(1024);
    Words words_;
    int64_t size_ = 0;
};

uint64_t hashOf(const int64_t* words, size_t count);

// All cores of a launch share one, because a core hands over what it has recorded before the next one runs.
class Recorder {
public:
    // `frame` is the innermost stack frame to record, and `stackEnd` lies above the outermost.
    void record(const char* call, Fields fields, void** frame, const void* stackEnd);
    void endWindow();
    // Whether it has enough to hand over. That is only so between two windows.
    bool full() const;
    // Sends what it has with `message`, and waits for the reply.
    Reply handOver(Message& message);

    int64_t latestOp = -1;
    int64_t latestEnd = -1;  // the last op of the running core's previous window
    int64_t gmWrites = 0;    // so far, by all cores

private:
    void define(const char* call, const Field* fields, size_t count, const Stack& stack);

    Numbering ops_, windows_;
    std::string newOps_, newWindows_;
    Words window_, registers_;
    Words calls_;  // for each, a window's number and then its registers
    size_t heldOps_ = 0;
};

}  // namespace npusim
