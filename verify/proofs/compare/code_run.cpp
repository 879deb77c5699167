// The code's steps, and its accesses to memory.
#include "verify/proofs/compare/code_run.h"

#include <cstring>

#include "verify/proofs/compare/cells.h"
#include "verify/sandbox/barrier_promises.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {
namespace {

constexpr std::uint64_t kMaxSteps = 100'000;

bool is_same_state(const Cpu& a, const Cpu& b) {
  return a.general == b.general && a.flags == b.flags && a.lanes == b.lanes && a.masks == b.masks &&
         a.x87 == b.x87 && a.reservation == b.reservation &&
         a.reservation_bytes == b.reservation_bytes;
}

}  // namespace

const Cpu& Program::unknown_cpu(std::size_t call_count) {
  while (unknown_cpus_.size() <= call_count)
    unknown_cpus_.push_back(Cpu::unknown(isa_, detail::concat(unknown_cpus_.size(), ":")));
  return unknown_cpus_[call_count];
}

CodeRun::CodeRun(const Problem& problem, Program& program, Path& path, Scenario& scenario,
                 const Expected& expected, Term entry_sp)
    : subject_(problem.subject),
      spec_(problem.spec),
      abi_(c_convention(subject_.isa)),
      program_(program),
      path_(path),
      scenario_(scenario),
      areas_(scenario.areas()),
      expected_(expected),
      entry_(program.unknown_cpu(0)),
      memory_(areas_),
      stack_(entry_sp, subject_.linkage == Linkage::kInline ? abi_.red_zone_bytes : 0),
      order_(problem) {
  entry_.pc = Program::kOrigin;
  entry_[abi_.sp] = entry_sp;
  if (subject_.thread.is_valid()) entry_[subject_.thread] = scenario.thread();
  for (std::size_t i = 0; i < subject_.inputs.size(); ++i)
    entry_[subject_.inputs[i]] = scenario.inputs()[i].term;
  kept_ = entry_.general;
  cpu_ = entry_;

  if (subject_.linkage == Linkage::kInline) return;
  if (abi_.link.is_valid()) {
    cpu_[abi_.link] = return_address_;
  } else {
    cpu_[abi_.sp] = entry_sp - 8;
    stack_.store(-8, return_address_);
  }
}

// ---- Steps

void CodeRun::run() {
  const bool is_inline = subject_.linkage == Linkage::kInline;
  for (std::uint64_t steps = 0; steps < kMaxSteps; ++steps) {
    if (is_inline && cpu_.pc == Program::kOrigin + subject_.sample.hot_bytes) return compare_end();

    instruction_pc_ = cpu_.pc;
    const Step step = program_.executor().step(cpu_, *this);
    if (step.kind == Step::Kind::kRefused) throw Undecided{step.reason};
    if (step.kind == Step::Kind::kTrap || step.kind == Step::Kind::kFault)
      throw Disagreement{{"the code does not return: " + step.reason}};
    follow_sp();
    check_x87();
    if (step.kind != Step::Kind::kNext && has_returned_after(step.target)) return compare_end();
    if (cpu_.pc <= instruction_pc_ && is_repeat()) return;
  }
  throw Undecided{detail::concat("the code has not returned after ", kMaxSteps, " instructions")};
}

std::string CodeRun::here() const {
  return "the code at offset " + detail::hex(instruction_pc_ - Program::kOrigin);
}

std::int64_t CodeRun::sp_offset() const {
  const auto offset = stack_.offset_of(cpu_[abi_.sp]);
  if (!offset) throw Undecided{here() + " leaves the stack"};
  return *offset;
}

// A signal may come after any instruction, and its handler spares only the red zone.
void CodeRun::follow_sp() {
  const std::int64_t spared = sp_offset() - std::int64_t{abi_.red_zone_bytes};
  if (spared > stack_.kept_offset())
    throw Disagreement{{here() + " moves the stack pointer above the caller's data"}};
  if (!Stack::is_mapped(sp_offset(), 0))
    throw Disagreement{{here() + " moves the stack pointer below the free stack"}};
  if (stack_.forget_below(spared)) ++changes_;
}

