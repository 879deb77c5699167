#include "verify/proofs/replay.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <mutex>

#include "verify/proofs/stand_in_entries.h"
#include "verify/run/oracle.h"
#include "verify/run/runner.h"
#include "verify/sandbox/barrier_promises.h"
#include "verify/sandbox/calling_convention.h"
#include "verify/sandbox/containment.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {
namespace {

// Of a larger area, only this much is mapped at each end and round each word of the witness.
constexpr std::uint64_t kMappedBytes = 32 << 10;

constexpr std::uint64_t kNeverMappedBytes = 64 << 10;

[[noreturn]] void cannot_replay(const std::string& reason) {
  throw Error(reason, Error::Kind::kSystem);
}

constexpr const char* kLacksMemory = "the state needs memory that is not mapped for it";

void put_bytes(std::uint8_t* place, std::uint64_t bits, std::size_t size_bytes) {
  std::memcpy(place, &bits, size_bytes);
}

// `jmp rel32` or `b`.
void put_near_jump(std::uint8_t* place, std::uint64_t distance) {
  if (kHostIsa == Isa::kA64) return put_bytes(place, 0x1400'0000 | distance / 4, 4);
  put_bytes(place, (distance - 5) << 8 | 0xe9, 5);
}

// How one side ended: at its return, or at the call where it was stopped.
struct Halfway {
  Ending ending = Ending::kFinished;
  NativeCall call;
  std::uint64_t result = 0;
};

class Replay {
 public:
  Replay(const VmConfig& config, const Subject& subject, const Witness& witness)
      : config_(config), subject_(subject), witness_(witness), failing_(*config, witness.thread) {
    map_memory();
    load_code();
    machine_.set_handler([this](const NativeCall& call) { return on_call(call); });
  }

  // The runtime's answers may hide a difference, so both sides are also stopped at each call.
  Difference first_difference() {
    for (std::size_t calls = 0; calls <= witness_.answers.size(); ++calls) {
      if (Difference difference = compare_after(calls)) return difference;
    }
    return needless_card_write();
  }

 private:
  // ---- Setting up

  void claim(Address begin, Address end) {
    if (begin < end && arena_.claim(begin, end - begin)) return;
    cannot_replay("this process cannot map " + detail::hex(begin.bits()));
  }

  void map_memory() {
    std::vector<Witness::Word> words = witness_.memory;
    for (const Witness::Answer& answer : witness_.answers)
      words.insert(words.end(), answer.memory.begin(), answer.memory.end());
    for (const Span& area : witness_.areas) {
      // Such as the card of a low slot. Nothing else is there, and the path may not need it.
      if (area.end().bits() <= kNeverMappedBytes) continue;
      const auto claim_round = [&](Address at) {
        claim(at - std::min(kMappedBytes, at - area.begin),
              at + std::min(kMappedBytes, area.end() - at));
      };
      claim_round(area.begin);
      claim_round(area.end());
      for (const Witness::Word& word : words) {
        if (area.contains(word.address)) claim_round(word.address);
      }
    }
    for (const Witness::Word& word : words) claim(word.address, word.address + word.size_bytes);
    write(witness_.memory);
    arena_.seal();
  }

  void load_code() {
    std::vector<std::uint8_t> bytes = subject_.sample.bytes;
    if (subject_.linkage == Linkage::kInline) {
      bytes.resize(align_up(bytes.size() + 8, 8));
      put_near_jump(&bytes[subject_.sample.hot_bytes], bytes.size() - subject_.sample.hot_bytes);
      std::ranges::copy(machine_.epilogue(), std::back_inserter(bytes));
    }
    routine_ = {.setting = {.stub = subject_.stub},
                .linkage = subject_.linkage,
                .result = subject_.result,
                .clobbers = subject_.clobbers,
                .code = load_bare(bytes)};
  }

  static void write(const std::vector<Witness::Word>& words) {
    for (const Witness::Word& word : words)
      put_bytes(word.address.as<std::uint8_t>(), word.bits, word.size_bytes);
  }

  // ---- Running

  std::uint64_t on_call(const NativeCall& call) {
    if (static_cast<EntryId>(call.gate) == EntryId::kIsFresh && subject_.check_facts) return 1;
    if (answered_ == answer_limit_) return machine_.state().stop = 1;
    const Witness::Answer& answer = witness_.answers[answered_++];
    toggle_fast_paths();
    write(answer.memory);
    toggle_fast_paths();
    return answer.result;
  }

  void toggle_fast_paths() {
    if (is_interpreting_ && subject_.force_slow_paths) failing_.toggle();
  }

  static std::uint64_t interpret_witness(const Replay* replay) {
    std::array<std::uint64_t, 3> inputs{};
    std::ranges::transform(replay->subject_.inputs, inputs.begin(),
                           [&](Reg reg) { return replay->witness_.general.at(reg.id()); });
    return interpret(replay->config_, replay->witness_.thread, replay->subject_.stub, inputs);
  }

  // It runs on the machine too, where it can be stopped and may fault.
  Halfway run_interpreter(std::size_t answer_count) {
    MachineState& state = machine_.state();
    start(answer_count, true);
    state.in.general[kHostAbi.sp.id()] = machine_.stack_top().bits();
    state.in.general[kHostAbi.arguments[0].id()] = Address::of(this).bits();
    toggle_fast_paths();
    const Ending ending = machine_.call(Address::of(&interpret_witness));
    toggle_fast_paths();
    if (ending == Ending::kFaulted || ending == Ending::kTimedOut) {
      cannot_replay(kLacksMemory);
    }
    return {ending, state.call, state.out.general[kHostAbi.result.id()]};
  }

  Halfway run_code(std::size_t answer_count, Span read_only = {}) {
    MachineState& state = machine_.state();
    start(answer_count, false);
    state.in.general = witness_.general;
    state.in.general[kHostAbi.sp.id()] = (machine_.stack_top() - 64 + witness_.sp_modulo_64).bits();
    runner_.mark_kept_stack(routine_);
    if (read_only.size_bytes != 0)
      arena_.set_writable(read_only.begin, read_only.size_bytes, false);
    const Address entry = routine_.code.start();
    const Ending ending =
        subject_.linkage == Linkage::kInline ? machine_.jump(entry) : machine_.call(entry);
    if (read_only.size_bytes != 0) arena_.set_writable(read_only.begin, read_only.size_bytes, true);
    return {ending, state.call,
            subject_.result.is_valid() ? state.out.general[subject_.result.id()] : 0};
  }

  void start(std::size_t answer_count, bool is_interpreter) {
    arena_.reset();
    answered_ = 0;
    answer_limit_ = answer_count;
    is_interpreting_ = is_interpreter;
  }

  // ---- Comparing

  Difference compare_after(std::size_t answer_count) {
    Halfway wanted = run_interpreter(answer_count);
    arena_.expect_this();
    const Halfway got = run_code(answer_count);

    if (got.ending == Ending::kTimedOut) return "the code does not end";
    if (got.ending == Ending::kFaulted) {
      const MachineState& state = machine_.state();
      const bool is_access = state.signal == SIGSEGV || state.signal == SIGBUS;
      const auto is_missed = [&](const Span& area) { return area.contains(state.fault_address); };
      if (is_access && std::ranges::any_of(witness_.areas, is_missed)) cannot_replay(kLacksMemory);
      return is_access ? "the code faults on " + detail::hex(state.fault_address.bits())
                       : "the code traps";
    }
    if (what_it_does(got) != what_it_does(wanted)) {
      return detail::concat("the code ", what_it_does(got), ", and the interpreter path ",
                            what_it_does(wanted));
    }
    const bool is_at_call = got.ending == Ending::kStopped;
    if (is_at_call && got.call.sp.bits() % 16 != 0) return "the code calls with a misaligned stack";
    if (Difference difference = compare_memory(is_at_call)) return difference;
    if (is_at_call) return {};

    if (subject_.linkage == Linkage::kInline && is_allocation(subject_.stub.recipe) &&
        wanted.result == 0) {
      wanted.result = kFailureMark;
    }
    if (info_of(subject_.stub.recipe).has_result && got.result != wanted.result) {
      return detail::concat("the result is ", detail::hex(got.result), ", but should be ",
                            detail::hex(wanted.result));
    }
    return runner_.compare_kept_state(routine_);
  }

  static std::string what_it_does(const Halfway& side) {
    if (side.ending == Ending::kFinished) return "returns";
    const EntryInfo& info = info_of(static_cast<EntryId>(side.call.gate));
    std::string text = detail::concat("calls ", info.name);
    for (std::size_t i = 0; i <= info.argument_count; ++i) {
      text += (i == 0 ? "(" : ", ") + detail::hex(side.call.arguments.at(i));
    }
    return text + ")";
  }

  // Only emitted code tells the runtime of its frame.
  bool locates_frame(Address byte) const {
    const std::array offsets = {config_->frame_link_offset, config_->anchor_sp_offset,
                                config_->anchor_pc_offset, config_->anchor_fp_offset};
    return std::ranges::any_of(offsets, [&](OptionalOffset offset) {
      return offset && Span{witness_.thread.address() + *offset, 8}.contains(byte);
    });
  }

  Difference compare_memory(bool is_at_call) const {
    for (const Address byte : arena_.differences()) {
      if (is_at_call && locates_frame(byte)) continue;
      return detail::concat("the byte at ", detail::hex(byte.bits()), " is ",
                            detail::hex(*byte.as<std::uint8_t>()), ", but should be ",
                            detail::hex(arena_.expected(byte, 1)));
    }
    return {};
  }

  // A card is written in vain if the code faults on it when it is read-only, and the interpreter
  // path leaves it as it was.
  Difference needless_card_write() {
    if (!promises_of(config_->barrier).spares_marked_cards) return {};
    for (const Witness::Word& card : witness_.memory) {
      if (card.size_bytes != 1 ||
          card.address == witness_.thread.address() + config_->satb_active_offset)
        continue;
      run_interpreter(0);
      const bool is_kept = *card.address.as<std::uint8_t>() == card.bits;
      const bool faults = run_code(0, {card.address, 1}).ending == Ending::kFaulted;
      if (is_kept && faults && machine_.state().fault_address == card.address) {
        return "the code writes a card that it should only read";
      }
    }
    return {};
  }

  const VmConfig& config_;
  const Subject& subject_;
  const Witness& witness_;
  Arena arena_;
  Machine machine_;
  StandInEntries entries_{*config_, machine_};
  Containment containment_{machine_};
  Runner runner_{machine_};
  Routine routine_;
  FailingFastPaths failing_;
  std::size_t answered_ = 0;
  std::size_t answer_limit_ = 0;
  bool is_interpreting_ = false;
};

}  // namespace

void replay(const VmConfig& config, const Subject& subject, const Witness& witness,
            Counterexample& counterexample) {
  static std::mutex address_space;
  const std::scoped_lock turn(address_space);
  try {
    if (subject.isa != kHostIsa) cannot_replay("this machine cannot run code for the other ISA");
    const Difference difference =
        std::make_unique<Replay>(config, subject, witness)->first_difference();
    counterexample.replay =
        difference ? Counterexample::Replay::kConfirmed : Counterexample::Replay::kUnconfirmed;
    counterexample.replay_note = difference.value_or(
        "a run shows no difference: it cannot see a stray read, nor choose what a call leaves "
        "behind");
  } catch (const Error& error) {
    counterexample.replay = Counterexample::Replay::kNotRun;
    counterexample.replay_note = error.what();
  }
}

Proof prove_and_replay(const VmConfig& config, const Subject& subject,
                       const ProofOptions& options) {
  Outcome outcome = prove(config, subject, options);
  if (outcome.witness) replay(config, subject, *outcome.witness, *outcome.proof.counterexample);
  return std::move(outcome.proof);
}

}  // namespace weir::testing::proofs
