#include "agents/raw_system_calls.h"

#include <elf.h>
#include <fcntl.h>

#include <random>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "memprof/base/descriptor.h"
#include "support/run_program.h"
#include "support/skip.h"
#include "support/temp_dir.h"

namespace memprof::capture {
namespace {

bool is_hazardous_file(const std::string& contents) {
  const test::TempDir folder;
  const Descriptor file(::open(folder.write("file", contents).c_str(), O_RDONLY | O_CLOEXEC));
  return makes_hazardous_system_calls(file.get());
}

// One executable segment, with no sections and no unwind entries.
std::string bare_elf(std::uint16_t machine, Bytes code, std::uint32_t flags = PF_R | PF_X) {
  constexpr std::size_t kHeaders = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr);
  ByteBuffer file;
  file.put(Elf64_Ehdr{.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                      .e_type = ET_DYN,
                      .e_machine = machine,
                      .e_version = EV_CURRENT,
                      .e_phoff = sizeof(Elf64_Ehdr),
                      .e_phentsize = sizeof(Elf64_Phdr),
                      .e_phnum = 1});
  file.put(Elf64_Phdr{PT_LOAD, flags, kHeaders, 0x1000, 0, code.size(), code.size(), 1});
  file.append(code);
  return {reinterpret_cast<const char*>(file.bytes().data()), file.size()};
}

std::string bare_elf(std::uint16_t machine, const std::string& code) {
  return bare_elf(machine, std::as_bytes(std::span(code)));
}

constexpr const char* kWrapperCode = "\x89\xf8\x0f\x05\xc3";  // mov %edi, %eax; syscall; ret

TEST(RawSystemCalls, JudgesOnlyElfOfAKnownMachine) {
  EXPECT_TRUE(is_hazardous_file(bare_elf(EM_X86_64, kWrapperCode)));
  EXPECT_FALSE(is_hazardous_file(bare_elf(EM_PPC64, kWrapperCode)));
  EXPECT_FALSE(is_hazardous_file(std::string(100, '#') + kWrapperCode));
  EXPECT_FALSE(is_hazardous_file(""));
  EXPECT_FALSE(makes_hazardous_system_calls(-1));
}

TEST(RawSystemCalls, TakesCodeThatCanBeWrittenForAHazard) {
  const std::array code{std::byte{0xc3}};
  EXPECT_FALSE(is_hazardous_file(bare_elf(EM_X86_64, code)));
  EXPECT_TRUE(is_hazardous_file(bare_elf(EM_X86_64, code, PF_R | PF_W | PF_X)));
}

TEST(RawSystemCalls, FindsAnInstructionThatStraddlesTwoReads) {
  for (std::size_t padding = 65530; padding < 65538; ++padding) {
    EXPECT_TRUE(is_hazardous_file(bare_elf(EM_X86_64, std::string(padding, '\x90') + kWrapperCode)))
        << padding;
  }
}

TEST(RawSystemCalls, FindsCodeAfterZeros) {
  for (std::size_t zeros = 1; zeros < 5; ++zeros) {
    EXPECT_TRUE(is_hazardous_file(bare_elf(EM_X86_64, std::string(zeros, '\0') + kWrapperCode)))
        << zeros;
  }
}

TEST(RawSystemCalls, GivesUpOnAFileThatIsFullOfThem) {
  const auto calls = [](int count) {
    std::string code;
    for (int call = 0; call < count; ++call) {
      code += "\x31\xc0\x0f\x05";  // xor %eax, %eax; syscall
    }
    return bare_elf(EM_X86_64, code);
  };
  EXPECT_FALSE(is_hazardous_file(calls(100)));
  EXPECT_TRUE(is_hazardous_file(calls(100'000)));
}

TEST(RawSystemCalls, FollowsX8OnArm64) {
  const auto after = [](std::uint32_t instruction) {
    const std::vector<std::uint32_t> code{instruction, 0xd4000001, 0xd65f03c0};  // svc #0; ret
    return is_hazardous_file(bare_elf(EM_AARCH64, std::as_bytes(std::span(code))));
  };
  const auto move_to_x8 = [](std::uint32_t number) { return 0xd2800008 | number << 5; };
  EXPECT_TRUE(after(move_to_x8(167)));
  EXPECT_TRUE(after(move_to_x8(277)));
  EXPECT_TRUE(after(0xaa0003e8));  // mov x8, x0
  EXPECT_FALSE(after(move_to_x8(98)));
  EXPECT_FALSE(after(move_to_x8(134)));  // rt_sigaction
}

class CompiledSystemCalls : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_TOOL("cc");
    SKIP_IF(!test::run_program({"cc", "-dumpmachine"}).out.starts_with("x86_64"), kArchitecture);
  }

  std::string compile(const std::string& name, const std::string& source,
                      const std::vector<std::string>& flags = {}) const {
    std::vector<std::string> command{"cc", "-shared", "-fPIC",         "-nostdlib",
                                     "-s", "-o",      folder_ / "out", folder_.write(name, source)};
    command.insert(command.end(), flags.begin(), flags.end());
    const test::Outcome outcome = test::run_program(command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return test::read_file(folder_ / "out");
  }

  // The same function with an unwind entry and without.
  void expect(bool is_hazard, const std::string& body) const {
    EXPECT_EQ(
        is_hazardous_file(compile("f.s", ".cfi_startproc\n" + body + "\nret\n.cfi_endproc\n")),
        is_hazard)
        << body;
    EXPECT_EQ(is_hazardous_file(compile("f.s", body + "\nret\n")), is_hazard) << "bare: " << body;
  }

 private:
  test::TempDir folder_;
};

constexpr const char* kWrapperSource = R"(
  long call(long number, long argument) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(argument) : "rcx", "r11", "memory");
    return number;
  })";

