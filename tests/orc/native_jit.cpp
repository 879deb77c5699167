#include "tests/orc/jit.h"
#include "tests/orc/session.h"

namespace weir::test {

class Jit::Impl : public Session {
 public:
  explicit Impl(Heap& heap) : config(heap.config()) { attach_to_orc(jit(), heap); }

  const VmConfig& config;
};

Jit::Jit(Heap& heap) : impl_(std::make_unique<Impl>(heap)) {}
Jit::~Jit() = default;

void Jit::define(std::string_view name, Address address) { impl_->define(name, address); }
Unit Jit::add(const Source& source) { return impl_->add(source, impl_->config); }
Address Jit::find(std::string_view name) { return impl_->find(name); }
void Jit::remove(Unit unit) { impl_->remove(unit); }

}  // namespace weir::test
