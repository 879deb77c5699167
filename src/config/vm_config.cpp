#include "weir/vm_config.h"

#include <algorithm>
#include <array>
#include <span>
#include <string>

#include "src/config/fields.h"
#include "src/config/text.h"
#include "src/config/validate.h"
#include "weir/detail/barrier_traits.h"
#include "weir/detail/message.h"
#include "weir/detail/names.h"

namespace weir {
namespace {

constexpr auto kBarrierNames = [] {
  std::array<std::string_view, detail::kBarrierTraits.size()> names;
  std::ranges::transform(detail::kBarrierTraits, names.begin(), &detail::BarrierTraits::name);
  return names;
}();
constexpr std::array<std::string_view, 5> kEncodingNames = {"raw", "compressed", "tagged", "nanbox",
                                                            "tagged32"};

template <class Enum>
Enum parse_name(std::string_view what, std::span<const std::string_view> names,
                std::string_view name) {
  const auto found = detail::find_name(names, name);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());

  std::string choices(names.front());
  for (std::size_t i = 1; i < names.size(); ++i) {
    choices += detail::concat(i + 1 < names.size() ? ", " : " or ", names[i]);
  }
  detail::refuse("unknown ", what, " ", detail::excerpt(name), "; choose ", choices);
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
  detail::for_each_field(spec, [&](std::string_view path, auto field) {
    if (path != detail::kTagRangePath || word_of(field) != 0)
      hash = scramble(hash + word_of(field));
  });
  return hash;
}

}  // namespace

VmConfig::VmConfig(const VmSpec& spec) : spec_(spec), fingerprint_(fingerprint_of(spec)) {
  detail::validate(spec);
  shortcuts_ = detail::shortcuts_of(spec);
}

std::string_view name_of(Barrier barrier) { return detail::traits_of(barrier).name; }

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
