#include <algorithm>
#include <array>

#include "inference.h"

namespace memprof::types {
namespace {

constexpr unsigned kAttributeAllocType = 0x3e0e;  // DW_AT_LLVM_alloc_type

// Those that ask operator new for just what they were asked for. A pool's would ask for a chunk.
bool is_plain_allocator(DebugInfo& debug_info, const Die& function) {
  constexpr auto kClasses = std::to_array<std::string_view>(
      {"std::__new_allocator<", "__gnu_cxx::new_allocator<", "std::allocator<",
       "std::allocator_traits<std::allocator<", "std::__1::allocator<"});
  if (function.name() != "allocate") {
    return false;
  }
  const std::string prefix = debug_info.prefix_of(function);
  return std::ranges::any_of(kClasses, [&](auto name) { return prefix.starts_with(name); });
}

bool grows_string(std::string_view symbol) {
  return symbol.starts_with("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE");
}

bool takes_one_register(const Type* parameter) {
  return parameter != nullptr &&
         (parameter->kind == TypeKind::kPointer || parameter->kind == TypeKind::kByte ||
          (parameter->kind == TypeKind::kScalar && parameter->size <= sizeof(std::uint64_t) &&
           parameter->name != "float" && parameter->name != "double"));
}

std::optional<Die> declaration_of_callee(DebugProgram& program, const Function& function,
                                         Position call) {
  const Function::Callee& callee = function.callee_at(call);
  if (const auto declaration = function.entries().callee(callee.return_address)) {
    return declaration;
  }
  return callee.address ? program.function_entry_at(*callee.address) : std::nullopt;
}

// Of the parameter that is passed in the register of that number.
const Type* parameter_type(DebugProgram& program, const Function& function, Position call,
                           std::size_t number) {
  // A clone such as f.isra.0 has other arguments than were declared.
  const bool is_clone = function.callee_at(call).symbol.find('.') != std::string_view::npos;
  const auto callee = is_clone ? std::nullopt : declaration_of_callee(program, function, call);
  // Where a struct is returned, the first argument may be the place for it.
  const Type* const result = callee ? program.type_of(*callee) : nullptr;
  if (!callee || (result != nullptr && (result->is_record() || result->size == 0))) {
    return nullptr;
  }
  std::vector<const Type*> parameters;
  callee->for_each_child([&](const Die& child) {
    if (parameters.size() <= number && child.tag() == DW_TAG_formal_parameter) {
      parameters.push_back(program.type_of(child));
    }
  });
  return parameters.size() > number && std::ranges::all_of(parameters, takes_one_register)
             ? parameters.back()
             : nullptr;
}

}  // namespace

const Type* allocated_type(DebugProgram& program, const Function& function, Position call) {
  const auto& sites = function.entries().call_sites;
  if (const auto site = sites.find(function.callee_at(call).return_address); site != sites.end()) {
    if (const Type* const type = program.read_type(site->second.reference(kAttributeAllocType))) {
      return type;
    }
  }
  const std::uint64_t address = function.flow().address_of(call);
  if (grows_string(program.symbol_at(address))) {
    return &plain_byte();
  }
  for (const FunctionEntries::InlinedCall& inlined : function.entries().allocate_calls) {
    const bool is_inside = std::ranges::any_of(
        inlined.code, [&](AddressRange range) { return range.contains(address); });
    if (is_inside && is_plain_allocator(program.debug_info(), inlined.die)) {
      return program.returned_pointee(inlined.die);
    }
  }
  return function.die() && is_plain_allocator(program.debug_info(), *function.die())
             ? program.returned_pointee(*function.die())
             : nullptr;
}

const Type* result_pointee(DebugProgram& program, const Function& function, Position call) {
  if (function.callee_at(call).is_single_new()) {
    return allocated_type(program, function, call);
  }
  const auto callee = declaration_of_callee(program, function, call);
  return callee ? program.returned_pointee(*callee) : nullptr;
}

const Type* argument_pointee(DebugProgram& program, const Function& function, Position call,
                             std::size_t number) {
  return program.pointee_at({parameter_type(program, function, call, number)});
}

bool takes_size_at(DebugProgram& program, const Function& function, Position call,
                   std::size_t number) {
  const Function::Callee& callee = function.callee_at(call);
  if (callee.symbol == "malloc" || callee.symbol.starts_with("_Zn")) {
    return number == 0;
  }
  if (callee.symbol == "calloc" || callee.symbol == "realloc") {
    return number <= 1;
  }
  const Type* const type = parameter_type(program, function, call, number);
  return type != nullptr && type->kind == TypeKind::kScalar;
}

}  // namespace memprof::types
