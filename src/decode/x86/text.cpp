#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "architecture.h"
#include "decoded.h"

// Instructions as GNU objdump writes them, so that one can be searched for in its output. Zydis's
// own AT&T style keeps Intel's mnemonics, such as movsxd and jnz, and puts suffixes elsewhere.
namespace memprof::decode::x86 {
namespace {

using Spelling = std::pair<std::string_view, std::string_view>;

std::string_view respelled(std::span<const Spelling> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Spelling::first);
  return found != table.end() ? found->second : name;
}

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool is_shift(std::string_view name) {
  return is_one_of(name, {"shl", "shr", "sar", "rol", "ror", "rcl", "rcr"});
}

std::string size_suffix(unsigned bits) {
  return bits == 8 ? "b" : bits == 16 ? "w" : bits == 32 ? "l" : "q";
}

class AttWriter {
 public:
  AttWriter(const ZydisDecoded& decoded, std::uint64_t address)
      : decoded_(decoded),
        info_(decoded.info),
        address_(address),
        name_(ZydisMnemonicGetString(info_.mnemonic)) {
    const bool is_string = info_.meta.category == ZYDIS_CATEGORY_STRINGOP;
    for (const ZydisDecodedOperand& operand :
         decoded.operands().first(is_string ? 2 : info_.operand_count_visible)) {
      if (operand.encoding != ZYDIS_OPERAND_ENCODING_MASK) {
        operands_.push_back(operand);
      }
    }
  }

  std::string text() && {
    std::string head = prefixes() + mnemonic();
    std::vector<std::string> texts;
    texts.reserve(operands_.size());
    for (const ZydisDecodedOperand& operand : operands_) {
      texts.push_back(operand_text(operand));
    }
    if (texts.empty()) {
      return head;
    }
    texts.front() += mask();
    if (info_.mnemonic != ZYDIS_MNEMONIC_ENTER) {
      std::ranges::reverse(texts);
    }
    texts[texts.size() > 1 && texts.front().starts_with('$') ? 1 : 0].insert(0, rounding());
    return fmt::format("{} {}", head, fmt::join(texts, ","));
  }

 private:
  const ZydisDecodedOperand* memory() const {
    const auto found =
        std::ranges::find(operands_, ZYDIS_OPERAND_TYPE_MEMORY, &ZydisDecodedOperand::type);
    return found != operands_.end() ? &*found : nullptr;
  }

  std::string prefixes() const {
    std::string text;
    for (const auto& prefix : std::span(info_.raw.prefixes, info_.raw.prefix_count)) {
      if (prefix.type == ZYDIS_PREFIX_TYPE_IGNORED && prefix.value == 0x66) {
        text += "data16 ";
      } else if (prefix.value == 0xf3 && name_ == "ret") {
        text += "repz ";
      } else if (prefix.value == 0x2e && info_.meta.category != ZYDIS_CATEGORY_COND_BR) {
        text += "cs ";
      }
    }
    static constexpr std::array<std::pair<ZydisInstructionAttributes, const char*>, 6> kWords{
        {{ZYDIS_ATTRIB_HAS_LOCK, "lock "},
         {ZYDIS_ATTRIB_HAS_REP, "rep "},
         {ZYDIS_ATTRIB_HAS_REPE, "repz "},
         {ZYDIS_ATTRIB_HAS_REPNE, "repnz "},
         {ZYDIS_ATTRIB_HAS_BND, "bnd "},
         {ZYDIS_ATTRIB_HAS_NOTRACK, "notrack "}}};
    for (const auto& [attribute, word] : kWords) {
      text += decoded_.has(attribute) ? word : "";
    }
    return text;
  }

