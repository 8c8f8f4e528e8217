// The data types, formats and statuses of an operator's host code.
#pragma once

// Projects count on CANN's headers to include these.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

// Each data type, with its number and its bits. A type with no fixed size has 0 bits.
// clang-format off
#define ASCEND_SIM_DATA_TYPES(X)                                                                                    \
  X(FLOAT, 0, 32) X(FLOAT16, 1, 16) X(BF16, 27, 16) X(DOUBLE, 11, 64) X(BOOL, 12, 8)                                \
  X(INT2, 31, 2) X(INT4, 29, 4) X(INT8, 2, 8) X(INT16, 6, 16) X(INT32, 3, 32) X(INT64, 9, 64)                       \
  X(UINT1, 30, 1) X(UINT2, 32, 2) X(UINT8, 4, 8) X(UINT16, 7, 16) X(UINT32, 8, 32) X(UINT64, 10, 64)                \
  X(COMPLEX32, 33, 32) X(COMPLEX64, 16, 64) X(COMPLEX128, 17, 128)                                                  \
  X(QINT8, 18, 8) X(QINT16, 19, 16) X(QINT32, 20, 32) X(QUINT8, 21, 8) X(QUINT16, 22, 16)                           \
  X(HIFLOAT8, 34, 8) X(FLOAT8_E5M2, 35, 8) X(FLOAT8_E4M3FN, 36, 8) X(FLOAT8_E8M0, 37, 8)                            \
  X(FLOAT6_E3M2, 38, 6) X(FLOAT6_E2M3, 39, 6) X(FLOAT4_E2M1, 40, 4) X(FLOAT4_E1M2, 41, 4)                           \
  X(DUAL, 25, 0) X(DUAL_SUB_INT8, 14, 8) X(DUAL_SUB_UINT8, 15, 8)                                                   \
  X(STRING, 13, 0) X(STRING_REF, 24, 0) X(RESOURCE, 23, 0) X(VARIANT, 26, 0) X(UNDEFINED, 28, 0) X(MAX, 42, 0)

#define ASCEND_SIM_FORMATS(X)                                                                                       \
  X(NCHW, 0) X(NHWC, 1) X(ND, 2) X(NC1HWC0, 3) X(FRACTAL_Z, 4) X(HWCN, 16) X(NDHWC, 27) X(FRACTAL_NZ, 29)           \
  X(NCDHW, 30) X(DHWCN, 31) X(NDC1HWC0, 32) X(FRACTAL_Z_3D, 33) X(RESERVED, 40) X(NCL, 47)                          \
  X(FRACTAL_NZ_C0_16, 50) X(FRACTAL_NZ_C0_32, 51)
// clang-format on

namespace ge {

using char_t = char;
using float32_t = float;
using graphStatus = uint32_t;
using Status = uint32_t;

constexpr graphStatus GRAPH_SUCCESS = 0;
constexpr uint32_t SUCCESS = 0;
constexpr graphStatus GRAPH_FAILED = 0xFFFFFFFF;
constexpr graphStatus GRAPH_PARAM_INVALID = 50331649;

constexpr int64_t UNKNOWN_DIM = -1;
constexpr int64_t UNKNOWN_DIM_NUM = -2;
// The size of a type of less than a byte is this plus its bits.
constexpr int32_t kDataTypeSizeBitOffset = 1000;

enum DataType {
#define ASCEND_SIM_MEMBER(name, number, bits) DT_##name = number,
  ASCEND_SIM_DATA_TYPES(ASCEND_SIM_MEMBER)
#undef ASCEND_SIM_MEMBER
};

enum Format {
#define ASCEND_SIM_MEMBER(name, number) FORMAT_##name = number,
  ASCEND_SIM_FORMATS(ASCEND_SIM_MEMBER)
#undef ASCEND_SIM_MEMBER
};

inline int GetSizeByDataType(DataType type) {
  switch (type) {
#define ASCEND_SIM_CASE(name, number, bits) \
  case DT_##name:                           \
    return bits == 0 ? -1 : bits < 8 ? kDataTypeSizeBitOffset + bits : bits / 8;
    ASCEND_SIM_DATA_TYPES(ASCEND_SIM_CASE)
#undef ASCEND_SIM_CASE
  }
  return -1;
}

inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xff; }

class AscendString {
 public:
  AscendString(const char* text = "") : text_(text) {}
  const char* GetString() const { return text_.c_str(); }

 private:
  std::string text_;
};

struct TypeUtils {
  static std::string DataTypeToSerialString(DataType type) {
    switch (type) {
#define ASCEND_SIM_CASE(name, number, bits) \
  case DT_##name:                           \
    return "DT_" #name;
      ASCEND_SIM_DATA_TYPES(ASCEND_SIM_CASE)
#undef ASCEND_SIM_CASE
    }
    return "UNDEFINED";
  }

  static std::string FormatToSerialString(Format format) {
    switch (format) {
#define ASCEND_SIM_CASE(name, number) \
  case FORMAT_##name:                 \
    return #name;
      ASCEND_SIM_FORMATS(ASCEND_SIM_CASE)
#undef ASCEND_SIM_CASE
    }
    return "RESERVED";
  }

  static AscendString DataTypeToAscendString(DataType type) { return DataTypeToSerialString(type).c_str(); }
  static AscendString FormatToAscendString(Format format) { return FormatToSerialString(format).c_str(); }

  static bool GetDataTypeLength(DataType type, uint32_t& bytes) {
    const int size = GetSizeByDataType(type);
    if (size > 0) bytes = size;
    return size > 0;
  }
};

// A shape in the graph's interface. Tiling code makes these for the library's functions.
class Shape {
 public:
  Shape() = default;
  explicit Shape(const std::vector<int64_t>& sizes) : sizes_(sizes) {}

  size_t GetDimNum() const { return sizes_.size(); }
  int64_t GetDim(size_t axis) const { return axis < sizes_.size() ? sizes_[axis] : 0; }
  std::vector<int64_t> GetDims() const { return sizes_; }

  int64_t GetShapeSize() const {
    int64_t count = sizes_.empty() ? 0 : 1;
    for (int64_t size : sizes_) count *= size;
    return count;
  }

 private:
  std::vector<int64_t> sizes_;
};

}  // namespace ge
