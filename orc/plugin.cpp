// Functions are registered by an action of their memory: it runs when the memory is finalised,
// which is before any symbol is ready, and its twin runs just before the memory is freed. That
// holds however trackers are merged and wherever a link fails. A registration that was kept by
// resource key could outlast its memory, and then collide with code that another thread links
// there.
#include "orc/plugin.h"

#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>

#include <exception>
#include <map>
#include <memory>
#include <mutex>

#include "orc/linked_object.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

namespace orc = llvm::orc;

// LLVM is built without exceptions.
llvm::Error as_llvm_error(const auto& body) {
  try {
    body();
    return llvm::Error::success();
  } catch (const std::exception& error) {
    return llvm::createStringError(llvm::inconvertibleErrorCode(),
                                   llvm::Twine("weir: ") + error.what());
  }
}

class HeapPlugin final : public orc::ObjectLinkingLayer::Plugin {
 public:
  explicit HeapPlugin(CodeHost host) : host_(std::move(host)) {}

  void modifyPassConfig(orc::MaterializationResponsibility& /*responsibility*/,
                        llvm::jitlink::LinkGraph& /*graph*/,
                        llvm::jitlink::PassConfiguration& passes) override {
    passes.PrePrunePasses.emplace_back([this](llvm::jitlink::LinkGraph& graph) {
      return as_llvm_error([&] { prepare_object(graph, host_); });
    });
    // The pass owns the functions, and lasts until the link has ended, well or not.
    passes.PostFixupPasses.emplace_back(
        [this, functions = Functions()](llvm::jitlink::LinkGraph& graph) mutable {
          return as_llvm_error([&] {
            functions = describe_functions(graph, host_);
            if (functions.empty()) return;
            graph.allocActions().push_back({action<&HeapPlugin::add>(&functions),
                                            action<&HeapPlugin::drop>(key_of(functions))});
          });
        });
  }

  llvm::Error notifyFailed(orc::MaterializationResponsibility& /*responsibility*/) override {
    return llvm::Error::success();
  }
  llvm::Error notifyRemovingResources(orc::JITDylib& /*library*/,
                                      orc::ResourceKey /*key*/) override {
    return llvm::Error::success();
  }
  void notifyTransferringResources(orc::JITDylib& /*library*/, orc::ResourceKey /*to*/,
                                   orc::ResourceKey /*from*/) override {}

 private:
  using Functions = std::vector<LinkedFunction>;
  using ActionArguments =
      orc::shared::SPSArgList<orc::shared::SPSExecutorAddr, orc::shared::SPSExecutorAddr>;
  using ActionSignature = orc::shared::SPSError(orc::shared::SPSExecutorAddr,
                                                orc::shared::SPSExecutorAddr);

  static const void* key_of(const Functions& functions) {
    return functions.front().start.as<void>();
  }

  // A call of `(this->*kMethod)(argument)`, in the form that a memory manager runs.
  template <auto kMethod, class T>
  orc::shared::WrapperFunctionCall action(const T* argument) {
    auto* const wrapper = +[](const char* data, std::size_t size) {
      const auto call = [](orc::ExecutorAddr self, orc::ExecutorAddr given) {
        return as_llvm_error(
            [&] { (self.toPtr<HeapPlugin*>()->*kMethod)(given.toPtr<const T*>()); });
      };
      return orc::shared::WrapperFunction<ActionSignature>::handle(data, size, call).release();
    };
    return llvm::cantFail(orc::shared::WrapperFunctionCall::Create<ActionArguments>(
        orc::ExecutorAddr::fromPtr(wrapper), orc::ExecutorAddr::fromPtr(this),
        orc::ExecutorAddr::fromPtr(argument)));
  }

  // All or none.
  void add(const Functions* functions) {
    std::vector<Registration> registrations;
    for (const LinkedFunction& function : *functions) {
      try {
        registrations.push_back(host_.register_code(function.start, function.info));
      } catch (const Error& error) {
        refuse("the heap refuses the frame of '", function.name(), "': ", error.what());
      }
    }
    const std::scoped_lock guard(lock_);
    objects_.emplace(key_of(*functions), std::move(registrations));
  }

  void drop(const void* key) {
    std::unique_lock guard(lock_);
    const auto object = objects_.extract(key);
    guard.unlock();  // the heap may keep the registrations' destructors waiting
  }

  CodeHost host_;
  std::mutex lock_;
  std::map<const void*, std::vector<Registration>> objects_;  // by their first function
};

}  // namespace

void add_plugin(orc::ObjectLinkingLayer& layer, CodeHost host) {
  layer.addPlugin(std::make_shared<HeapPlugin>(std::move(host)));
}

orc::ObjectLinkingLayer& linking_layer_of(orc::LLJIT& jit) {
  auto* const layer = llvm::dyn_cast<orc::ObjectLinkingLayer>(&jit.getObjLinkingLayer());
  if (layer == nullptr)
    refuse("attach_to_orc: the JIT does not link with JITLink; give it an ObjectLinkingLayer");
  return *layer;
}

}  // namespace weir::detail
