#pragma once

#include <optional>
#include <string>

#include <fmt/format.h>

#include "exports/browser.h"
#include "exports/export_fixture.h"
#include "support/skip.h"

namespace memprof::test {

// A scenario's page in Chromium. Starting it takes seconds, so tests are few and have many steps.
class InBrowser : public Exporting {
 protected:
  void SetUp() override {
    SKIP_IF(!Browser::find(), kNoTool) << "chromium is not installed";
    browser.emplace();
  }

  // The page must load with no error, and ask for nothing but itself.
  void open(const std::string& options = "") {
    const std::string path = folder.write("report.html", output("--format html " + options));
    browser->open(path);
    js(R"(window.block = title => [...document.querySelectorAll('.block')]
            .find(one => one.offsetHeight > 0 && one.querySelector('h3').textContent.startsWith(title)))");
    EXPECT_THAT(browser->errors(), testing::IsEmpty());
    EXPECT_THAT(browser->requests(), testing::Each(testing::AnyOf("file://" + path, "data:,")));
  }

  std::string js(const std::string& expression) { return browser->evaluate(expression); }

  void focus(const std::string& title, const std::string& selector) {
    js(fmt::format("block('{}').querySelector('{}').focus()", title, selector));
  }

  // The first cell of each row in view.
  std::string names_in(const std::string& title) {
    return js(fmt::format(R"([...block('{}').querySelectorAll('tbody, tfoot')]
        .filter(row => row.offsetHeight > 0).map(row => row.rows[0].cells[0].textContent).join(' '))",
                          title));
  }

  std::string readout(const std::string& title) {
    return js(fmt::format("block('{}').querySelector('.readout').textContent", title));
  }

  std::string pixels(const std::string& title) {
    return js(fmt::format("block('{}').querySelector('canvas').toDataURL()", title));
  }

  std::optional<Browser> browser;
};

}  // namespace memprof::test
