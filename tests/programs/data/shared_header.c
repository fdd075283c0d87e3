// Objects start with the same members, and one function makes them all, as an interpreter's does.
// A text is shorter than its struct, and the code that reads it has no variable of its type.

#include <stddef.h>

#include "truth.h"

enum { kCount = 8192 };

#define HEADER         \
  struct Object* next; \
  char kind

struct Object {
  HEADER;
};

struct Map {
  HEADER;
  int hits;
  long slots[4];
};

struct Text {
  HEADER;
  int length;
  char* elsewhere;
  void* owner;
};

struct Object* all_objects;

HOT_FUNCTION struct Object* make_object(char kind, size_t size) {
  struct Object* object = malloc(size);
  object->kind = kind;
  object->next = all_objects;
  all_objects = object;
  return object;
}

static const char* text_name;

HOT_FUNCTION struct Text* make_text(int length) {
  const size_t size = offsetof(struct Text, elsewhere) + (size_t)length;
  struct Text* text = ALLOCATED(text_name, "Text", (struct Text*)make_object(2, size));
  text->length = length;
  return text;
}

HOT_FUNCTION void hit(struct Map* map) { ++map->hits; }
HOT_FUNCTION void mark(struct Object* object) { ++object->kind; }
HOT_FUNCTION void lengthen(void* text) { ++((struct Text*)text)->length; }

static struct Map* maps[kCount];
static struct Text* texts[kCount];

int main(int argc, char** argv) {
  const char* object;
  for (int i = 0; i < kCount; ++i) {
    maps[i] = ALLOCATED(object, "Map", (struct Map*)make_object(1, sizeof(struct Map)));
    TOUCHES("hit", maps[i]->hits, object, "Map::hits");
    TOUCHES("mark", maps[i]->kind, object, "Map::kind");
    texts[i] = make_text(i % 40);
    TOUCHES("lengthen", texts[i]->length, text_name, "Text::length");
  }
  REPEAT_FOR(seconds_argument(argc, argv)) {
    for (int i = 0; i < kCount; ++i) {
      hit(maps[i * 769 % kCount]);
      mark((struct Object*)maps[i * 331 % kCount]);
      lengthen(texts[i * 769 % kCount]);
    }
  }
  return 0;
}
