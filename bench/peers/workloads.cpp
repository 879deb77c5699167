// The four workloads of README.md on malloc and free, or with -DUSE_BOEHM on the Boehm collector.
// -DTABLE_SCALE=K multiplies the sizes of churn's and lru's tables.
#include <algorithm>
#include <chrono>
#include <cinttypes>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <fstream>
#include <new>
#include <string>
#include <vector>

#ifdef USE_BOEHM
#define GC_THREADS
#include <gc.h>
#endif

#ifndef TABLE_SCALE
#define TABLE_SCALE 1
#endif

namespace {

using u64 = std::uint64_t;

constexpr u64 kScale = TABLE_SCALE;

u64 next(u64 x) { return x * 6364136223846793005ULL + 1442695040888963407ULL; }
u64 pick(u64 x, u64 n) { return ((x >> 32) * n) >> 32; }
u64 mix(u64 h, u64 v) { return (h ^ v) * 1099511628211ULL; }

u64 now_ns() {
  using namespace std::chrono;
  return static_cast<u64>(nanoseconds(steady_clock::now().time_since_epoch()).count());
}

double to_us(u64 ns) { return static_cast<double>(ns) / 1e3; }
double to_ms(u64 ns) { return static_cast<double>(ns) / 1e6; }

// getrusage would count the parent's size too, which a process inherits across exec.
u64 peak_rss_kib() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (u64 kib = 0; word == "VmHWM:" && status >> kib) return kib;
  }
  return 0;
}

// ---- the heap under test ----

u64 pause_count, pause_max_ns;

void* checked(void* p) {
  if (!p) {
    std::fputs("out of memory\n", stderr);
    std::exit(1);
  }
  return p;
}

#ifdef USE_BOEHM
constexpr bool kManualFree = false;

void on_collection_event(GC_EventType event) {
  static u64 started;
  if (event == GC_EVENT_START) started = now_ns();
  if (event == GC_EVENT_END) {
    pause_count++;
    pause_max_ns = std::max(pause_max_ns, now_ns() - started);
  }
}

void heap_init(std::size_t limit, bool grows) {
  GC_set_all_interior_pointers(0);  // otherwise a 16-byte object takes 32
  GC_INIT();
  GC_start_mark_threads();  // GC_MARKERS=1 in the environment turns this off
  GC_set_max_heap_size(limit);
  GC_set_max_retries(2);  // at the limit, collect before reporting failure
  if (!grows && !GC_expand_hp(limit - GC_get_heap_size())) checked(nullptr);
  GC_set_on_collection_event(on_collection_event);
}
void* allocate(std::size_t bytes) { return checked(GC_MALLOC(bytes)); }
void* allocate_no_refs(std::size_t bytes) { return checked(GC_MALLOC_ATOMIC(bytes)); }
void release(void*) {}
void full_collection() { GC_gcollect(); }
#else
constexpr bool kManualFree = true;

void heap_init(std::size_t, bool) {}
void* allocate(std::size_t bytes) { return checked(std::malloc(bytes)); }
void* allocate_no_refs(std::size_t bytes) { return allocate(bytes); }
void release(void* p) { std::free(p); }
void full_collection() {}
#endif

template <class T, class... Args>
T* make(Args... args) {
  return new (allocate(sizeof(T))) T{args...};
}

template <class T>
T** make_table(std::size_t n) {
  T** table = static_cast<T**>(allocate(n * sizeof(T*)));
  std::fill_n(table, n, nullptr);
  return table;
}

// Under a conservative collector one stale word could keep the warm-up's data
// alive, so tables are emptied before they are dropped.
template <class T>
void drop_table(T** table, std::size_t n) {
  T* volatile* slots = table;
  for (std::size_t i = 0; i < n; i++) slots[i] = nullptr;
  release(static_cast<void*>(table));
}

template <class T>
void release_tree(T* n) {
  if (!kManualFree) return;
  if (n->left) {
    release_tree(n->left);
    release_tree(n->right);
  }
  release(n);
}

u64 start_ns, elapsed_ns, timed_pause_count, timed_pause_max_ns;
std::clock_t start_cpu, cpu;
std::vector<u64> step_ns;

void begin() {
  pause_count = pause_max_ns = 0;
  start_cpu = std::clock();
  start_ns = now_ns();
}

void end() {
  elapsed_ns = now_ns() - start_ns;
  cpu = std::clock() - start_cpu;
  timed_pause_count = pause_count;
  timed_pause_max_ns = pause_max_ns;
}

