// A tensor is an address and a type. As on the chip, indexing checks no bounds.
#pragma once

#include "npusim/fields.h"

namespace AscendC {

using TBufHandle = uint8_t*;
using TTagType = int32_t;

struct TBuffAddr {
    uint32_t dataLen = 0;  // in bytes
    uint32_t bufferAddr = 0;
    TBufHandle bufferHandle = nullptr;
    uint8_t logicPos = uint8_t(TPosition::MAX);
    uint32_t roomEnd = 0;  // of the buffer that an allocator gave out, or 0
};

// A note that a tensor carries for its user. No instruction reads it.
struct ShapeInfo {
    static constexpr int MAX_AXES = 8;

    ShapeInfo() = default;
    ShapeInfo(uint8_t axes, const uint32_t extents[], DataFormat format = DataFormat::ND)
        : ShapeInfo(axes, extents, axes, extents, format) {}
    ShapeInfo(uint8_t axes, const uint32_t extents[], uint8_t originalAxes, const uint32_t originalExtents[],
              DataFormat format)
        : shapeDim(axes), originalShapeDim(originalAxes), dataFormat(format) {
        for (int i = 0; i < axes; ++i) shape[i] = extents[i];
        for (int i = 0; i < originalAxes; ++i) originalShape[i] = originalExtents[i];
    }

    uint8_t shapeDim = 0, originalShapeDim = 0;
    uint32_t shape[MAX_AXES] = {}, originalShape[MAX_AXES] = {};
    DataFormat dataFormat = DataFormat::ND;
};

inline int GetShapeSize(const ShapeInfo& shape) {
    int size = shape.shapeDim > 0;
    for (int i = 0; i < shape.shapeDim; ++i) size *= shape.shape[i];
    return size;
}

template <class T>
class LocalTensor;
template <class T>
class GlobalTensor;

}  // namespace AscendC

namespace npusim {

template <class T>
NPUSIM_INLINE Field operand(const char* name, const AscendC::LocalTensor<T>& tensor) {
    return {name, Field::LOCAL, tensor.address_.logicPos, tensor.address_.bufferAddr, TYPE_NAME<T>};
}

template <class T>
NPUSIM_INLINE Field operand(const char* name, const AscendC::GlobalTensor<T>& tensor) {
    return {name, Field::GLOBAL_READ, tensor.readsPastL2_, reinterpret_cast<int64_t>(tensor.address_), TYPE_NAME<T>};
}

// The high half of its value is the end of its buffer.
template <class T>
NPUSIM_INLINE Field destination(const AscendC::LocalTensor<T>& tensor) {
    const AscendC::TBuffAddr& at = tensor.address_;
    return {"dst", Field::LOCAL, at.logicPos, int64_t(at.roomEnd) << 32 | at.bufferAddr, TYPE_NAME<T>};
}

template <class T>
NPUSIM_INLINE Field destination(const AscendC::GlobalTensor<T>& tensor) {
    return {"dst", Field::GLOBAL_WRITE, tensor.writesPastL2_, reinterpret_cast<int64_t>(tensor.address_), TYPE_NAME<T>};
}

// A queue's buffer keeps the tag, so it passes from EnQue to DeQue. The handle points to it.
inline AscendC::TTagType& tagOf(const AscendC::TBuffAddr& address) {
    if (!address.bufferHandle) notSimulated("A user tag on a tensor that is not from a queue");
    return *reinterpret_cast<AscendC::TTagType*>(address.bufferHandle);
}

// A scalar load from GM. Most are of tables that no instruction writes, and need not wait for the simulator.
template <class T>
T load(const AscendC::GlobalTensor<T>& element, bool pastCache) {
    std::remove_cv_t<T> value;
    const Fields fields = {operand("src", element), integer("past_cache", pastCache)};
    if (pastCache) acquire(true);
    if (!readSettled(element.address_, &value, sizeof value)) return fromBits<T>(ask("load_gm", fields));
    issue("load_gm", fields);
    return value;
}

template <class T>
void store(const AscendC::GlobalTensor<T>& element, T value, bool pastCache) {
    issue("store_gm", {destination(element), number("bits", bitsOf(value)), integer("past_cache", pastCache)});
}

// What `tensor(i)` gives: an element that can be read or assigned.
template <class Tensor>
struct Element {
    using T = typename Tensor::PrimType;
    using Plain = T;
    Tensor tensor;

    operator T() const { return tensor.GetValue(0); }
    T operator=(T value) const { return Tensor(tensor).SetValue(0, value), value; }
    T operator=(const Element& other) const { return *this = T(other); }
    T operator+=(T value) const { return *this = T(*this) + value; }
    T operator-=(T value) const { return *this = T(*this) - value; }
    T operator*=(T value) const { return *this = T(*this) * value; }
    T operator/=(T value) const { return *this = T(*this) / value; }
    T operator|=(T value) const { return *this = T(*this) | value; }
    T operator&=(T value) const { return *this = T(*this) & value; }
    T operator++() const { return *this += 1; }
    T operator--() const { return *this -= 1; }
    T operator++(int) const { return ++*this - 1; }
    T operator--(int) const { return --*this + 1; }
};

// What `a + b` gives for two tensors: a call that still lacks its destination.
template <class Call>
struct Expression {
    Call into;
};

template <class Call>
Expression<Call> expression(Call call) {
    return {call};
}

}  // namespace npusim

