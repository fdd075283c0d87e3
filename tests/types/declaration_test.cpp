#include "memprof/types/declaration.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "compiled_types.h"
#include "support/skip.h"

namespace memprof::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using types::Declaration;
using types::Obstacle;
using types::obstacle_to_rewriting;
using types::Type;

Declaration reorder(const Type& record, const std::vector<std::string>& together) {
  return types::reordered(record, indexes_of(record, together), 64).value();
}

types::SplitDeclarations split_off(const Type& record, const std::vector<std::string>& hot) {
  return types::split(record, indexes_of(record, hot)).value();
}

Declaration pad_before(const Type& record, const std::string& member) {
  types::Arrangement arrangement = types::arrangement_of(record);
  arrangement.members[indexes_of(record, {member}).front()].starts_line = true;
  arrangement.fills_lines = true;
  return types::declare(record, arrangement).value();
}

constexpr const char* kCSource = R"(#include <sys/stat.h>
#define OBJECT_HEADER struct table *next; unsigned char kind
typedef struct {
  char flag;
  double x;
  char name[100];
  const char *label;
  float vx;
} particle_t;
struct table {
  OBJECT_HEADER;
  char small;
  int count;
  long cold;
  long *array;
};
struct derived {
  particle_t base;
  int cold;
  int hot;
};
struct blob {
  enum { kOff = -1, kOn, kAuto = 200 } mode;
  struct extent { int from, to; } extent;
  long size;
  char data[];
};
struct marked { int a; char start[0]; int b; };
struct gapped { int a : 3; int : 9; int b : 3; };
struct __attribute__((packed)) wire { char a; int b; };
union either { int a; float b; };
particle_t g_particle; struct table g_table; struct derived g_derived; struct blob g_blob;
struct marked g_marked; struct gapped g_gapped; struct wire g_wire; union either g_either;
struct stat g_stat; struct { int a, b; } g_unnamed; int g_scalar;
)";

class CDeclaration : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_TOOL(GetParam());
    program.emplace("types.c", kCSource, GetParam() + " -g -shared -fPIC types.c -o program");
  }

  std::optional<CompiledTypes> program;
};

TEST_P(CDeclaration, IsReorderedWithTheGroupFirst) {
  const Type& particle = program->type_of("g_particle");
  EXPECT_EQ(particle.language, symbols::Language::kC);
  EXPECT_THAT(particle.source.file, testing::EndsWith("types.c"));
  EXPECT_EQ(particle.source.line, 3U);
  const Declaration order = reorder(particle, {"vx", "x"});
  EXPECT_EQ(order.text, R"(typedef struct {
    double x;
    float vx;
    char flag;
    char name[100];
    const char *label;
} particle_t;
)");
  EXPECT_EQ(order.size, 128U);
  EXPECT_TRUE(order.gains_from_alignment);
  EXPECT_FALSE(reorder(particle, {"x"}).gains_from_alignment);
}

TEST_P(CDeclaration, IsSplitAndPadded) {
  const Type& particle = program->type_of("g_particle");
  const auto parts = split_off(particle, {"vx", "x"});
  EXPECT_EQ(parts.hot.size, 16U);
  EXPECT_EQ(parts.cold.size, 112U);
  EXPECT_EQ(parts.cold.name, "particle_cold_t");
  EXPECT_FALSE(types::split(particle, std::vector<std::size_t>{0, 1, 2, 3, 4}));
  EXPECT_FALSE(types::split(particle, std::vector<std::size_t>{5}));
  const Declaration padded = pad_before(particle, "vx");
  EXPECT_THAT(padded.text, HasSubstr("_Alignas(64) float vx;"));
  EXPECT_THAT(padded.cautions, Contains(HasSubstr("aligned_alloc(64")));
}

TEST_P(CDeclaration, KeepsAHeaderFirstAndFillsTheHoleAfterIt) {
  const Type& table = program->type_of("g_table");
  const Declaration order = reorder(table, {"array"});
  EXPECT_THAT(order.offsets, testing::ElementsAre(0, 8, 9, 12, 24, 16));
  EXPECT_EQ(order.size, table.size);
  EXPECT_THAT(reorder(program->type_of("g_derived"), {"hot"}).text,
              HasSubstr("{\n    particle_t base;\n    int hot;"));
}

