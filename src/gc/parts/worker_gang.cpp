#include "src/gc/parts/worker_gang.h"

#include <algorithm>
#include <memory>
#include <span>

#include "src/base/machine.h"

namespace weir::detail {

WorkerGang::~WorkerGang() {
  {
    const Lock lock(mutex_);
    is_ending_ = true;
  }
  posted_.notify_all();
  for (ServiceThread& thread : threads_) thread.join();
}

void WorkerGang::forget_threads() {
  for (ServiceThread& thread : threads_) thread.forget();
  std::construct_at(&mutex_);
  std::construct_at(&posted_);
  std::construct_at(&finished_);
  populator_.forget();
}

void WorkerGang::run(std::uint32_t wanted, Job job) {
  wanted = std::min(wanted, count_);
  if (wanted <= 1) return job(0);
  start_threads(wanted);

  Lock lock(mutex_);
  job_ = &job;
  vacancies_ = wanted - 1;
  lock.unlock();
  posted_.notify_all();
  job(0);

  lock.lock();
  vacancies_ = 0;
  lock.unlock();
  if (spin_until([&] { return busy_ == 0; })) return;
  lock.lock();
  finished_.wait(lock, [&] { return busy_ == 0; });
}

void WorkerGang::populate_when_idle() {
  start_threads(std::min(count_, 2U));
  {
    const Lock lock(mutex_);
    may_populate_ = has_pages_ = true;
  }
  posted_.notify_one();
}

void WorkerGang::start_threads(std::uint32_t wanted) {
  for (ServiceThread& thread : std::span(threads_).first(wanted - 1)) {
    // If the system refuses, the pause goes on with the workers that there are.
    if (!thread.has_started() && !thread.start<&WorkerGang::serve>("weir worker", *this)) return;
  }
}

void WorkerGang::serve() {
  Lock lock(mutex_);
  for (;;) {
    posted_.wait(lock, [&] { return vacancies_ != 0 || has_pages_ || is_ending_; });
    if (is_ending_) return;
    if (vacancies_ == 0) {
      has_pages_ = false;
      lock.unlock();
      const bool has_more = may_populate_.load(std::memory_order_relaxed) && populator_.step();
      lock.lock();
      has_pages_ = has_pages_ || has_more;
      continue;
    }
    const std::uint32_t worker = vacancies_--;
    const auto& job = *job_;
    ++busy_;
    lock.unlock();
    job(worker);
    lock.lock();
    if (--busy_ == 0) finished_.notify_one();
  }
}

}  // namespace weir::detail
