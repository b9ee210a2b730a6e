// TPipe, TBufPool and LocalMemAllocator, which give local memory to queues, TBufs and tensors.
#pragma once

#include "npusim/queues.h"

namespace npusim {

constexpr int MAX_BUFFERS = 64;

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