TEST_P(CDeclaration, KeepsAFlexibleArrayLastAndTheTypesThatItDefines) {
  const Type& blob = program->type_of("g_blob");
  EXPECT_EQ(reorder(blob, {"data", "size"}).text, R"(struct blob {
    long size;
    enum { kOff = -1, kOn, kAuto = 200 } mode;
    struct extent {
        int from;
        int to;
    } extent;
    char data[];
};
)");
  EXPECT_FALSE(types::split(blob, indexes_of(blob, {"size"})));
  EXPECT_FALSE(types::declare(blob, {.members = {{3}, {2}}}));
}

TEST_P(CDeclaration, SaysWhyItCannotBeRewritten) {
  for (const auto& [global, obstacle] :
       {std::pair("g_stat", Obstacle::kLibrary), std::pair("g_wire", Obstacle::kPacked),
        std::pair("g_either", Obstacle::kUnion), std::pair("g_unnamed", Obstacle::kUnnamed),
        std::pair("g_scalar", Obstacle::kNotStruct), std::pair("g_marked", Obstacle::kUnexplained),
        std::pair("g_gapped", Obstacle::kUnexplained)}) {
    EXPECT_EQ(obstacle_to_rewriting(program->type_of(global)), obstacle) << global;
    EXPECT_FALSE(types::reordered(program->type_of(global), {}, 64)) << global;
  }
}

TEST_P(CDeclaration, WithANameThatIsMoreThanANameIsNotPrinted) {
  for (const char* const name : {"hot\\\\033[2Jxx", "a;int evil", "a/*comment"}) {
    CompiledTypes forged(
        "types.c",
        "typedef int type_name; struct s { type_name a; int b; } g_type;"
        "struct t { int field_name; int b; } g_field;",
        fmt::format(R"({0} -g -fPIC -S types.c && sed -E -i 's#"(type|field)_name"#"{1}"#' types.s)"
                    " && {0} -shared types.s -o program",
                    GetParam(), name));
    EXPECT_EQ(obstacle_to_rewriting(forged.type_of("g_field")), Obstacle::kUnspellable) << name;
    EXPECT_EQ(obstacle_to_rewriting(forged.type_of("g_type")), Obstacle::kUnspellable) << name;
  }
}

INSTANTIATE_TEST_SUITE_P(Compilers, CDeclaration, testing::Values("gcc", "clang"),
                         [](const auto& each) { return each.param; });

constexpr const char* kCxxSource = R"(#include <map>
#include <memory>
#include <string>
#include <vector>
#include <sys/stat.h>
template <class T> using List = std::vector<T>;
namespace shop {
struct Item { int id; };
class Order : public Item {
 public:
  enum class State : char { kOpen };
  double total() const { return price; }
  std::string note;
 private:
  std::map<int, std::vector<Item>> items;
  std::unique_ptr<Item> gift;
  State state;
  double price;
};
}
struct Files { List<int> ids; std::conditional_t<true, int, char> mode; struct stat status; std::map<int, int, std::less<>> sizes; int hot; };
template <class T> struct Node { char key[9]; T value; Node* next; };
struct Diamond : virtual shop::Item { int a; };
shop::Order g_order; Files g_files; Node<long> g_node; Diamond g_diamond; std::pair<int, long> g_pair;
)";

class CxxDeclaration : public testing::TestWithParam<std::string> {};

TEST_P(CxxDeclaration, HasItsBasesAccessAndNamesAsTheSourceWould) {
  SKIP_WITHOUT_TOOL(GetParam());
  CompiledTypes program("types.cpp", kCxxSource,
                        GetParam() + " -std=c++17 -g -shared -fPIC types.cpp -o program");
  const Type& order = program.type_of("g_order");
  const auto parts = split_off(order, {"price", "state"});
  EXPECT_EQ(parts.text(), R"(class Order : public Item {
    // Its functions, static members and nested types stay as they are.
    Order::State state;
    double price;
};

struct OrderCold {
    std::string note;
    std::map<int, std::vector<shop::Item>> items;
    std::unique_ptr<shop::Item> gift;
};
)");
  EXPECT_THAT(reorder(order, {"price"}).text,
              HasSubstr("public:\n    std::string note;\nprivate:"));
  const Declaration node = reorder(program.type_of("g_node"), {"next"});
  EXPECT_THAT(node.text, HasSubstr("template <>\nstruct Node<long"));
  const Type& files = program.type_of("g_files");
  EXPECT_EQ(
      program.errors_in(
          "check.cpp",
          fmt::format("{}{}namespace shop {{ {} }}\nnamespace other {{ template <class> struct "
                      "Node; {} static_assert(sizeof(Node<long>) == {}); }}",
                      kCxxSource, asserted_in_c(files, reorder(files, {"hot"})),
                      "\n" + asserted_in_c(order, parts.cold), node.text, node.size),
          GetParam() + " -std=c++17 -w -fno-access-control -fsyntax-only check.cpp"),
      "");
  EXPECT_EQ(obstacle_to_rewriting(program.type_of("g_diamond")), Obstacle::kVirtualBase);
  EXPECT_EQ(obstacle_to_rewriting(program.type_of("g_pair")), Obstacle::kLibrary);
}

