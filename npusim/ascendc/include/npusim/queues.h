// TQue and TQueBind. They are a library over flags, which the scalar unit runs.
#pragma once

#include "npusim/flags.h"

namespace npusim {

using AscendC::HardEvent;
using AscendC::TPosition;

constexpr int EVENT_IDS = 8;

inline int lowestFreeId(HardEvent event) {
    const int id = __builtin_ctz(~uint32_t(block->takenEvents[int(event)]));
    if (id >= EVENT_IDS) fail("flag", "all 8 ids of a pair of pipes are taken, by queues or by AllocEventID");
    return id;
}

// A flag with an id from the pool. It holds the id from its set until its wait.
struct PooledFlag {
    HardEvent event = HardEvent::MAX;
    int id = 0;

    void set(HardEvent newEvent) {
        event = newEvent;
        if (event == HardEvent::MAX) return;
        id = lowestFreeId(event);
        block->takenEvents[int(event)] |= 1 << id;
        set_flag(pipe_t(int(event) / 8), pipe_t(int(event) % 8), id);
    }

    void waitIfSet() {
        if (event == HardEvent::MAX) return;
        wait_flag(pipe_t(int(event) / 8), pipe_t(int(event) % 8), id);
        block->takenEvents[int(event)] &= ~(1 << id);
        event = HardEvent::MAX;
    }
};

template <HardEvent event>
void passFlag() {
    PooledFlag flag;
    flag.set(event);
    flag.waitIfSet();
}

// One buffer of a queue.
struct Slot {
    AscendC::TTagType tag = 0;  // first: see tagOf
    AscendC::TBuffAddr address;
    bool inUse = false;
    PooledFlag filled, freed;
};

// The flag by which the writer of a buffer at `to` tells its reader. `from` is where the data came from.
constexpr HardEvent filledEvent(TPosition from, TPosition to) {
    using AscendC::GetPhyType, AscendC::Hardware;
    if (from == TPosition::VECIN && to == TPosition::VECOUT) return HardEvent::MTE2_MTE3;
    if (from == TPosition::VECOUT && to == TPosition::VECIN) return HardEvent::MTE3_MTE2;
    const Hardware source = GetPhyType(from), target = GetPhyType(to);
    if (source == Hardware::UB) return target == Hardware::UB ? HardEvent::MAX : HardEvent::V_MTE3;
    if (source == Hardware::L0C) return HardEvent::M_FIX;
    if (source == Hardware::L1)
        return target == Hardware::FIXBUF ? HardEvent::MAX
               : target == Hardware::GM   ? HardEvent::MTE2_MTE3
                                          : HardEvent::MTE1_M;
    if (target == Hardware::UB) return HardEvent::MTE2_V;
    return target == Hardware::L1 ? HardEvent::MTE2_MTE1 : HardEvent::MTE2_M;
}

constexpr HardEvent reversed(HardEvent event) {
    return event == HardEvent::MAX ? event : HardEvent(int(event) % 8 * 8 + int(event) / 8);
}

// Where the data of a TQue at this position comes from, and where it goes.
constexpr TPosition sourceOf(TPosition position) {
    if (position == TPosition::VECOUT || position == TPosition::CO1 || position == TPosition::VECCALC) return position;
    const auto memory = AscendC::GetPhyType(position);
    return memory == AscendC::Hardware::UB || memory == AscendC::Hardware::L1 ? TPosition::GM : TPosition::A1;
}

constexpr TPosition targetOf(TPosition position) {
    return position == TPosition::VECOUT || position == TPosition::CO1 ? TPosition::GM : position;
}

}  // namespace npusim

namespace AscendC {

template <TPosition from, TPosition to, int32_t depth, auto config = 0>
class TQueBind {
public:
    static constexpr TPosition POSITION = to == TPosition::GM || to == TPosition::CO2 ? from : to;

