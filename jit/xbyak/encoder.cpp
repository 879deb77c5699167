// Encodes x86-64 through xbyak.
#include <algorithm>
#include <deque>
#include <unordered_map>
#include <utility>

#include "jit/host/owning_emitter.h"
#include "jit/x64/encoder.h"
#include "weir/detail/message.h"
#include "weir/xbyak.h"

// With XBYAK_NO_EXCEPTION, xbyak notes an error in a word of the thread and goes on. Its functions
// are inline, so the linker may give this file the program's copies, which were compiled with the
// other setting. Both ways of failing are therefore handled, whatever the setting is here.
#ifndef XBYAK_NO_EXCEPTION
namespace Xbyak::local {
// The same as xbyak's definition, so that the linker merges the two.
inline int& GetErrorRef() {  // NOLINT(readability-identifier-naming)
  static thread_local int err = 0;
  return err;
}
}  // namespace Xbyak::local
#endif

namespace weir {
namespace detail {
namespace {

#ifdef XBYAK_NO_EXCEPTION
using XbyakException = std::exception;  // the base of Xbyak::Error, which is not declared
#else
using XbyakException = Xbyak::Error;
#endif

// Runs calls of xbyak, and throws an Error if one fails.
void translating(const auto& action) {
  // xbyak keeps only its first error. One from the caller's own instructions stays the caller's.
  struct OwnErrors {
    int& code = Xbyak::local::GetErrorRef();
    int callers = std::exchange(code, 0);
    ~OwnErrors() { code = callers; }
  } const errors;
  try {
    action();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const XbyakException& error) {
    refuse("xbyak: ", error.what());
  }
  if (errors.code != 0) refuse("xbyak: ", Xbyak::ConvertErrorToString(errors.code));
}

using x64::Arg;
using x64::Condition;
using x64::Mnemonic;

Xbyak::Label& to_xbyak(Label label) { return *Address(label.id()).as<Xbyak::Label>(); }

int number_of(Reg reg) { return static_cast<int>(reg.id()); }

Xbyak::Reg xbyak_register(const Arg& arg) {
  return Xbyak::Reg64(number_of(arg.mem.base)).changeBit(8 * arg.bytes);
}

Xbyak::Address xbyak_address(const Arg& arg) {
  Xbyak::RegExp place = Xbyak::RegExp(Xbyak::Reg64(number_of(arg.mem.base))) +
                        Xbyak::RegExp(static_cast<std::size_t>(arg.mem.displacement));
  if (arg.mem.index.is_valid()) {
    place = place + Xbyak::RegExp(Xbyak::Reg64(number_of(arg.mem.index)), 1 << arg.mem.shift);
  }
  return Xbyak::AddressFrame(8U * arg.bytes)[place];
}

// Calls `use` with a register or memory operand.
void with_operand(const Arg& arg, const auto& use) {
  arg.kind == Arg::Kind::kMem ? use(xbyak_address(arg)) : use(xbyak_register(arg));
}

class XbyakEncoder final : public x64::Encoder {
 public:
  explicit XbyakEncoder(Xbyak::CodeGenerator& generator) : g_(generator) {}

  Label new_label() override {
    const Label label = labels_.emplace_back();
    offsets_[label.id()] = std::nullopt;
    return label;
  }
  void bind(Label label) override {
    translating([&] { g_.L(to_xbyak(label)); });
    const auto own = offsets_.find(label.id());
    if (own != offsets_.end()) own->second = static_cast<std::uint32_t>(g_.getSize());
  }
  std::optional<std::uint32_t> offset_of(Label label) override;
  void embed(std::span<const std::uint8_t> bytes) override {
    translating([&] { g_.db(bytes.data(), bytes.size()); });
  }
  void align(std::uint32_t bytes) override {
    translating([&] {
      while (g_.getSize() % bytes != 0 && Xbyak::local::GetErrorRef() == 0) g_.db(0);
    });
  }
  Position position() override { return Position{g_.getSize()}; }
  std::uint32_t offset_at(Position position) override {
    return static_cast<std::uint32_t>(position);
  }
  std::uint32_t seal() override;
  void copy_to(std::span<std::uint8_t> bytes, Address) override {
    std::copy_n(g_.getCode(), bytes.size(), bytes.begin());
  }
  std::unique_ptr<Emitter> new_emitter(const VmConfig& config) override {
    return make_xbyak_emitter(config, {});
  }

