import java.lang.instrument.Instrumentation;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;

/** Installs Weir's code in this JVM, and runs it on several threads while the JVM collects. */
public final class Harness {
  private static final int THREADS = 4;
  private static final int BATCH_STEPS = 1000;
  private static final long STEPS_PER_CYCLE = 300_000;

  private static Instrumentation instrumentation;
  private static final AtomicLong steps = new AtomicLong();
  private static volatile boolean running = true;

  /** The jar is its own agent, since only an agent can ask for an object's size. */
  public static void agentmain(String options, Instrumentation given) {
    instrumentation = given;
  }

  public static void main(String[] arguments) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      Runtime.getRuntime().halt(1);
    });
    String omitted = System.getProperty("omit");
    Installer installer =
        new Installer(arguments[0], omitted == null ? List.of() : List.of("omit_" + omitted + "=1"));
    Operations.install(installer);

    if (omitted == null) compareAnswers();
    mutate(Integer.getInteger("cycles", 4));

    check(installer.allValid(), "state of", "the installed code");
    check(Operations.bytecodeRuns.get() == 0, "count of bytecode runs", Operations.bytecodeRuns);
    System.out.println("JDK " + Runtime.version().feature() + ": passed; bytecode bodies ran "
        + Operations.bytecodeRuns + " times");
  }

  static void check(boolean holds, String what, Object subject) {
    if (!holds) throw new AssertionError("wrong " + what + " " + subject);
  }

  private static void compareAnswers() {
    Answers answers = new Answers();
    System.out.println(answers.checkSizes(instrumentation) + " object sizes equal the JVM's");
    System.out.println(answers.checkSubtypes() + " subtype answers equal the JVM's");
    answers.checkArrayStores();
    answers.checkAllocations();
  }

  /** Under G1, each cycle is a concurrent marking. Otherwise it is a full collection. */
  private static void mutate(int cycles) throws InterruptedException {
    List<Thread> threads = new ArrayList<>();
    for (int seed = 0; seed < THREADS; seed++) {
      Mutator mutator = new Mutator(seed);
      threads.add(new Thread(() -> work(mutator)));
    }
    threads.forEach(Thread::start);
    for (int cycle = 0; cycle < cycles; cycle++) {
      long target = steps.get() + STEPS_PER_CYCLE;
      while (steps.get() < target) Thread.sleep(1);
      System.gc();
    }
    running = false;
    for (Thread thread : threads) thread.join();

    System.out.println(THREADS + " threads took " + steps + " steps");
    for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
      System.out.println(collector.getName() + ": " + collector.getCollectionCount() + " collections");
    }
  }

  private static void work(Mutator mutator) {
    while (running) {
      for (int i = 0; i < BATCH_STEPS; i++) mutator.step();
      steps.addAndGet(BATCH_STEPS);
    }
    mutator.checkAll();
  }
}
