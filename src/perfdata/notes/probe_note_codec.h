#pragma once

#include <optional>

#include "memprof/perfdata/probe_notes.h"
#include "note_codec.h"

namespace memprof::perfdata {

// Among the settings.
void add_level_times(Pairs& pairs, const LevelTimes& times);
std::optional<LevelTimes> level_times_from(const Pairs& pairs);

// Does nothing for a note of another kind.
void read_probe_note(NoteKind kind, ByteCursor& cursor, ProbeNotes& notes);

}  // namespace memprof::perfdata