  // It also drops the operands that the mnemonic says.
  std::string mnemonic() {
    static constexpr auto kConditions = std::to_array<Spelling>(
        {{"z", "e"}, {"nz", "ne"}, {"nb", "ae"}, {"nbe", "a"}, {"nl", "ge"}, {"nle", "g"}});
    static constexpr auto kRenamed = std::to_array<Spelling>({{"cbw", "cbtw"},
                                                              {"cwde", "cwtl"},
                                                              {"cdqe", "cltq"},
                                                              {"cwd", "cwtd"},
                                                              {"cdq", "cltd"},
                                                              {"cqo", "cqto"},
                                                              {"pushfq", "pushf"},
                                                              {"popfq", "popf"}});
    for (const std::string_view stem : {"j", "set", "cmov"}) {
      if (name_.starts_with(stem)) {
        return std::string(stem).append(respelled(kConditions, name_.substr(stem.size())));
      }
    }
    if (info_.meta.category == ZYDIS_CATEGORY_STRINGOP) {
      const bool has_register = operands_[0].type != operands_[1].type;
      return std::string(name_.substr(0, 4)) + (has_register ? "" : size_suffix(operands_[0].size));
    }
    if (is_one_of(name_, {"movzx", "movsx", "movsxd"})) {
      return std::string(name_.substr(0, 4)) + size_suffix(operands_[1].size) +
             size_suffix(operands_[0].size);
    }
    if (name_ == "mov" && (info_.raw.imm[0].size == 64 || info_.raw.disp.size == 64)) {
      return "movabs";
    }
    if (name_ == "nop" && operands_.empty() && info_.operand_width == 16) {
      return "xchg %ax,%ax";
    }
    if (name_ == "xchg" && memory() == nullptr && info_.opcode != 0x86 && info_.opcode != 0x87 &&
        operands_[0].visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT) {
      std::swap(operands_[0], operands_[1]);
    }
    if ((name_ == "nop" && operands_.size() > 1) ||
        (is_shift(name_) && operands_[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
         info_.raw.imm[0].size == 0)) {
      operands_.pop_back();
    }
    if (name_.starts_with('f')) {
      return x87_mnemonic();
    }
    if (const std::string named = comparison(); !named.empty()) {
      operands_.pop_back();
      return named;
    }
    return std::string(respelled(kRenamed, name_)) + integer_suffix();
  }

  // Only where no register says how wide the memory is.
  std::string integer_suffix() const {
    if (memory() == nullptr) {
      return "";
    }
    const bool has_register =
        std::ranges::count(operands_, ZYDIS_OPERAND_TYPE_REGISTER, &ZydisDecodedOperand::type) != 0;
    const bool has_many_widths =
        is_one_of(name_, {"mov", "add",  "adc", "sub", "sbb", "and", "or",  "xor",
                          "cmp", "test", "inc", "dec", "neg", "not", "mul", "imul",
                          "div", "idiv", "bt",  "btc", "btr", "bts", "nop"});
    const bool is_needed = (has_many_widths && !has_register) || is_shift(name_) ||
                           name_ == "crc32" || name_.find("si2s") != std::string_view::npos;
    return is_needed ? size_suffix(memory()->size) : "";
  }

  std::string x87_mnemonic() {
    std::string name(name_);
    if (memory() != nullptr) {
      const unsigned bits = memory()->size;
      if (name_.starts_with("fi")) {
        return name + (bits == 16 ? "s" : bits == 32 ? "l" : "ll");
      }
      const bool is_number = name_.find("env") == std::string_view::npos && name_[1] != 'b';
      return name + (!is_number ? "" : bits == 32 ? "s" : bits == 64 ? "l" : bits == 80 ? "t" : "");
    }
    // AT&T's assembler had these the wrong way round, unless the result goes to %st.
    if ((name_.starts_with("fsub") || name_.starts_with("fdiv")) && info_.opcode != 0xd8) {
      return name_.size() > 4 && name_[4] == 'r' ? name.erase(4, 1) : name.insert(4, "r");
    }
    return name;
  }

  // With its predicate in its name. Empty for any other instruction.
  std::string comparison() const {
    static constexpr auto kReal = std::to_array<std::string_view>(
        {"eq",    "lt",     "le",     "unord",    "neq",    "nlt",    "nle",    "ord",
         "eq_uq", "nge",    "ngt",    "false",    "neq_oq", "ge",     "gt",     "true",
         "eq_os", "lt_oq",  "le_oq",  "unord_s",  "neq_us", "nlt_uq", "nle_uq", "ord_s",
         "eq_us", "nge_uq", "ngt_uq", "false_os", "neq_os", "ge_oq",  "gt_oq",  "true_us"});
    const std::size_t at = name_.find("cmp");
    if (at == std::string_view::npos || operands_.size() < 3 ||
        operands_.back().type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
        name_.find("str") != std::string_view::npos) {
      return "";
    }
    const std::uint64_t predicate = operands_.back().imm.value.u;
    const bool is_integer = name_.starts_with("vpcmp");
    const bool has_name = is_integer ? predicate < 7 && predicate != 3
                                     : predicate < (name_.starts_with('v') ? kReal.size() : 8);
    return has_name ? std::string(name_).insert(at + 3, kReal[predicate]) : "";
  }

  static std::string register_text(ZydisRegister any) {
    const std::string_view name = ZydisRegisterGetString(any);
    return ZydisRegisterGetClass(any) == ZYDIS_REGCLASS_X87 ? fmt::format("%st({})", name.back())
                                                            : fmt::format("%{}", name);
  }

  std::string operand_text(const ZydisDecodedOperand& operand) const {
    const char* const indirect = name_ == "call" || name_ == "jmp" ? "*" : "";
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      return indirect + memory_text(operand.mem);
    }
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
      const bool is_stack_top = operand.reg.value == ZYDIS_REGISTER_ST0 &&
                                operand.visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT;
      return is_stack_top ? "%st" : indirect + register_text(operand.reg.value);
    }
    if (operand.imm.is_relative != 0) {
      return fmt::format("{:#x}", address_ + info_.length + operand.imm.value.u);
    }
    const bool is_vector = info_.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY;
    const unsigned bits = is_vector ? operand.size : info_.operand_width;
    return fmt::format("${:#x}", operand.imm.is_signed != 0 && bits < 64
                                     ? operand.imm.value.u & ((std::uint64_t{1} << bits) - 1)
                                     : operand.imm.value.u);
  }

