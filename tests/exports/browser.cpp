#include "exports/browser.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <stdexcept>

#include <nlohmann/json.hpp>

namespace memprof::test {
namespace {

using nlohmann::json;

constexpr int kPatienceMs = 100'000;

// Open for both reading and writing, it waits for no peer.
Descriptor make_fifo(const std::string& path) {
  ::mkfifo(path.c_str(), 0600);
  return Descriptor(::open(path.c_str(), O_RDWR | O_CLOEXEC));
}

}  // namespace

std::optional<std::string> Browser::find() {
  for (const char* name : {"chromium", "chromium-browser", "google-chrome"}) {
    if (is_installed(name)) {
      return name;
    }
  }
  return std::nullopt;
}

Browser::Browser() : commands_(make_fifo(folder_ / "in")), replies_(make_fifo(folder_ / "out")) {
  std::vector<std::string> arguments{"sh",
                                     "-c",
                                     R"(HOME=$PWD TMPDIR=$PWD exec "$0" "$@" 3<in 4>out)",
                                     find().value(),
                                     "--headless",
                                     "--remote-debugging-pipe",
                                     "--user-data-dir=" + (folder_ / "profile"),
                                     "--disable-gpu",
                                     "--disable-quic",
                                     "--no-first-run",
                                     "--disable-background-networking",
                                     "--disable-component-update",
                                     "--disable-sync"};
  if (::geteuid() == 0) {
    arguments.emplace_back("--no-sandbox");
  }
  chromium_.emplace(arguments, folder_.path());
  const json target = call("Target.createTarget", {{"url", "about:blank"}}).at("targetId");
  session_ =
      call("Target.attachToTarget", {{"targetId", target}, {"flatten", true}}).at("sessionId");
  for (const std::string domain : {"Page", "Runtime", "Log", "Network"}) {
    call(domain + ".enable", json::object());
  }
  call("Emulation.setFocusEmulationEnabled", {{"enabled", true}});
}

json Browser::receive() {
  while (received_.find('\0') == std::string::npos) {
    pollfd waiting{replies_.get(), POLLIN, 0};
    std::array<char, 1 << 16> piece{};
    const ssize_t size =
        ::poll(&waiting, 1, kPatienceMs) == 1 ? ::read(waiting.fd, piece.data(), piece.size()) : -1;
    if (size <= 0) {
      throw std::runtime_error("Chromium does not answer");
    }
    received_.append(piece.data(), static_cast<std::size_t>(size));
  }
  const std::size_t end = received_.find('\0');
  json message = json::parse(received_.substr(0, end));
  received_.erase(0, end + 1);

  const std::string event = message.value("method", "");
  loaded_ |= event == "Page.loadEventFired";
  if (event == "Network.requestWillBeSent") {
    requests_.push_back(message["params"]["request"]["url"]);
  } else if (event == "Runtime.exceptionThrown" ||
             (event == "Log.entryAdded" && message["params"]["entry"]["level"] == "error")) {
    errors_.push_back(message["params"].dump());
  }
  return message;
}

json Browser::call(const std::string& method, const json& parameters) {
  json command{{"id", ++last_id_}, {"method", method}, {"params", parameters}};
  if (!session_.empty()) {
    command["sessionId"] = session_;
  }
  const std::string text = command.dump() + '\0';
  if (::write(commands_.get(), text.data(), text.size()) != std::ssize(text)) {
    throw std::runtime_error("cannot write to Chromium");
  }
  json reply = receive();
  while (reply.value("id", 0) != last_id_) {
    reply = receive();
  }
  if (!reply.contains("result") || reply["result"].contains("exceptionDetails")) {
    throw std::runtime_error(method + " failed: " + reply.dump());
  }
  return reply["result"];
}

void Browser::open(const std::string& path) {
  evaluate("0");  // takes in the events of the page before
  loaded_ = false;
  errors_.clear();
  requests_.clear();
  call("Page.navigate", {{"url", "file://" + path}});
  while (!loaded_) {
    receive();
  }
}

void Browser::set_window(int width, const std::string& colour_scheme) {
  call("Emulation.setDeviceMetricsOverride",
       {{"width", width}, {"height", 800}, {"deviceScaleFactor", 1}, {"mobile", false}});
  const json feature{{"name", "prefers-color-scheme"}, {"value", colour_scheme}};
  call("Emulation.setEmulatedMedia", {{"features", json::array({feature})}});
  evaluate("new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(drawn)))");
}

std::string Browser::evaluate(const std::string& expression) {
  const json value = call("Runtime.evaluate", {{"expression", expression},
                                               {"returnByValue", true},
                                               {"awaitPromise", true}})["result"]["value"];
  return value.is_string() ? value.get<std::string>() : value.dump();
}

void Browser::press(const std::string& key) {
  const int code = key == "Tab" ? 9 : key == "Enter" ? 13 : 0;
  call("Input.dispatchKeyEvent", {{"type", "keyDown"},
                                  {"key", key},
                                  {"windowsVirtualKeyCode", code},
                                  {"text", key == "Enter" ? "\r" : ""}});
  call("Input.dispatchKeyEvent",
       {{"type", "keyUp"}, {"key", key}, {"windowsVirtualKeyCode", code}});
}

void Browser::type(const std::string& text) { call("Input.insertText", {{"text", text}}); }

}  // namespace memprof::test
