#include "enrichers/mapped_build_ids.h"

#include <sys/stat.h>

#include <gtest/gtest.h>

#include "memprof/symbols/build_id.h"
#include "support/memprof.h"

namespace memprof::capture {
namespace {

class BuildIdsOfMappings : public testing::Test {
 protected:
  // Copies a program to `name`, and gives a mapping of the copy that calls it `mapped_as`.
  abi::MmapRecord install(const std::string& program, const std::string& name,
                          const std::string& mapped_as) const {
    struct stat file{};
    ::stat(root.write(name, test::read_file(test::program_path(program))).c_str(), &file);
    return {.pid = 9, .inode = file.st_ino, .path = mapped_as};
  }
  static std::string id_of(const std::string& program) {
    std::string id = symbols::read_build_id(test::program_path(program));
    EXPECT_NE(id, "");
    return id;
  }

  test::TempDir root;
  MappedBuildIds ids{host::HostPaths{root.path()}};
};

TEST_F(BuildIdsOfMappings, AContainersFileIsPreferredToTheHostsOfTheSamePath) {
  const std::string path = root / "tool";
  install("chase", "tool", path);
  EXPECT_EQ(ids.of(install("gather", "proc/9/root" + path, path)), id_of("gather"));
}

TEST_F(BuildIdsOfMappings, AFileThatWasReplacedGivesNoIdRatherThanTheNewOne) {
  const abi::MmapRecord mapping = install("gather", "tool", root / "tool");
  EXPECT_EQ(ids.of(mapping), id_of("gather"));
  install("chase", "rebuilt", "");
  std::filesystem::rename(root / "rebuilt", root / "tool");
  EXPECT_EQ(MappedBuildIds(host::HostPaths{root.path()}).of(mapping), "");
  EXPECT_EQ(ids.of(mapping), id_of("gather")) << "it holds open what it has read";
}

TEST_F(BuildIdsOfMappings, AMemfdIsFoundAmongTheDescriptorsOfItsProcess) {
  install("chase", "proc/9/fd/3", "");
  EXPECT_EQ(ids.of(install("gather", "proc/9/fd/4", "/memfd:lib (deleted)")), id_of("gather"));
}

TEST_F(BuildIdsOfMappings, ADeletedProgramIsFoundThroughItsProcess) {
  EXPECT_EQ(ids.of(install("gather", "proc/9/exe", "/bin/tool (deleted)")), id_of("gather"));
}

}  // namespace
}  // namespace memprof::capture
