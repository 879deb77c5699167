// A g1 store for raw references as a JIT author would write it, without Weir's recipes, and with a
// choice of faults.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "weir/asmjit.h"
#include "weir/testing/checker.h"

namespace weir::testing {

enum class Fault {
  kNone,
  kRegionShiftTooLarge,
  kRegionShiftTooSmall,
  kWrongYoungValue,
  kLogsNewValue,
  kClobbersVector,
  kClobbersRegister,
  kNoFence,
  kLoops,

  // Each shows in too few states for random cases to meet one.
  kForgetsOneValue,
  kDoesNotLogOneValue,
  kTestsHalfOfTheRegion,  // the low 32 bits of the difference
  kTestsPartOfTheIndex,   // the low 16 bits, so a queue with room for 8,192 seems full
};

// The value of kForgetsOneValue and kDoesNotLogOneValue.
inline constexpr std::uint64_t kUnluckyValue = 0x7a5c'3e91'd240;

class HandWrittenBarrier {
 public:
  HandWrittenBarrier(const VmConfig& config, Fault fault) : vm_(*config), fault_(fault) {
    holder_.init(asmjit::Environment::host());
    holder_.attach(&a_);
    write();
  }

  std::span<const std::uint8_t> bytes() const {
    const asmjit::CodeBuffer& buffer = holder_.textSection()->buffer();
    return {buffer.data(), buffer.size()};
  }
  Code code() const {
    return Code(bytes(), {.size_bytes = static_cast<std::uint32_t>(bytes().size())});
  }

  static Convention convention() {
    return {.thread = kThread, .inputs = {kObject, kValue}, .clobbers = {kItem, kTemp}};
  }

 private:
  int region_shift() const {
    return vm_.region_shift + (fault_ == Fault::kRegionShiftTooLarge) -
           (fault_ == Fault::kRegionShiftTooSmall);
  }
  int young_card() const { return fault_ == Fault::kWrongYoungValue ? 4 : vm_.young_card; }

#if defined(__x86_64__)
  static constexpr asmjit::x86::Gp kThread = asmjit::x86::r15;
  static constexpr asmjit::x86::Gp kObject = asmjit::x86::rbx;
  static constexpr asmjit::x86::Gp kValue = asmjit::x86::r12;
  static constexpr asmjit::x86::Gp kItem = asmjit::x86::r10;
  static constexpr asmjit::x86::Gp kTemp = asmjit::x86::r11;

  void write() {
    using namespace asmjit::x86;
    const asmjit::Label store = a_.newLabel();
    const asmjit::Label done = a_.newLabel();
    a_.cmp(byte_ptr(kThread, vm_.satb_active_offset), 0);
    a_.je(store);
    a_.mov(kItem, ptr(kObject, 16));
    a_.test(kItem, kItem);
    a_.jz(store);
    if (fault_ == Fault::kDoesNotLogOneValue) skip_if_unlucky(kItem, store);
    if (fault_ == Fault::kLogsNewValue) a_.mov(kItem, kValue);
    push(vm_.satb_index_offset, vm_.satb_buffer_offset, vm_.entries.satb_queue_full, store);

    a_.bind(store);
    a_.mov(ptr(kObject, 16), kValue);
    if (fault_ == Fault::kForgetsOneValue) skip_if_unlucky(kValue, done);
    a_.lea(kItem, ptr(kObject, 16));
    a_.mov(kTemp, kItem);
    a_.xor_(kTemp, kValue);
    a_.shr(kTemp, region_shift());
    if (fault_ == Fault::kTestsHalfOfTheRegion) a_.test(kTemp.r32(), kTemp.r32());
    a_.jz(done);
    a_.test(kValue, kValue);
    a_.jz(done);
    a_.shr(kItem, vm_.card_shift);
    a_.mov(kTemp, vm_.card_table_base.bits());
    a_.add(kItem, kTemp);
    a_.cmp(byte_ptr(kItem), young_card());
    a_.je(done);
    if (fault_ != Fault::kNoFence) a_.mfence();
    a_.cmp(byte_ptr(kItem), vm_.dirty_card);
    a_.je(fault_ == Fault::kLoops ? store : done);
    a_.mov(byte_ptr(kItem), vm_.dirty_card);
    push(vm_.card_queue_index_offset, vm_.card_queue_buffer_offset, vm_.entries.card_queue_full,
         done);
    a_.bind(done);
    a_.ret();
  }

