#include "agent/probing/signals/call_number.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/msg.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <ctime>
#include <functional>
#include <thread>

#include <gmock/gmock.h>

#include "agent/runtime/own_stack.h"
#include "agent/unwinding/debug_frames.h"
#include "support/skip.h"

// The rest of the agent is not here, and a test's stack has room.
void memprof::agent::call_on_own_stack(void (*function)(void*), void* argument) {
  function(argument);
}

std::optional<memprof::unwind::FrameRule> memprof::agent::rule_from_debug_frame(
    const LoadedTables& /*object*/, std::uintptr_t /*address*/) {
  return std::nullopt;
}

namespace memprof::test {
namespace {

constexpr long kUnknownCall = -1;
std::atomic<long> interrupted_call;

void note_interrupted_call(int /*signal*/, siginfo_t* /*info*/, void* argument) {
  const ucontext_t& context = *static_cast<ucontext_t*>(argument);
  const greg_t* const registers = context.uc_mcontext.gregs;
  if (registers[REG_RAX] == -EINTR && registers[REG_RCX] == registers[REG_RIP]) {
    interrupted_call = agent::probing::number_of_call(context).value_or(kUnknownCall);
  }
}

// What the agent takes for the call in which `wait` sleeps, when a signal ends it.
long number_seen_in(const std::function<void()>& wait) {
  struct sigaction action{};
  action.sa_sigaction = note_interrupted_call;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGUSR1, &action, nullptr);
  sigevent event{.sigev_signo = SIGUSR1, .sigev_notify = SIGEV_THREAD_ID};
  event._sigev_un._tid = gettid();
  timer_t timer{};
  EXPECT_EQ(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
  const itimerspec often{{0, 2'000'000}, {0, 2'000'000}};
  timer_settime(timer, 0, &often, nullptr);
  interrupted_call = kUnknownCall;
  wait();
  timer_delete(timer);
  return interrupted_call;
}

void expect_each_call_to_be_known() {
  constexpr time_t kLongSeconds = 100;
  const timespec limit{kLongSeconds, 0};
  const timespec deadline{time(nullptr) + kLongSeconds, 0};
  sigset_t none;
  sigemptyset(&none);
  sem_t never;
  sem_init(&never, 0, 0);
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const int epoll = epoll_create1(0);
  epoll_event ready{};
  std::array<long, 2> room{};

  EXPECT_EQ(number_seen_in([] { sleep(kLongSeconds); }), SYS_clock_nanosleep);
  EXPECT_EQ(number_seen_in([&] { nanosleep(&limit, nullptr); }), SYS_clock_nanosleep);
  EXPECT_EQ(number_seen_in([] { pause(); }), SYS_pause);
  EXPECT_EQ(number_seen_in([&] { sigsuspend(&none); }), SYS_rt_sigsuspend);
  EXPECT_EQ(number_seen_in([] { poll(nullptr, 0, -1); }), SYS_poll);
  EXPECT_EQ(number_seen_in([&] { ppoll(nullptr, 0, &limit, &none); }), SYS_ppoll);
  EXPECT_EQ(number_seen_in([] { select(0, nullptr, nullptr, nullptr, nullptr); }), SYS_pselect6);
  EXPECT_EQ(number_seen_in([&] { pselect(0, nullptr, nullptr, nullptr, &limit, &none); }),
            SYS_pselect6);
  EXPECT_EQ(number_seen_in([&] { epoll_wait(epoll, &ready, 1, -1); }), SYS_epoll_wait);
  EXPECT_EQ(number_seen_in([&] { EXPECT_EQ(read(ends[0], room.data(), 1), -1); }), SYS_read);
  EXPECT_EQ(number_seen_in([&] { sem_timedwait(&never, &deadline); }), SYS_futex);
  if (const int queue = msgget(IPC_PRIVATE, 0600); queue >= 0) {
    EXPECT_EQ(number_seen_in([&] { msgrcv(queue, room.data(), 1, 0, 0); }), SYS_msgrcv);
    msgctl(queue, IPC_RMID, nullptr);
  }
  // A call that the agent never resumes must not be taken for another.
  EXPECT_THAT(number_seen_in([&] { sigtimedwait(&none, nullptr, &limit); }),
              testing::AnyOf(SYS_rt_sigtimedwait, kUnknownCall));
  EXPECT_THAT(number_seen_in([&] { epoll_pwait(epoll, &ready, 1, -1, &none); }),
              testing::AnyOf(SYS_epoll_pwait, kUnknownCall));
  for (const int fd : {ends[0], ends[1], epoll}) {
    close(fd);
  }
}

// libc takes another way to the kernel once there are threads.
TEST(CallNumber, IsKnownForEachCallThatMayBeResumed) {
#if defined(__SANITIZE_THREAD__)
  SKIP_IF(true, kSanitized) << "ThreadSanitizer runs a handler later, with a copy of its context";
#endif
  expect_each_call_to_be_known();
  std::thread(expect_each_call_to_be_known).join();
}

}  // namespace
}  // namespace memprof::test
