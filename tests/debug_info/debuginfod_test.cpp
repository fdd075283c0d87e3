#include <arpa/inet.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <map>
#include <thread>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "ledger.h"
#include "memprof/base/descriptor.h"

namespace memprof::test {
namespace {

using testing::HasSubstr;
using testing::Not;

// Answers debuginfod's requests, on a free port of the loopback address alone.
class LoopbackServer {
 public:
  // By what follows the build id in a request: "debuginfo" or "executable".
  explicit LoopbackServer(std::map<std::string, std::string> files) : files_(std::move(files)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* const any = reinterpret_cast<sockaddr*>(&address);
    if (::bind(listener_.get(), any, size) != 0 || ::listen(listener_.get(), 8) != 0 ||
        ::getsockname(listener_.get(), any, &size) != 0) {
      throw std::runtime_error("cannot listen on the loopback address");
    }
    port_ = ntohs(address.sin_port);
    thread_ = std::jthread([this] { serve(); });
  }
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;
  ~LoopbackServer() { stop_listening(); }

  int port() const { return port_; }
  int connections() const { return connections_; }
  void stop_listening() const { ::shutdown(listener_.get(), SHUT_RDWR); }

 private:
  void serve() {
    while (const Descriptor client{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      ++connections_;
      std::string request;
      for (char next = 0; !request.ends_with("\r\n\r\n") && ::read(client.get(), &next, 1) == 1;) {
        request += next;
      }
      const auto file = std::ranges::find_if(files_, [&](const auto& each) {
        return request.find('/' + each.first + " HTTP") != std::string::npos;
      });
      const std::string body = file != files_.end() ? file->second : "";
      const std::string reply =
          fmt::format("HTTP/1.1 {}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}",
                      file != files_.end() ? "200 OK" : "404 Not Found", body.size(), body);
      ::send(client.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
    }
  }

  std::map<std::string, std::string> files_;
  Descriptor listener_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  int port_ = 0;
  std::atomic<int> connections_ = 0;
  std::jthread thread_;
};

// Moves this thread, and the programs that it starts, to a network that has only loopback.
bool enter_private_network() {
  if (::unshare(CLONE_NEWNET) != 0) {
    return false;
  }
  const Descriptor control(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq loopback{.ifr_ifrn = {"lo"}};
  loopback.ifr_flags = IFF_UP;
  return ::ioctl(control.get(), SIOCSIFFLAGS, &loopback) == 0;
}

class Debuginfod : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_TOOLCHAIN(plain_c());
    SKIP_WITHOUT_TOOL("debuginfod-find");  // which comes with the library
    ledger.emplace(plain_c(), Ledger::Dwarf::kWhole);
    ledger->shell(
        "mkdir served; objcopy --only-keep-debug bin/ledger served/debug; strip bin/ledger");
  }

  std::string debug_file() const { return read_file(ledger->in_tree("served/debug")); }

  // With an empty cache, since the client remembers failures too.
  static std::vector<std::string> environment(int port, const TempDir& cache) {
    return {fmt::format("DEBUGINFOD_URLS=http://127.0.0.1:{}", port),
            "DEBUGINFOD_CACHE_PATH=" + cache / "client", "no_proxy=*"};
  }

  Outcome report(int port, const std::vector<std::string>& flags = {"--debuginfod"}) const {
    return ledger->report(flags, environment(port, TempDir()));
  }

  std::optional<Ledger> ledger;
};

// The server listens on every address, so it must have a network of its own.
TEST_F(Debuginfod, FetchesFromTheRealServer) {
  SKIP_WITHOUT_TOOL("debuginfod");
  constexpr int kPort = 8002;
  std::optional<Outcome> outcome;
  std::jthread([&] {
    if (!enter_private_network()) {
      return;
    }
    const RunningProgram server({"env", "-u", "DEBUGINFOD_URLS", "debuginfod", "-F", "-c1", "-p",
                                 std::to_string(kPort), "-d", ledger->in_tree("index"),
                                 ledger->in_tree("served")});
    // It answers before it has scanned its folder.
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    do {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      outcome = report(kPort);
    } while (outcome->err.find("debuginfod") != std::string::npos &&
             std::chrono::steady_clock::now() < deadline);
  }).join();
  SKIP_IF(!outcome, kConfined) << "a network namespace is refused";
  EXPECT_THAT(outcome->out, HasSubstr("ledger_total"));
  EXPECT_THAT(outcome->out, HasSubstr(ledger->line_of("the load")));
  EXPECT_THAT(outcome->out, HasSubstr("entry::balance")) << outcome->err;
}

TEST_F(Debuginfod, IsAskedByEachCommandWithTheFlagAndByNoneWithout) {
  const std::string recording = ledger->write_recording();
  for (const std::vector<std::string>& arguments : std::vector<std::vector<std::string>>{
           {"report", "--sort=sym,srcline,field", "-i", recording},
           {"script", "-i", recording},
           {"diff", recording, recording}}) {
    const LoopbackServer server({{"debuginfo", debug_file()}});
    const TempDir cache;
    std::vector<std::string> command = environment(server.port(), cache);
    command.insert(command.begin(), "env");
    command.push_back(memprof_path());
    command.insert(command.end(), arguments.begin(), arguments.end());
    EXPECT_THAT(run_program(command).out, Not(HasSubstr("ledger_total")));
    EXPECT_EQ(server.connections(), 0) << arguments.front();
    command.emplace_back("--debuginfod");
    EXPECT_THAT(run_program(command).out, HasSubstr("ledger_total"));
    EXPECT_EQ(server.connections(), 1) << arguments.front();
  }
}

TEST_F(Debuginfod, FetchesABinaryThatIsMissing) {
  const LoopbackServer server(
      {{"debuginfo", debug_file()}, {"executable", read_file(ledger->path())}});
  ledger->write_recording();
  std::filesystem::remove(ledger->path());
  EXPECT_THAT(report(server.port()).out, HasSubstr("entry::balance"));
}

TEST_F(Debuginfod, IsNotAskedForWhatIsHere) {
  const LoopbackServer server({});
  ledger->shell("cp served/debug bin; objcopy --add-gnu-debuglink=bin/debug bin/ledger");
  EXPECT_THAT(report(server.port()).out, HasSubstr("entry::balance"));
  EXPECT_EQ(server.connections(), 0);
}

TEST_F(Debuginfod, AFileOfAnotherBuildIsNotBelieved) {
  const Ledger other({"c", "cc", "bfd", {"-Dbalance=debt"}}, Ledger::Dwarf::kWhole);
  const LoopbackServer server({{"debuginfo", read_file(other.path())}});
  const Outcome outcome = report(server.port());
  EXPECT_THAT(outcome.out, Not(HasSubstr("ledger_total")));
  EXPECT_THAT(outcome.err, HasSubstr("without the build id that was asked for"));
}

TEST_F(Debuginfod, SaysWhyNothingCame) {
  const LoopbackServer server({});
  EXPECT_THAT(report(server.port()).err, HasSubstr("no debuginfod server has it"));
  server.stop_listening();
  EXPECT_THAT(report(server.port()).err, HasSubstr("debuginfod failed: Connection refused"));
  const Outcome unset = ledger->report({"--debuginfod"}, {"-u", "DEBUGINFOD_URLS"});
  EXPECT_EQ(unset.status, 2);
  EXPECT_THAT(unset.err, HasSubstr("DEBUGINFOD_URLS is not set"));
}

}  // namespace
}  // namespace memprof::test
