/* Counts the kernels that a GPU cell launches, and notices when it waits for the card.
 *
 * Every process of a GPU cell preloads this library. Programs find CUDA's functions in three ways: through dlsym,
 * through the driver's cuGetProcAddress, and through the linker. In each, this library hands out a wrapper for the few
 * functions that it watches. It never calls CUDA itself, so it cannot start the GPU.
 *
 * `nox -s kernel_counter` builds it into matrix/tfmatrix/probe/native/, so that a GPU host needs no compiler.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PUBLIC __attribute__((visibility("default")))
#define LENGTH(array) (sizeof(array) / sizeof(*(array)))

/* By this, a test sees that the built library is not older than its source. */
PUBLIC const char tfmatrix_source_sha256[] = SOURCE_SHA256;

enum { CUDA_SUCCESS = 0, CUDA_ERROR_NOT_FOUND = 500, CUDA_ERROR_NOT_READY = 600 };
enum role { UNWATCHED, LAUNCHES, WAITS, FINDS_FUNCTIONS };

/* A name also stands for its variants, such as cuLaunchKernelEx and cuStreamQuery_ptsz. */
static const struct {
  const char *prefix;
  enum role role;
} WATCHED[] = {
    {"cudaLaunchHostFunc", UNWATCHED},
    {"cudaLaunch", LAUNCHES},
    {"cuLaunchKernel", LAUNCHES},
    {"cuLaunchCooperativeKernel", LAUNCHES},
    {"cuGraphLaunch", LAUNCHES},
    {"cuCtxSynchronize", WAITS},
    {"cuStreamSynchronize", WAITS},
    {"cuEventSynchronize", WAITS},
    {"cuStreamQuery", WAITS},
    {"cuEventQuery", WAITS},
    {"cuMemcpyAsync", WAITS},
    {"cuMemcpyDtoH", WAITS},
    {"cuMemcpyHtoD", WAITS},
    {"cuGetProcAddress", FINDS_FUNCTIONS},
};

static enum role role_of(const char *name) {
  for (size_t index = 0; index < LENGTH(WATCHED); index++) {
    const char *prefix = WATCHED[index].prefix;
    if (strncmp(name, prefix, strlen(prefix)) == 0) return WATCHED[index].role;
  }
  return UNWATCHED;
}

/* ---- The counts, and the probe's way to them ---- */

static atomic_ulong kernels;
static atomic_ulong answers_of_not_ready;
static atomic_int threads_in_the_driver;
static atomic_int pauses;

/* The kernels of this process. */
PUBLIC unsigned long tfmatrix_kernels(void) { return kernels; }

/* The probe passes 1 before its own work and -1 after it. Kernels launched in between are not counted. */
PUBLIC void tfmatrix_pause(int change) { pauses += change; }

/* Whether a thread is waiting for the card now, or has found it unfinished since the last call. */
PUBLIC int tfmatrix_is_waiting(void) {
  int has_polled = atomic_exchange(&answers_of_not_ready, 0) > 0;
  return has_polled || threads_in_the_driver > 0;
}

