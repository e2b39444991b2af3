/* A stand-in for NVIDIA's libnvidia-ml.so.1. It reads its state, at every call, from files in $FAKE_NVML. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OK, NOT_SUPPORTED = 3, NOT_FOUND = 6, TOO_SMALL = 7, TIMEOUT = 10, LOST = 15 };
typedef unsigned long long u64;

static const char *path(const char *name, long card) {
  static __thread char buffer[4096];
  snprintf(buffer, sizeof buffer, "%s/%s%ld", getenv("FAKE_NVML"), name, card);
  return buffer;
}
static int text(const char *name, long card, char *into, unsigned size) {
  FILE *file = fopen(path(name, card), "r");
  if (!file) return NOT_SUPPORTED;
  into[fread(into, 1, size - 1, file)] = 0;
  return fclose(file);
}
static long number(const char *name, long card) {
  char buffer[32];
  return text(name, card, buffer, sizeof buffer) ? 0 : atol(buffer);
}
#define ALIVE(handle) if (number("lost", handle - 1)) return LOST

int nvmlInitWithFlags(unsigned flags) { return OK; }
int nvmlSystemGetDriverVersion(char *into, unsigned size) { return text("driver", 0, into, size); }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = number("count", 0); return OK; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *handle) { *handle = index + 1; return OK; }
int nvmlDeviceGetUUID(long handle, char *into, unsigned size) { return text("uuid", handle - 1, into, size); }
int nvmlDeviceGetName(long handle, char *into, unsigned size) { return text("name", handle - 1, into, size); }
int nvmlDeviceGetHandleByUUID(const char *uuid, long *handle) {
  char known[96];
  for (*handle = 1; *handle < 40; ++*handle)
    if (!text("uuid", *handle - 1, known, sizeof known) && !strcmp(uuid, known)) return OK;
  return NOT_FOUND;
}
int nvmlDeviceGetCudaComputeCapability(long handle, int *major, int *minor) {
  *major = number("capability", handle - 1) / 10;
  *minor = number("capability", handle - 1) % 10;
  return OK;
}
int nvmlDeviceGetMemoryInfo(long handle, u64 *memory) {
  ALIVE(handle);
  memory[0] = 8ULL << 30, memory[1] = 1ULL << 30, memory[2] = 7ULL << 30;
  return OK;
}
int nvmlDeviceGetUtilizationRates(long handle, unsigned *rates) { ALIVE(handle); rates[0] = 97; return OK; }
int nvmlDeviceGetTemperature(long handle, int sensor, unsigned *degrees) {
  ALIVE(handle);
  *degrees = 40 + number("heat", handle - 1);
  return OK;
}
int nvmlDeviceGetPowerUsage(long handle, unsigned *milliwatts) { return NOT_SUPPORTED; }
/* Only the older name, as in drivers before 535. */
int nvmlDeviceGetCurrentClocksThrottleReasons(long handle, u64 *mask) { *mask = number("throttle", handle - 1); return OK; }
int nvmlDeviceGetComputeRunningProcesses_v3(long handle, unsigned *count, unsigned *infos) {
  unsigned room = *count;
  if (!(*count = number("pid", handle - 1) != 0)) return OK;
  if (!room) return TOO_SMALL;
  infos[0] = number("pid", handle - 1);
  return OK;
}
/* A card with a file `slices` is in MIG mode. Its slice N has the state of a card numbered 10 * (index + 1) + N. */
int nvmlDeviceGetMigMode(long handle, unsigned *current, unsigned *pending) {
  *current = *pending = number("slices", handle - 1) != 0;
  return *current ? OK : NOT_SUPPORTED;
}
int nvmlDeviceGetMaxMigDeviceCount(long handle, unsigned *count) { *count = 7; return OK; }
int nvmlDeviceGetMigDeviceHandleByIndex(long handle, unsigned index, long *slice) {
  *slice = 10 * handle + index + 1;
  return index < number("slices", handle - 1) ? OK : NOT_FOUND;
}
int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(long slice, long *handle) { *handle = slice / 10; return OK; }
int nvmlDeviceGetGpuInstanceId(long slice, unsigned *id) { *id = slice % 10; return OK; }
int nvmlDeviceGetSupportedEventTypes(long handle, u64 *types) { *types = 8; return OK; }
int nvmlEventSetCreate(long **set) { *set = malloc(sizeof(long)); return OK; }
int nvmlDeviceRegisterEvents(long handle, u64 types, long *set) { *set = handle; return OK; }
int nvmlEventSetFree(long *set) { free(set); return OK; }
int nvmlEventSetWait_v2(long *set, u64 *event, unsigned milliseconds) {
  if (!(event[2] = number("xid", *set - 1))) return TIMEOUT;
  event[3] = number("instance", *set - 1);
  return unlink(path("xid", *set - 1));
}
/* PyTorch calls these itself, to word its error when a card is full. */
int nvmlInit_v2(void) { return OK; }
int nvmlDeviceGetHandleByPciBusId_v2(const char *id, long *handle) { *handle = 1; return OK; }
int nvmlDeviceGetComputeRunningProcesses(long handle, unsigned *count) { *count = 0; return OK; }
int nvmlDeviceGetNvLinkRemoteDeviceType(void) { return NOT_SUPPORTED; }
int nvmlDeviceGetNvLinkRemotePciInfo_v2(void) { return NOT_SUPPORTED; }
int nvmlSystemGetCudaDriverVersion_v2(int *version) { *version = 12080; return OK; }