// It is opaque, so any but a saved state may fault, or change how the caller's numbers are rounded.
void CodeRun::check_x87() {
  for (std::size_t calls = 0; calls <= call_count_; ++calls) {
    if (cpu_.x87 == program_.unknown_cpu(calls).x87) return;
  }
  throw Disagreement{{here() + " restores an x87 and MXCSR state that was not saved"}};
}

// Control goes to `target`, and through any entries that it leads to.
bool CodeRun::has_returned_after(Term target) {
  while (subject_.linkage == Linkage::kInline || !path_.implies(equal(target, return_address_))) {
    const std::uint64_t address = path_.pin(target);
    if (address - Program::kOrigin < subject_.sample.bytes.size()) {
      cpu_.pc = address;
      return false;
    }
    target = call(Address(address));
  }
  return true;
}

// Whether the code is back in a state that it has been in, after an exclusive store failed. Every
// way on from there is then some other path's. With no such failure it would never end.
bool CodeRun::is_repeat() {
  const auto last = visits_.find(cpu_.pc);
  if (last == visits_.end() || last->second.changes != changes_ || last->second.order != order_ ||
      !is_same_state(last->second.cpu, cpu_)) {
    visits_.insert_or_assign(cpu_.pc, Visit{cpu_, order_, changes_, exclusive_failures_});
    return false;
  }
  if (last->second.exclusive_failures == exclusive_failures_)
    throw Disagreement{{here() + " loops for ever"}};
  return true;
}

bool CodeRun::exclusive_store_succeeds() {
  constexpr std::uint64_t kMaxFailures = 8;
  if (path_.choose()) return true;
  if (++exclusive_failures_ > kMaxFailures)
    throw Undecided{here() + " comes to a new state each time that an exclusive store fails"};
  order_.on_retry();
  reloads_.start_afresh();
  return false;
}

// ---- Memory

void CodeRun::stray(const Access& access, const char* verb) const {
  throw Disagreement{{detail::concat(here(), " ", verb, " ", access.bytes,
                                     access.bytes == 1 ? " byte at " : " bytes at "),
                      Disagreement::Number{access.address},
                      ", outside the memory that this operation may use"}};
}

std::optional<std::int64_t> CodeRun::stack_offset(const Access& access, const char* verb) const {
  const auto offset = stack_.offset_of(access.address);
  if (offset && !Stack::is_mapped(*offset, access.bytes))
    throw Disagreement{{detail::concat(here(), " ", verb, " the stack at ", *offset, " from sp")}};
  return offset;
}

Place CodeRun::locate(const Access& access, const char* verb) {
  const auto area =
      areas_.find(access.address, constant(std::uint64_t(access.bytes)), memory_.epoch());
  if (!area) stray(access, verb);
  return areas_.place_in(*area, access.address);
}

Place CodeRun::locate_writable(const Access& access) {
  const Place place = locate(access, "writes");
  const Area& area = areas_[place.area];
  if (!area.is_writable)
    throw Disagreement{{here() + " writes " + areas_.name_of(place) + ", which it may only read"}};
  return place;
}

// A load that may pass the slot's store can miss that a refining thread has cleaned the card, or
// find whatever else it was before. Only a young card stays as it is.
Term CodeRun::stale_card(Place place, Term current) {
  const Term earlier =
      variable(detail::concat("card ", place.offset, " before the fence@", memory_.epoch()),
               current.width());
  saw_current_cards_ = saw_current_cards_ & equal(earlier, current);
  if (current.width() != 8) return earlier;
  const std::uint64_t young = spec_.young_card;
  return select(equal(current, young) | equal(earlier, young), current, earlier);
}