  void skip_if_unlucky(const asmjit::x86::Gp& value, const asmjit::Label& target) {
    a_.mov(kTemp, kUnluckyValue);
    a_.cmp(value, kTemp);
    a_.je(target);
  }

  // fxsave would miss the upper halves of the vectors, so this is xsave, of every part but AMX's.
  void call(const Entry& entry) {
    using namespace asmjit::x86;
    const std::vector<Gp> saved{rax, rcx, rdx, rsi, rdi, r8, r9, rbp};
    const auto select_parts = [this] {
      a_.mov(eax, 0xe7);
      a_.xor_(edx, edx);
    };
    for (const Gp& reg : saved) a_.push(reg);
    a_.mov(rbp, rsp);
    a_.sub(rsp, 4096);
    a_.and_(rsp, -64);
    for (int offset = 512; offset < 576; offset += 8) a_.mov(qword_ptr(rsp, offset), 0);
    select_parts();
    a_.xsave64(ptr(rsp));
    a_.mov(rdi, kThread);
    a_.mov(rsi, kItem);
    a_.mov(rax, entry.address.bits());
    a_.call(rax);
    select_parts();
    a_.xrstor64(ptr(rsp));
    a_.mov(rsp, rbp);
    for (auto reg = saved.rbegin(); reg != saved.rend(); ++reg) a_.pop(*reg);
    if (fault_ == Fault::kClobbersVector) a_.xorps(xmm5, xmm5);
    if (fault_ == Fault::kClobbersRegister) a_.inc(r8);
  }

  void push(std::int32_t index_offset, std::int32_t buffer_offset, const Entry& when_full,
            const asmjit::Label& done) {
    using namespace asmjit::x86;
    const asmjit::Label full = a_.newLabel();
    a_.mov(kTemp, ptr(kThread, index_offset));
    if (fault_ == Fault::kTestsPartOfTheIndex) {
      a_.test(kTemp, 0xffff);
      a_.jz(full);
    }
    a_.sub(kTemp, 8);
    a_.jb(full);
    a_.mov(ptr(kThread, index_offset), kTemp);
    a_.add(kTemp, ptr(kThread, buffer_offset));
    a_.mov(ptr(kTemp), kItem);
    a_.jmp(done);
    a_.bind(full);
    call(when_full);
  }

  asmjit::x86::Assembler a_;
#else
  static constexpr asmjit::a64::GpX kThread = asmjit::a64::x28;
  static constexpr asmjit::a64::GpX kObject = asmjit::a64::x19;
  static constexpr asmjit::a64::GpX kValue = asmjit::a64::x20;
  static constexpr asmjit::a64::GpX kItem = asmjit::a64::x9;
  static constexpr asmjit::a64::GpX kTemp = asmjit::a64::x10;

