// Calls that dump memory on a device. They change no result, and here they print nothing.
#pragma once

#include <cstdio>

#include "system.h"

namespace AscendC {

template <class Tensor>
void DumpTensor(const Tensor&, uint32_t, uint32_t, const ShapeInfo& = {}) {}

template <class Tensor>
void DumpAccChkPoint(const Tensor&, uint32_t, uint32_t, uint32_t) {}

}  // namespace AscendC

template <class T>
void asc_dump(const T*, uint32_t, uint32_t) {}

template <class T>
void asc_dump_gm(const T*, uint32_t, uint32_t) {}

template <class T>
void asc_dump_ubuf(const T*, uint32_t, uint32_t) {}

template <class T>
void asc_dump_l1buf(const T*, uint32_t, uint32_t) {}

template <class T>
void asc_dump_cbuf(const T*, uint32_t, uint32_t) {}