namespace AscendC {

template <class T>
class LocalTensor {
public:
    using PrimType = T;

    LocalTensor() = default;
    NPUSIM_INLINE explicit LocalTensor(const TBuffAddr& address) : address_(address) {}
    LocalTensor(TPosition position, uint32_t byteAddress, uint32_t elements)
        : address_{uint32_t(npusim::bytesOf<T>(elements)), byteAddress, nullptr, uint8_t(position)} {}

    NPUSIM_INLINE LocalTensor operator[](uint32_t elements) const {
        LocalTensor moved(address_);
        const uint32_t bytes = npusim::bytesOf<T>(elements);
        moved.address_.bufferAddr += bytes;
        moved.address_.dataLen -= bytes;
        return moved;
    }
    npusim::Element<LocalTensor> operator()(uint32_t index) const { return {(*this)[index]}; }

    template <class Call>
    void operator=(const npusim::Expression<Call>& expression) const {
        expression.into(*this);
    }

    template <class Other>
    NPUSIM_INLINE LocalTensor<Other> ReinterpretCast() const {
        return LocalTensor<Other>(address_);
    }

    T GetValue(uint32_t index) const {
        if (npusim::CUBE_BUILD && GetPhyType(TPosition(address_.logicPos)) == Hardware::UB) return T();
        return npusim::fromBits<T>(npusim::ask("load_local", {npusim::operand("src", (*this)[index])}));
    }

    template <class Value>
    void SetValue(uint32_t index, Value value) const {
        npusim::issue("store_local",
                      {npusim::destination((*this)[index]), npusim::number("bits", npusim::bitsOf(T(value)))});
    }

    // The address within its buffer. It is not a pointer that this program could follow.
    uint64_t GetPhyAddr(uint32_t index = 0) const { return (*this)[index].address_.bufferAddr; }
    uint32_t GetSize() const { return uint64_t(address_.dataLen) * 8 / SizeOfBits<T>::value; }
    uint32_t GetLength() const { return address_.dataLen; }
    int32_t GetPosition() const { return address_.logicPos; }
    TBufHandle GetBufferHandle() const { return address_.bufferHandle; }
    void SetSize(uint32_t elements) { address_.dataLen = npusim::bytesOf<T>(elements); }
    void SetBufferLen(uint32_t bytes) { address_.dataLen = bytes; }
    void SetAddr(const TBuffAddr& address) { address_ = address; }
    void SetShapeInfo(const ShapeInfo&) {}
    void SetUserTag(TTagType tag) const { npusim::tagOf(address_) = tag; }
    TTagType GetUserTag() const { return npusim::tagOf(address_); }

    template <class Other>
    void SetAddrWithOffset(const LocalTensor<Other>& other, uint32_t elements) {
        address_ = other[elements].address_;
    }

    void InitBuffer(uint32_t byteAddress, uint32_t elements) {
        address_.bufferAddr = byteAddress;
        address_.roomEnd = 0;
        SetSize(elements);
    }

    TBuffAddr address_;
};

template <class T>
class GlobalTensor {
public:
    using PrimType = T;

    void SetGlobalBuffer(const T* start, uint64_t elements = 0) {
        address_ = static_cast<T*>(npusim::inGm(start));
        bufferSize_ = elements;
    }

    NPUSIM_INLINE GlobalTensor operator[](uint64_t elements) const {
        GlobalTensor moved = *this;
        moved.address_ = reinterpret_cast<T*>(reinterpret_cast<uint64_t>(address_) + npusim::bytesOf<T>(elements));
        moved.bufferSize_ -= elements;
        return moved;
    }
    npusim::Element<GlobalTensor> operator()(uint64_t index) const { return {(*this)[index]}; }

    template <class Other>
    GlobalTensor<Other> ReinterpretCast() const {
        const uint64_t elements = bufferSize_ * SizeOfBits<T>::value / SizeOfBits<Other>::value;
        return {reinterpret_cast<Other*>(address_), elements, readsPastL2_, writesPastL2_};
    }

    T GetValue(uint64_t index) const { return npusim::load((*this)[index], false); }
    void SetValue(uint64_t index, T value) const { npusim::store((*this)[index], value, false); }
    T* GetPhyAddr(uint64_t index = 0) const { return (*this)[index].address_; }
    uint64_t GetSize() const { return bufferSize_; }
    void SetShapeInfo(const ShapeInfo&) {}

    template <CacheRwMode directions = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode mode) {
        if (directions != CacheRwMode::WRITE) readsPastL2_ = mode == CacheMode::CACHE_MODE_DISABLE;
        if (directions != CacheRwMode::READ) writesPastL2_ = mode == CacheMode::CACHE_MODE_DISABLE;
    }

    T* address_ = nullptr;
    uint64_t bufferSize_ = 0;
    bool readsPastL2_ = false, writesPastL2_ = false;
};

}  // namespace AscendC
