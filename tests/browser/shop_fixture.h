#pragma once

#include <memory>
#include <string>
#include <vector>

#include "report/mapped_program.h"
#include "report/wait_fixture.h"
#include "support/host_checks.h"
#include "types/fixture.h"

namespace memprof::test {

// A small program, compiled for each test and never run, with ticks on the loads of its fields.
// Each field is read on one line, so the truth about a line needs no debug info.
class Shop : public Waiting {
 protected:
  static constexpr std::uint64_t kLoadedAt = 0x550000000000;
  static constexpr const char* kStockLine = "long sum = item->stock;";

  void SetUp() override {
    SKIP_IF(!emulator().empty(), kEmulated);
    SKIP_IF(!kHasDecoder, kArchitecture);
    SKIP_WITHOUT_TOOL("cc");
    std::string cold;
    for (int line = 0; line < 15; ++line) {
      cold += "\t// cold " + std::to_string(line) + "\n";
    }
    write_getter("src/a/util.h", "price");
    write_getter("src/b/util.h", "sold");
    write_getter("usr/include/fast.h", "tax");
    source = std::string(
                 "struct item { volatile long price, stock, sold, tax, rare; };\n"
                 "struct item shelf[64], cellar[64];\n"
                 "#include \"a/util.h\"\n#include \"b/util.h\"\n#include <fast.h>\n"
                 "__attribute__((noinline)) long total(const struct item* item) {\n\t") +
             kStockLine + " // 在庫 \x1b[31mred\x07\n" + cold + "\tsum += item->rare;\n" + cold +
             "\tsum *= price_of(item);\n\tsum ^= sold_of(item);\n\treturn sum - tax_of(item);\n}\n"
             "__attribute__((noinline)) long audit(const struct item* item) {\n"
             "\treturn item->stock;\n}\n"
             "int main(void) { return (int)(total(shelf) + audit(cellar)); }\n";
    folder.write("src/shop.c", source);
  }

  void build(std::vector<std::string> command = {"cc"}, Source backend = Source::kProbe) {
    command.insert(command.end(), {"-O1", "-g", "-Wl,--build-id", "-I", folder / "usr/include",
                                   folder / "src/shop.c", "-o", folder / "shop"});
    const Outcome built = run_program(command);
    ASSERT_EQ(built.status, 0) << built.err;
    program = TypedProgram::open(folder / "shop");
    start(backend);
    const symbols::ElfFile& image = *program->binary().image();
    const std::uint64_t bss = map_program(builder, image, kPid, 0, kLoadedAt, image.build_id());
    builder.mmap(0, {.pid = kPid, .start = bss, .length = 1 << 16, .path = "//anon"});
    load("total", "stock", "shelf", 400);
    load("total", "stock", "cellar", 150);
    load("total", "price", "shelf", 200);
    load("total", "sold", "shelf", 100);
    load("total", "tax", "shelf", 60);
    load("total", "rare", "shelf", 2);
    load("audit", "stock", "cellar", 88);
  }

  void load(const std::string& function, const std::string& field, const std::string& array,
            int ticks) {
    const std::vector<std::string> fields{"price", "stock", "sold", "tax", "rare"};
    const auto offset =
        static_cast<std::uint64_t>(std::ranges::find(fields, field) - fields.begin());
    for (const auto& [address, effect] : program->instructions(program->address_of(function))) {
      if (effect.address && program->field_at(address) == "item::" + field) {
        miss(kLoadedAt + address, ticks, kLoadedAt + program->address_of(array) + 8 * offset);
        return;
      }
    }
    ADD_FAILURE() << function << " does not read " << field;
  }

  std::string source;
  std::unique_ptr<TypedProgram> program;

 private:
  void write_getter(const std::string& path, const std::string& field) const {
    folder.write(path, fmt::format("static inline long {0}_of(const struct item* item) {{\n"
                                   "\treturn item->{0};\n}}\n",
                                   field));
  }
};

}  // namespace memprof::test