  void emit(Mnemonic mnemonic, const Arg& a, const Arg& b, const Arg& c) override {
    translating([&] { encode(mnemonic, a, b, c); });
  }
  void jump(Condition condition, Label label, bool is_near) override;
  void call(Label label) override {
    translating([&] { g_.call(to_xbyak(label)); });
  }
  void load_address(Reg dst, Label label) override {
    translating([&] { g_.lea(Xbyak::Reg64(number_of(dst)), g_.ptr[g_.rip + to_xbyak(label)]); });
  }
  void load_word(Reg dst, Label label) override {
    translating([&] { g_.mov(Xbyak::Reg64(number_of(dst)), g_.ptr[g_.rip + to_xbyak(label)]); });
  }

 private:
  void encode(Mnemonic mnemonic, const Arg& a, const Arg& b, const Arg& c);

  Xbyak::CodeGenerator& g_;
  std::optional<std::size_t> sealed_bytes_;
  std::deque<Xbyak::Label> labels_;
  std::unordered_map<std::uint64_t, std::optional<std::uint32_t>> offsets_;  // of labels_
};

void XbyakEncoder::encode(Mnemonic mnemonic, const Arg& a, const Arg& b, const Arg& c) {
  using Operand = const Xbyak::Operand&;
  // Calls `use` with two operands, of which the second may be an immediate.
  const auto binary = [&](const auto& use) {
    with_operand(a, [&](Operand left) {
      if (b.kind == Arg::Kind::kImm) return use(left, static_cast<std::uint32_t>(b.imm));
      with_operand(b, [&](Operand right) { use(left, right); });
    });
  };
  const auto xmm = [](const Arg& arg) { return Xbyak::Xmm(number_of(arg.mem.base)); };
  const auto ymm = [](const Arg& arg) { return Xbyak::Ymm(number_of(arg.mem.base)); };

  // clang-format off
  switch (mnemonic) {
    case Mnemonic::kMov:
      if (b.kind != Arg::Kind::kImm) return binary([&](Operand x, const auto& y) { g_.mov(x, y); });
      return with_operand(a, [&](Operand x) { g_.mov(x, static_cast<std::uint64_t>(b.imm)); });
    case Mnemonic::kMovzx: return g_.movzx(xbyak_register(a), xbyak_address(b));
    case Mnemonic::kLea: return g_.lea(xbyak_register(a), xbyak_address(b));
    case Mnemonic::kLockAdd: g_.lock(); [[fallthrough]];
    case Mnemonic::kAdd: return binary([&](Operand x, const auto& y) { g_.add(x, y); });
    case Mnemonic::kSub: return binary([&](Operand x, const auto& y) { g_.sub(x, y); });
    case Mnemonic::kAnd: return binary([&](Operand x, const auto& y) { g_.and_(x, y); });
    case Mnemonic::kOr: return binary([&](Operand x, const auto& y) { g_.or_(x, y); });
    case Mnemonic::kXor: return binary([&](Operand x, const auto& y) { g_.xor_(x, y); });
    case Mnemonic::kCmp: return binary([&](Operand x, const auto& y) { g_.cmp(x, y); });
    case Mnemonic::kTest:
      return with_operand(a, [&](Operand x) {
        b.kind == Arg::Kind::kImm ? g_.test(x, static_cast<std::uint32_t>(b.imm))
                                  : g_.test(x, xbyak_register(b));
      });
    case Mnemonic::kImul:
      if (c.kind == Arg::Kind::kNone) return g_.imul(xbyak_register(a), xbyak_register(b));
      return g_.imul(xbyak_register(a), xbyak_register(b), static_cast<int>(c.imm));
    case Mnemonic::kNeg: return g_.neg(xbyak_register(a));
    case Mnemonic::kShl: return g_.shl(xbyak_register(a), static_cast<int>(b.imm));
    case Mnemonic::kShr: return g_.shr(xbyak_register(a), static_cast<int>(b.imm));
    case Mnemonic::kBts: return g_.bts(xbyak_register(a), xbyak_register(b));
    case Mnemonic::kXchg: return with_operand(a, [&](Operand x) { g_.xchg(x, xbyak_register(b)); });
    case Mnemonic::kLockCmpxchg: g_.lock(); return g_.cmpxchg(xbyak_address(a), xbyak_register(b));
    case Mnemonic::kPush: return with_operand(a, [&](Operand x) { g_.push(x); });
    case Mnemonic::kPop: return with_operand(a, [&](Operand x) { g_.pop(x); });
    case Mnemonic::kCall: return g_.call(xbyak_register(a));
    case Mnemonic::kJmp: return g_.jmp(xbyak_register(a));
    case Mnemonic::kRet: return g_.ret();
    case Mnemonic::kUd2: return g_.ud2();
    case Mnemonic::kMovsd:
      return a.kind == Arg::Kind::kMem ? g_.movsd(xbyak_address(a), xmm(b))
                                       : g_.movsd(xmm(a), xbyak_address(b));
    case Mnemonic::kVmovaps:
      return a.kind == Arg::Kind::kMem ? g_.vmovaps(xbyak_address(a), ymm(b))
                                       : g_.vmovaps(ymm(a), xbyak_address(b));
    case Mnemonic::kVorps: return g_.vorps(ymm(a), ymm(b), ymm(c));
  }
  // clang-format on
}

void XbyakEncoder::jump(Condition condition, Label label, bool is_near) {
  const Xbyak::Label& target = to_xbyak(label);
  // T_AUTO is the shortest form for a bound label, but always short for one that is not.
  const bool automatic = is_near || offset_of(label).has_value();
  const auto type = automatic ? Xbyak::CodeGenerator::T_AUTO : Xbyak::CodeGenerator::T_NEAR;
  translating([&] {
    // clang-format off
    switch (condition) {
      case Condition::kBelow: return g_.jb(target, type);
      case Condition::kAboveOrEqual: return g_.jae(target, type);
      case Condition::kEqual: return g_.je(target, type);
      case Condition::kNotEqual: return g_.jne(target, type);
      case Condition::kBelowOrEqual: return g_.jbe(target, type);
      case Condition::kAbove: return g_.ja(target, type);
      case Condition::kLess: return g_.jl(target, type);
      case Condition::kGreaterOrEqual: return g_.jge(target, type);
      case Condition::kAlways: return g_.jmp(target, type);
    }
    // clang-format on
  });
}

std::optional<std::uint32_t> XbyakEncoder::offset_of(Label label) {
  if (const auto found = offsets_.find(label.id()); found != offsets_.end()) return found->second;
  // One of the caller's. While a buffer may still grow, xbyak gives no address.
  const std::uint8_t* const address = to_xbyak(label).getAddress();
  if (address == nullptr) return std::nullopt;
  return static_cast<std::uint32_t>(address - g_.getCode());
}

std::uint32_t XbyakEncoder::seal() {
  if (g_.hasUndefinedLabel()) refuse("a label is used but not bound");
  // An auto-growing buffer patches its jumps only now, and only once.
  if (g_.isAutoGrow()) {
    if (sealed_bytes_ && *sealed_bytes_ != g_.getSize()) {
      refuse("xbyak cannot add to an auto-growing buffer after finish(), bytes() or info()");
    }
    if (!g_.isCalledCalcJmpAddress()) translating([&] { g_.ready(Xbyak::CodeArray::PROTECT_RW); });
    sealed_bytes_ = g_.getSize();
  }
  return static_cast<std::uint32_t>(g_.getSize());
}

}  // namespace
}  // namespace detail

XbyakEmitter::XbyakEmitter(Xbyak::CodeGenerator& generator, const VmConfig& config,
                           const EmitterOptions& options)
    : Emitter(detail::x64::make_backend(std::make_unique<detail::XbyakEncoder>(generator)), config,
              options) {}

}  // namespace weir
