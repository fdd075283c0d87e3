#include <cstdlib>

#include "agent/agent_fixture.h"

// The agent never changes what a program does. MEMPROF_TEST_RUNS sets how often each is recorded.
namespace memprof::test {
namespace {

struct Workload {
  std::string name;
  std::string script;  // for sh, with $programs and $sources naming those folders
  std::string needs = "sh";
  std::string preparation = ":";  // run once, and not recorded
  int runs = 1;
  int status = 0;
};

void PrintTo(const Workload& workload, std::ostream* out) { *out << workload.name; }

class Unchanged : public Agent, public testing::WithParamInterface<Workload> {
 protected:
  // The heap is tracked without the probe too, so there is something to test on every machine.
  void SetUp() override {
    SKIP_IF(!emulator().empty(), kEmulated) << "an emulated memprof cannot record";
    if (kIsX86 && kernel_suits_probe()) {
      backends.emplace_back("probe");
    }
    if (kernel_gives_timer_events()) {
      backends.emplace_back("timer");
    }
    SKIP_IF(backends.empty(), kNoPerfEvents) << "neither the probe nor the timer can record here";
    SKIP_WITHOUT_TOOL(GetParam().needs);
    if (GetParam().name == "cgo") {
      SKIP_WITHOUT_TOOL("cc");
    }
    if (GetParam().name == "sanitizer_built_child") {
      const Outcome built = run({}, "echo 'int main(void) {}' | cc -fsanitize=address -xc -");
      SKIP_IF(built.status != 0, kNoTool) << "libasan is not installed";
    }
  }

  Outcome run(Words line, const std::string& script) const {
    line.insert(line.end(), {"sh", "-c", "exec 2>&1; programs=$1 sources=$2; " + script, "sh",
                             agent_program(""), source_dir() / "tests/agent/programs"});
    return run_program(line, folder.path());
  }

  static int runs() {
    const char* const asked = std::getenv("MEMPROF_TEST_RUNS");
    return asked != nullptr ? std::stoi(asked) : GetParam().runs;
  }

  std::vector<std::string> backends;
};

TEST_P(Unchanged, GivesTheSameOutputAndStatus) {
  const Outcome prepared = run({}, GetParam().preparation);
  ASSERT_EQ(prepared.status, 0) << prepared.out;
  const Outcome plain = run({}, GetParam().script);
  SKIP_IF_REFUSED(plain);
  ASSERT_EQ(plain.status, GetParam().status) << plain.out;

  for (const std::string& backend : backends) {
    const bool is_probe = backend == "probe";
    std::size_t samples = 0;
    for (int count = is_probe || backends.size() == 1 ? runs() : 1; count > 0; --count) {
      SCOPED_TRACE(backend);
      const Outcome outcome = run({memprof_path(), "record", "--backend", backend, "-g", "-F",
                                   is_probe ? "max" : "1000", "--"},
                                  GetParam().script);
      ASSERT_EQ(outcome.out, plain.out) << outcome.err;
      ASSERT_EQ(outcome.status, plain.status) << outcome.err;
      samples += recorded().samples.size();
    }
    EXPECT_GT(samples, 0) << "nothing was sampled by " << backend << ", so nothing is shown";
  }
}

std::vector<Workload> habit_workloads() {
  std::map<std::string, int> statuses{{"closes_every_descriptor", 11}, {"crashes", 128 + SIGSEGV}};
  std::vector<Workload> workloads;
  for (const std::string name : {"reads_back_actions",
                                 "passes_signal_state_on",
                                 "blocks_all_signals",
                                 "resets_every_handler",
                                 "sleeps_often",
                                 "has_cpu_timers",
                                 "waits_for_pending_signals",
                                 "relies_on_eintr",
                                 "handles_own_faults",
                                 "takes_alarms_between_faults",
                                 "works_in_fault_handler",
                                 "overflows_its_stack",
                                 "takes_signals_on_its_own_stack",
                                 "has_tiny_stacks",
                                 "crashes",
                                 "is_sent_faults",
                                 "has_200_threads",
                                 "has_each_kind_of_thread",
                                 "cancels_threads_and_sets_ids",
                                 "counts_on_the_lowest_descriptor",
                                 "unmaps_from_another_thread",
                                 "execs_in_every_way",
                                 "spawns_in_every_way",
                                 "forks_in_every_way",
                                 "closes_every_descriptor",
                                 "drops_its_uid",
                                 "has_seccomp_filters",
                                 "takes_alarms_beside_an_idle_thread",
                                 "takes_alarms_beside_a_busy_thread",
                                 "takes_a_storm_of_signals",
                                 "takes_queued_signals_in_order",
                                 "sleeps_through_stops",
                                 "waits_on_an_io_uring",
                                 "moves_a_user_thread",
                                 "handles_a_signal_on_a_coroutine",
                                 "locks_its_memory",
                                 "limits_its_memory",
                                 "limits_its_signals",
                                 "counts_mappings_for_threads",
                                 "passes_bad_pointers",
                                 "uses_the_shell",
                                 "looks_for_functions",
                                 "traps_its_system_calls"}) {
    workloads.push_back({.name = name,
                         .script = "exec $programs/habits " + name,
                         .runs = 2,
                         .status = statuses[name]});
  }
  return workloads;
}

constexpr auto kName = [](const auto& case_info) { return case_info.param.name; };

INSTANTIATE_TEST_SUITE_P(Habits, Unchanged, testing::ValuesIn(habit_workloads()), kName);

std::vector<Workload> real_workloads() {
  const std::string numbers = "seq 150000 | rev > numbers";
  return {
      {"cpython",
       "python3 -c 'import subprocess, threading\n"
       "def work(): print(sum({str(n): n for n in range(200000)}.values()))\n"
       "thread = threading.Thread(target=work); thread.start(); thread.join()\n"
       "print(subprocess.check_output([\"echo\", \"child\"]))'",
       "python3"},
      {"perl", R"(perl -e '$h{$_ * 7919 % 50021} .= $_ for 1..300000; print keys(%h) . `echo`')",
       "perl"},
      {"sqlite",
       "sqlite3 :memory: 'create table t as with recursive c(n) as (select 1 union all select n + "
       "1 "
       "from c limit 80000) select n, n * 7919 % 50021 m from c; create index i on t(m); "
       "select count(*) from t a join t b on a.n = b.m'",
       "sqlite3"},
      {"sort", "sort --parallel=2 numbers | cksum", "rev", numbers},
      {"zstd", "zstd -12 -T2 -c numbers | zstd -d | cksum", "zstd", numbers},
      {"std_map", "$programs/counts_in_map"},
      {"compile", "cc -O1 -D_GNU_SOURCE -c $sources/habits.c && cksum habits.o", "cc"},
      {"pipeline",
       "yes 'a b c' | head -200000 | tr ' ' '\\n' | sort | uniq -c | while read n w; do "
       "expr $n + 1; done"},
      {"node", "node $sources/workers.js", "node"},
      {"jvm", "java -Xss256k -XX:-UsePerfData Workers", "javac",
       "javac -d . $sources/Workers.java"},
      {"cgo", "./workers", "go", "go build -o workers $sources/workers.go"},
      {"sanitizer_built_child", "./checked; echo $?; $programs/counts_in_map", "cc",
       "echo 'int main(void) { return 5; }' | cc -fsanitize=address -xc - -o checked"},
  };
}

INSTANTIATE_TEST_SUITE_P(Programs, Unchanged, testing::ValuesIn(real_workloads()), kName);

}  // namespace
}  // namespace memprof::test
