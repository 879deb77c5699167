#include "verify/proofs/terms/pool.h"

#include <algorithm>
#include <bit>
#include <unordered_set>
#include <utility>

namespace weir::testing::proofs {
namespace {

struct NodeHash {
  std::size_t operator()(const Term::Node& node) const noexcept { return node.hash; }
};
struct SameNode {
  bool operator()(const Term::Node& a, const Term::Node& b) const {
    return a.op == b.op && a.width == b.width && a.number == b.number && a.name == b.name &&
           std::ranges::equal(a.operands, b.operands);
  }
};

}  // namespace

Term intern(Term::Node node) {
  const auto mix = [&node](std::uint64_t bits) {
    node.hash = (std::rotl(node.hash, 29) ^ bits) * 0x9e37'79b9'7f4a'7c15;
  };
  mix(static_cast<std::uint64_t>(node.op) << 8 | static_cast<std::uint64_t>(node.width));
  mix(node.number);
  for (const Term operand : node.operands) mix(operand.is_valid() ? operand.hash() : 0);
  for (const char letter : node.name) mix(static_cast<unsigned char>(letter));

  thread_local std::unordered_set<Term::Node, NodeHash, SameNode> pool;
  return Term(&*pool.insert(std::move(node)).first);
}

Term constant(std::uint64_t bits, int width) {
  return intern({Term::Op::kConstant, width, bits & ones(width)});
}

Term variable(std::string_view name, int width) {
  return intern({.op = Term::Op::kVariable, .width = width, .name = std::string(name)});
}

}  // namespace weir::testing::proofs
