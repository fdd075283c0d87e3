#include "memprof/symbols/build_id.h"

#include <elf.h>

#include "memprof/abi/task_records.h"
#include "memprof/symbols/elf_file.h"
#include "regular_file.h"

namespace memprof::symbols {
namespace {

constexpr std::size_t kRecordedIdDigits = 40;

std::string build_id_in_note_file(const std::string& path) {
  const std::string notes = read_regular_file(path).value_or("");
  return build_id_in_notes(std::as_bytes(std::span(notes)), 4);
}

}  // namespace

std::string read_build_id(const std::string& path) {
  const std::optional<ElfFile> file = ElfFile::open(path);
  return file ? file->build_id() : "";
}

std::string kernel_build_id(const std::string& sysfs_root) {
  return build_id_in_note_file(under(sysfs_root, "kernel/notes"));
}

std::string module_build_id(const std::string& module, const std::string& sysfs_root) {
  return build_id_in_note_file(under(sysfs_root, "module/" + module + "/notes/.note.gnu.build-id"));
}

std::string build_id_in_notes(Bytes notes, std::uint64_t alignment) {
  ByteCursor cursor(notes);
  const auto skip_padding = [&] {
    const std::uint64_t position = notes.size() - cursor.rest().size();
    cursor.take(round_up(position, alignment == 8 ? 8 : 4) - position);
  };
  while (!cursor.rest().empty()) {
    const auto header = cursor.read<Elf64_Nhdr>();  // the same in both classes
    const std::string_view owner = text_before_nul(cursor.take(header.n_namesz));
    skip_padding();
    const Bytes contents = cursor.take(header.n_descsz);
    if (header.n_type == NT_GNU_BUILD_ID && owner == ELF_NOTE_GNU) {
      return abi::build_id_text(contents);
    }
    skip_padding();
  }
  return "";
}

bool same_build_id(std::string_view recorded, std::string_view actual) {
  if (recorded.empty() || actual.empty()) {
    return false;
  }
  if (recorded.size() != kRecordedIdDigits) {
    return recorded == actual;
  }
  std::string fitted(actual);
  fitted.resize(kRecordedIdDigits, '0');
  return recorded == fitted;
}

}  // namespace memprof::symbols
