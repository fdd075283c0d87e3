// Steps the interpreter over given bytes, which the processor never runs and so need not have.

#include <algorithm>
#include <string>

#include <gmock/gmock.h>

#include "harness.h"
#include "memprof/base/text.h"
#include "runahead/interpreter/interpreter.h"

namespace memprof::runahead {
namespace {

class Untaught : public testing::Test {
 protected:
  // Every register points at zeros. False if the burst ends before the code does.
  bool steps_over(std::string_view hex) {
    std::size_t length = 0;
    for (const std::string_view byte : split(hex, ' ')) {
      code_.data()[length++] = static_cast<std::uint8_t>(std::stoi(std::string(byte), nullptr, 16));
    }
    floats_.cwd = 0x37f;
    floats_.mxcsr = 0x1f80;
    context_.uc_mcontext.fpregs = &floats_;
    for (unsigned number = 0; number < 16; ++number) {
      register_in(context_, number) = reinterpret_cast<greg_t>(data_.data() + kPageBytes / 2);
    }
    context_.uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(code_.address());
    context_.uc_mcontext.gregs[REG_CSGSFS] = 0x33;
    interpreter().start(environment_, context_, {[](auto...) {}, nullptr});
    bool goes_on = true;
    while (goes_on && interpreter().ip - code_.address() < length) {
      goes_on = interpreter().step();
    }
    interpreter().finish();
    return goes_on;
  }

  void expect_ends(std::initializer_list<const char*> instructions) {
    for (const char* hex : instructions) {
      EXPECT_FALSE(steps_over(hex)) << hex;
      EXPECT_EQ(interpreter().end(), BurstEnding::kUnsupported) << hex;
    }
  }

  Interpreter& interpreter() const { return *interpreter_.data<Interpreter>(); }

 private:
  Environment environment_ = plain_environment();
  Mapping interpreter_{sizeof(Interpreter)};
  Mapping code_{kPageBytes};
  Mapping data_{kPageBytes};
  ucontext_t context_{};
  _libc_fpstate floats_{};
};

TEST_F(Untaught, ASetThatNoTestHasVouchedForEndsTheBurst) {
  expect_ends({
      "62 f2 77 48 68 d2",  // vp2intersectd k2, zmm1, zmm2: writes k3 too
      "62 f2 f7 08 68 d2",  // vp2intersectq k2, xmm1, xmm2
      "62 f2 5f 48 9a 08",  // v4fmaddps zmm1, zmm4 to zmm7, [rax]
      "f3 0f 38 fa c3",     // encodekey128 eax, ebx: writes xmm0 to xmm6
      "f3 0f 38 d8 00",     // aesencwide128kl [rax]
      "c4 e2 7b 49 c0",     // tilezero tmm0
      "8f e8 70 a2 c2 30",  // vpcmov xmm0, xmm1, xmm2, xmm3
  });
}

TEST_F(Untaught, AnEncodingNewerThanTheDecoderEndsTheBurst) {
  expect_ends({
      "d5 18 01 c0",           // add r16, rax
      "62 f4 f4 18 01 d8",     // add rcx, rax, rbx
      "62 f9 7c 48 10 00",     // vmovups zmm0, [r16]
      "62 f1 78 48 10 04 00",  // vmovups zmm0, [rax + r16]
  });
}

TEST_F(Untaught, AReservedNopEndsTheBurst) {
  expect_ends({"0f 0d c0", "0f 18 c0", "0f 18 20", "0f 19 c0", "0f 1a c0", "0f 1b c0", "0f 1c c0",
               "0f 1d 00", "0f 1e fa", "f3 0f 1e c0", "f3 0f 1e f8", "0f 1f c8", "f3 0f 1f 00"});
}

TEST_F(Untaught, APrefixWithNoMeaningYetEndsTheBurst) {
  expect_ends({"f3 01 d8", "f2 0f af c3", "f2 0f bc c3", "f3 0f b6 c3", "f3 0f c8", "f2 90",
               "66 0f 94 c0", "66 0f c3 00", "f0 01 d8", "f3 0f a2", "66 0f 31", "f2 0f 01 f9"});
}

TEST_F(Untaught, ThePrefixesAndPaddingThatCompilersUseAreFollowed) {
  for (const char* hex : {
           "f3 0f 1e fa",                       // endbr64
           "66 66 2e 0f 1f 84 00 00 00 00 00",  // nop
           "66 90",                             // nop
           "f3 90",                             // pause
           "f3 c3",                             // rep ret
           "f2 ff e0",                          // bnd jmp rax
           "3e ff e0",                          // notrack jmp rax
           "66 66 48 e8 00 00 00 00",           // the call of __tls_get_addr
           "f2 f0 0f b1 18",                    // xacquire lock cmpxchg [rax], ebx
           "f3 c7 00 00 00 00 00",              // xrelease mov [rax], 0
           "f0 48 0f c7 08",                    // lock cmpxchg16b [rax]
           "66 f3 0f b8 c3",                    // popcnt ax, bx
           "66 0f 38 f0 00",                    // movbe ax, [rax]
           "66 f2 0f 38 f1 c3",                 // crc32 eax, bx
           "66 48 0f 6e c0",                    // movq xmm0, rax
           "0f 0d 08",                          // prefetchw [rax]
           "0f ae f0",                          // mfence
           "c5 f8 77",                          // vzeroupper
           "c5 fb 93 c1",                       // kmovd eax, k1
           "62 e1 fe 48 6f 00",                 // vmovdqu64 zmm16, [rax]
           "62 f3 7d 20 3f 00 00",              // vpcmpeqb k0, ymm16, [rax]
       }) {
    EXPECT_TRUE(steps_over(hex)) << hex;
    EXPECT_FALSE(interpreter().tainted) << hex;
  }
}

TEST_F(Untaught, AVouchedInstructionLeavesOnlyItsResultsUnknown) {
  for (const char* hex : {"0f 38 cc ca", "62 f2 6d 48 50 cb"}) {  // sha256msg1 and vpdpbusd
    ASSERT_TRUE(steps_over(hex)) << hex;
    EXPECT_FALSE(interpreter().vectors.is_known(1, kLaneBytes)) << hex;
    EXPECT_TRUE(interpreter().vectors.is_known(2, kLaneBytes)) << hex;
  }
}

TEST_F(Untaught, TheShadowStackPointerIsUnknown) {
  ASSERT_TRUE(steps_over("f3 48 0f 1e c9"));  // rdsspq rcx
  EXPECT_NE(interpreter().unknown_bytes[kRcx], 0);
  EXPECT_EQ(interpreter().unknown_bytes[kRax], 0);
}

TEST_F(Untaught, TheExceptionsThatItMayRaiseAreUnknown) {
  const std::string read_control = "0f ae 18 8b 08";       // stmxcsr [rax]; mov ecx, [rax]
  ASSERT_TRUE(steps_over("f2 0f 58 c1 " + read_control));  // addsd
  EXPECT_EQ(interpreter().unknown_bytes[kRcx], 0);
  ASSERT_TRUE(steps_over("0f 2d c1 " + read_control));  // cvtps2pi
  EXPECT_NE(interpreter().unknown_bytes[kRcx], 0);
}

}  // namespace
}  // namespace memprof::runahead
