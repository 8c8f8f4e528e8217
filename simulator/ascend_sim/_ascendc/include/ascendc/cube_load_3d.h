// LoadData for convolutions. It unfolds an image into a matrix, and loads a part of that matrix.
//
// The matrix has a row for each position of the filter. Its columns go through the blocks of channels, then the
// filter's rows, then its columns, then the channels of a block.
// With a filter of 1 x 1, this is a load of an NZ matrix.
#pragma once

#include "data_copy.h"

namespace AscendC {

constexpr int32_t PAD_SIZE = 4;

enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };

// Says which settings a load takes from its own parameters. It takes the others from earlier calls.
struct IsResetLoad3dConfig {
  bool isSetFMatrix = true;
  bool isSetPadding = true;

  constexpr IsResetLoad3dConfig() {}
  constexpr IsResetLoad3dConfig(bool image, bool padding) : isSetFMatrix(image), isSetPadding(padding) {}
};
inline constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG = {true, true};

struct LoadDataRepeatParam {
  uint32_t repeatStride = 0;
  uint32_t repeatTime = 1;
  uint32_t repeatMode = 0;  // 0 repeats down the rows, and 1 along the columns.

  LoadDataRepeatParam() {}
  LoadDataRepeatParam(uint32_t stride, uint32_t repeats, uint32_t mode)
      : repeatStride(stride), repeatTime(repeats), repeatMode(mode) {}
};

}  // namespace AscendC

namespace ascend_sim::cube {

// The fields of LoadData3DParamsV2 that every load uses.
struct Unfolding {
  uint32_t channelSize = 0;
  uint32_t kExtension = 0;
  uint32_t mExtension = 0;
  uint32_t kStartPt = 0;
  uint32_t mStartPt = 0;
  uint32_t strideW = 1;
  uint32_t strideH = 1;
  uint32_t filterW = 1;
  uint32_t filterH = 1;
  uint32_t dilationFilterW = 1;
  uint32_t dilationFilterH = 1;
  bool enTranspose = false;
  bool enSmallK = false;
  bool filterSizeW = false;
  bool filterSizeH = false;
  bool fMatrixCtrl = false;
};

void load_unfolded(const Operand& dst, const Operand& src, const Unfolding& params);
void set_image(uint32_t height, uint32_t width, const uint8_t padding[4], bool for_right_matrix);
void set_image_padding(uint64_t bits);
void set_image_boundary(uint32_t boundary);
void set_image_repeats(const AscendC::LoadDataRepeatParam& params);

}  // namespace ascend_sim::cube

namespace AscendC {

template <class T>
struct LoadData3DParamsV2 : ascend_sim::cube::Unfolding {
  uint8_t padList[PAD_SIZE] = {};  // Left, right, top, bottom.
  uint32_t l1H = 0;
  uint32_t l1W = 0;
  T padValue = 0;

  LoadData3DParamsV2() {}
  LoadData3DParamsV2(const uint8_t padding[PAD_SIZE], uint32_t height, uint32_t width, uint32_t channels,
                     uint32_t columns, uint32_t rows, uint32_t first_column, uint32_t first_row, uint32_t stride_w,
                     uint32_t stride_h, uint32_t filter_w, uint32_t filter_h, uint32_t dilation_w, uint32_t dilation_h,
                     bool transpose, bool small_k, T pad_value, bool wide_filter = false, bool tall_filter = false,
                     bool right_matrix = false)
      : Unfolding{channels, columns,    rows,       first_column, first_row, stride_w,    stride_h,    filter_w,
                  filter_h, dilation_w, dilation_h, transpose,    small_k,   wide_filter, tall_filter, right_matrix},
        padList{padding[0], padding[1], padding[2], padding[3]},
        l1H(height),
        l1W(width),
        padValue(pad_value) {}
};

// The same, with the numbers packed. The image and its padding come from earlier calls.
struct LoadData3DParamsV2Pro {
  uint32_t channelSize = 0;
  bool enTranspose = false;
  bool enSmallK = false;
  bool filterSizeW = false;
  bool filterSizeH = false;
  bool fMatrixCtrl = false;
  uint64_t extConfig = 0;
  uint64_t filterConfig = 0x010101010101;

  LoadData3DParamsV2Pro() {}
  LoadData3DParamsV2Pro(uint32_t channels, bool transpose, bool small_k, bool wide_filter, bool tall_filter,
                        bool right_matrix, uint64_t extent, uint64_t filter)
      : channelSize(channels),
        enTranspose(transpose),
        enSmallK(small_k),
        filterSizeW(wide_filter),
        filterSizeH(tall_filter),
        fMatrixCtrl(right_matrix),
        extConfig(extent),
        filterConfig(filter) {}
};

inline void SetFmatrix(uint32_t height, uint32_t width, const uint8_t padding[PAD_SIZE], FmatrixMode mode) {
  ascend_sim::cube::set_image(height, width, padding, mode == FmatrixMode::FMATRIX_RIGHT);
}

inline void Load3DSetFMatrixCal(uint32_t height, uint32_t width, const uint8_t padding[PAD_SIZE]) {
  ascend_sim::cube::set_image(height, width, padding, false);
}

template <class T>
void SetLoadDataPaddingValue(T value) {
  ascend_sim::cube::set_image_padding(ascend_sim::vector::bits_of(value));
}

inline void SetLoadDataBoundary(uint32_t boundary) { ascend_sim::cube::set_image_boundary(boundary); }
inline void SetLoadDataRepeat(const LoadDataRepeatParam& params) { ascend_sim::cube::set_image_repeats(params); }

template <class T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG, class U = PrimT<T>>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<U>& params) {
  if (config.isSetFMatrix) ascend_sim::cube::set_image(params.l1H, params.l1W, params.padList, false);
  if (config.isSetPadding) SetLoadDataPaddingValue(params.padValue);
  ascend_sim::cube::load_unfolded(dst, src, params);
}

template <class T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2Pro& params) {
  const auto extent = [&](int index) { return static_cast<uint16_t>(params.extConfig >> 16 * index); };
  const auto filter = [&](int index) { return static_cast<uint8_t>(params.filterConfig >> 8 * index); };
  ascend_sim::cube::load_unfolded(dst, src,
                                  {params.channelSize, extent(0), extent(1), extent(2), extent(3), filter(0), filter(1),
                                   filter(2), filter(3), filter(4), filter(5), params.enTranspose, params.enSmallK,
                                   params.filterSizeW, params.filterSizeH, params.fMatrixCtrl});
}

}  // namespace AscendC
