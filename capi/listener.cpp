// A Listener that calls a struct of C functions.
#include "capi/bridge.h"

using namespace weir::capi;

namespace weir::capi {
namespace {

std::uint64_t to_ns(std::chrono::nanoseconds duration) {
  return static_cast<std::uint64_t>(duration.count());
}

class CListener final : public Listener {
 public:
  explicit CListener(const weir_listener& given) : given_(given) {}

  void on_phase_begin(Phase phase, Clock::time_point now) override {
    call(given_.on_phase_begin, Terminated(name_of(phase)).c_str(), to_ns(now.time_since_epoch()));
  }
  void on_phase_end(Phase phase, Clock::time_point now) override {
    call(given_.on_phase_end, Terminated(name_of(phase)).c_str(), to_ns(now.time_since_epoch()));
  }
  void on_pause(const PauseInfo& pause) override {
    const Terminated kind(name_of(pause.kind));
    const Terminated cause(pause.cause);
    const weir_pause shown = {.kind = kind.c_str(),
                              .cause = cause.c_str(),
                              .start_ns = to_ns(pause.start.time_since_epoch()),
                              .duration_ns = to_ns(pause.duration),
                              .used_before_bytes = pause.used_before_bytes,
                              .used_after_bytes = pause.used_after_bytes,
                              .capacity_bytes = pause.capacity_bytes};
    call(given_.on_pause, &shown);
  }

  bool watches_objects() const override {
    return given_.on_allocate != nullptr || given_.on_move != nullptr || given_.on_free != nullptr;
  }
  void on_allocate(Ref object, const Type& type, std::uint64_t size_bytes) override {
    call(given_.on_allocate, to_c(object), to_c(type), size_bytes);
  }
  void on_move(Ref from, Ref to) override { call(given_.on_move, to_c(from), to_c(to)); }
  void on_free(Ref object) override { call(given_.on_free, to_c(object)); }

 private:
  void call(auto* callback, auto... arguments) const {
    if (callback != nullptr) callback(given_.context, arguments...);
  }

  weir_listener given_;
};

}  // namespace
}  // namespace weir::capi

weir_status weir_add_listener(weir_heap* heap, const weir_listener* listener,
                              weir_registration** registration) {
  return guarded_wait([&] {
    weir_registration*& result = output(registration, "registration");
    const auto kept = std::make_shared<CListener>(current(listener, "listener"));
    result = new weir_registration{kept, required(heap, "heap")->heap.add_listener(*kept)};
  });
}
