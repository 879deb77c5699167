// A callable that is borrowed for the length of a call.
#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

namespace weir::detail {

template <class Signature>
class FunctionRef;

// Unlike std::function it never allocates, so a pause may use it. C++26 has it as
// std::function_ref.
template <class Result, class... Parameters>
class FunctionRef<Result(Parameters...)> {
 public:
  template <std::invocable<Parameters...> Function>
  FunctionRef(const Function& function)
      : function_(std::addressof(function)),
        call_([](const void* target, Parameters... arguments) -> Result {
          return (*static_cast<const Function*>(target))(std::forward<Parameters>(arguments)...);
        }) {}

  Result operator()(Parameters... arguments) const {
    return call_(function_, std::forward<Parameters>(arguments)...);
  }

 private:
  const void* function_;
  Result (*call_)(const void*, Parameters...);
};

}  // namespace weir::detail