    template <class T>
    LocalTensor<T> AllocTensor() {
        if constexpr (npusim::CUBE_BUILD && GetPhyType(POSITION) != Hardware::UB) npusim::usesCube();
        if (!count_) npusim::fail("illegal", "AllocTensor on a queue that has no buffers; call InitBuffer first");
        for (int tried = 0; tried < count_; ++tried) {
            npusim::Slot& slot = slots_[cursor_];
            cursor_ = (cursor_ + 1) % count_;
            if (slot.inUse) continue;
            slot.inUse = true;
            slot.freed.waitIfSet();
            return LocalTensor<T>(slot.address);
        }
        npusim::fail("deadlock",
                     "AllocTensor waits for ever: every buffer of this queue is in use. Is a FreeTensor missing?");
    }

    template <class T>
    void AllocTensor(LocalTensor<T>& tensor) {
        tensor = AllocTensor<T>();
    }

    template <class T>
    bool EnQue(const LocalTensor<T>& tensor) {
        return EnQue<from, to>(tensor);
    }

    template <TPosition writer, TPosition reader, class T>
    bool EnQue(const LocalTensor<T>& tensor) {
        if (depth && queued_ == depth)
            npusim::fail("illegal", "EnQue on a full queue: its depth is too small, or a DeQue is missing");
        npusim::Slot& slot = slotOf(tensor);
        slot.filled.set(npusim::filledEvent(writer, reader));
        if (depth) queue_[(head_ + queued_++) % ROOM] = &slot;
        return true;
    }

    template <class T>
    LocalTensor<T> DeQue() {
        if (!queued_) npusim::fail("illegal", "DeQue on an empty queue: an EnQue is missing");
        npusim::Slot& slot = *queue_[head_];
        head_ = (head_ + 1) % ROOM;
        --queued_;
        slot.filled.waitIfSet();
        return LocalTensor<T>(slot.address);
    }

    template <TPosition writer, TPosition reader, class T>
    LocalTensor<T> DeQue() {
        return DeQue<T>();
    }

    template <class T>
    void DeQue(LocalTensor<T>& tensor) {
        if (depth) tensor = DeQue<T>();
        slotOf(tensor).filled.waitIfSet();
    }

    template <class T>
    void FreeTensor(const LocalTensor<T>& tensor) {
        npusim::Slot& slot = slotOf(tensor);
        if (!slot.inUse) npusim::fail("illegal", "FreeTensor on a tensor that is free already");
        slot.inUse = false;
        slot.freed.set(npusim::reversed(npusim::filledEvent(from, to)));
    }

    void FreeAllEvent() {
        for (int i = 0; i < count_; ++i) slots_[i].freed.waitIfSet();
    }

    bool VacantInQue() const { return queued_ < depth; }
    bool HasTensorInQue() const { return queued_; }
    int32_t GetTensorCountInQue() const { return queued_; }

    bool HasIdleBuffer() const {
        for (int i = 0; i < count_; ++i) {
            if (!slots_[i].inUse) return true;
        }
        return false;
    }

    void attach(npusim::Slot* slots, int count) {
        *this = {};
        slots_ = slots;
        count_ = count;
    }

private:
    static constexpr int ROOM = depth ? depth : 1;

    template <class T>
    static npusim::Slot& slotOf(const LocalTensor<T>& tensor) {
        if (!tensor.GetBufferHandle()) npusim::fail("illegal", "this tensor does not come from a queue's AllocTensor");
        return *reinterpret_cast<npusim::Slot*>(tensor.GetBufferHandle());
    }

    npusim::Slot* slots_ = nullptr;
    npusim::Slot* queue_[ROOM] = {};
    int count_ = 0, cursor_ = 0, head_ = 0, queued_ = 0;
};

template <TPosition position, int32_t depth, auto config = 0>
class TQue : public TQueBind<npusim::sourceOf(position), npusim::targetOf(position), depth, config> {};

}  // namespace AscendC