  std::string memory_text(const ZydisDecodedOperandMem& place) const {
    std::string text;
    if (place.segment == ZYDIS_REGISTER_FS || place.segment == ZYDIS_REGISTER_GS ||
        info_.meta.category == ZYDIS_CATEGORY_STRINGOP) {
      text = register_text(place.segment) + ':';
    }
    const bool has_index = place.index != ZYDIS_REGISTER_NONE;
    if (place.base == ZYDIS_REGISTER_NONE && !has_index) {
      return text + fmt::format("{:#x}", static_cast<std::uint64_t>(place.disp.value));
    }
    if (info_.raw.disp.size != 0) {
      text += fmt::format("{:#x}", place.disp.value);
    }
    text += '(' + (place.base != ZYDIS_REGISTER_NONE ? register_text(place.base) : "");
    if (has_index) {
      text += fmt::format(",{},{}", register_text(place.index), place.scale);
    }
    text += ')';
    if (info_.avx.broadcast.mode != ZYDIS_BROADCAST_MODE_INVALID &&
        info_.avx.broadcast.is_static == 0) {
      text += fmt::format("{{1to{}}}", broadcast_count());
    }
    return text;
  }

  unsigned broadcast_count() const {
    return 2U << (info_.avx.broadcast.mode - ZYDIS_BROADCAST_MODE_1_TO_2);
  }

  std::string mask() const {
    const auto& mask = info_.avx.mask;
    if (mask.reg == ZYDIS_REGISTER_NONE || mask.reg == ZYDIS_REGISTER_K0) {
      return "";
    }
    const bool zeroes = info_.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX && info_.raw.evex.z != 0;
    return fmt::format("{{{}}}{}", register_text(mask.reg), zeroes ? "{z}" : "");
  }

  std::string rounding() const {
    constexpr auto kModes = std::to_array({"", "rn-", "rd-", "ru-", "rz-"});
    return info_.avx.has_sae != 0 || info_.avx.rounding.mode != ZYDIS_ROUNDING_MODE_INVALID
               ? fmt::format("{{{}sae}},", kModes.at(info_.avx.rounding.mode))
               : "";
  }

  const ZydisDecoded& decoded_;
  const ZydisDecodedInstruction& info_;
  std::uint64_t address_;
  std::string_view name_;                      // Intel's
  std::vector<ZydisDecodedOperand> operands_;  // in Intel's order
};

}  // namespace

std::optional<std::string> text(Bytes code, std::uint64_t address) {
  const auto decoded = decode_with_operands(code);
  return decoded ? std::optional(AttWriter(*decoded, address).text()) : std::nullopt;
}

}  // namespace memprof::decode::x86
