#include "verify/proofs/compare/interpretation.h"

#include "weir/detail/barrier_traits.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {
namespace {

// An object of a constant size has no bound, but this is as much as a proof has time for.
constexpr std::uint64_t kMaxZeroedBytes = 64 << 10;

class Interpretation final : public World {
 public:
  Interpretation(const Problem& problem, Path& path, Areas& areas, Term thread,
                 const std::function<void(Epoch)>& after_call)
      : path_(path), areas_(areas), after_call_(after_call), memory_(areas) {
    if (problem.subject.force_slow_paths) fail_fast_paths(problem.spec, thread);
  }

  Expected finish(Term result) { return {std::move(calls_), std::move(memory_), result}; }

  bool decide(Term condition) override { return path_.decide(condition); }
  std::uint64_t pin(Term term) override { return path_.pin(term); }

  Term load(Term address, int bytes) override {
    if (const auto found = pretended_.find(address); found != pretended_.end())
      return constant(found->second, 8 * bytes);
    return memory_.load(locate(address, constant(std::uint64_t(bytes))), bytes);
  }

  void store(Term address, Term value) override {
    write(locate(address, constant(std::uint64_t(value.width() / 8))), value);
  }

  void zero(Term address, Term size_bytes) override {
    const Place first = locate(address, size_bytes);
    const std::uint64_t count = path_.pin(size_bytes);
    if (count > kMaxZeroedBytes)
      throw Undecided{detail::concat("the object has over ", kMaxZeroedBytes, " bytes")};
    for (std::uint64_t done = 0; done < count; done += 8) {
      const int width = 8 * static_cast<int>(std::min<std::uint64_t>(count - done, 8));
      write({first.area, first.offset + static_cast<std::int64_t>(done)}, constant(0, width));
    }
  }

  Term call(std::uint64_t entry, std::span<const Term> arguments) override {
    const Term result = variable(detail::concat("the result of call ", calls_.size() + 1));
    calls_.push_back(
        {static_cast<EntryId>(entry - 1), {arguments.begin(), arguments.end()}, memory_, result});
    memory_.begin_next_epoch();
    after_call_(memory_.epoch());
    return result;
  }

 private:
  // The interpreter path has no such mode. Show it a thread in which every fast path fails.
  void fail_fast_paths(const VmSpec& spec, Term thread) {
    const auto pretend = [&](std::int32_t offset, std::uint64_t bits) {
      pretended_[thread + static_cast<std::uint64_t>(offset)] = bits;
    };
    pretend(spec.tlab_end_offset, 0);
    pretend(spec.poll_offset, 1);
    if (has_satb(spec.barrier)) pretend(spec.satb_index_offset, 0);
    if (detail::traits_of(spec.barrier).has_card_queue) pretend(spec.card_queue_index_offset, 0);
  }

  Place locate(Term address, Term size_bytes) {
    const auto index = areas_.find(address, size_bytes, memory_.epoch());
    if (!index) throw Undecided{"the interpreter path leaves the memory that it is promised"};

    if (const Area& area = areas_[*index]; area.bound) {
      const Term reach =
          area.bound->limits_size ? area.size_bytes : address + size_bytes - area.begin;
      if (path_.decide(below(constant(area.bound->bytes), reach)))
        throw BeyondBound{area.bound->words};
    }
    return areas_.place_in(*index, address);
  }

  void write(Place place, Term value) {
    if (!areas_[place.area].is_writable)
      throw Undecided{"the interpreter path writes " + areas_[place.area].name};
    memory_.store(place, value);
  }

  Path& path_;
  Areas& areas_;
  const std::function<void(Epoch)>& after_call_;
  Memory memory_;
  std::vector<ExpectedCall> calls_;
  Model pretended_;  // by address
};

}  // namespace

Expected interpret(const Problem& problem, Path& path, Areas& areas, Recipe recipe, Term thread,
                   std::span<const Term> inputs, const std::function<void(Epoch)>& after_call) {
  Interpretation world(problem, path, areas, thread, after_call);
  return world.finish(problem.specification.run(world, recipe, thread, inputs));
}

}  // namespace weir::testing::proofs
