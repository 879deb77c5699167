// Each test pairs one path of emitted code with another, or with the collector's part of a
// protocol. Where the path depends on a card, the outcome fixes the load that decides it.
#include "verify/proofs/order/litmus.h"

#include <algorithm>
#include <functional>
#include <set>

#include "verify/proofs/order/stage.h"
#include "verify/proofs/order/weakening.h"
#include "verify/sandbox/barrier_promises.h"
#include "weir/detail/isa_traits.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {
namespace {

using Kind = Event::Kind;

// The values of the location "card".
constexpr int kDirty = 1;
constexpr int kClean = 2;

// The number of a thread's last load of `location`.
std::size_t last_load(const Events& events, const std::string& location) {
  const auto found = std::find_if(events.rbegin(), events.rend(), [&](const Event& event) {
    return event.is(Kind::kLoad, location);
  });
  if (found == events.rend()) detail::refuse("the emitted code does not load the ", location);
  return found->load;
}

int last_value(const Events& events, const std::string& location) {
  const auto found = std::find_if(events.rbegin(), events.rend(), [&](const Event& event) {
    return event.is(Kind::kStore, location);
  });
  if (found == events.rend()) detail::refuse("the emitted code does not store to the ", location);
  return found->value;
}

class Writer {
 public:
  Writer(const VmConfig& config, Isa isa, const Rewrite& rewrite)
      : prover_(config), spec_(*prover_.config()), isa_(isa), rewrite_(rewrite) {}

  std::vector<Litmus> tests() {
    using enum Recipe;
    for (const Recipe recipe : {kAllocate, kAllocateArray, kAllocateFixedArray, kClone}) {
      for (const char* part : {"header", "field"}) publication(recipe, part);
    }
    for (const Recipe recipe :
         {kStore, kStoreRelease, kCompareAndSwap, kExchange, kCopySlots, kFillSlots}) {
      if (promises_of(spec_.barrier).orders_card_load) card_fence(recipe);
    }
    for (const Recipe recipe : {kStore, kExchange}) {
      if (has_satb(spec_.barrier)) satb(recipe);
    }
    for (const Recipe recipe : {kStoreRelease, kCompareAndSwap, kExchange})
      message(recipe, kLoadAcquire);
    for (const Recipe recipe : {kCompareAndSwap, kExchange}) {
      message(kStoreRelease, recipe);
      atomicity(recipe);
    }
    return std::move(tests_);
  }

 private:
  static std::string name(const char* family, Recipe recipe) {
    return detail::concat(family, "-", info_of(recipe).name);
  }
  Stage stage() const { return {prover_, isa_, rewrite_}; }

  Litmus& twin(const Litmus& test, const char* change, std::size_t thread,
               const std::function<void(Events&)>& weaken) {
    Litmus& weaker = tests_.emplace_back(test);
    weaker.name += detail::concat("+", change);
    weaker.is_allowed = true;
    weaken(weaker.threads.at(thread));
    return weaker;
  }

  void publication(Recipe allocation, const std::string& part) {
    Stage writer = stage();
    Stage reader = stage();
    const bool is_header = part == "header";
    for (Stage* side : {&writer, &reader}) {
      side->share_word(side->slot_of(side->holder), "slot");
      side->share(
          {is_header ? side->fresh + (spec_.type_offset & -8) : side->slot_of(side->fresh), 8},
          part);
    }
    writer.run(allocation, {constant(allocation == Recipe::kClone ? writer.neighbour.bits() : 1)});
    writer.use_slot(Recipe::kStore, writer.holder, writer.fresh);
    reader.set(reader.slot_of(reader.holder), spec_.refs.encode(reader.boxed(reader.fresh)));
    const Term value = reader.use_slot(Recipe::kLoad, reader.holder, {});
    reader.run(is_header ? Recipe::kLoadType : Recipe::kLoad,
               {reader.run(Recipe::kUnbox, {value})});

    const Litmus test{
        name("publish", allocation) + "-" + part,
        "A thread finds a new object in a slot, and reads its " + part + " as it was before.",
        {writer.events(), reader.events()},
        {{1, last_load(reader.events(), "slot"), "", 1},
         {1, last_load(reader.events(), part), "", last_value(writer.events(), part), false}}};
    tests_.push_back(test);
    twin(test, "slot-first", 0, [](Events& events) { hoist_stores(events, "slot"); });
    if (isa_ == Isa::kX64) return;
    twin(test, "no-fence", 0, drop_fences);
    twin(test, "ishld", 0, [](Events& events) { change_fences(events, Fence::kLoads); });
    twin(test, "branch-only", 1, drop_address_dependencies);
  }

