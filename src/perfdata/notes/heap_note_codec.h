#pragma once

#include "memprof/base/bytes.h"
#include "memprof/perfdata/heap_notes.h"
#include "note_codec.h"

namespace memprof::perfdata {

// The summary comes last, so that a file cut anywhere claims nothing false.
void encode_heap_notes(ByteBuffer& out, const HeapNotes& heap);
// Does nothing for a kind that is not about the heap. False if it refers to what came in no
// earlier note.
bool read_heap_note(NoteKind kind, ByteCursor& cursor, HeapNotes& heap);

}  // namespace memprof::perfdata
