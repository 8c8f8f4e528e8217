// Layouts, which map the coordinates of an element to its index. Shapes, strides and coordinates are nested tuples.
#pragma once

#include <cstddef>

#include "traits.h"

namespace AscendC::Std {

// A number that is known when the kernel is compiled. Arithmetic on two of these gives another one.
template <size_t number>
struct Int : std::integral_constant<size_t, number> {};

#define ASCEND_SIM_INT_OPERATOR(symbol)                                       \
  template <size_t left, size_t right>                                        \
  constexpr Int<(left symbol right)> operator symbol(Int<left>, Int<right>) { \
    return {};                                                                \
  }

ASCEND_SIM_INT_OPERATOR(+)
ASCEND_SIM_INT_OPERATOR(-)
ASCEND_SIM_INT_OPERATOR(*)
ASCEND_SIM_INT_OPERATOR(/)
ASCEND_SIM_INT_OPERATOR(%)
#undef ASCEND_SIM_INT_OPERATOR

template <class T>
struct is_tuple : std::false_type {};

template <class... Parts>
struct is_tuple<tuple<Parts...>> : std::true_type {};

template <class T>
inline constexpr bool is_tuple_v = is_tuple<T>::value;

}  // namespace AscendC::Std

namespace ascend_sim {

// Returns the number of elements in a shape.
template <class Sizes>
constexpr auto product_of(const Sizes& sizes) {
  if constexpr (AscendC::Std::is_tuple_v<Sizes>) {
    return std::apply([](const auto&... parts) { return (AscendC::Std::Int<1>{} * ... * product_of(parts)); }, sizes);
  } else {
    return sizes;
  }
}

// Returns what the axes from `axis` on add to an index. One number for several axes counts the first of them fastest.
template <size_t axis = 0, class Place, class Sizes, class Steps>
constexpr auto index_of(const Place& place, const Sizes& sizes, const Steps& steps) {
  if constexpr (!AscendC::Std::is_tuple_v<Sizes>) {
    return place * steps;
  } else if constexpr (axis == std::tuple_size_v<Sizes>) {
    return AscendC::Std::Int<0>{};
  } else if constexpr (AscendC::Std::is_tuple_v<Place>) {
    const auto own = index_of(std::get<axis>(place), std::get<axis>(sizes), std::get<axis>(steps));
    return own + index_of<axis + 1>(place, sizes, steps);
  } else if constexpr (axis + 1 == std::tuple_size_v<Sizes>) {
    return index_of(place, std::get<axis>(sizes), std::get<axis>(steps));
  } else {
    const auto size = product_of(std::get<axis>(sizes));
    const auto own = index_of(place % size, std::get<axis>(sizes), std::get<axis>(steps));
    return own + index_of<axis + 1>(place / size, sizes, steps);
  }
}

// Returns one more than the index of a layout's last element.
template <class LayoutType>
constexpr size_t elements_spanned_by(const LayoutType& layout) {
  const size_t count = product_of(layout.GetShape());
  return count == 0 ? 0 : layout(count - 1) + 1;
}

}  // namespace ascend_sim

namespace AscendC {

#define ASCEND_SIM_TUPLE(Name)                                 \
  template <class... Parts>                                    \
  using Name = Std::tuple<Parts...>;                           \
  template <class... Parts>                                    \
  constexpr Name<Parts...> Make##Name(const Parts&... parts) { \
    return Name<Parts...>(parts...);                           \
  }

ASCEND_SIM_TUPLE(Shape)
ASCEND_SIM_TUPLE(Stride)
ASCEND_SIM_TUPLE(Coord)
#undef ASCEND_SIM_TUPLE

template <class CoordType, class ShapeType, class StrideType>
constexpr auto Crd2Idx(const CoordType& coord, const ShapeType& shape, const StrideType& stride) {
  return ascend_sim::index_of(coord, shape, stride);
}

template <class ShapeType, class StrideType>
class Layout {
 public:
  constexpr Layout(const ShapeType& shape = {}, const StrideType& stride = {}) : shape_(shape), stride_(stride) {}

  constexpr Layout& layout() { return *this; }
  constexpr const Layout& layout() const { return *this; }
  constexpr ShapeType& GetShape() { return shape_; }
  constexpr const ShapeType& GetShape() const { return shape_; }
  constexpr StrideType& GetStride() { return stride_; }
  constexpr const StrideType& GetStride() const { return stride_; }

  template <class CoordType>
  constexpr auto operator()(const CoordType& coord) const {
    return Crd2Idx(coord, shape_, stride_);
  }

 private:
  ShapeType shape_;
  StrideType stride_;
};

template <class ShapeType, class StrideType>
constexpr auto MakeLayout(const ShapeType& shape, const StrideType& stride) {
  return Layout<ShapeType, StrideType>(shape, stride);
}

template <class CoordType, class ShapeType, class StrideType>
constexpr auto Crd2Idx(const CoordType& coord, const Layout<ShapeType, StrideType>& layout) {
  return layout(coord);
}

template <class T>
struct is_layout : std::false_type {};

template <class ShapeType, class StrideType>
struct is_layout<Layout<ShapeType, StrideType>> : std::true_type {};

}  // namespace AscendC
