#include "debuginfod.h"

#include <dlfcn.h>

#include <cerrno>
#include <cstdlib>
#include <memory>
#include <mutex>

#include "memprof/base/error.h"
#include "memprof/symbols/build_id.h"
#include "memprof/symbols/locate.h"

namespace memprof::symbols {
namespace {

// libdebuginfod brings curl and some thirty other libraries. It is loaded on request, so that no
// other command waits for them or needs them installed.
class DebuginfodClient {
 public:
  static DebuginfodClient& instance() {
    static DebuginfodClient client;
    return client;
  }

  const std::string& load_error() const { return load_error_; }

  // An errno, or zero once `path` is set.
  int find(ServedFile kind, const std::string& build_id, std::string& path) {
    const std::scoped_lock lock(mutex_);
    if (session_ == nullptr) {
      return ENOSYS;
    }
    // A server that does not answer would take as long again for each library.
    if (has_timed_out_) {
      return ETIME;
    }
    char* found = nullptr;
    const Find function = kind == ServedFile::kDebugInfo ? find_debug_info_ : find_executable_;
    // A length of zero means that the id is text.
    const int result =
        function(session_, reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, &found);
    if (result < 0) {
      has_timed_out_ = result == -ETIME;
      return -result;
    }
    const Descriptor file(result);
    path = std::unique_ptr<char, decltype(&std::free)>(found, &std::free).get();
    return 0;
  }

 private:
  using Begin = void* (*)();
  using Find = int (*)(void* session, const unsigned char* id, int id_length, char** path);

  DebuginfodClient() {
    void* const library = ::dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (library == nullptr) {
      load_error_ = ::dlerror();
      return;
    }
    const auto begin = reinterpret_cast<Begin>(::dlsym(library, "debuginfod_begin"));
    find_debug_info_ = reinterpret_cast<Find>(::dlsym(library, "debuginfod_find_debuginfo"));
    find_executable_ = reinterpret_cast<Find>(::dlsym(library, "debuginfod_find_executable"));
    if (begin != nullptr && find_debug_info_ != nullptr && find_executable_ != nullptr) {
      session_ = begin();
    }
    if (session_ == nullptr) {
      load_error_ = "it does not start";
    }
  }

  std::string load_error_;
  std::mutex mutex_;
  void* session_ = nullptr;  // keeps its connections until the process ends
  Find find_debug_info_ = nullptr;
  Find find_executable_ = nullptr;
  bool has_timed_out_ = false;
};

}  // namespace

void require_debuginfod() {
  const char* const urls = std::getenv("DEBUGINFOD_URLS");
  if (urls == nullptr || *urls == '\0') {
    throw UsageError("--debuginfod has no server to ask, since DEBUGINFOD_URLS is not set",
                     "set it to the URL of your distribution's server, or of your own");
  }
  if (const std::string& error = DebuginfodClient::instance().load_error(); !error.empty()) {
    throw Error("--debuginfod needs libdebuginfod: " + error,
                "install libdebuginfod1, or elfutils-debuginfod-client on Fedora");
  }
}

FoundFile fetch_from_debuginfod(ServedFile kind, const std::string& build_id) {
  std::string path;
  const int error = DebuginfodClient::instance().find(kind, build_id, path);
  if (error == ENOENT) {
    return {.fault = DebugFault{"", "no debuginfod server has it",
                                "add one that does to DEBUGINFOD_URLS, or install debug symbols"}};
  }
  if (error != 0) {
    return {.fault = DebugFault{"", "debuginfod failed: " + errno_text(error),
                                "check DEBUGINFOD_URLS; DEBUGINFOD_VERBOSE=1 shows the requests"}};
  }
  std::optional<ElfFile> file = ElfFile::open(path);
  if (!file || !same_build_id(build_id, file->build_id())) {
    return {.fault =
                DebugFault{path, "debuginfod sent a file without the build id that was asked for",
                           "delete it, and try another server"}};
  }
  return {std::move(file)};
}

}  // namespace memprof::symbols
