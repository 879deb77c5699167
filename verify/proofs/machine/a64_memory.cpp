// What AArch64's loads, stores, atomic instructions and fences do.
#include <utility>

#include "verify/proofs/machine/instruction.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs::a64 {
namespace {

constexpr Reg kStackPointer{31};
constexpr int kOfRegister = 0;  // as a size: that of the register

// Of the last argument. Any writeback is done at once, since its base is no other argument.
Term address(Execution& x) {
  const Argument& memory = x.in.arguments.back();
  if (memory.kind == Argument::Kind::kImmediate) return constant(memory.number);
  const Term base = x.cpu[memory.reg];
  if (memory.reg == kStackPointer) x.require_alignment(base, 16);
  if (memory.index.is_valid()) return base + modified(x.cpu[memory.index], memory.modifier, 64);
  const Term moved = base + memory.number;
  if (memory.writeback != Argument::Writeback::kNone) x.cpu[memory.reg] = moved;
  return memory.writeback == Argument::Writeback::kAfter ? base : moved;
}

// One that is ordered or atomic must be aligned.
Access access_of(Execution& x, Term place, int bytes, Order order,
                 Atomicity atomicity = Atomicity::kNone) {
  if (order != Order::kPlain || atomicity != Atomicity::kNone) x.require_alignment(place, bytes);
  return {place, bytes, order, atomicity};
}

// ---- Loads and stores, of one register or of a pair

template <int kBytes, bool kIsSigned = false>
void load(Execution& x) {
  const int bytes = kBytes == kOfRegister ? x.width() / 8 : kBytes;
  Term place = address(x);
  for (std::size_t i = 0; i + 1 < x.in.arguments.size();
       i++, place = place + std::uint64_t(bytes)) {
    if (x[i].kind == Argument::Kind::kVector) {
      x.load_lanes(int(x[i].reg.id()), bytes / 8, place);
      x.clear_lanes_from(int(x[i].reg.id()), bytes / 8);
    } else {
      const Term value = x.environment.load(access_of(x, place, bytes, x.in.load_order));
      write(x, x[i], kIsSigned ? sign_extend(value, x.width()) : value);
    }
  }
}

template <int kBytes>
void store(Execution& x) {
  const int bytes = kBytes == kOfRegister ? x.width() / 8 : kBytes;
  Term place = address(x);
  for (std::size_t i = 0; i + 1 < x.in.arguments.size();
       i++, place = place + std::uint64_t(bytes)) {
    if (x[i].kind == Argument::Kind::kVector) {
      x.store_lanes(int(x[i].reg.id()), bytes / 8, place);
    } else {
      x.environment.store(access_of(x, place, bytes, x.in.store_order), read(x, x[i], 8 * bytes));
    }
  }
}

// ldapr needs alignment even where its order is lost.
void load_aligned(Execution& x) {
  x.require_alignment(address(x), x.width() / 8);
  load<kOfRegister>(x);
}

// ---- Exclusive accesses

void load_exclusive(Execution& x) {
  const Access access =
      access_of(x, address(x), x.width() / 8, x.in.load_order, Atomicity::kExclusive);
  x.cpu.reservation = access.address;
  x.cpu.reservation_bytes = access.bytes;
  write(x, x[0], x.environment.load(access));
}

// What one does that matches no load depends on the CPU, and on the code that ran before.
void store_exclusive(Execution& x) {
  const Access access =
      access_of(x, address(x), x[1].width / 8, x.in.store_order, Atomicity::kExclusive);
  const Term reserved = std::exchange(x.cpu.reservation, {});
  if (!reserved.is_valid() || x.cpu.reservation_bytes != access.bytes ||
      !x.decide(equal(reserved, access.address))) {
    throw Halt{Step::Kind::kRefused,
               "no exclusive load of the same bytes is the last access before"};
  }
  const bool succeeds = x.environment.exclusive_store_succeeds();
  if (succeeds) x.environment.store(access, read(x, x[1], x[1].width));
  write(x, x[0], constant(succeeds ? 0 : 1));
}

void clear_exclusive(Execution& x) { x.cpu.reservation = {}; }

// ---- Atomic instructions

// The load and the store of one.
std::pair<Access, Access> halves_of(Execution& x) {
  const Access first =
      access_of(x, address(x), x.width() / 8, x.in.load_order, Atomicity::kInstruction);
  return {first, {first.address, first.bytes, x.in.store_order, first.atomicity}};
}

void compare_and_swap(Execution& x) {
  const auto [first, second] = halves_of(x);
  const Term old = x.environment.load(first);
  if (x.decide(equal(old, read(x, x[0], x.width()))))
    x.environment.store(second, read(x, x[1], x.width()));
  write(x, x[0], old);
}

template <bool kAdds>
void swap_or_add(Execution& x) {
  const auto [first, second] = halves_of(x);
  const Term old = x.environment.load(first);
  const Term value = read(x, x[0], x.width());
  x.environment.store(second, kAdds ? old + value : value);
  write(x, x[1], old);
}

}  // namespace

