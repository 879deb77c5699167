// What other threads see of hand-written code.
#include "tests/prove/hand_written.h"

namespace weir::testing {
namespace {

// ---- The g1 post-barrier

enum class Slip : std::uint8_t {
  kNone,
  kStoresLate,
  kKeepsFirstLoad,
  kJumpsOverFence,
  kCleansCard
};

Proof prove_post_barrier(Slip slip) {
  static const Prover prover{VmConfig({.barrier = Barrier::kG1})};
  const VmSpec& vm = *prover.config();
  const Stub store{.recipe = Recipe::kStore, .offset = 0, .facts = kUninitialized | kNonNull};
  return prove_x64(prover, store, [&](x86::Assembler& a, const asmjit::Label& done) {
    using namespace x86;
    const asmjit::Label unfenced = a.newLabel();
    const asmjit::Label fenced = a.newLabel();
    if (slip != Slip::kStoresLate) a.mov(ptr(rsi), rdx);
    a.mov(rax, rsi);
    a.xor_(rax, rdx);
    a.shr(rax, vm.region_shift);
    a.jz(unfenced);
    a.mov(r8, rsi);
    a.shr(r8, vm.card_shift);
    a.mov(rax, vm.card_table_base.bits());
    a.add(r8, rax);
    a.movzx(eax, byte_ptr(r8));
    a.cmp(eax, vm.young_card);
    a.je(unfenced);
    if (slip == Slip::kJumpsOverFence) a.jmp(fenced);
    a.lock().add(dword_ptr(rsp, -8), 0);
    a.bind(fenced);
    a.movzx(slip == Slip::kKeepsFirstLoad ? ecx : eax, byte_ptr(r8));
    if (slip == Slip::kStoresLate) a.mov(ptr(rsi), rdx);
    a.cmp(eax, vm.dirty_card);
    a.je(done);
    if (slip == Slip::kCleansCard) a.mov(byte_ptr(r8), vm.young_card);
    a.mov(byte_ptr(r8), vm.dirty_card);
    push_and_return(a, vm.card_queue_index_offset, vm.card_queue_buffer_offset, r8);
    a.mov(rsi, r8);
    a.mov(rax, vm.entries.card_queue_full.address.bits());
    a.jmp(rax);
    a.bind(unfenced);
    if (slip == Slip::kStoresLate) a.mov(ptr(rsi), rdx);
    a.bind(done);
    a.ret();
  });
}

TEST(HandWritten, TheFenceLiesBetweenTheSlotAndTheLoadThatCounts) {
  EXPECT_THAT(prove_post_barrier(Slip::kNone), IsProved());
  for (const Slip slip : {Slip::kStoresLate, Slip::kKeepsFirstLoad, Slip::kJumpsOverFence})
    EXPECT_THAT(prove_post_barrier(slip), IsRefuted("StoreLoad fence")) << int(slip);
}

// ---- What other threads see of a slot

TEST(HandWritten, NoWrongValueIsStoredOnTheWay) {
  const auto store_twice = [](const x86::Gp& first) {
    return prove_x64(plain_prover(), on_root(Recipe::kStore), [&](x86::Assembler& a, const auto&) {
      a.mov(x86::ptr(x86::rsi), first);
      a.mov(x86::ptr(x86::rsi), x86::rdx);
      a.ret();
    });
  };
  EXPECT_THAT(store_twice(x86::rdx), IsProved());
  EXPECT_THAT(store_twice(x86::rdi), IsRefuted("holds a wrong value before"));
  EXPECT_THAT(prove_post_barrier(Slip::kCleansCard), IsRefuted("holds a wrong value before"));
}

TEST(HandWritten, ASlotIsNotTorn) {
  const WriteA64 store = [](a64::Assembler& a, const auto&) {
    a.lsr(a64::x3, a64::x2, 32);
    a.stp(a64::w2, a64::w3, a64::ptr(a64::x1));
    a.ret(a64::x30);
  };
  const WriteA64 load = [](a64::Assembler& a, const auto&) {
    a.ldp(a64::w0, a64::w3, a64::ptr(a64::x1));
    a.orr(a64::x0, a64::x0, a64::x3, a64::lsl(32));
    a.ret(a64::x30);
  };
  EXPECT_THAT(prove_a64(plain_prover(), on_root(Recipe::kStore), store), IsRefuted("in parts"));
  EXPECT_THAT(prove_a64(plain_prover(), {.recipe = Recipe::kLoad, .offset = 0}, load),
              IsRefuted("in parts"));
}

// It could return one value, and keep another alive.
TEST(HandWritten, AWeakLoadLogsWhatItReturns) {
  const Prover prover{VmConfig({.barrier = Barrier::kG1})};
  const VmSpec& vm = *prover.config();
  const auto load_weak = [&](bool loads_again) {
    const Stub stub{.recipe = Recipe::kLoadWeak, .offset = 0};
    return prove_x64(prover, stub, [&](x86::Assembler& a, const asmjit::Label& done) {
      using namespace x86;
      a.mov(rax, ptr(rsi));
      a.cmp(byte_ptr(rdi, vm.satb_active_offset), 0);
      a.je(done);
      loads_again ? a.mov(rsi, ptr(rsi)) : a.mov(rsi, rax);
      a.test(rsi, rsi);
      a.jz(done);
      push_and_return(a, vm.satb_index_offset, vm.satb_buffer_offset, rsi);
      a.push(rax);
      a.mov(rax, vm.entries.satb_queue_full.address.bits());
      a.call(rax);
      a.pop(rax);
      a.bind(done);
      a.ret();
    });
  };
  EXPECT_THAT(load_weak(false), IsProved());
  EXPECT_THAT(load_weak(true), IsRefuted("loaded twice"));
}

// It could find a reference, and log the null that another thread stores next.
TEST(HandWritten, AFillLogsWhatItTested) {
  const Prover prover{VmConfig({.barrier = Barrier::kG1})};
  const VmSpec& vm = *prover.config();
  const auto clear = [&](bool loads_again) {
    const auto write = [&](x86::Assembler& a, const asmjit::Label& done) {
      using namespace x86;
      const asmjit::Label full = a.newLabel();
      const asmjit::Label store = a.newLabel();
      a.test(rdx, rdx);
      a.jz(done);
      a.cmp(byte_ptr(rdi, vm.satb_active_offset), 0);
      a.je(store);
      a.mov(rax, ptr(rsi));
      a.test(rax, rax);
      a.jz(store);
      if (loads_again) a.mov(rax, ptr(rsi));
      a.mov(rcx, ptr(rdi, vm.satb_index_offset));
      a.sub(rcx, 8);
      a.jb(full);
      a.mov(ptr(rdi, vm.satb_index_offset), rcx);
      a.add(rcx, ptr(rdi, vm.satb_buffer_offset));
      a.mov(ptr(rcx), rax);
      a.jmp(store);
      a.bind(full);
      a.push(rsi);
      a.mov(rsi, rax);
      a.mov(rax, vm.entries.satb_queue_full.address.bits());
      a.call(rax);
      a.pop(rsi);
      a.bind(store);
      a.mov(qword_ptr(rsi), 0);
      a.bind(done);
      a.ret();
    };
    return prover.prove({.recipe = Recipe::kFillSlots, .facts = kNull}, Isa::kX64,
                        assemble<x86::Assembler>(asmjit::Arch::kX64, write), {}, {.max_slots = 1});
  };
  EXPECT_EQ(clear(false).verdict, Proof::Verdict::kProvedBounded);
  EXPECT_THAT(clear(true), IsRefuted("loaded twice"));
}

TEST(HandWritten, ACopyThatLoadsOneSlotForEverIsRefuted) {
  const auto write = [](x86::Assembler& a, const asmjit::Label& done) {
    const asmjit::Label again = a.newLabel();
    a.test(x86::rcx, x86::rcx);
    a.jz(done);
    a.bind(again);
    a.mov(x86::rax, x86::ptr(x86::rdx));
    a.jmp(again);
    a.bind(done);
    a.ret();
  };
  EXPECT_THAT(prove_x64(plain_prover(), {.recipe = Recipe::kCopySlots}, write),
              IsRefuted("loops for ever"));
}

TEST(HandWritten, AnExclusiveLoadIsASecondLoadToo) {
  const auto load = [](const a64::Gp& high_half) {
    const Stub stub{.recipe = Recipe::kLoad, .offset = 0};
    return prove_a64(plain_prover(), stub, [&](a64::Assembler& a, const auto&) {
      a.ldr(a64::x2, a64::ptr(a64::x1));
      a.ldxr(a64::x3, a64::ptr(a64::x1));
      a.mov(a64::x0, high_half);
      a.bfxil(a64::x0, a64::x2, 0, 32);
      a.ret(a64::x30);
    });
  };
  EXPECT_THAT(load(a64::x2), IsProved());
  EXPECT_THAT(load(a64::x3), IsRefuted("loaded twice"));
}

// Each puts a word in rcx, and may change r9.
using LoadWord = void (*)(x86::Assembler&, const x86::Mem&);

void load_whole(x86::Assembler& a, const x86::Mem& word) { a.mov(x86::rcx, word); }

void load_by_halves(x86::Assembler& a, const x86::Mem& word) {
  a.mov(x86::ecx, word);
  a.mov(x86::r9d, word.cloneAdjusted(4));
  a.shl(x86::r9, 32);
  a.or_(x86::rcx, x86::r9);
}

Proof prove_clone(LoadWord load) {
  const VmSpec& vm = *plain_prover().config();
  const auto write = [&](x86::Assembler& a, const asmjit::Label& done) {
    using namespace x86;
    const asmjit::Label array = a.newLabel();
    const asmjit::Label sized = a.newLabel();
    const asmjit::Label next = a.newLabel();
    const asmjit::Label slow = a.newLabel();
    a.mov(r8d, ptr(rsi));
    a.mov(ecx, ptr(r8, vm.layout_helper_offset));
    a.test(ecx, ecx);
    a.js(array);
    a.jz(slow);
    a.test(cl, 1);
    a.jnz(slow);
    a.mov(edx, ecx);
    a.jmp(sized);
    a.bind(array);
    a.mov(rdx, ptr(rsi, vm.array_length_offset));
    a.shl(rdx, cl);
    a.shr(ecx, LayoutHelper::kHeaderBytesShift);
    a.movzx(ecx, cl);
    a.add(rdx, rcx);
    a.bind(sized);
    a.add(rdx, 7);
    a.and_(rdx, -8);
    a.mov(rax, ptr(rdi, vm.tlab_top_offset));
    a.lea(rcx, ptr(rax, rdx));
    a.cmp(rcx, ptr(rdi, vm.tlab_end_offset));
    a.ja(slow);
    a.mov(ptr(rdi, vm.tlab_top_offset), rcx);
    a.mov(ptr(rax), r8);
    a.bind(next);
    a.sub(rdx, 8);
    a.jz(done);
    load(a, ptr(rsi, rdx));
    a.mov(ptr(rax, rdx), rcx);
    a.jmp(next);
    a.bind(slow);
    a.mov(rax, vm.entries.clone.address.bits());
    a.jmp(rax);
    a.bind(done);
    a.ret();
  };
  return plain_prover().prove({.recipe = Recipe::kClone}, Isa::kX64,
                              assemble<x86::Assembler>(asmjit::Arch::kX64, write), {},
                              {.max_body_bytes = 8});
}

TEST(HandWritten, ACloneTearsNoSlot) {
  const auto by_two_loads = [](x86::Assembler& a, const x86::Mem& word) {
    a.mov(x86::rcx, word);
    a.mov(x86::r9, word);
    a.mov(x86::cl, x86::r9b);
  };
  EXPECT_EQ(prove_clone(load_whole).verdict, Proof::Verdict::kProvedBounded);
  EXPECT_THAT(prove_clone(load_by_halves), IsRefuted("read in parts"));
  EXPECT_THAT(prove_clone(by_two_loads), IsRefuted("loaded twice"));
}

// The halves of two supertypes could make a third.
TEST(HandWritten, ASubtypesCacheIsNotTorn) {
  const VmSpec& vm = *plain_prover().config();
  const Stub stub{.recipe = Recipe::kIsInstance,
                  .type = plain_prover().type(LayoutHelper::instance(16), true)};
  const auto is_instance = [&](LoadWord load) {
    return prove_x64(plain_prover(), stub, [&](x86::Assembler& a, const asmjit::Label& done) {
      using namespace x86;
      const asmjit::Label next = a.newLabel();
      const asmjit::Label yes = a.newLabel();
      a.xor_(eax, eax);
      a.mov(r8d, ptr(rsi));
      a.mov(rdx, stub.type.descriptor.bits());
      load(a, ptr(r8, vm.secondary_cache_offset));
      for (const Gpq& known : {rcx, r8}) {
        a.cmp(known, rdx);
        a.je(yes);
      }
      a.mov(r9, ptr(r8, vm.secondary_supers_offset));
      a.mov(ecx, ptr(r9, vm.secondary_length_offset));
      a.bind(next);
      a.sub(rcx, 1);
      a.jb(done);
      a.cmp(ptr(r9, rcx, 3, vm.secondary_data_offset), rdx);
      a.jne(next);
      a.mov(ptr(r8, vm.secondary_cache_offset), rdx);
      a.bind(yes);
      a.inc(eax);
      a.bind(done);
      a.ret();
    });
  };
  EXPECT_EQ(is_instance(load_whole).verdict, Proof::Verdict::kProvedBounded);
  EXPECT_THAT(is_instance(load_by_halves), IsRefuted("cache is read in parts"));
}

TEST(HandWritten, TheAtomicInstructionIsTheOneOnTheSlot) {
  const auto swap = [](bool locks_slot) {
    const Stub stub = on_root(Recipe::kCompareAndSwap);
    return prove_x64(plain_prover(), stub, [&](x86::Assembler& a, const auto&) {
      a.lock().cmpxchg(x86::ptr(x86::rsp, -8), x86::rax);
      a.mov(x86::rax, x86::rdx);
      if (locks_slot) a.lock();
      a.cmpxchg(x86::ptr(x86::rsi), x86::rcx);
      a.ret();
    });
  };
  EXPECT_THAT(swap(true), IsProved());
  EXPECT_THAT(swap(false), IsRefuted("not updated atomically"));
}

// It gives the right card, and g1-lean promises not to write one that is marked already.
TEST(HandWritten, ACompareAndSwapThatFailsIsAWrite) {
  const Prover prover{VmConfig({.barrier = Barrier::kG1Lean})};
  const VmSpec& vm = *prover.config();
  const auto mark = [&](bool tests_first, bool is_locked) {
    const Stub store{.recipe = Recipe::kStore, .offset = 0, .facts = kUninitialized | kNonNull};
    return prove_x64(prover, store, [&](x86::Assembler& a, const asmjit::Label& done) {
      using namespace x86;
      a.mov(ptr(rsi), rdx);
      a.xor_(rdx, rsi);
      a.shr(rdx, vm.region_shift);
      a.jz(done);
      a.shr(rsi, vm.card_shift);
      a.mov(rdx, vm.card_table_base.bits());
      a.mov(eax, vm.clean_card);
      a.mov(ecx, vm.dirty_card);
      if (tests_first) {
        a.cmp(byte_ptr(rsi, rdx), al);
        a.jne(done);
      }
      if (is_locked) a.lock();
      a.cmpxchg(byte_ptr(rsi, rdx), cl);
      a.bind(done);
      a.ret();
    });
  };
  for (const bool is_locked : {false, true}) {
    EXPECT_THAT(mark(true, is_locked), IsProved());
    EXPECT_THAT(mark(false, is_locked), IsRefuted("writes a card that it should only read"));
  }
}

TEST(HandWritten, ACopyDoesNotWriteItsSourceBack) {
  const auto copy = [](bool writes_back) {
    const std::vector<std::uint8_t> bytes = assemble<x86::Assembler>(
        asmjit::Arch::kX64, [&](x86::Assembler& a, const asmjit::Label& done) {
          using namespace x86;
          const asmjit::Label far = a.newLabel();
          a.test(rcx, rcx);
          a.jz(done);
          a.mov(rax, ptr(rdx));
          a.mov(r8, ptr(rdx, rcx, 3, -8));
          a.lea(r9, ptr(rsi, 8));
          a.cmp(r9, rdx);
          a.jne(far);
          a.cmp(rcx, 2);
          a.jne(far);
          if (writes_back) a.mov(ptr(rdx, 8), r8);
          a.bind(far);
          a.mov(ptr(rsi), rax);
          a.mov(ptr(rsi, rcx, 3, -8), r8);
          a.bind(done);
          a.ret();
        });
    return plain_prover().prove(on_root(Recipe::kCopySlots), Isa::kX64, bytes);
  };
  EXPECT_EQ(copy(false).verdict, Proof::Verdict::kProvedBounded);
  EXPECT_THAT(copy(true), IsRefuted("writes back"));
}

TEST(HandWritten, AFenceGivesAcquireAndReleaseOnlyFromItsOwnSide) {
  const auto fenced = [](const Stub& stub, bool is_before) {
    return prove_a64(plain_prover(), stub, [&](a64::Assembler& a, const auto&) {
      if (is_before) dmb(a, a64::Predicate::DB::kISH);
      stub.recipe == Recipe::kLoadAcquire ? a.ldr(a64::x0, a64::ptr(a64::x1))
                                          : a.str(a64::x2, a64::ptr(a64::x1));
      if (!is_before) dmb(a, a64::Predicate::DB::kISH);
      a.ret(a64::x30);
    });
  };
  const Stub load{.recipe = Recipe::kLoadAcquire, .offset = 0};
  EXPECT_THAT(fenced(load, false), IsProved());
  EXPECT_THAT(fenced(load, true), IsRefuted("no acquire order"));
  EXPECT_THAT(fenced(on_root(Recipe::kStoreRelease), true), IsProved());
  EXPECT_THAT(fenced(on_root(Recipe::kStoreRelease), false), IsRefuted("no release order"));
}

}  // namespace
}  // namespace weir::testing