INSTANTIATE_TEST_SUITE_P(Compilers, CxxDeclaration, testing::Values("g++", "clang++"),
                         [](const auto& each) { return each.param == "g++" ? "gcc" : "clang"; });

// One of each kind, of a record with members named `hot` and `warm`.
std::vector<Declaration> declarations_of(const Type& record) {
  const auto parts = split_off(record, {"hot", "warm"});
  return {reorder(record, {"hot", "warm"}), parts.hot, parts.cold, pad_before(record, "warm")};
}

// `format` takes the struct's name, a member's name and its offset.
std::string for_each_offset(const Type& record, const Declaration& declaration,
                            const std::string& format) {
  std::string text;
  for (std::size_t index = 0; index < record.members.size(); ++index) {
    const std::string& name = record.members[index].name;
    if (const auto offset = declaration.offsets[index]; offset && name != "type") {
      text += fmt::format(fmt::runtime(format), declaration.name, name, *offset);
    }
  }
  return text;
}

TEST(RustDeclaration, CompilesWithTheStatedLayout) {
  SKIP_WITHOUT_TOOL("rustc");
  const std::string parts =
      "pub mod parts { pub struct Part(pub u8, pub u32); pub enum Kind { A, B(u16) }"
      " pub trait Shape {} }\n";
  const std::string source = parts + R"(
use std::{collections::*, mem::MaybeUninit, sync::{atomic::*, *}};
pub struct Record {
    pub hot: u8, parts: Vec<parts::Part>, count: AtomicU64, lock: Mutex<u8>, grid: [[u8; 3]; 2],
    names: HashMap<u32, String>, tree: BTreeMap<u8, Arc<str>>, pair: (u8, u32), text: &'static str,
    run: fn(u32) -> u8, shape: Option<Box<dyn parts::Shape + Send>>, kind: parts::Kind, unit: (),
    mark: std::marker::PhantomData<u8>, raw: *const u8, r#type: u128, cell: std::cell::Cell<bool>,
    spare: MaybeUninit<u16>, wait: std::time::Duration, warm: f64,
}
#[repr(C, packed)] pub struct Wire { a: u8, b: u32 }
#[no_mangle] pub static mut RECORD: MaybeUninit<Record> = MaybeUninit::uninit();
#[no_mangle] pub static mut PART: parts::Part = parts::Part(1, 2);
#[no_mangle] pub static mut KIND: parts::Kind = parts::Kind::B(1);
#[no_mangle] pub static mut WIRE: Wire = Wire { a: 1, b: 2 };
)";
  CompiledTypes program("shop.rs", source, "rustc -g --crate-type cdylib shop.rs -o program");
  const Type* record = &program.type_of("RECORD");
  while (record->is_library) {
    record = record->members.at(0).type;
  }
  ASSERT_EQ(obstacle_to_rewriting(*record), std::nullopt);
  std::string check = parts;
  for (const Declaration& declaration : declarations_of(*record)) {
    check += fmt::format(
        "const _: () = {{\n{}assert!(std::mem::size_of::<{}>() == {});\n{}}};\n", declaration.text,
        declaration.name, declaration.size,
        for_each_offset(*record, declaration, "assert!(std::mem::offset_of!({}, {}) == {});\n"));
  }
  EXPECT_EQ(program.errors_in("check.rs", check,
                              "rustc -Awarnings --edition 2021 --crate-type lib check.rs"),
            "");
  const Declaration order = reorder(*record, {"hot", "warm"});
  EXPECT_EQ(order.size, record->size);
  EXPECT_THAT(order.text, testing::StartsWith("#[repr(C)]\npub struct Record {\n"));
  EXPECT_THAT(order.text, HasSubstr("parts: Vec<parts::Part>,\n"));
  EXPECT_EQ(obstacle_to_rewriting(program.type_of("PART")), Obstacle::kTuple);
  EXPECT_EQ(obstacle_to_rewriting(program.type_of("KIND")), Obstacle::kUnion);
  EXPECT_EQ(obstacle_to_rewriting(program.type_of("WIRE")), Obstacle::kPacked);
}

