#include "jit/x64/selector.h"

#include <algorithm>

namespace weir::detail::x64 {
namespace {

constexpr int kShortReachBytes = 127;
constexpr int kWideImmediateBytes = 12;

// No op's instructions are longer than this, unless its immediate is wide. Those that this does not
// list count as too long.
constexpr std::uint8_t max_bytes(OpCode code) {
  switch (code) {
    case OpCode::kBind:
    case OpCode::kMark:
    case OpCode::kStoreStoreFence:
      return 0;
    case OpCode::kMove:
    case OpCode::kAddress:
    case OpCode::kLoad:
    case OpCode::kAddMem:
    case OpCode::kShiftRight:
    case OpCode::kJump:
      return 10;
    case OpCode::kStore:
    case OpCode::kAdd:
    case OpCode::kSub:
    case OpCode::kAnd:
    case OpCode::kOr:
    case OpCode::kXor:
    case OpCode::kShiftLeft:
    case OpCode::kBranch:
      return 14;
    case OpCode::kBranchMem:
      return 18;
    default:
      return 128;
  }
}

constexpr auto kMaxBytes = [] {
  std::array<std::uint8_t, static_cast<std::size_t>(OpCode::kMark) + 1> table{};
  for (std::size_t i = 0; i < table.size(); i++) table[i] = max_bytes(static_cast<OpCode>(i));
  return table;
}();

// A move takes any immediate.
bool has_wide_immediate(const Op& op) {
  return op.code != OpCode::kMove && !op.b.is_reg() && !fits_int32(op.b.imm);
}

}  // namespace

template class Selector<Encoder>;

std::unique_ptr<Backend> make_backend(std::unique_ptr<Encoder> encoder) {
  return std::make_unique<Selector<Encoder>>(std::move(encoder));
}

bool needs_scratch(const Op& op) {
  switch (op.code) {
    case OpCode::kShiftLeft:
      return op.b.is_reg();
    case OpCode::kAnd:
      return op.dst == op.a && !is_low_mask(op.b.imm);
    case OpCode::kAdd:
    case OpCode::kSub:
    case OpCode::kMul:
    case OpCode::kOr:
    case OpCode::kXor:
      return op.dst == op.a;
    case OpCode::kBranch:
    case OpCode::kBranchMem:
      return op.bytes == 8;
    default:
      return false;
  }
}

Reg zero_flag_after(std::span<const Op> ops) {
  while (!ops.empty() && ops.back().code == OpCode::kMark) ops = ops.first(ops.size() - 1);
  if (ops.empty()) return {};
  const Op& op = ops.back();
  const bool is_shift = op.code == OpCode::kShiftLeft || op.code == OpCode::kShiftRight;
  return is_shift && !op.b.is_reg() && (op.b.imm & 63) != 0 ? op.dst : Reg();
}

bool is_in_short_reach(Label label, std::span<const Op> following) {
  int reach_left = kShortReachBytes;
  // This scan is a twentieth of the work of emitting a store.
#pragma GCC unroll 4
  for (const Op& op : following) {
    if (op.code != OpCode::kBind) [[likely]] {
      reach_left -= kMaxBytes[static_cast<std::size_t>(op.code)];
      if (reach_left < 0) break;
    } else if (op.label == label) {
      const auto wide_count = std::count_if(following.data(), &op, has_wide_immediate);
      return wide_count * kWideImmediateBytes <= reach_left;
    }
  }
  return false;
}

}  // namespace weir::detail::x64
