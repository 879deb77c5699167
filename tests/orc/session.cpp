#include "tests/orc/session.h"

#include <llvm-c/Core.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/RTDyldObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/SectionMemoryManager.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#if LLVM_VERSION_MAJOR >= 20
#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#endif

#include <deque>
#include <mutex>

#include "weir/detail/message.h"

namespace weir::test {
namespace {

namespace jitlink = llvm::jitlink;
namespace orc = llvm::orc;

void must(llvm::Error error) {
  if (error) detail::refuse(llvm::toString(std::move(error)));
}
template <class T>
T must(llvm::Expected<T> result) {
  must(result.takeError());
  return std::move(*result);
}

void initialize_llvm() {
  llvm::InitializeAllTargetInfos();
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  llvm::InitializeAllAsmParsers();
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver saver(memory);
  llvm::SmallVector<const char*> words{"test"};
  if (const char* const options = std::getenv("WEIR_TEST_LLVM_OPTIONS"))
    llvm::cl::TokenizeGNUCommandLine(options, saver, words);
  llvm::cl::ParseCommandLineOptions(static_cast<int>(words.size()), words.data());
}

// Links in memory of this process, and then sends the bytes. It never uses an address twice. The
// actions of an allocation, and so Weir's, run in this process.
class ForeignMemoryManager final : public jitlink::JITLinkMemoryManager {
 public:
  explicit ForeignMemoryManager(ForeignMemory memory) : memory_(std::move(memory)) {}

  void allocate(const jitlink::JITLinkDylib* /*library*/, jitlink::LinkGraph& graph,
                OnAllocatedFunction done) override {
    auto allocation = std::make_unique<Allocation>(*this, graph);
    jitlink::BasicLayout layout(graph);
    for (auto& [group, segment] : layout.segments()) {
      const Address address = memory_.begin + used_bytes_;
      std::string& bytes = allocation->segments[address];
      bytes.resize(segment.ContentSize);
      segment.Addr = orc::ExecutorAddr(address.bits());
      segment.WorkingMem = bytes.data();
      used_bytes_ += llvm::alignTo(segment.ContentSize + segment.ZeroFillSize + 1, kPageBytes);
    }
    if (used_bytes_ > memory_.size_bytes) detail::fatal("the test's code memory is full");
    if (llvm::Error error = layout.apply()) return done(std::move(error));
    done(std::move(allocation));
  }

  void deallocate(std::vector<FinalizedAlloc> allocations, OnDeallocatedFunction done) override {
    for (FinalizedAlloc& allocation : allocations)
      must(orc::shared::runDeallocActions(*allocation.release().toPtr<Actions*>()));
    done(llvm::Error::success());
  }

 private:
  using Actions = std::vector<orc::shared::WrapperFunctionCall>;
  static constexpr std::uint64_t kPageBytes = 4096;

  struct Allocation final : InFlightAlloc {
    Allocation(ForeignMemoryManager& manager, jitlink::LinkGraph& graph)
        : manager(manager), graph(graph) {}

    void abandon(OnAbandonedFunction done) override { done(llvm::Error::success()); }
    void finalize(OnFinalizedFunction done) override {
      for (const auto& [address, bytes] : segments) manager.memory_.write(address, bytes);
      if (const jitlink::Section* const eh_frame = graph.findSectionByName(".eh_frame")) {
        manager.memory_.register_unwind_data(
            Address(jitlink::SectionRange(*eh_frame).getStart().getValue()));
      }
      llvm::Expected<Actions> undo = orc::shared::runFinalizeActions(graph.allocActions());
      if (!undo) return done(undo.takeError());
      done(FinalizedAlloc(orc::ExecutorAddr::fromPtr(&manager.undo_.emplace_back(*undo))));
    }

    ForeignMemoryManager& manager;
    jitlink::LinkGraph& graph;
    std::map<Address, std::string> segments;
  };

  ForeignMemory memory_;
  std::uint64_t used_bytes_ = 0;
  std::deque<Actions> undo_;
};

class Saboteur final : public orc::ObjectLinkingLayer::Plugin {
 public:
  explicit Saboteur(const LinkStep& step) : step_(step) {}

