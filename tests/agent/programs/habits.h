#pragma once

#include <stddef.h>

// `habits NAME` does one thing that a profiler inside the program could disturb, and prints what it
// saw. The output depends neither on timing nor on addresses.
struct Habit {
  const char* name;
  void (*run)(void);
};

// Each ends with a null name.
extern const struct Habit signal_habits[], fault_habits[], thread_habits[], process_habits[],
    memory_habits[], mapping_habits[], delivery_habits[], limit_habits[];

extern char** arguments;  // those after the name
extern char* own_path;

// Reads and writes memory for that much of the thread's CPU time.
void work(int milliseconds);
void work_through_ticks(void);
// The same for a number of steps, with no system call and next to no stack.
void work_steps(long steps);
enum { kSeveralTicksMs = 30, kSeveralTicksSteps = 20 * 1000 * 1000 };

void* map_pages(size_t bytes);
void handle(int signal, void (*handler)(int), int flags);
// Runs the function in a child, and prints how that ended.
void in_child(const char* label, void (*function)(void));
void print_status(const char* label, int status);
// For what the machine lacks: ends the program with status 77.
void skip(const char* reason);
