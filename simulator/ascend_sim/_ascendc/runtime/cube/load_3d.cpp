// LoadData for convolutions: see cube_load_3d.h for the matrix that it unfolds.
#include <algorithm>
#include <cstring>
#include <vector>

#include "ascendc/cube_load_3d.h"
#include "call.h"
#include "transpose.h"

namespace ascend_sim::cube {
namespace {

constexpr Call kLoadData{"LoadData"};

struct Image {
  bool is_set = false;
  uint32_t height = 0;
  uint32_t width = 0;
  uint8_t left = 0, right = 0, top = 0, bottom = 0;  // Padding.
};

struct ImageSettings {
  Image images[2];  // fMatrixCtrl chooses one.
  uint64_t padding = 0;
  uint8_t padding_undefined = kUnspecified;
  uint32_t boundary = 0;
  AscendC::LoadDataRepeatParam repeats;
};

// How the filter moves along the height or the width of the image.
struct Sweep {
  int64_t size, padding, filter, stride, dilation, positions;

  Sweep(int64_t size, int64_t before, int64_t after, int64_t filter, int64_t stride, int64_t dilation)
      : size(size), padding(before), filter(filter), stride(stride), dilation(dilation) {
    const int64_t room = before + size + after - ((filter - 1) * dilation + 1);
    if (room < 0) stop(Fault::BadParameter, "The filter of LoadData is larger than the image with its padding.");
    if (stride == 0 && room > 0) unsupported("LoadData with a filter stride of 0");
    positions = room == 0 ? 1 : room / stride + 1;
  }

  // Returns the pixel under a tap of the filter, or -1 in the padding.
  int64_t pixel(int64_t position, int64_t tap) const {
    const int64_t index = position * stride + tap * dilation - padding;
    return 0 <= index && index < size ? index : -1;
  }
};

// The unfolded matrix, as blocks of 32 bytes.
struct Unfolded {
  static constexpr int64_t kPadding = -1;
  // A row after the filter's last position, or a column after the last channel.
  static constexpr int64_t kOutside = -2;

  Sweep down, across;
  int64_t channel_blocks;