TEST(GoDeclaration, CompilesWithTheStatedLayout) {
  SKIP_WITHOUT_TOOL("go");
  const std::string start = R"(package main
import ("sync"; "sync/atomic"; "unsafe")
type part struct { a byte; b int32 }
var lock sync.Mutex
var _ atomic.Value
var _ unsafe.Pointer
)";
  const std::string build = "GOCACHE=$PWD/cache GOFLAGS= go build -o ";
  CompiledTypes program("main.go", start + R"(
type record struct {
  hot byte; sync.Mutex; parts []part; names map[string]*part; run func(int) error; done chan bool
  none struct{}; any interface{}; grid [2][3]int16; value atomic.Value; z complex64; text string
  inner struct { x int8; y part }; raw unsafe.Pointer; warm int32
}
var global record
func main() { println(&global, &lock) }
)",
                        build + "program main.go");
  const Type& record = program.type_of("main.global");
  ASSERT_EQ(obstacle_to_rewriting(record), std::nullopt);
  std::string check = start + "func main() {}\n";
  for (const Declaration& declaration : declarations_of(record)) {
    check +=
        fmt::format("func _() {{\n{}var _ [{}]byte = [unsafe.Sizeof({}{{}})]byte{{}}\n{}}}\n",
                    declaration.text, declaration.size, declaration.name,
                    for_each_offset(record, declaration,
                                    "var _ [{2}]byte = [unsafe.Offsetof({0}{{}}.{1})]byte{{}}\n"));
  }
  EXPECT_EQ(program.errors_in("check.go", check, build + "check check.go"), "");
  EXPECT_THAT(check, HasSubstr("type recordCold struct {\n"));
  EXPECT_THAT(check, HasSubstr("\n    sync.Mutex\n"));
  EXPECT_EQ(obstacle_to_rewriting(program.type_of("main.lock")), Obstacle::kLibrary);
}

TEST(FortranDeclaration, CompilesWithTheStatedLayout) {
  SKIP_WITHOUT_TOOL("gfortran");
  const std::string base =
      "module bases\ntype point\nreal(8) :: x\ninteger(2) :: tag\nend type\nend module\n";
  CompiledTypes program("types.f90", base + R"(module cells
use bases
type, extends(point) :: cell
  integer(1) :: hot
  real :: grid(-1:2, 4)
  character(len=5) :: names(2)
  real(8), allocatable :: flux(:, :)
  integer, pointer :: ids(:)
  type(point), pointer :: next
  type(point) :: corner
  complex(8) :: z
  logical :: alive
  character :: letter
  real(8) :: warm
end type
type(cell) :: global
end module
)",
                        "gfortran -g -shared -fPIC types.f90 -o program");
  const Type& record = program.type_of("MOD_global");
  ASSERT_EQ(obstacle_to_rewriting(record), std::nullopt);
  // Fortran has no offsetof, so the offsets are read back from the debug info.
  std::string check = base;
  const std::vector<Declaration> declarations = declarations_of(record);
  for (std::size_t index = 0; index < declarations.size(); ++index) {
    check += fmt::format("module m{0}\nuse bases\n{1}type({2}) :: global{0}\nend module\n", index,
                         declarations[index].text, declarations[index].name);
  }
  CompiledTypes checked("check.f90", check, "gfortran -g -shared -fPIC check.f90 -o program");
  for (std::size_t index = 0; index < declarations.size(); ++index) {
    const Type& built = checked.type_of(fmt::format("MOD_global{}", index));
    EXPECT_EQ(built.size, declarations[index].size);
    for (const types::Member& member : built.members) {
      if (!member.name.starts_with("pad")) {
        EXPECT_EQ(declarations[index].offsets[indexes_of(record, {member.name})[0]], member.offset);
      }
    }
  }
  EXPECT_THAT(check, HasSubstr("type, extends(point) :: cell\n"));
  EXPECT_THAT(check, HasSubstr("real(kind=4) :: grid(-1:2,4)\n"));
  EXPECT_THAT(check, HasSubstr("real(kind=8), allocatable :: flux(:,:)\n"));
}

}  // namespace
}  // namespace memprof::test
