#include "memprof/types/layout_parts.h"

#include <algorithm>
#include <span>

#include "memprof/types/path.h"

namespace memprof::types {
namespace {

using PartKind = LayoutPart::Kind;

constexpr std::size_t kMostPartsSpelledOut = 2000;

std::string choice_of(std::span<const Member> members) {
  return "{" + choice_name(members.front()) + (members.size() > 2 ? "|...|" : "|") +
         choice_name(members.back()) + "}";
}

// A trailing array has the room that it declares, however far it is used.
std::uint64_t declared_size(const Member& member) {
  return member.size == kEndless ? member.type->size : member.size;
}

class LayoutMaker {
 public:
  explicit LayoutMaker(const Type& record) : record_(record) {}

  std::vector<LayoutPart> make() {
    if (record_.kind == TypeKind::kUnion && record_.members.size() > 1) {
      add_union(record_, {}, "", record_.name);
    } else {
      add_members(record_, {});
    }
    add_hole(record_.size);
    return std::move(parts_);
  }

 private:
  struct Within {
    std::string prefix;
    std::uint64_t offset = 0;
    PartKind kind = PartKind::kMember;
  };

  void add_hole(std::uint64_t until) {
    if (until > covered_) {
      // Virtual bases follow the members, at places that the debug info gives only as code.
      const bool may_be_base = record_.has_virtual_base && until == record_.size;
      parts_.push_back({may_be_base ? PartKind::kMember : PartKind::kHole,
                        may_be_base             ? "(virtual bases)"
                        : until == record_.size ? "(padding)"
                                                : "(hole)",
                        "", covered_, until - covered_});
      covered_ = until;
    }
  }

  void add(LayoutPart part) {
    if (part.kind == PartKind::kMember) {
      add_hole(part.offset);
      // A member may lie in the padding of one that is shown whole.
      if (part.offset < covered_) {
        LayoutPart& before = parts_[last_member_];
        before.size = part.offset - std::min(before.offset, part.offset);
      }
      covered_ = part.offset + part.size;
      last_member_ = parts_.size();
    }
    parts_.push_back(std::move(part));
  }

  void add_choices(std::span<const Member> members, const Within& within) {
    for (const Member& member : members) {
      if (parts_.size() >= kMostPartsSpelledOut) {
        return;
      }
      if (member.name.empty() && member.type->is_record()) {
        add_choices(member.type->members, {within.prefix, within.offset + member.offset});
      } else {
        add({PartKind::kChoice, within.prefix + member.name, member.spelling,
             within.offset + member.offset, declared_size(member), member.first_bit, member.bits});
      }
    }
  }

  void add_union(const Type& type, const Within& within, const std::string& name,
                 const std::string& spelling) {
    add({within.kind, within.prefix + (name.empty() ? choice_of(type.members) : name), spelling,
         within.offset, type.size});
    add_choices(type.members, {within.prefix + name + (name.empty() ? "" : "."), within.offset});
  }

  void add_bit_fields(std::span<const Member> run, const Within& within) {
    add({within.kind, within.prefix + choice_of(run), "bit-fields",
         within.offset + run.front().offset, run.back().end() - run.front().offset});
    add_choices(run, within);
  }

  bool spells_out(const Type& type) const {
    return type.is_record() && !type.members.empty() && parts_.size() < kMostPartsSpelledOut &&
           (!type.is_library || own_types_open_ == 0);
  }

  void add_member(const Member& member, const Within& within) {
    const Type& type = *member.type;
    const std::uint64_t offset = within.offset + member.offset;
    const std::string name = member.is_base ? type.name : member.name;
    if (spells_out(type) && type.kind == TypeKind::kUnion && type.members.size() > 1) {
      add_union(type, {within.prefix, offset, within.kind}, name, member.spelling);
    } else if (spells_out(type)) {
      const bool is_silent = name.empty() || (member.is_base && type.is_library);
      const std::string step = is_silent ? "" : name + (member.is_base ? "::" : ".");
      // Of a line of base classes, only the one that declares a member is named.
      const bool replaces = member.is_base && within.prefix.ends_with("::") &&
                            within.prefix.find('.') == std::string::npos;
      add_members(type, {(replaces ? "" : within.prefix) + step, offset, within.kind});
    } else {
      add({within.kind, within.prefix + name, member.spelling, offset, declared_size(member),
           member.first_bit, member.bits});
      if (const Type& element = type.innermost();
          &element != &type && element.kind == TypeKind::kStruct && spells_out(element)) {
        add_members(element, {within.prefix + name + "[].", offset, PartKind::kElement});
      }
    }
  }

  void add_members(const Type& type, const Within& within) {
    own_types_open_ += type.is_library ? 0 : 1;
    for (auto member = type.members.begin(); member != type.members.end();) {
      const auto run_end = std::find_if(member, type.members.end(),
                                        [](const Member& each) { return each.bits == 0; });
      if (run_end - member > 1) {
        add_bit_fields({member, run_end}, within);
        member = run_end;
      } else {
        add_member(*member++, within);
      }
    }
    own_types_open_ -= type.is_library ? 0 : 1;
  }

  const Type& record_;
  std::vector<LayoutPart> parts_;
  std::uint64_t covered_ = 0;
  std::size_t last_member_ = 0;
  int own_types_open_ = 0;  // inside a user's type, a library's stays whole
};

}  // namespace

std::vector<LayoutPart> layout_of(const Type& record) { return LayoutMaker(record).make(); }

}  // namespace memprof::types