TEST_F(CompiledSystemCalls, TellsConstantsApart) {
  for (const int number : {13, 131, 157, 317, 323}) {
    expect(true, fmt::format("mov ${}, %eax; syscall", number));
  }
  for (const int number : {0, 16, 14, 202, 426}) {
    expect(false, fmt::format("mov ${}, %eax; syscall", number));
  }
}

TEST_F(CompiledSystemCalls, FollowsANumberAlongEveryPath) {
  for (const char* body : {
           "mov ${}, %r9d; 1: mov %r9d, %eax; syscall; test %eax, %eax; jnz 1b",
           "mov ${}, %ebx; call *%rdi; mov %rbx, %rax; syscall",
           "mov ${}, %eax; test %edi, %edi; jz 1f; mov $1, %eax; 1: syscall",
           "mov $1, %ebx; 1: mov %ebx, %eax; syscall; mov ${}, %ebx; jmp 1b",
           "mov $1, %eax; mov ${}, %edx; cmovz %edx, %eax; syscall",
           "mov $7, %edx; lea {}-7(%rdx), %eax; syscall",
           "mov ${}, %edx; jmp 1f; nop; nop; 1: mov %edx, %eax; syscall",
           "mov ${}, %edx; jmp *%rdi; ret; nop; mov %edx, %eax; syscall",
       }) {
    expect(false, fmt::format(fmt::runtime(body), 202));
    expect(true, fmt::format(fmt::runtime(body), 317));
  }
}

TEST_F(CompiledSystemCalls, TakesAnUnknownNumberForAHazard) {
  expect(true, "mov %rdi, %rax; syscall");
  expect(true, "mov $1, %eax; mov (%rdi), %eax; syscall");
  expect(true, "mov $1, %eax; cmovz (%rdi), %rax; syscall");
  expect(true, "mov $1, %ebx; 1: mov %ebx, %eax; syscall; inc %ebx; jmp 1b");
  expect(true, "1: mov %edi, %eax; syscall; mov $1, %edi; jmp 1b");
  EXPECT_TRUE(is_hazardous_file(
      compile("f.s", ".cfi_startproc; mov $1, %eax; call *%rdi; syscall; .cfi_endproc\n")));
}

TEST_F(CompiledSystemCalls, FindsAGeneralWrapperHoweverItIsCompiled) {
  for (const char* level : {"-O0", "-O1", "-O2", "-Os"}) {
    for (const char* tables : {"-fasynchronous-unwind-tables", "-fno-asynchronous-unwind-tables"}) {
      EXPECT_TRUE(is_hazardous_file(compile("f.c", kWrapperSource, {level, tables})))
          << level << ' ' << tables;
    }
  }
}

TEST_F(CompiledSystemCalls, IgnoresBytesThatAreNoInstruction) {
  expect(false, "mov %edi, %eax; mov $0x050f, %edx");
  // Read from the middle, this constant is a whole wrapper. Only an unwind entry tells it from one.
  EXPECT_FALSE(is_hazardous_file(
      compile("f.s", ".cfi_startproc; movabs $0x050ff889, %rdx; .cfi_endproc\n")));
  expect(false, "ret; .byte 6, 7, 1, 2, 3, 4, 0x0f, 5, 8, 9");
  EXPECT_FALSE(is_hazardous_file(compile("f.s", "ret; .section .rodata; mov %edi, %eax; syscall\n",
                                         {"-Wl,-z,noseparate-code"})));
}

TEST_F(CompiledSystemCalls, SurvivesDamage) {
  const std::string whole = compile("f.c", kWrapperSource, {"-O2", "-Wl,-z,noseparate-code"});
  const std::size_t instruction = whole.find("\x0f\x05");
  for (std::size_t size = 0; size < instruction + 2; size += 7) {
    EXPECT_FALSE(is_hazardous_file(whole.substr(0, size))) << size;
  }
  EXPECT_TRUE(is_hazardous_file(whole.substr(0, instruction + 2)));

  std::mt19937 random(1);
  int still_found = 0;
  for (int round = 0; round < 500; ++round) {
    std::string damaged = whole;
    for (int change = 0; change < 20; ++change) {
      damaged[random() % damaged.size()] = static_cast<char>(random());
    }
    still_found += is_hazardous_file(damaged) ? 1 : 0;
  }
  EXPECT_GT(still_found, 250);
}

}  // namespace
}  // namespace memprof::capture
