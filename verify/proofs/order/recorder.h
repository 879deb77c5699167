// Runs stubs from one chosen state, and records what their code does to memory that threads share.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "verify/proofs/order/events.h"
#include "verify/proofs/subject.h"

namespace weir::testing::proofs {

// Numbers decide the path. Each load's result is also a variable, which shows what depends on it.
// An access to memory that is not shared is left out, unless it is atomic and so may be a fence.
class Recorder : private Environment {
 public:
  Recorder(const VmConfig& config, Thread thread) : config_(config), thread_(thread) {}

  // Memory holds zeros until it is set.
  void set(Address address, std::uint64_t bits, int size_bytes = 8);
  // A store there counts up from `first_value`, unless it writes what a load of shared memory gave.
  void share(Span place, const std::string& location, int first_value = 1);

  // Gives the result. Throws an Error if the code calls the runtime.
  Term run(const Specimen& specimen, const std::vector<Term>& inputs, const Rewrite& rewrite);

  const Events& events() const { return events_; }

 private:
  struct Shared {
    Span place;
    std::string location;
    int next_value;
  };

  Term load(const Access& access) override;
  void store(const Access& access, Term value) override;
  void fence(Fence kind) override;
  bool decide(Term condition) override;
  bool exclusive_store_succeeds() override { return true; }

  Shared* shared_at(Address address);
  // Null if the access is left out.
  Event* record(Event::Kind kind, const Access& access);
  // The last recorded load that `term` is made of.
  std::optional<std::size_t> source_of(Term term) const;

  const VmConfig& config_;
  Thread thread_;
  std::map<Address, std::uint8_t> memory_;
  std::vector<Shared> shared_;
  Model model_;
  std::vector<Term> loaded_;  // by the number of the recorded load
  Events events_;
};

}  // namespace weir::testing::proofs