// ---- trees ----

struct Node {
  Node *left, *right;
};

Node* build(int depth) {
  if (depth == 0) return make<Node>(nullptr, nullptr);
  Node* left = build(depth - 1);
  Node* right = build(depth - 1);
  return make<Node>(left, right);
}

u64 count(const Node* n) { return n->left ? 1 + count(n->left) + count(n->right) : 1; }

[[gnu::noinline]] u64 build_and_count(int depth) {
  Node* tree = build(depth);
  u64 nodes = count(tree);
  release_tree(tree);
  return nodes;
}

[[gnu::noinline]] u64 trees(u64 n) {
  const int depth = static_cast<int>(n);
  begin();
  u64 h = mix(0, build_and_count(depth + 1));
  Node* long_lived = build(depth);
  for (int d = 4; d <= depth; d += 2) {
    u64 sum = 0;
    for (int i = 1 << (depth - d + 4); i > 0; i--) sum += build_and_count(d);
    h = mix(h, sum);
  }
  h = mix(h, count(long_lived));
  end();
  release_tree(long_lived);
  return h;
}

// ---- churn ----

constexpr u64 kSlots = 1000000 * kScale, kChurnStep = 1000;

struct Cell {
  Cell* ref;
  u64 value;
};

[[gnu::noinline]] u64 churn(u64 stores) {
  Cell* anchor = make<Cell>(nullptr, u64{7});
  Cell** table = make_table<Cell>(kSlots);
  for (u64 i = 0; i < kSlots; i++) table[i] = make<Cell>(anchor, i);
  full_collection();
  begin();
  u64 x = 1;
  for (u64 i = 0; i < stores; i++) {
    x = next(x);
    Cell* fresh = make<Cell>(anchor, i);
    Cell*& slot = table[pick(x, kSlots)];
    release(slot);
    slot = fresh;
  }
  end();
  u64 h = 0;
  for (u64 i = 0; i < kSlots; i++) h = mix(h, table[i]->value + table[i]->ref->value);
  for (u64 i = 0; i < kSlots; i++) release(table[i]);
  drop_table(table, kSlots);
  release(anchor);
  return h;
}

// ---- lru ----

constexpr u64 kCapacity = 160000 * kScale, kKeys = 4 * kCapacity, kLruStep = 100;

struct Item {
  Item *left, *right;
  u64 value;
};
struct Entry {
  Entry *prev, *next;
  Item* payload;
  u64 key;
};

Item* payload(int depth, u64 v) {
  if (depth == 0) return make<Item>(nullptr, nullptr, v);
  Item* left = payload(depth - 1, 2 * v);
  Item* right = payload(depth - 1, 2 * v + 1);
  return make<Item>(left, right, v);
}

u64 total(const Item* p) {
  return p->left ? p->value + total(p->left) + total(p->right) : p->value;
}

struct Cache {
  Entry** index = make_table<Entry>(kKeys);
  Entry* head = make<Entry>();
  u64 x = 1, h = 0;

  Cache() { head->prev = head->next = head; }

  ~Cache() {
    while (head->prev != head) evict();
    drop_table(index, kKeys);
    release(head);
  }

  static void unlink(Entry* e) {
    e->prev->next = e->next;
    e->next->prev = e->prev;
  }

  void push_front(Entry* e) {
    Entry* first = head->next;
    e->prev = head;
    e->next = first;
    first->prev = e;
    head->next = e;
  }

  void insert(u64 key, u64 v) {
    Item* p = payload(4, v);
    Entry* e = make<Entry>(nullptr, nullptr, p, key);
    index[key] = e;
    push_front(e);
  }

  void evict() {
    Entry* victim = head->prev;
    unlink(victim);
    victim->prev = victim->next = nullptr;
    index[victim->key] = nullptr;
    release_tree(victim->payload);
    release(victim);
  }

  void step(u64 first) {
    for (u64 i = 0; i < kLruStep; i++) {
      x = next(x);
      u64 key = pick(x, kKeys);
      if (Entry* e = index[key]) {
        unlink(e);
        push_front(e);
        h = mix(h, e->payload->value);
      } else {
        evict();
        insert(key, first + i);
      }
    }
  }
};

