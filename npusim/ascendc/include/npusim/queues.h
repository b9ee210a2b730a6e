// TPipe, TQue and TBuf. They are a library over flags, which the scalar unit runs.
#pragma once

#include "npusim/flags.h"

namespace npusim {

using AscendC::HardEvent;
using AscendC::TPosition;

constexpr int EVENT_IDS = 8, MAX_BUFFERS = 64;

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

// Buffers of one memory, each after the last.
inline AscendC::TBuffAddr reserve(TPosition position, uint32_t& next, uint32_t bytes, uint32_t count = 1) {
    const uint32_t rounded = (bytes + 31) / 32 * 32;
    const AscendC::TBuffAddr first = {rounded, next, nullptr, uint8_t(position), next + rounded};
    issue("allocate", {operand("start", AscendC::LocalTensor<uint8_t>(first)), integer("nbytes", rounded),
                       integer("count", count)});
    next += rounded * count;
    return first;
}

// What TPipe and TBufPool have in common. `Owner::take` finds the room.
template <class Owner>
class Allocator {
public:
    template <class Queue>
    bool InitBuffer(Queue& queue, uint8_t count, uint32_t bytes) {
        if (used_ + count > MAX_BUFFERS) fail("overflow", "the queues of a TPipe have at most 64 buffers in all");
        AscendC::TBuffAddr address = static_cast<Owner*>(this)->take(Queue::POSITION, bytes, count);
        queue.attach(slots_ + used_, count);
        for (int i = 0; i < count; ++i, address.bufferAddr += address.dataLen) {
            Slot& slot = slots_[used_++] = {0, address, false, {}, {}};
            slot.address.roomEnd = address.bufferAddr + address.dataLen;
            slot.address.bufferHandle = reinterpret_cast<AscendC::TBufHandle>(&slot);
        }
        return true;
    }

    template <class Buffer>
    bool InitBuffer(Buffer& buffer, uint32_t bytes) {
        buffer.address_ = static_cast<Owner*>(this)->take(Buffer::POSITION, bytes, 1);
        return true;
    }

    template <class Pool>
    bool InitBufPool(Pool& pool, uint32_t bytes) {
        pool.attach(static_cast<Owner*>(this)->take(Pool::POSITION, bytes, 1));
        return true;
    }

    template <class Pool, class Other>
    bool InitBufPool(Pool& pool, uint32_t bytes, Other& sharedWith) {
        pool.attach({bytes, sharedWith.room_.bufferAddr, nullptr, uint8_t(Pool::POSITION)});
        return true;
    }

protected:
    void releaseSlots() {
        for (int i = 0; i < used_; ++i) slots_[i].freed.waitIfSet();
        used_ = 0;
    }

private:
    Slot slots_[MAX_BUFFERS];
    int used_ = 0;
};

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

// A buffer that implies no flags.
template <TPosition position = TPosition::VECCALC>
class TBuf {
public:
    static constexpr TPosition POSITION = position;

    template <class T>
    LocalTensor<T> Get() const {
        return LocalTensor<T>(address_);
    }

    template <class T>
    LocalTensor<T> Get(uint32_t elements) const {
        return GetWithOffset<T>(elements, 0);
    }

    template <class T>
    LocalTensor<T> GetWithOffset(uint32_t elements, uint32_t byteOffset) const {
        LocalTensor<T> part = Get<uint8_t>()[byteOffset].template ReinterpretCast<T>();
        part.SetSize(elements);
        return part;
    }

    // Kernels use a TBuf as they would a queue, too.
    template <class T>
    LocalTensor<T> AllocTensor() const {
        return Get<T>();
    }

    template <class T>
    void FreeTensor(const LocalTensor<T>&) const {}

    TBuffAddr address_;
};

template <TPosition position, uint32_t buffers = 4>
class TBufPool : public npusim::Allocator<TBufPool<position, buffers>> {
public:
    static constexpr TPosition POSITION = position;

    void Reset() {
        this->releaseSlots();
        next_ = room_.bufferAddr;
    }

    void attach(const TBuffAddr& room) {
        room_ = room;
        next_ = room.bufferAddr;
    }