  void write() {
    using namespace asmjit::a64;
    const asmjit::Label store = a_.newLabel();
    const asmjit::Label done = a_.newLabel();
    a_.ldrb(kTemp.w(), ptr(kThread, vm_.satb_active_offset));
    a_.cbz(kTemp, store);
    a_.ldr(kItem, ptr(kObject, 16));
    a_.cbz(kItem, store);
    if (fault_ == Fault::kDoesNotLogOneValue) skip_if_unlucky(kItem, store);
    if (fault_ == Fault::kLogsNewValue) a_.mov(kItem, kValue);
    push(vm_.satb_index_offset, vm_.satb_buffer_offset, vm_.entries.satb_queue_full, store);

    a_.bind(store);
    a_.str(kValue, ptr(kObject, 16));
    if (fault_ == Fault::kForgetsOneValue) skip_if_unlucky(kValue, done);
    a_.add(kItem, kObject, 16);
    a_.eor(kTemp, kItem, kValue);
    a_.lsr(kTemp, kTemp, region_shift());
    a_.cbz(fault_ == Fault::kTestsHalfOfTheRegion ? Gp(kTemp.w()) : Gp(kTemp), done);
    a_.cbz(kValue, done);
    a_.lsr(kItem, kItem, vm_.card_shift);
    a_.mov(kTemp, vm_.card_table_base.bits());
    a_.add(kItem, kItem, kTemp);
    a_.ldrb(kTemp.w(), ptr(kItem));
    a_.cmp(kTemp, young_card());
    a_.b_eq(done);
    if (fault_ != Fault::kNoFence) a_.dmb(asmjit::Imm(Predicate::DB::kISH));
    a_.ldrb(kTemp.w(), ptr(kItem));
    a_.cmp(kTemp, vm_.dirty_card);
    a_.b_eq(fault_ == Fault::kLoops ? store : done);
    a_.mov(kTemp, vm_.dirty_card);
    a_.strb(kTemp.w(), ptr(kItem));
    push(vm_.card_queue_index_offset, vm_.card_queue_buffer_offset, vm_.entries.card_queue_full,
         done);
    a_.bind(done);
    a_.ret(x30);
  }

  void skip_if_unlucky(const asmjit::a64::Gp& value, const asmjit::Label& target) {
    a_.mov(kTemp, kUnluckyValue);
    a_.cmp(value, kTemp);
    a_.b_eq(target);
  }

  void call(const Entry& entry) {
    using namespace asmjit::a64;
    const auto each_register = [this](asmjit::InstId general, asmjit::InstId vector) {
      for (std::uint32_t i = 0; i < 32; ++i) {
        if (i <= 18 || i == 30) a_.emit(general, x(i), ptr(sp, static_cast<std::int32_t>(8 * i)));
        a_.emit(vector, v(i), ptr(sp, static_cast<std::int32_t>(256 + 16 * i)));
      }
    };
    a_.sub(sp, sp, 768);
    each_register(Inst::kIdStr, Inst::kIdStr_v);
    a_.mov(x0, kThread);
    a_.mov(x1, kItem);
    a_.mov(x16, entry.address.bits());
    a_.blr(x16);
    each_register(Inst::kIdLdr, Inst::kIdLdr_v);
    a_.add(sp, sp, 768);
    if (fault_ == Fault::kClobbersVector) a_.fmov(d5, xzr);
    if (fault_ == Fault::kClobbersRegister) a_.add(x8, x8, 1);
  }

  void push(std::int32_t index_offset, std::int32_t buffer_offset, const Entry& when_full,
            const asmjit::Label& done) {
    using namespace asmjit::a64;
    const asmjit::Label full = a_.newLabel();
    a_.ldr(kTemp, ptr(kThread, index_offset));
    if (fault_ == Fault::kTestsPartOfTheIndex) {
      a_.tst(kTemp, 0xffff);
      a_.b_eq(full);
    }
    a_.cbz(kTemp, full);
    a_.sub(kTemp, kTemp, 8);
    a_.str(kTemp, ptr(kThread, index_offset));
    a_.ldr(x16, ptr(kThread, buffer_offset));
    a_.str(kItem, ptr(x16, kTemp));
    a_.b(done);
    a_.bind(full);
    call(when_full);
  }

  asmjit::a64::Assembler a_;
#endif

  VmSpec vm_;
  Fault fault_;
  asmjit::CodeHolder holder_;
};

}  // namespace weir::testing
