// Ascend C's names for parts of the C++ standard library.
#pragma once

#include <tuple>
#include <type_traits>
#include <utility>

namespace AscendC {

template <class A, class B>
using IsSameType = std::is_same<A, B>;

template <bool condition, class IfTrue, class IfFalse>
using Conditional = std::conditional<condition, IfTrue, IfFalse>;

template <class T, class... Choices>
constexpr bool SupportType() {
  return (std::is_same_v<T, Choices> || ...);
}

namespace Std {

using std::add_const, std::add_const_t, std::add_pointer, std::add_pointer_t, std::decay, std::decay_t;
using std::bool_constant, std::false_type, std::integral_constant, std::true_type;
using std::conditional, std::conditional_t, std::enable_if, std::enable_if_t;
using std::declval, std::forward, std::move;
using std::forward_as_tuple, std::get, std::make_tuple, std::tie, std::tuple, std::tuple_element, std::tuple_size,
    std::tuple_size_v;
using std::index_sequence, std::index_sequence_for, std::integer_sequence, std::make_index_sequence,
    std::make_integer_sequence;
using std::is_array, std::is_array_v, std::is_const, std::is_const_v, std::is_pointer, std::is_pointer_v;
using std::is_base_of, std::is_base_of_v, std::is_convertible, std::is_convertible_v, std::is_same, std::is_same_v;
using std::is_integral, std::is_integral_v, std::is_reference, std::is_reference_v, std::is_void, std::is_void_v;
using std::remove_const, std::remove_const_t, std::remove_cv, std::remove_cv_t, std::remove_pointer,
    std::remove_pointer_t;
using std::remove_reference, std::remove_reference_t, std::remove_volatile, std::remove_volatile_t;

template <class A, class B>
using IsSame = std::is_same<A, B>;

template <class T>
using remove_cvref_t = std::remove_cv_t<std::remove_reference_t<T>>;

template <class T, class... Choices>
inline constexpr bool is_one_of_v = (std::is_same_v<T, Choices> || ...);

template <class A, class B>
constexpr A min(A a, B b) {
  return a < b ? a : b;
}

template <class A, class B>
constexpr A max(A a, B b) {
  return a > b ? a : b;
}

}  // namespace Std
}  // namespace AscendC