[[gnu::noinline]] u64 lru(u64 ops) {
  step_ns.assign(ops / kLruStep, 0);
  Cache c;
  for (u64 i = 0; i < kCapacity; i++) c.insert(4 * i, i);
  full_collection();
  begin();
  u64 before = now_ns();
  for (u64 s = 0; s < step_ns.size(); s++) {
    c.step(s * kLruStep);
    u64 after = now_ns();
    step_ns[s] = after - before;
    before = after;
  }
  end();
  u64 h = c.h;
  for (Entry* e = c.head->next; e != c.head; e = e->next) h = mix(h, e->key + total(e->payload));
  return h;
}

// ---- alloc ----

constexpr u64 kRing = 1024;

struct Small {
  u64 a, b;
  std::uint32_t c;
};

Small* make_small(u64 a, u64 b, std::uint32_t c) {
  return new (allocate_no_refs(sizeof(Small))) Small{a, b, c};
}

[[gnu::noinline]] u64 alloc_lap(Small** ring, u64 first) {
  u64 sum = 0;
  for (std::uint32_t s = 0; s < kRing; s++) {
    Small* old = ring[s];
    sum += old->a + old->b + old->c;
    ring[s] = make_small(first + s, first, s);
    release(old);
  }
  return sum;
}

[[gnu::noinline]] u64 alloc(u64 objects) {
  Small** ring = make_table<Small>(kRing);
  for (u64 s = 0; s < kRing; s++) ring[s] = make_small(0, 0, 0);
  full_collection();
  begin();
  u64 h = 0;
  for (u64 i = 0; i < objects; i += kRing) h = mix(h, alloc_lap(ring, i));
  end();
  for (u64 s = 0; s < kRing; s++) release(ring[s]);
  drop_table(ring, kRing);
  return h;
}

// ---- driver ----

struct Workload {
  const char* name;
  u64 (*run)(u64);
  u64 n, warm, unit;
  std::size_t heap_mib;
};

const Workload kWorkloads[] = {
    {"trees", trees, 18, 16, 1, 96},
    {"churn", churn, 10000000, 1000000, kChurnStep, 120},
    {"lru", lru, 1000000, 100000, kLruStep, 600},
    {"alloc", alloc, 102400000, 20480000, kRing, 32},
};

int usage() {
  std::fputs("usage: workloads trees|churn|lru|alloc [N] [--grow]\n", stderr);
  return 2;
}

}  // namespace

int main(int argc, char** argv) {
  // With --grow the heap starts small, and has only its limit set.
  const bool grows = argc > 2 && std::strcmp(argv[argc - 1], "--grow") == 0;
  if (grows) argc--;
  const Workload* w = nullptr;
  for (const Workload& candidate : kWorkloads)
    if (argc > 1 && std::strcmp(argv[1], candidate.name) == 0) w = &candidate;
  if (!w) return usage();
  u64 n = w->n;
  if (argc > 2) {
    char* rest;
    n = std::strtoull(argv[2], &rest, 10);
    if (*rest) return usage();
  }
  if (n == 0 || n > 999999999 || n % w->unit != 0 || (w->run == trees && n > 26)) return usage();

  heap_init(w->heap_mib * kScale << 20, grows);
  w->run(w->warm);
  full_collection();
  u64 checksum = w->run(n);

  std::printf("workload=%s n=%" PRIu64 " checksum=%016" PRIx64 " ms=%.1f", w->name, n, checksum,
              to_ms(elapsed_ns));
  std::printf(" cpu_ms=%.0f", 1e3 * static_cast<double>(cpu) / CLOCKS_PER_SEC);
  std::printf(" peak_rss_kib=%" PRIu64, peak_rss_kib());
  if (w->run != trees)
    std::printf(" ns_per_op=%.2f", static_cast<double>(elapsed_ns) / static_cast<double>(n));
  if (!kManualFree)
    std::printf(" pauses=%" PRIu64 " pause_max_ms=%.2f", timed_pause_count,
                to_ms(timed_pause_max_ns));
  if (!step_ns.empty()) {
    std::sort(step_ns.begin(), step_ns.end());
    const std::size_t steps = step_ns.size();
    std::printf(" step_p50_us=%.1f step_p99_us=%.1f step_p999_us=%.1f step_max_ms=%.2f",
                to_us(step_ns[steps / 2]), to_us(step_ns[steps * 99 / 100]),
                to_us(step_ns[steps * 999 / 1000]), to_ms(step_ns.back()));
  }
  std::printf("\n");
}