  void modifyPassConfig(orc::MaterializationResponsibility& /*responsibility*/,
                        jitlink::LinkGraph& /*graph*/,
                        jitlink::PassConfiguration& passes) override {
    passes.PostFixupPasses.emplace_back([this](jitlink::LinkGraph& graph) {
      auto* const fail = +[](const char* data, std::size_t size) {
        return orc::shared::WrapperFunction<orc::shared::SPSError()>::handle(data, size, sabotage)
            .release();
      };
      if (step_ == LinkStep::kFinalized)
        graph.allocActions().push_back({{orc::ExecutorAddr::fromPtr(fail), {}}, {}});
      return fail_at(LinkStep::kFixedUp);
    });
  }
  llvm::Error notifyEmitted(orc::MaterializationResponsibility& /*responsibility*/) override {
    return fail_at(LinkStep::kEmitted);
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
  static llvm::Error sabotage() {
    return llvm::createStringError(llvm::inconvertibleErrorCode(), "sabotage");
  }
  llvm::Error fail_at(LinkStep step) const {
    return step_ == step ? sabotage() : llvm::Error::success();
  }

  const LinkStep& step_;
};

orc::JITTargetMachineBuilder machine_for(const SessionOptions& options) {
  if (!options.foreign) return must(orc::JITTargetMachineBuilder::detectHost());
  orc::JITTargetMachineBuilder machine{llvm::Triple("aarch64-unknown-linux-gnu")};
  machine.setRelocationModel(llvm::Reloc::PIC_).setCodeModel(llvm::CodeModel::Small);
  return machine;
}

std::unique_ptr<orc::LLJIT> make_jit(const SessionOptions& options) {
  orc::LLJITBuilder builder;
  builder.setJITTargetMachineBuilder(machine_for(options));
  builder.setNumCompileThreads(options.compile_threads);
  if (options.foreign) {
    builder.setPlatformSetUp(orc::setUpInactivePlatform).setLinkProcessSymbolsByDefault(false);
    builder.setObjectLinkingLayerCreator([&](orc::ExecutionSession& session, const auto&...) {
      return std::make_unique<orc::ObjectLinkingLayer>(
          session, std::make_unique<ForeignMemoryManager>(*options.foreign));
    });
  } else if (options.linker == Linker::kBareJitLink) {
    builder.setObjectLinkingLayerCreator([](orc::ExecutionSession& session, const auto&...) {
      return std::make_unique<orc::ObjectLinkingLayer>(session);
    });
  } else if (options.linker == Linker::kRuntimeDyld) {
    builder.setObjectLinkingLayerCreator([](orc::ExecutionSession& session, const auto&...) {
      return std::make_unique<orc::RTDyldObjectLinkingLayer>(
          session, [](const auto&...) { return std::make_unique<llvm::SectionMemoryManager>(); });
    });
  }
  return must(builder.create());
}

void optimize(llvm::Module& module, orc::JITTargetMachineBuilder builder) {
  const std::unique_ptr<llvm::TargetMachine> machine = must(builder.createTargetMachine());
  auto* const options = LLVMCreatePassBuilderOptions();
  LLVMPassBuilderOptionsSetLoopVectorization(options, 1);
  LLVMPassBuilderOptionsSetSLPVectorization(options, 1);
  auto* const error = LLVMRunPasses(llvm::wrap(&module), "default<O2>",
                                    reinterpret_cast<LLVMTargetMachineRef>(machine.get()), options);
  LLVMDisposePassBuilderOptions(options);
  must(llvm::unwrap(error));
}

// So the code generator works as at O0 too.
void forbid_optimization(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.isDeclaration() || function.hasFnAttribute(llvm::Attribute::AlwaysInline))
      continue;
    function.addFnAttr(llvm::Attribute::NoInline);
    function.addFnAttr(llvm::Attribute::OptimizeNone);
  }
}

}  // namespace

struct Session::State {
  orc::ResourceTrackerSP tracker_of(Unit unit) {
    const std::scoped_lock guard(lock);
    return trackers.at(static_cast<std::size_t>(unit));
  }

  orc::JITTargetMachineBuilder machine;
  std::mutex lock = {};
  std::string errors = {};  // that the session has reported
  std::unique_ptr<orc::LLJIT> jit = {};
  std::vector<orc::ResourceTrackerSP> trackers = {};
};

Session::Session(const SessionOptions& options) {
  static std::once_flag once;
  std::call_once(once, initialize_llvm);
  state_ = std::make_unique<State>(machine_for(options));
  state_->jit = make_jit(options);
  state_->jit->getExecutionSession().setErrorReporter([&state = *state_](llvm::Error error) {
    const std::scoped_lock guard(state.lock);
    state.errors += llvm::toString(std::move(error)) + "\n";
  });
}

Session::~Session() = default;

orc::LLJIT& Session::jit() { return *state_->jit; }

void Session::define(std::string_view name, Address address) {
  const orc::ExecutorSymbolDef symbol(orc::ExecutorAddr(address.bits()),
                                      llvm::JITSymbolFlags::Exported);
  must(jit().getMainJITDylib().define(
      orc::absoluteSymbols({{jit().mangleAndIntern(name), symbol}})));
}

Unit Session::add(const Source& source, const VmConfig& config) {
  auto context = std::make_unique<llvm::LLVMContext>();
  llvm::SMDiagnostic fault;
  std::unique_ptr<llvm::Module> module = llvm::parseAssemblyString(source.text, fault, *context);
  if (!module)
    detail::refuse("line ", fault.getLineNo(), ": ", fault.getMessage(), ": ",
                   fault.getLineContents());
  LLVMSetTarget(llvm::wrap(module.get()), jit().getTargetTriple().str().c_str());
  module->setDataLayout(jit().getDataLayout());

  if (source.level != OptLevel::kLowered) {
    for (const auto& [name, type] : source.types) ir::define_type(*module, name, type);
    ir::prepare(*module, config);
    if (source.level == OptLevel::kO2) optimize(*module, state_->machine);
    ir::lower(*module, config, source.lower_options);
    if (source.level == OptLevel::kO0) forbid_optimization(*module);
  }
  if (std::getenv("WEIR_TEST_PRINT_IR") != nullptr) module->print(llvm::errs(), nullptr);

  const orc::ResourceTrackerSP tracker = jit().getMainJITDylib().createResourceTracker();
  must(jit().addIRModule(tracker, {std::move(module), std::move(context)}));
  const std::scoped_lock guard(state_->lock);
  state_->trackers.push_back(tracker);
  return static_cast<Unit>(state_->trackers.size() - 1);
}

Address Session::find(std::string_view name) {
  llvm::Expected<orc::ExecutorAddr> address = jit().lookup(name);
  if (address) return Address(address->getValue());
  const std::scoped_lock guard(state_->lock);
  detail::refuse(std::exchange(state_->errors, {}), llvm::toString(address.takeError()));
}

void Session::remove(Unit unit) { must(state_->tracker_of(unit)->remove()); }

void Session::transfer(Unit from, Unit to) {
  state_->tracker_of(from)->transferTo(*state_->tracker_of(to));
}

void Session::add_saboteur(const LinkStep& step) {
  llvm::cast<orc::ObjectLinkingLayer>(jit().getObjLinkingLayer())
      .addPlugin(std::make_shared<Saboteur>(step));
}

}  // namespace weir::test