  Events store_with_card(Recipe recipe, std::uint8_t card) const {
    Stage mutator = stage();
    mutator.set(mutator.card(), card, 1);
    mutator.share_word(mutator.slot_of(mutator.holder), "slot");
    mutator.share({mutator.card(), 1}, "card", kDirty);
    mutator.use_slot(recipe, mutator.holder, mutator.fresh);
    return mutator.events();
  }

  void card_fence(Recipe recipe) {
    const Events cleaner = {{.kind = Kind::kStore, .location = "card", .value = kClean},
                            {.kind = Kind::kFence},
                            {.kind = Kind::kLoad, .location = "slot"}};
    const auto test_of = [&](const char* path, const Events& mutator, int seen) {
      const std::optional<std::size_t> load = deciding_load(mutator, "card");
      if (!load) detail::refuse("the emitted code does not test the card");
      return Litmus{
          name("card", recipe) + path,
          "The collector cleans a card and reads the slot's old value, and the card ends clean.",
          {mutator, cleaner},
          {{0, *load, "", seen}, {1, 0, "", 0}, {{}, 0, "card", kClean}},
          {{"card", seen}}};
    };
    const Litmus skips = test_of("-skips", store_with_card(recipe, spec_.dirty_card), kDirty);
    const Litmus marks = test_of("-marks", store_with_card(recipe, spec_.clean_card), kClean);
    tests_.push_back(skips);
    tests_.push_back(marks);

    twin(skips, "cleaner-unfenced", 1, drop_fences);
    twin(marks, "cleaner-unfenced", 1, drop_fences);
    // On x86-64 an atomic instruction is a fence already.
    const bool is_atomic = recipe == Recipe::kCompareAndSwap || recipe == Recipe::kExchange;
    if (isa_ == Isa::kX64 && is_atomic) return;
    twin(skips, "no-fence", 0, drop_fences);
    // A range has no test for a young card before its fence.
    if (!is_range(recipe))
      twin(skips, "first-load-decides", 0, [](Events&) {}).outcome[0].load = is_atomic ? 1 : 0;
    if (isa_ == Isa::kX64) return;
    twin(marks, "no-fence", 0, drop_fences);
    twin(skips, "ishst", 0, [](Events& events) { change_fences(events, Fence::kStores); });
    twin(skips, "ishld", 0, [](Events& events) { change_fences(events, Fence::kLoads); });
  }

  // The snapshot's value of the slot is 0, and thread n writes n + 1.
  Events store_while_marking(Recipe recipe, int thread) const {
    Stage mutator = stage();
    mutator.set(Stage::kThread + spec_.satb_active_offset, 1, 1);
    mutator.share_word(mutator.slot_of(mutator.holder), "slot", thread + 1);
    mutator.share({Stage::kQueues, 8}, detail::concat("log", thread));
    mutator.use_slot(recipe, mutator.holder, mutator.holder);
    return mutator.events();
  }