const Memory& CodeRun::wanted_memory() const {
  return memory_.epoch() < expected_.calls.size() ? expected_.calls[memory_.epoch()].memory
                                                  : expected_.memory;
}

// The bound on an object's size limits only the interpreter path. This ends a loop that goes
// further.
void CodeRun::check_tlab_store(Place place, int bytes) const {
  const auto check_cell = [&](std::int64_t offset, int, int, int) {
    if (wanted_memory().written().contains({place.area, offset})) return;
    throw Disagreement{{here() + " writes " + areas_.name_of(place) + ", which is not allocated"}};
  };
  for_each_cell(place.offset, bytes, areas_[place.area].cell_bytes, check_cell);
}

// The last value of a cell is compared later. Another thread could also see one before it.
void CodeRun::check_shared_store(Place place, int bytes) {
  const Memory& wanted = wanted_memory();
  const auto check_cell = [&](std::int64_t offset, int, int, int) {
    const Place cell{place.area, offset};
    if (!wanted.written().contains(cell)) {
      order_.note_fault("the code writes back what it read, which can undo another thread's store");
    } else if (memory_.written().contains(cell) &&
               !path_.implies(equal(memory_.cell(cell), wanted.cell(cell)))) {
      order_.note_fault("a slot, card or cache holds a wrong value before it gets the right one");
    }
  };
  for_each_cell(place.offset, bytes, areas_[place.area].cell_bytes, check_cell);
}

// For a write that the interpreter path does not make. Even if no card changes, it costs the line.
void CodeRun::check_spared_card(Place place) const {
  if (areas_[place.area].content == Content::kCard &&
      promises_of(spec_.barrier).spares_marked_cards)
    throw Disagreement{{"the code writes a card that it should only read"}};
}

// Any other access between an exclusive load and its store may make that fail at every try.
void CodeRun::disturb_reservation(const Access& access) {
  if (access.atomicity != Atomicity::kExclusive) cpu_.reservation = {};
}

Term CodeRun::load(const Access& access) {
  disturb_reservation(access);
  order_.on_any_access(access);
  if (const auto offset = stack_offset(access, "reads")) return stack_.load(*offset, access.bytes);

  // A compare-and-swap that fails still faults on read-only memory, and takes the cache line.
  if (access.atomicity == Atomicity::kInstruction) {
    const Place place = locate_writable(access);
    if (!wanted_memory().written().contains(place)) check_spared_card(place);
  }

  // A constant among the instructions.
  const std::vector<std::uint8_t>& code = subject_.sample.bytes;
  const std::uint64_t offset = access.address.value().value_or(0) - Program::kOrigin;
  if (offset < code.size() && std::uint64_t(access.bytes) <= code.size() - offset) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &code[offset], std::size_t(access.bytes));
    return constant(bits, 8 * access.bytes);
  }

  const Place place = locate(access, "reads");
  const Area& area = areas_[place.area];
  order_.on_load(area, place, access, instruction_pc_);
  const Term value = memory_.load(place, access.bytes);
  const bool is_stale = area.sharing == Sharing::kCards && order_.may_load_stale_card();
  return is_stale ? stale_card(place, value) : reloads_.load(area, place, value, instruction_pc_);
}

void CodeRun::store(const Access& access, Term value) {
  disturb_reservation(access);
  if (const auto offset = stack_offset(access, "writes")) {
    if (stack_.store(*offset, value)) ++changes_;
    return order_.on_any_access(access);
  }
  const Place place = locate_writable(access);
  const Area& area = areas_[place.area];
  order_.on_store(area, place, access);
  if (area.sharing == Sharing::kOncePublished) check_tlab_store(place, access.bytes);
  if (area.is_shared()) check_shared_store(place, access.bytes);
  if (area.sharing == Sharing::kSlots || area.sharing == Sharing::kOncePublished)
    value = reloads_.as_copied(value);
  if (memory_.store(place, value)) ++changes_;
  order_.on_any_access(access);
}

}  // namespace weir::testing::proofs