// [x] may have a displacement, and [x, r] has an index. [x]! and [x], i write the address back.
void accept_memory_forms(Forms& forms) {
  // Each has an unscaled twin, as ldrb has ldurb.
  const auto accept_plain = [&](std::string_view stem, std::string_view ending,
                                std::string_view sizes, Semantics semantics) {
    forms.accept(detail::concat(stem, "r", ending), "#, [x]|#, [x, r]|#, [x]!|#, [x], i", sizes,
                 semantics);
    forms.accept(detail::concat(stem, "ur", ending), "#, [x]", sizes, semantics);
  };
  constexpr std::string_view kBoth = "w|x";
  constexpr std::string_view kAny = "w|x|d|q";
  accept_plain("ld", "", kAny, load<kOfRegister>);
  accept_plain("ld", "b", "w", load<1>);
  accept_plain("ld", "h", "w", load<2>);
  accept_plain("ld", "sb", kBoth, load<1, true>);
  accept_plain("ld", "sh", kBoth, load<2, true>);
  accept_plain("ld", "sw", "x", load<4, true>);
  accept_plain("st", "", kAny, store<kOfRegister>);
  accept_plain("st", "b", "w", store<1>);
  accept_plain("st", "h", "w", store<2>);
  forms.accept("ldr", "#, i", kBoth, load<kOfRegister>);
  constexpr std::string_view kPair = "#, #, [x]|#, #, [x]!|#, #, [x], i";
  forms.accept("ldp", kPair, kAny, load<kOfRegister>);
  forms.accept("stp", kPair, kAny, store<kOfRegister>);

  forms.accept("ldar", "#, [x]", kBoth, load<kOfRegister>);
  forms.accept("ldapr", "#, [x]", kBoth, load_aligned);
  forms.accept("ldarb", "w, [x]", "", load<1>);
  forms.accept("stlr", "#, [x]", kBoth, store<kOfRegister>);
  forms.accept("stlrb", "w, [x]", "", store<1>);
  forms.accept("ldxr|ldaxr", "#, [x]", kBoth, load_exclusive);
  forms.accept("stxr|stlxr", "w, #, [x]", kBoth, store_exclusive);
  forms.accept("clrex|prfm", "", "", clear_exclusive);  // a prefetch may evict the reserved line
  forms.accept("cas|casa|casl|casal", "#, #, [x]", kBoth, compare_and_swap);
  forms.accept("swp|swpa|swpl|swpal", "#, #, [x]", kBoth, swap_or_add<false>);
  forms.accept("ldadd|ldadda|ldaddl|ldaddal", "#, #, [x]", kBoth, swap_or_add<true>);
  forms.accept("dmb", "ish|sy", "", fence<Fence::kFull>);
  forms.accept("dmb", "ishst|st", "", fence<Fence::kStores>);
  forms.accept("dmb", "ishld|ld", "", fence<Fence::kLoads>);
}

}  // namespace weir::testing::proofs::a64
