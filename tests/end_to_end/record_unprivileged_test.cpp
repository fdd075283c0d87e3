#include <sys/statvfs.h>
#include <unistd.h>

#include "end_to_end/record_fixture.h"

namespace memprof::test {
namespace {

using testing::HasSubstr;

// As the user who runs the tests or, if that is root, as nobody.
class RecordUnprivileged : public Record {
 protected:
  void SetUp() override {
    const auto level = host::read_signed("/proc/sys/kernel/perf_event_paranoid");
    SKIP_IF(level != 2, kParanoidLevel) << "perf_event_paranoid is not 2 on this machine";
    Record::SetUp();
    if (IsSkipped() || HasFatalFailure()) {
      return;
    }
    // The build folder may be closed to other users.
    std::filesystem::permissions(folder.path(), std::filesystem::perms::all);
    std::filesystem::copy(memprof_path(), folder / "memprof");
    std::filesystem::copy(gather, folder / "gather");
    SKIP_IF(as_user("./gather 0").status != 0, kConfined)
        << "cannot run a program as another user here";
  }

  // In `script`, `record` is the command.
  Outcome as_user(const std::string& script) const {
    Words line = {"bash", "-c", "record() { ./memprof record --backend timer \"$@\"; }; " + script};
    if (::geteuid() == 0) {
      line.insert(line.begin(),
                  {"env", "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"});
    }
    return run_program(line, folder.path());
  }
};

TEST_F(RecordUnprivileged, RecordsACommand) {
  const Outcome outcome = as_user("./memprof record -v -g -- ./gather 0.1");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("in user code"));
  EXPECT_NE(recorded().code_of("/gather"), nullptr);

  const Outcome timed = as_user("record ./gather 0.1");
  EXPECT_GT(samples_on_announced(recorded(), timed.out), 0);
}

TEST_F(RecordUnprivileged, AttachesToTheUsersOwnProcess) {
  const Outcome outcome = as_user(
      "./gather 0.5 >announced & until [ -s announced ]; do sleep 0.01; done; kill -STOP $!; "
      "record -p $! -- sh -c \"kill -CONT $!; exec sleep 100\"");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_GT(samples_on_announced(recorded(), read_file(folder / "announced")), 0);
}

TEST_F(RecordUnprivileged, ABufferTooLargeToLockIsShrunkAloud) {
  const Outcome outcome = as_user("ulimit -l 1024; record -m 256M true");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("not 256 MiB"));
}

TEST_F(RecordUnprivileged, WhatNeedsPrivilegeIsRefusedBeforeAnythingRuns) {
  ASSERT_EQ(as_user("mkdir -m 555 locked").status, 0);
  for (const char* options : {"-a", "--all-kernel", "-o locked/perf.data"}) {
    const Outcome outcome = as_user(std::string("record ") + options + " echo ran");
    EXPECT_EQ(outcome.status, 1) << options;
    EXPECT_EQ(outcome.out, "");
    EXPECT_FALSE(host::path_exists(folder / "perf.data"));
  }
}

TEST_F(RecordUnprivileged, SaysWhenASetuidProgramEndsTheSampling) {
  SKIP_IF(::geteuid() != 0, kNotRoot)
      << "only root can make a program that is setuid to another user";
  // To a third user, who owns nothing.
  std::filesystem::copy(program_path("chase"), folder / "setuid");
  const bool made = ::chown((folder / "setuid").c_str(), 65533, 65533) == 0;
  std::filesystem::permissions(folder / "setuid", std::filesystem::perms{04755});
  struct statvfs mount{};
  ::statvfs(folder.path().c_str(), &mount);
  SKIP_IF(!made || (mount.f_flag & ST_NOSUID) != 0 ||
              as_user("grep -q 'NoNewPrivs:.1' /proc/self/status").status == 0 ||
              host::read_unsigned("/proc/sys/fs/suid_dumpable") == 1,
          kConfined)
      << "setuid has no such effect here";
  const Outcome outcome = as_user("record ./setuid 0.5");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("stopped the sampling early"));
}

}  // namespace
}  // namespace memprof::test
