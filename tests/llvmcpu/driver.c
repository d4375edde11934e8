/* The least runtime that can call a compiled function: one thread, and no memory is ever given back.
 *
 * Standard input has the table, the initializers, the function and its arguments, as `Emulated` in conftest.py writes
 * them. Standard output gets the status, and then the sizes and elements of each result. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef int32_t Entry(void *context, int64_t *frame);
typedef int32_t Task(void *context, void *closure, int64_t workgroup);

/* The block starts as garbage and ends at a page that cannot be touched, so a stray access shows. */
static void *guarded(int64_t size, int64_t alignment) {
  int64_t page = sysconf(_SC_PAGESIZE), used = (size + alignment - 1) / alignment * alignment;
  int64_t mapped = (used + page - 1) / page * page;
  char *start = mmap(0, mapped + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED || mprotect(start + mapped, page, PROT_NONE)) abort();
  return memset(start + mapped - used, 0xA5, used);
}

void *service_allocate(void *context, int64_t size) { return guarded(size, 64); }
void service_free(void *block) {}
void *service_claim(void *context, void *data, int64_t size) { return memcpy(guarded(size, 64), data, size); }
void *service_keep(void *context, void *data, int64_t size) { return memcpy(guarded(size, 64), data, size); }
void service_mark(void *context, int64_t start) {}
void service_note(void *context, int64_t position, int64_t value) {}
int32_t service_poll(void *context) { return 0; }

int32_t service_parallel(void *context, Task *task, void *closure, int64_t count) {
  int32_t status = 0;
  for (int64_t i = 0; i < count && !status; i++) status = task(context, closure, i);
  return status;
}

int32_t service_submit(void *context, Task *task, void *closure) { return task(context, closure, 0); }

static int64_t read_word(void) {
  int64_t word;
  if (fread(&word, 8, 1, stdin) != 1) abort();
  return word;
}

static void *read_bytes(int64_t alignment) {
  int64_t size = read_word();
  void *data = guarded(size, alignment);
  if (fread(data, 1, size, stdin) != (size_t)size) abort();
  return data;
}

static void *read_symbol(void) {
  char *name = read_bytes(1);
  void *address = dlsym(RTLD_DEFAULT, name);
  if (!address) fprintf(stderr, "there is no symbol %s\n", name), exit(1);
  return address;
}

int main(void) {
  static int64_t frame[4096];
  int64_t entries = read_word(), status = 0, *word = frame;
  void **table = guarded(8 * entries, 8), *context[32] = {table};
  for (int64_t i = 0; i < entries; i++) table[i] = read_word() ? read_symbol() : read_bytes(64);
  for (int64_t left = read_word(); left; left--) {
    Entry *initializer = read_symbol();
    if (!status) status = initializer(context, frame);
  }
  Entry *function = read_symbol();
  for (int64_t left = read_word(); left; left--) {
    *word++ = (int64_t)read_bytes(1);
    for (int64_t rank = read_word(); rank; rank--) *word++ = read_word();
  }
  if (!status) status = function(context, frame);
  fwrite(&status, 8, 1, stdout);
  for (int64_t left = status ? 0 : read_word(); left; left--) {
    void *data = (void *)*word++;
    int64_t size = read_word();
    for (int64_t rank = read_word(); rank; rank--) size *= *word, fwrite(word++, 8, 1, stdout);
    fwrite(data, 1, size, stdout);
  }
  return 0;
}
