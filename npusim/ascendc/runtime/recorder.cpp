#include "recorder.h"

#include <cstring>

#include "memory.h"

namespace npusim {
namespace {

constexpr size_t MAX_FIELDS = 64, MAX_FRAMES = 48, FIELD_WORDS = sizeof(Field) / sizeof(int64_t);
constexpr size_t MIN_WINDOW_OPS = 96, MAX_WINDOW_OPS = 512;
constexpr uint64_t SITES_PER_CUT = 32;
constexpr size_t OPS_PER_MESSAGE = 4096;
constexpr size_t MAX_STORED_WORDS = 1 << 20;  // in each table; this bounds the memory of a kernel that never repeats

void append(std::string& list, const std::string& item) { list.append(list.empty() ? "" : ",").append(item); }

}  // namespace

uint64_t hashOf(const int64_t* words, size_t count) {
    uint64_t hash = count;
    for (size_t i = 0; i < count; ++i) hash = ((hash << 5 | hash >> 59) ^ words[i]) * 0x9E3779B97F4A7C15ULL;
    return hash ^ hash >> 32;
}

Numbering::Slot& Numbering::slotOf(uint64_t hash, const int64_t* words, size_t count) {
    for (size_t place = hash;; ++place) {
        Slot& slot = slots_[place & (slots_.size() - 1)];
        if (slot.number < 0) return slot;
        if (slot.hash == hash && slot.count == count && !memcmp(&words_[slot.start], words, count * sizeof *words)) {
            return slot;
        }
    }
}

std::pair<int64_t, bool> Numbering::number(const int64_t* words, size_t count) {
    const uint64_t hash = hashOf(words, count);
    Slot& slot = slotOf(hash, words, count);
    if (slot.number >= 0) return {slot.number, false};
    slot = {hash, uint32_t(words_.size()), uint32_t(count), size_++};
    words_.insert(words_.end(), words, words + count);
    if (2 * size_t(size_) > slots_.size()) {
        std::vector<Slot> old(2 * slots_.size());
        old.swap(slots_);
        for (const Slot& each : old) {
            if (each.number >= 0) slotOf(each.hash, &words_[each.start], each.count) = each;
        }
    }
    return {size_ - 1, true};
}

void Recorder::record(const char* call, Fields fields, void** frame, const void* stackEnd) {
    int64_t key[1 + MAX_FIELDS * FIELD_WORDS + MAX_FRAMES];
    key[0] = reinterpret_cast<int64_t>(call);
    Field* const copies = reinterpret_cast<Field*>(key + 1);
    Field* copy = copies;
    for (const Field& field : fields) {
        *copy = field;
        if (field.kind == Field::GLOBAL_READ || field.kind == Field::GLOBAL_WRITE) {
            Allocation* allocation = allocationAt(reinterpret_cast<void*>(field.value));
            registers_.push_back(allocation ? field.value - reinterpret_cast<int64_t>(allocation->start) : field.value);
            copy->value = allocation ? allocation->number : -1;
            if (allocation && field.kind == Field::GLOBAL_WRITE) {
                if (allocation->open) closeAllocations();
                allocation->written = true;
                ++gmWrites;
            }
        } else if (field.kind == Field::WHOLE_NUMBER || field.kind == Field::REAL_NUMBER) {
            registers_.push_back(field.value);
            copy->value = 0;
        }
        ++copy;
    }
    int64_t* const frames = reinterpret_cast<int64_t*>(copy);
    size_t depth = 0;
    uint64_t site = 0;  // a hash of the stack that does not depend on where the libraries were loaded
    for (; depth < MAX_FRAMES && frame < stackEnd; frame = static_cast<void**>(frame[0])) {
        frames[depth] = reinterpret_cast<int64_t>(frame[1]);
        site = (site + (frames[depth++] & 0xFFF)) * 0x9E3779B97F4A7C15ULL;
        if (frame[0] <= frame) break;
    }
    const auto [op, isNew] = ops_.number(key, frames + depth - key);
    if (isNew)
        define(call, copies, fields.size(),
               Stack(reinterpret_cast<void**>(frames), reinterpret_cast<void**>(frames + depth)));
    window_.push_back(latestOp = op);

    const size_t size = window_.size();
    const bool closesLoop = size >= MIN_WINDOW_OPS && op == latestEnd;
    const bool atLandmark = size >= MIN_WINDOW_OPS && (site >> 40) % SITES_PER_CUT == 0;
    if (closesLoop || atLandmark || size >= MAX_WINDOW_OPS) endWindow();
}

void Recorder::define(const char* call, const Field* fields, size_t count, const Stack& stack) {
    std::string list;
    for (const Field* field = fields; field < fields + count; ++field) {
        append(list, "[" + quoted(field->name) + "," + std::to_string(field->kind) + "," +
                         std::to_string(field->detail) + "," + std::to_string(field->value) + "," +
                         quoted(field->text) + "]");
    }
    append(newOps_, "[" + quoted(call) + ",[" + list + "]," + described(stack) + "]");
}

void Recorder::endWindow() {
    if (window_.empty()) return;
    const auto [number, isNew] = windows_.number(window_.data(), window_.size());
    if (isNew) {
        std::string list;
        for (int64_t op : window_) append(list, std::to_string(op));
        append(newWindows_, "[" + list + "]");
    }
    calls_.push_back(number);
    calls_.insert(calls_.end(), registers_.begin(), registers_.end());
    heldOps_ += window_.size();
    latestEnd = window_.back();
    window_.clear();
    registers_.clear();
}

bool Recorder::full() const { return window_.empty() && heldOps_ >= OPS_PER_MESSAGE; }

Reply Recorder::handOver(Message& message) {
    endWindow();
    if (!newOps_.empty()) message.json("ops", "[" + newOps_ + "]");
    if (!newWindows_.empty()) message.json("windows", "[" + newWindows_ + "]");
    if (ops_.storedWords() > MAX_STORED_WORDS || windows_.storedWords() > MAX_STORED_WORDS / 4) {
        message.number("forget", 1);
        ops_ = windows_ = Numbering();
    }
    const Reply reply = message.send(calls_);
    newOps_.clear();
    newWindows_.clear();
    calls_.clear();
    heldOps_ = 0;
    return reply;
}

}  // namespace npusim
