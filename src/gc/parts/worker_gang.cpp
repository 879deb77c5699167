#include "src/gc/parts/worker_gang.h"

#include <pthread.h>

#include <algorithm>
#include <system_error>

#include "src/base/machine.h"

namespace weir::detail {

WorkerGang::~WorkerGang() {
  {
    const Lock lock(mutex_);
    is_ending_ = true;
  }
  posted_.notify_all();
  for (std::thread& thread : threads_) thread.join();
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

void WorkerGang::start_threads(std::uint32_t wanted) {
  try {
    while (threads_.size() + 1 < wanted) threads_.emplace_back([this] { serve(); });
  } catch (const std::system_error&) {
    return;  // the pause goes on with the workers that there are
  }
}

void WorkerGang::serve() {
  pthread_setname_np(pthread_self(), "weir worker");
  Lock lock(mutex_);
  for (;;) {
    posted_.wait(lock, [&] { return vacancies_ != 0 || is_ending_; });
    if (is_ending_) return;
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
