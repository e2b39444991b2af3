/* A stand-in for libcuda and libcudart: host memory serves as device memory, and kernels are counted, never run.
   MAJOR is the compute capability. SHIFT is 32 from CUDA 10 on, whose cudaDeviceProp holds a UUID, and 0 before.
   A kernel called `endless` never ends. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef unsigned long long u64;
static int launches, contexts, starts;
static volatile int is_busy_for_ever;
static int endless_function;
static __thread void* current;
__attribute__((destructor)) static void bye(void) {
  fprintf(stderr, "[fake cuda] starts=%d contexts=%d kernels=%d card=%s\n", starts, contexts, launches,
          getenv("CUDA_VISIBLE_DEVICES"));
}
static int hidden(void) {
  const char* v = getenv("CUDA_VISIBLE_DEVICES");
  return v && (!*v || *v == '-');
}
int cuInit(unsigned f) {
  starts = 1;
  return hidden() ? 100 : 0;
}
int cuDeviceGetCount(int* n) {
  *n = 1;
  return 0;
}
int cudaGetDeviceCount(int* n) {
  *n = 1;
  return 0;
}
int cuDeviceGet(int* d, int o) {
  *d = o;
  return 0;
}
int cuCtxGetDevice(int* d) {
  *d = 0;
  return 0;
}
int cudaGetDevice(int* d) {
  *d = 0;
  return 0;
}
int cuDeviceGetName(char* s, int n, int d) {
  strncpy(s, "Stand-in", n);
  return 0;
}
int cuDeviceGetPCIBusId(char* s, int n, int d) {
  strncpy(s, "0000:01:00.0", n);
  return 0;
}
int cuDeviceComputeCapability(int* a, int* b, int d) {
  *a = MAJOR;
  *b = 0;
  return 0;
}
int cuDeviceGetAttribute(int* v, int a, int d) {
  *v = a == 75                                                     ? MAJOR
       : a == 76                                                   ? 0
       : a == 10                                                   ? 32
       : a == 16                                                   ? 80
       : a == 39                                                   ? 2048
       : a == 102                                                  ? 1
       : (a == 32 || a == 103 || a == 115 || a == 128 || a == 132) ? 0
       : (a == 8 || a == 81 || a == 97 || a == 12 || a == 82)      ? 49152
                                                                   : 1024;
  return 0;
}
int cudaDeviceGetAttribute(int* v, int a, int d) { return cuDeviceGetAttribute(v, a, d); }
int cuDeviceGetProperties(int* p, int d) {
  for (int i = 0; i < 14; i++) p[i] = 1024;
  return 0;
}
int cudaGetDeviceProperties(char* p, int d) {
  strcpy(p, "Stand-in");
  for (int i = 256; i < 640; i += 4) *(int*)(p + i) = 1024;
  *(int*)(p + 328 + SHIFT) = MAJOR;
  *(int*)(p + 332 + SHIFT) = 0;
  *(int*)(p + 276 + SHIFT) = 32;
  return 0;
}
int cudaGetDeviceProperties_v2(char* p, int d) { return cudaGetDeviceProperties(p, d); }
int cuDriverGetVersion(int* v) {
  *v = 12080;
  return 0;
}
int cudaDriverGetVersion(int* v) {
  *v = 12080;
  return 0;
}
int cudaRuntimeGetVersion(int* v) {
  *v = 12050;
  return 0;
}
int cuDeviceTotalMem_v2(size_t* n, int d) {
  *n = 2ULL << 30;
  return 0;
}
int cuMemGetInfo_v2(size_t* f, size_t* t) {
  *f = *t = 2ULL << 30;
  return 0;
}
int cuDevicePrimaryCtxGetState(int d, unsigned* f, int* a) {
  *f = 0;
  *a = 0;
  return 0;
}
int cuDevicePrimaryCtxRetain(void** c, int d) {
  contexts = 1;
  *c = (void*)0x1000;
  return 0;
}
int cuCtxGetCurrent(void** c) {
  *c = current;
  return 0;
}
int cuCtxSetCurrent(void* c) {
  current = c;
  return 0;
}
int cuMemAlloc_v2(void** p, size_t n) {
  *p = mmap(0, n, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return 0;
}
int cuMemHostAlloc(void** p, size_t n, unsigned f) { return cuMemAlloc_v2(p, n); }
#define COPY(f)                       \
  int f(void* a, void* b, size_t n) { \
    memmove(a, b, n);                 \
    return 0;                         \
  }
COPY(cuMemcpyHtoD_v2)
COPY(cuMemcpyDtoH_v2)
COPY(cuMemcpyDtoD_v2)
COPY(cuMemcpyHtoDAsync_v2)
COPY(cuMemcpyDtoHAsync_v2)
COPY(cuMemcpyDtoDAsync_v2)
COPY(cudaMemcpyAsync)
#define MAKE(f)     \
  int f(void** p) { \
    *p = malloc(8); \
    return 0;       \
  }
MAKE(cuStreamCreate)
MAKE(cuStreamCreateWithPriority)
MAKE(cuEventCreate)
MAKE(cuModuleLoadData)
MAKE(cuModuleLoadDataEx)
MAKE(cuModuleLoadFatBinary)
int cuModuleGetFunction(void** function, void* module, const char* name) {
  *function = strcmp(name, "endless") ? malloc(8) : &endless_function;
  return 0;
}
int cuCtxSynchronize(void) {
  while (is_busy_for_ever) continue;
  return 0;
}
int cuStreamQuery(void* stream) { return is_busy_for_ever ? 600 : 0; }
int cuPointerGetAttribute(void* o, int a, void* p) {
  if (a == 1)
    *(void**)o = (void*)0x1000;
  else if (a == 2)
    *(int*)o = 2;
  return 0;
}
int cuStreamAddCallback(void* s, void (*f)(void*, int, void*), void* d, unsigned x) {
  f(s, 0, d);
  return 0;
}
int cudaStreamAddCallback(void* s, void (*f)(void*, int, void*), void* d, unsigned x) {
  f(s, 0, d);
  return 0;
}
int cuLaunchHostFunc(void* s, void (*f)(void*), void* d) {
  f(d);
  return 0;
}
int cuStreamIsCapturing(void* s, int* v) {
  *v = 0;
  return 0;
}
int cuLaunchKernel(void* function) {
  is_busy_for_ever |= function == &endless_function;
  launches++;
  return 0;
}
int cudaLaunch() {
  launches++;
  return 0;
}
/* As the real runtime does, this looks the driver's function up. */
int cudaLaunchKernel() {
  int (*launch)(void*) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel");
  return launch(NULL);
}
int __cudaLaunchKernel() { return cudaLaunchKernel(); }
int cudaMalloc(void** p, size_t n) { return n > 2ULL << 30 ? 2 : cuMemAlloc_v2(p, n); }
int cudaMemGetInfo(size_t* f, size_t* t) { return cuMemGetInfo_v2(f, t); }
int cudaHostAlloc(void** p, size_t n) { return cuMemAlloc_v2(p, n); }
int cudaStreamIsCapturing(void* s, int* v) { return cuStreamIsCapturing(s, v); }
int cuLaunchKernelEx() {
  launches++;
  return 0;
}
int cuGetProcAddress_v2(const char* name, void** function) {
  *function = strcmp(name, "cuLaunchKernel") ? dlsym(dlopen("libcuda.so.1", RTLD_NOW), name) : (void*)cuLaunchKernel;
  return *function ? 0 : 500;
}
int cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version, u64 flags, int* status) {
  *status = cuGetProcAddress_v2(name, function) != 0;
  return 0;
}
int nvrtcVersion(int* major, int* minor) {
  *major = 12, *minor = 8;
  return 0;
}
int nvrtcGetPTXSize(void* program, size_t* size) {
  *size = 1;
  return 0;
}
int nvrtcGetCUBINSize(void* program, size_t* size) { return nvrtcGetPTXSize(program, size); }
int cuGetErrorString(int e, const char** s) {
  *s = "stand-in";
  return 0;
}
int cuGetErrorName(int e, const char** s) {
  *s = "stand-in";
  return 0;
}
const char* cudaGetErrorString(int e) { return "stand-in"; }
void** __cudaRegisterFatBinary() {
  static void* h;
  return &h;
}
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* n) {
  *n = 1;
  return 0;
}
int cuGetExportTable() { return 801; }
int cuMemGetAllocationGranularity(size_t* g) {
  *g = 2 << 20;
  return 0;
}
int cuMemAddressReserve(void** p, size_t n) {
  cuMemAlloc_v2(p, n + (2 << 20));
  *p = (void*)(((size_t)*p + (2 << 20) - 1) & ~(size_t)((2 << 20) - 1));
  return 0;
}
MAKE(cuMemCreate)