  void satb(Recipe recipe) {
    constexpr int kEmpty = 9;
    const auto lacks_snapshot = [](const char* log) { return Observation{{}, 0, log, 0, false}; };
    const Litmus race{name("satb-race", recipe),
                      "Two threads overwrite one slot during marking, and neither logs the value "
                      "that it had before.",
                      {store_while_marking(recipe, 0), store_while_marking(recipe, 1)},
                      {lacks_snapshot("log0"), lacks_snapshot("log1")},
                      {{"log0", kEmpty}, {"log1", kEmpty}}};
    // herd7's model of x86-64 lets each of two xchg read what the other writes, which no CPU does.
    if (isa_ != Isa::kX64 || recipe != Recipe::kExchange) {
      tests_.push_back(race);
      twin(race, "slot-first", 0, [](Events& events) {
        drop_atomicity(events);
        hoist_stores(events, "slot");
      });
    }

    Events mutator = race.threads[0];
    mutator.push_back(
        {.kind = Kind::kStore, .location = "stopped", .order = Order::kRelease, .value = 1});
    const Events marker = {
        {.kind = Kind::kLoad, .location = "slot"},
        {.kind = Kind::kLoad, .location = "stopped", .order = Order::kAcquire, .load = 1},
        {.kind = Kind::kLoad, .location = "log0", .load = 2}};
    const Litmus drain{name("satb-drain", recipe),
                       "The marker reads a slot's new value, stops the thread, and does not find "
                       "the old one in its queue.",
                       {mutator, marker},
                       {{1, 0, "", 1}, {1, 1, "", 1}, {1, 2, "", 0, false}},
                       {{"log0", kEmpty}}};
    tests_.push_back(drain);
    twin(drain, "log-last", 0, [](Events& events) { sink_stores(events, "log0"); });
    if (isa_ == Isa::kA64) twin(drain, "no-acquire", 1, drop_acquire_and_release);
  }

  // The values stay in their region, so that no barrier's fence helps.
  void message(Recipe sending, Recipe receiving) {
    Stage sender = stage();
    Stage receiver = stage();
    for (Stage* side : {&sender, &receiver}) {
      side->share_word(side->slot_of(side->holder), "flag", side == &sender ? 1 : 2);
      side->share_word(side->slot_of(side->neighbour), "data");
    }
    sender.use_slot(Recipe::kStore, sender.neighbour, sender.holder);
    sender.use_slot(sending, sender.holder, sender.holder);
    receiver.use_slot(receiving, receiver.holder, receiver.holder);
    receiver.use_slot(Recipe::kLoad, receiver.neighbour, {});

    const Litmus test{detail::concat(name("message", sending), "-to-", info_of(receiving).name),
                      "A thread sees the flag, and then misses the data that was stored before it.",
                      {sender.events(), receiver.events()},
                      {{1, last_load(receiver.events(), "flag"), "", 1},
                       {1, last_load(receiver.events(), "data"), "", 0}}};
    tests_.push_back(test);
    twin(test, "flag-first", 0, [](Events& events) { hoist_stores(events, "flag"); });
    if (isa_ == Isa::kX64) return;
    twin(test, "no-release", 0, drop_acquire_and_release);
    twin(test, "no-acquire", 1, drop_acquire_and_release);
  }

  void atomicity(Recipe recipe) {
    Litmus test{name("atomic", recipe), "Two threads both replace the slot's first value."};
    for (std::size_t thread = 0; thread < 2; thread++) {
      Stage side = stage();
      side.share_word(side.slot_of(side.holder), "slot", static_cast<int>(thread) + 1);
      side.use_slot(recipe, side.holder, side.holder);
      test.threads.push_back(side.events());
      test.outcome.push_back({thread, last_load(side.events(), "slot"), "", 0});
    }
    tests_.push_back(test);
    twin(test, "load-and-store", 0, drop_atomicity);
  }

  const Prover prover_;
  const VmSpec& spec_;
  Isa isa_;
  const Rewrite& rewrite_;
  std::vector<Litmus> tests_;
};

}  // namespace

std::vector<LitmusFile> litmus_files(const std::vector<VmConfig>& configs,
                                     const std::vector<Isa>& isas, const Rewrite& rewrite) {
  std::vector<LitmusFile> files;
  std::set<std::string> known;
  for (const Isa isa : isas) {
    for (const VmConfig& config : configs) {
      for (const Litmus& test : Writer(config, isa, rewrite).tests()) {
        const std::string body = litmus_body(test, isa);
        if (!known.insert(test.name + body).second) continue;
        const std::string name =
            detail::concat(detail::traits_of(isa).name, "-", name_of(config->barrier), "-",
                           name_of(config->refs.encoding), "-", test.name);
        files.push_back(
            {name, test.is_allowed,
             detail::concat(isa == Isa::kX64 ? "X86_64 " : "AArch64 ", name, "\n\"",
                            test.is_allowed ? "Allowed, once weakened" : "Forbidden, as emitted",
                            ": ", test.outcome_in_words, "\"\n", body)});
      }
    }
  }
  return files;
}

}  // namespace weir::testing::proofs