/* The count of the whole cell is in a file, where it survives a crash or a kill. */
static atomic_ulong *map_count_of_the_cell(void) {
  const char *path = getenv("TFMATRIX_KERNELS");
  int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
  if (file < 0) return NULL;
  void *mapped = mmap(NULL, sizeof(atomic_ulong), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  return mapped == MAP_FAILED ? NULL : mapped;
}

static void count_kernel(void) {
  static atomic_ulong *_Atomic of_the_cell;
  if (pauses) return;
  kernels++;
  if (!of_the_cell) of_the_cell = map_count_of_the_cell();
  if (of_the_cell) ++*of_the_cell;
}

/* ---- The wrappers ---- */

/* The watched functions take only integers and pointers, in at most twelve words. So one type can forward them all. */
typedef uintptr_t word;
#define PARAMETERS word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l
typedef int (*function)(PARAMETERS);

static void *wrap(void *original, enum role role);

static int call(function original, enum role role, PARAMETERS) {
  if (role == FINDS_FUNCTIONS) {
    const char *name = (const char *)a;
    void **found = (void **)b;
    int status = original(ARGUMENTS);
    if (status == CUDA_SUCCESS && name && found) *found = wrap(*found, role_of(name));
    return status;
  }
  /* A launch through CUDA's runtime comes by again on its way to the driver, and is still one kernel. */
  static __thread int launches_under_way;
  int is_a_launch = role == LAUNCHES;
  launches_under_way += is_a_launch;
  threads_in_the_driver++;
  int status = original(ARGUMENTS);
  threads_in_the_driver--;
  launches_under_way -= is_a_launch;
  if (is_a_launch && !launches_under_way && status == CUDA_SUCCESS) count_kernel();
  if (status == CUDA_ERROR_NOT_READY) answers_of_not_ready++;
  return status;
}

/* C has no closures, so there is a fixed stock of wrappers, each with its own slot for the function that it wraps. */
#define EIGHT(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7)
#define SIXTY_FOUR(each, n) \
  EIGHT(each, n##0) EIGHT(each, n##1) EIGHT(each, n##2) EIGHT(each, n##3) \
  EIGHT(each, n##4) EIGHT(each, n##5) EIGHT(each, n##6) EIGHT(each, n##7)
#define FOR_EVERY_SLOT(each) SIXTY_FOUR(each, 00) SIXTY_FOUR(each, 01) /* octal 0000 to 0177 */

static struct {
  void *_Atomic original;
  _Atomic enum role role;
} slots[128];

#define DEFINE_WRAPPER(slot) \
  static int wrapper_##slot(PARAMETERS) { return call((function)slots[slot].original, slots[slot].role, ARGUMENTS); }
#define NAME_WRAPPER(slot) wrapper_##slot,
FOR_EVERY_SLOT(DEFINE_WRAPPER)
static const function WRAPPERS[LENGTH(slots)] = {FOR_EVERY_SLOT(NAME_WRAPPER)};

static void *wrap(void *original, enum role role) {
  if (!original || role == UNWATCHED) return original;
  static atomic_size_t taken;
  for (size_t slot = 0; slot < taken && slot < LENGTH(slots); slot++)
    if (slots[slot].original == original && slots[slot].role == role) return (void *)WRAPPERS[slot];
  size_t slot = taken++;
  if (slot >= LENGTH(slots)) return original;
  slots[slot].role = role;
  slots[slot].original = original;
  return (void *)WRAPPERS[slot];
}

/* ---- Functions that a program looks up ---- */

typedef void *(*lookup)(void *, const char *);

static lookup real_dlsym(void) {
  static _Atomic lookup found;
  if (!found) found = (lookup)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
  return found;
}

PUBLIC void *dlsym(void *library, const char *name) {
  enum role role = role_of(name);
  int depends_on_the_caller = library == RTLD_NEXT || library == RTLD_DEFAULT;
  if (role != UNWATCHED && !depends_on_the_caller) return wrap(real_dlsym()(library, name), role);
  /* glibc finds the caller from the return address, which a tail call keeps. */
  __attribute__((musttail)) return real_dlsym()(library, name);
}

/* ---- Functions that a program is linked to, as TensorFlow up to 1.13 is ---- */

/* Python loads extensions privately, so RTLD_NEXT would not see their libraries. */
static function other_definition(const char *name, function own) {
  struct link_map *loaded = NULL;
  dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &loaded);
  for (; loaded; loaded = loaded->l_next) {
    void *library = dlopen(loaded->l_name, RTLD_LAZY | RTLD_NOLOAD);
    function found = library ? (function)real_dlsym()(library, name) : NULL;
    if (found && found != own) return found;
  }
  return NULL;
}

#define LINKED_LAUNCHER(name)                                                   \
  PUBLIC int name(PARAMETERS) {                                                 \
    static _Atomic function original;                                           \
    if (!original) original = other_definition(#name, name);                    \
    return original ? call(original, LAUNCHES, ARGUMENTS) : CUDA_ERROR_NOT_FOUND; \
  }
LINKED_LAUNCHER(cuLaunchKernel)
LINKED_LAUNCHER(cudaLaunch)
