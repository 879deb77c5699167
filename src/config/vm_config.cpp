#include "weir/vm_config.h"

#include <array>

#include "src/config/fields.h"
#include "src/config/text.h"
#include "src/config/validate.h"
#include "weir/detail/message.h"

namespace weir {
namespace {

using Names = std::array<std::string_view, 4>;
constexpr Names kBarrierNames = {"card", "card-cond", "g1", "g1-lean"};
constexpr Names kEncodingNames = {"raw", "compressed", "tagged", "nanbox"};

template <class Enum>
Enum parse_name(std::string_view what, const Names& names, std::string_view name) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) return static_cast<Enum>(i);
  }
  detail::refuse("unknown ", what, " ", detail::excerpt(name), "; choose ", names[0], ", ",
                 names[1], ", ", names[2], " or ", names[3]);
}

std::uint64_t word_of(auto field) { return static_cast<std::uint64_t>(field); }
std::uint64_t word_of(Address field) { return field.bits(); }
std::uint64_t word_of(OptionalOffset field) {
  return field ? static_cast<std::uint32_t>(*field) : ~std::uint64_t{0};
}

// SplitMix64's finaliser. It is a bijection, so a change to one field always changes the hash.
std::uint64_t scramble(std::uint64_t word) {
  word = (word ^ (word >> 30)) * 0xbf58'476d'1ce4'e5b9;
  word = (word ^ (word >> 27)) * 0x94d0'49bb'1331'11eb;
  return word ^ (word >> 31);
}

std::uint64_t fingerprint_of(const VmSpec& spec) {
  std::uint64_t hash = 0x9e37'79b9'7f4a'7c15;
  detail::for_each_field(
      spec, [&](std::string_view, auto field) { hash = scramble(hash + word_of(field)); });
  return hash;
}

}  // namespace

VmConfig::VmConfig(const VmSpec& spec) : spec_(spec), fingerprint_(fingerprint_of(spec)) {
  detail::validate(spec);
}

std::string_view name_of(Barrier barrier) {
  return kBarrierNames.at(static_cast<std::size_t>(barrier));
}

std::string_view name_of(RefEncoding encoding) {
  return kEncodingNames.at(static_cast<std::size_t>(encoding));
}

Barrier parse_barrier(std::string_view name) {
  return parse_name<Barrier>("barrier", kBarrierNames, name);
}

RefEncoding parse_ref_encoding(std::string_view name) {
  return parse_name<RefEncoding>("reference encoding", kEncodingNames, name);
}

}  // namespace weir