    TBuffAddr take(TPosition where, uint32_t bytes, uint32_t count) {
        const TBuffAddr first = npusim::reserve(where, next_, bytes, count);
        if (next_ > room_.bufferAddr + room_.dataLen)
            npusim::fail("overflow", "this buffer does not fit in its TBufPool");
        return first;
    }

    TBuffAddr room_;

private:
    uint32_t next_ = 0;
};

class TPipe : public npusim::Allocator<TPipe> {
public:
    TPipe() { Init(); }
    TPipe(const TPipe& other) : Allocator(other) {}  // the original still owns the flags
    ~TPipe() {
        if (live_) Destroy();
    }

    void Init() {
        if (live_) return;
        live_ = true;
        npusim::block->pipe = this;
        forgetAllocations();
        if constexpr (npusim::CUBE_BUILD) {
            for (npusim::PooledFlag& flag : loadsMayStart_) flag.set(HardEvent::M_MTE1);
        }
    }

    void Destroy() {
        releaseSlots();
        for (npusim::PooledFlag& flag : loadsMayStart_) flag.waitIfSet();
        PipeBarrier<PIPE_ALL>();
        live_ = false;
    }

    void Reset() {
        releaseSlots();
        forgetAllocations();
        npusim::Modes& modes = npusim::block->modes;
        modes.maskLow = modes.maskHigh = FULL_MASK;
        modes.counterMask = false;
        modes.atomic = "";
    }

    // The lowest free id. It is not marked as taken, so two calls in a row give the same one.
    TEventID FetchEventID(HardEvent event) { return npusim::lowestFreeId(event); }

    template <HardEvent event>
    TEventID FetchEventID() {
        return FetchEventID(event);
    }

    template <HardEvent event>
    TEventID AllocEventID() {
        const TEventID id = FetchEventID(event);
        npusim::block->takenEvents[int(event)] |= 1 << id;
        return id;
    }

    template <HardEvent event>
    void ReleaseEventID(TEventID id) {
        npusim::block->takenEvents[int(event)] &= ~(1 << id);
    }

    TBuffAddr take(TPosition position, uint32_t bytes, uint32_t count) {
        return npusim::reserve(position, npusim::block->allocatedBytes[int(GetPhyType(position))], bytes, count);
    }

private:
    static void forgetAllocations() {
        for (uint32_t& bytes : npusim::block->allocatedBytes) bytes = 0;
    }

    bool live_ = false;
    npusim::PooledFlag loadsMayStart_[3];
};

// For kernels that place their tensors without a TPipe.
template <Hardware memory = Hardware::UB>
class LocalMemAllocator {
public:
    explicit LocalMemAllocator(uint32_t byteAddress = 0) : next_(byteAddress) {}
    uint32_t GetCurAddr() const { return next_; }

    template <TPosition position, class T>
    LocalTensor<T> Alloc(uint32_t elements) {
        return LocalTensor<T>(npusim::reserve(position, next_, npusim::bytesOf<T>(elements)));
    }

    template <TPosition position, class T, uint32_t elements>
    LocalTensor<T> Alloc() {
        return Alloc<position, T>(elements);
    }

    template <class T>
    LocalTensor<T> Alloc(uint32_t elements) {
        constexpr TPosition positions[] = {TPosition::GM, TPosition::VECCALC, TPosition::A1, TPosition::A2,
                                           TPosition::B2, TPosition::CO1,     TPosition::C2, TPosition::C2PIPE2GM};
        return Alloc<positions[int(memory)], T>(elements);
    }

    template <class T, uint32_t elements>
    LocalTensor<T> Alloc() {
        return Alloc<T>(elements);
    }

private:
    uint32_t next_;
};

// The part of UB that the TPipe has not given out.
template <class T, TPosition position>
bool PopStackBuffer(LocalTensor<T>& tensor) {
    const uint32_t start = npusim::block->allocatedBytes[int(Hardware::UB)];
    tensor = LocalTensor<T>(TBuffAddr{TOTAL_UB_SIZE - start, start, nullptr, uint8_t(TPosition::VECCALC)});
    return start < TOTAL_UB_SIZE;
}

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() {
    if (!npusim::block->pipe) npusim::fail("illegal", "GetTPipePtr is called before the kernel has made a TPipe");
    return static_cast<AscendC::TPipe*>(npusim::block->pipe);
}

namespace AscendC {
using ::GetTPipePtr;
}