  // Returns a block's offset into the image.
  int64_t offset(int64_t row, int64_t column_block) const {
    const int64_t taps = down.filter * across.filter;
    if (row >= down.positions * across.positions || column_block >= channel_blocks * taps) return kOutside;
    const int64_t tap = column_block % taps;
    const int64_t y = down.pixel(row / across.positions, tap / across.filter);
    const int64_t x = across.pixel(row % across.positions, tap % across.filter);
    if (y < 0 || x < 0) return kPadding;
    return ((column_block / taps * down.size + y) * across.size + x) * kBlock;
  }
};

// The rows and the blocks of columns that a load takes from the unfolded matrix, with its repeats joined.
struct Selection {
  std::vector<int64_t> rows, column_blocks;
};

void check(const Operand& dst, const Operand& src, const Unfolding& params, const Image& image) {
  kLoadData.require_place("source", src, {Space::L1});
  kLoadData.require_place("destination", dst, {Space::L0A, Space::L0B});
  kLoadData.require_range("l1H", image.height, 0, 32767);
  kLoadData.require_range("l1W", image.width, 0, 32767);
  kLoadData.require_range("channelSize", params.channelSize, 0, 65535);
  kLoadData.require_range("kExtension", params.kExtension, 0, 65535);
  kLoadData.require_range("mExtension", params.mExtension, 0, 65535);
  kLoadData.require_range("kStartPt", params.kStartPt, 0, 65535);
  kLoadData.require_range("mStartPt", params.mStartPt, 0, 32767);
  kLoadData.require_range("strideW", params.strideW, 0, 63);
  kLoadData.require_range("strideH", params.strideH, 0, 63);
  kLoadData.require_range("filterW", params.filterW, 0, 255);
  kLoadData.require_range("filterH", params.filterH, 0, 255);
  kLoadData.require_range("dilationFilterW", params.dilationFilterW, 0, 255);
  kLoadData.require_range("dilationFilterH", params.dilationFilterH, 0, 255);
  const uint32_t in_block = kBlock * 8 / src.bits;
  kLoadData.require_multiple("kStartPt", params.kStartPt, in_block);
  kLoadData.require_multiple("channelSize", params.channelSize, 4);
  if (params.channelSize % in_block != 0)
    unsupported("LoadData of %u channels of %s", params.channelSize, name_of(src.type));
  if (params.enSmallK) unsupported("LoadData with enSmallK");
}

Selection select(const Unfolding& params, uint32_t in_block, const AscendC::LoadDataRepeatParam& repeats) {
  const uint32_t row_repeats = repeats.repeatMode == 0 ? repeats.repeatTime : 1;
  const uint32_t column_repeats = repeats.repeatMode == 0 ? 1 : repeats.repeatTime;
  Selection selection;
  for (uint32_t repeat = 0; repeat < row_repeats; ++repeat) {
    const int64_t first = params.mStartPt + int64_t{repeat} * repeats.repeatStride * kRows;
    for (uint32_t row = 0; row < round_up(params.mExtension, kRows); ++row) {
      selection.rows.push_back(row < params.mExtension ? first + row : INT32_MAX);
    }
  }
  for (uint32_t repeat = 0; repeat < column_repeats; ++repeat) {
    const int64_t first = params.kStartPt / in_block + int64_t{repeat} * repeats.repeatStride;
    for (uint32_t block = 0; block < ceil_div(params.kExtension, in_block); ++block)
      selection.column_blocks.push_back(first + block);
  }
  return selection;
}

// Reads one fractal of the selection. Rows that follow each other in L1 are read together.
void gather_fractal(Instruction& load, Bytes to, const Operand& src, const int64_t offsets[kRows],
                    const ImageSettings& settings) {
  for (uint32_t row = 0, length; row < kRows; row += length) {
    const Bytes run = to + row * kBlock;
    length = 1;
    if (offsets[row] >= 0) {
      while (row + length < kRows && offsets[row + length] == offsets[row] + length * kBlock) ++length;
      Address start = src.address + offsets[row];
      if (settings.boundary != 0 && start.at + length * kBlock > settings.boundary) {
        if (settings.boundary % kBlock != 0) unsupported("LoadData with a boundary inside a block");
        // Past the boundary, the load goes on from the start of L1, whichever buffer lies there.
        length = 1;
        if (start.at >= settings.boundary) start = {Space::L1, start.at % settings.boundary};
      }
      move_bytes(run, load.read(start, Shape{length * kBlock}), length * kBlock);
      continue;
    }
    const uint64_t value = src.bits == 4 ? (settings.padding & 0xf) * 0x11 : settings.padding;
    const uint32_t size = ceil_div(src.bits, 8);
    for (uint32_t offset = 0; offset < kBlock; offset += size) std::memcpy(run.data + offset, &value, size);
    std::memset(run.undefined, offsets[row] == Unfolded::kPadding ? settings.padding_undefined : kUnspecified, kBlock);
  }
}

// Writes a fractal transposed. One of 32-bit elements gives eight rows to each of two fractals, `next` bytes apart.
void store_transposed(Instruction& load, const Address& address, int64_t next, Bytes from, uint32_t bits) {
  if (bits == 16) {
    const Bytes to = load.write(address, Shape{kFractal});
    transpose_square<uint16_t>(to.data, from.data);
    transpose_square<uint16_t>(to.undefined, from.undefined);
    return;
  }
  const Bytes to = load.write(address, Shape{kFractal / 2, {2, next}});
  for (uint32_t row = 0; row < kRows; ++row) {
    for (uint32_t column = 0; column < 8; ++column) {
      move_bytes(to + (row / 8 * next + column * kBlock + row % 8 * 4), from + (row * kBlock + column * 4), 4);
    }
  }
}

}  // namespace

void load_unfolded(const Operand& dst, const Operand& src, const Unfolding& params) {
  if (!on_cube_core()) return;
  const ImageSettings& settings = core_state<ImageSettings>();
  const Image& image = settings.images[params.fMatrixCtrl];
  if (!image.is_set) {
    stop(Fault::BadParameter, "LoadData needs the size of its image. Call SetFmatrix with %s first.",
         params.fMatrixCtrl ? "FMATRIX_RIGHT" : "FMATRIX_LEFT");
  }
  const uint32_t filter_height = params.filterH + 256 * params.filterSizeH;
  const uint32_t filter_width = params.filterW + 256 * params.filterSizeW;
  const uint32_t sizes[] = {image.height,      image.width,   params.channelSize, params.kExtension,
                            params.mExtension, filter_height, filter_width,       settings.repeats.repeatTime};
  if (std::count(std::begin(sizes), std::end(sizes), 0) > 0) return;
  check(dst, src, params, image);
  const bool to_right = dst.address.space == Space::L0B;
  const bool transposed = to_right || params.enTranspose;
  if (transposed && src.bits != 16 && src.bits != 32) {
    stop(Fault::BadParameter, "LoadData cannot transpose %s. A load into L0B always transposes.", name_of(src.type));
  }
  if (!transposed && settings.repeats.repeatMode == 1 && settings.repeats.repeatTime > 1 && params.mExtension > kRows) {
    unsupported("LoadData of more than 16 rows that repeats along the columns");
  }

  const uint32_t in_block = kBlock * 8 / src.bits;
  const Unfolded matrix{{image.height, image.top, image.bottom, filter_height, params.strideH, params.dilationFilterH},
                        {image.width, image.left, image.right, filter_width, params.strideW, params.dilationFilterW},
                        params.channelSize / in_block};
  const Selection selection = select(params, in_block, settings.repeats);
  const uint32_t rows = selection.rows.size();
  const uint32_t blocks = selection.column_blocks.size();
  if (uint64_t{rows} * blocks * kBlock > size_of(dst.address.space)) {
    stop(Fault::OnChipOverflow, "LoadData loads %u rows of %u bytes. They do not fit into %s.", rows, blocks * kBlock,
         name_of(dst.address.space));
  }

  // After a transposition, L0A has the fractals of 16 columns together, and L0B those of one block of rows.
  const int64_t row_stride = to_right ? ceil_div(blocks * in_block, kRows) * kFractal : kFractal;
  const int64_t column_stride = to_right ? kFractal : rows / in_block * kFractal;
  Instruction load(Pipe::MTE1, kLoadData.name);
  uint8_t data[kFractal];
  uint8_t undefined[kFractal];
  const Bytes fractal{data, undefined};
  for (uint32_t row = 0; row < rows; row += kRows) {
    for (uint32_t block = 0; block < blocks; ++block) {
      int64_t offsets[kRows];
      for (uint32_t index = 0; index < kRows; ++index)
        offsets[index] = matrix.offset(selection.rows[row + index], selection.column_blocks[block]);
      gather_fractal(load, fractal, src, offsets, settings);
      if (transposed) {
        const uint32_t column = block * in_block;
        const int64_t offset = row / in_block * row_stride + column / kRows * column_stride + column % kRows * kBlock;
        store_transposed(load, dst.address + offset, row_stride, fractal, src.bits);
      } else {
        move_bytes(load.write(dst.address + (row / kRows * blocks + block) * kFractal, Shape{kFractal}), fractal,
                   kFractal);
      }
    }
  }
}

void set_image(uint32_t height, uint32_t width, const uint8_t padding[4], bool for_right_matrix) {
  core_state<ImageSettings>().images[for_right_matrix] = {true,       height,     width,     padding[0],
                                                          padding[1], padding[2], padding[3]};
}

void set_image_padding(uint64_t bits) {
  ImageSettings& settings = core_state<ImageSettings>();
  settings.padding = bits;
  settings.padding_undefined = 0;
}

void set_image_boundary(uint32_t boundary) {
  if (boundary != 0) Call{"SetLoadDataBoundary"}.require_range("boundaryValue", boundary, 1024, UINT32_MAX);
  core_state<ImageSettings>().boundary = boundary;
}

void set_image_repeats(const AscendC::LoadDataRepeatParam& params) {
  constexpr Call call{"SetLoadDataRepeat"};
  call.require_range("repeatStride", params.repeatStride, 0, 65535);
  call.require_range("repeatTime", params.repeatTime, 0, 255);
  call.require_range("repeatMode", params.repeatMode, 0, 1);
  core_state<ImageSettings>().repeats = params;
}

}  // namespace ascend_sim::cube
