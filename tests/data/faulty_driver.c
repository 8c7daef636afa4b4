// An OpenCL library that passes every call on to the real one, and misbehaves on request.
//
//   FAULT         once:     error:CALL, crash:CALL, hang, stuck, or upload:HOW, launch:HOW or read:HOW
//                           with HOW one of corrupt, zero and skip
//                 lasting:  blind:KIND, scale:FACTOR, flood, gain:FACTOR, drift, later-drifts, first-slot, skip:KERNEL,
//                           build:WORD, stale (programs from binaries do nothing), vanish, clock:FACTOR
//                 list:     prints each upload, launch and read-back, with the number of its buffers, and a launch's kernel
//   FAULT_AT      the call of its function (from 1) that is struck once, or the launch from which a fault lasts
//   FAULT_LASTS   later calls are struck too: all of them, or for HOW those of the same kernel, buffer or size
//   FAULT_BUFFER  which of a launch's buffers is corrupted or zeroed after it
//   FAULT_AFTER   lasting faults wait until this file exists
//   FAULT_MARK    a file that is made on striking. Without FAULT_LASTS, no later process strikes
//   CRASH         segv (the default), abort or exit
//   GPU, VERSION, VENDOR   the device claims to be a GPU, of this version and make
//   INEXACT       the device claims to flush subnormal numbers to zero, and not to round quotients correctly
//   SPILLS        a command that is given a kernel's name and a file of its source, and prints the bytes that it spills
//   LOCAL_MEMORY, LARGEST_GROUP, LARGEST_BUFFER   the device's limits, which are reported and enforced
//   KERNEL_GROUP  likewise, the largest work-group of every compiled kernel
//   ALLOCATABLE   larger buffers fail, whatever was reported
//
// Every new buffer is filled with NaN, so that no kernel can rely on what it never wrote.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #name))
#define STRIKES(fault) ({ static long calls; argument_of(fault) && is_struck(++calls); })
#define MAY_CRASH(name) if (STRIKES("crash:" #name)) crash()
#define MAY_FAIL(name) MAY_CRASH(name); if (STRIKES("error:" #name)) return CL_OUT_OF_RESOURCES
#define MAY_FAIL_TO_CREATE(name) MAY_CRASH(name); if (STRIKES("error:" #name)) return *status = CL_OUT_OF_RESOURCES, NULL

// As `RawCandidate` and `Tally` in src/screen.
typedef struct { cl_uint kind, slot, bin, index, period, may_report; float estimate; } Candidate;
typedef struct {
    cl_uint count, capacity, visits[36], inverted_capacity, has_overflowed, seals, checksum, damaged_before;
    Candidate list[];
} Tally;

// What is known of a kernel: the buffers among its arguments, and its program unless that was a binary.
typedef struct { cl_kernel kernel; cl_mem buffers[24]; cl_program program; } Known;

static _Atomic long launches;
static _Thread_local cl_mem tally, chirps;
static cl_mem buffers[1 << 16];
static _Atomic size_t buffer_count;
static cl_event endless;
static _Thread_local cl_program from_binary;

static Known *known(cl_kernel kernel) {
    static _Thread_local Known all[4096];
    Known *own = all;
    while (own->kernel && own->kernel != kernel) own++;
    own->kernel = kernel;
    return own;
}

static size_t number(const char *name) { return getenv(name) ? atol(getenv(name)) : 0; }

static const char *argument_of(const char *fault) {
    const char *asked = getenv("FAULT");
    return asked && !strncmp(asked, fault, strlen(fault)) ? asked + strlen(fault) : NULL;
}

static const char *lasting(const char *fault) {
    const int is_early = launches < (long)number("FAULT_AT") || (getenv("FAULT_AFTER") && access(getenv("FAULT_AFTER"), F_OK));
    return is_early ? NULL : argument_of(fault);
}

static int is_struck(long call) {
    const int lasts = number("FAULT_LASTS");
    if (lasts ? call < (long)number("FAULT_AT") : call != (long)number("FAULT_AT")) return 0;
    return !getenv("FAULT_MARK") || close(open(getenv("FAULT_MARK"), O_CREAT | O_EXCL, 0644)) == 0 || lasts;
}

static void crash(void) {
    if (getenv("CRASH") && !strcmp(getenv("CRASH"), "abort")) abort();
    if (getenv("CRASH") && !strcmp(getenv("CRASH"), "exit")) exit(0);
    *(volatile int *)NULL = 0;
}

// How this upload, launch or read-back goes wrong, if it does. Calls are alike if either mark is.
static const char *damage(const char *fault, long call, size_t mark, size_t other_mark, int count, const char *name) {
    static size_t marks[2];
    if (argument_of("list")) fprintf(stderr, "Listed %s%d %s\n", fault, count, name);
    if (!argument_of(fault) || !is_struck(call)) return "";
    if (call == (long)number("FAULT_AT")) marks[0] = mark, marks[1] = other_mark;
    return marks[0] == mark || marks[1] == other_mark ? argument_of(fault) : "";
}

// One flipped bit is the least that can go wrong on the way.
static void spoil(const char *how, void *data, size_t size) {
    const size_t bit = number("FAULT_AT") * 2654435761u % (8 * size);
    if (!strcmp(how, "corrupt")) ((char *)data)[bit / 8] ^= 1 << bit % 8;
    if (!strcmp(how, "zero")) memset(data, 0, size);
}

static void *map(cl_command_queue queue, cl_mem buffer, size_t *size) {
    REAL(clGetMemObjectInfo)(buffer, CL_MEM_SIZE, sizeof *size, size, NULL);
    return REAL(clEnqueueMapBuffer)(queue, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, *size, 0, NULL, NULL, NULL);
}

static const char *name_of(cl_kernel kernel) {
    static _Thread_local char name[64];
    REAL(clGetKernelInfo)(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    return name;
}

static int is_kernel(cl_kernel kernel, const char *wanted) { return !strcmp(name_of(kernel), wanted); }

// Those of a kernel's arguments that are buffers.
static int buffers_of(cl_kernel kernel, cl_mem *own) {
    cl_uint arguments, count = 0;
    REAL(clGetKernelInfo)(kernel, CL_KERNEL_NUM_ARGS, sizeof arguments, &arguments, NULL);
    for (cl_uint i = 0; i < arguments; i++)
        if (known(kernel)->buffers[i]) own[count++] = known(kernel)->buffers[i];
    return count;
}

static int is_buffer(cl_mem handle) {
    for (size_t i = 0; i < buffer_count; i++)
        if (buffers[i] == handle) return 1;
    return 0;
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    MAY_CRASH(clGetPlatformIDs);
    return REAL(clGetPlatformIDs)(room, platforms, count);
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *devices, cl_uint *count) {
    MAY_CRASH(clGetDeviceIDs);
    if (lasting("vanish")) return CL_DEVICE_NOT_FOUND;
    return REAL(clGetDeviceIDs)(platform, type, room, devices, count);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void *value, size_t *needed) {
    MAY_CRASH(clGetDeviceInfo);
    const char *text = what == CL_DEVICE_VERSION ? getenv("VERSION") : what == CL_DEVICE_VENDOR ? getenv("VENDOR") : NULL;
    if (text && needed) *needed = strlen(text) + 1;
    if (text && value) strcpy(value, text);
    if (text) return CL_SUCCESS;
    const cl_int status = REAL(clGetDeviceInfo)(device, what, size, value, needed);
    const size_t claim = what == CL_DEVICE_LOCAL_MEM_SIZE ? number("LOCAL_MEMORY")
                       : what == CL_DEVICE_MAX_WORK_GROUP_SIZE ? number("LARGEST_GROUP")
                       : what == CL_DEVICE_MAX_MEM_ALLOC_SIZE ? number("LARGEST_BUFFER")
                       : what == CL_DEVICE_TYPE ? number("GPU") * CL_DEVICE_TYPE_GPU
                       : what == CL_DEVICE_SINGLE_FP_CONFIG ? number("INEXACT") * CL_FP_ROUND_TO_NEAREST : 0;
    if (value && claim) *(cl_ulong *)value = claim;
    return status;
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
                           void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *status) {
    MAY_FAIL_TO_CREATE(clCreateContext);
    return REAL(clCreateContext)(properties, count, devices, notify, data, status);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device, cl_command_queue_properties properties, cl_int *status) {
    MAY_FAIL_TO_CREATE(clCreateCommandQueue);
    return REAL(clCreateCommandQueue)(context, device, properties, status);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status) {
    MAY_FAIL_TO_CREATE(clCreateBuffer);
    if (number("LARGEST_BUFFER") && size > number("LARGEST_BUFFER")) abort();
    if (number("ALLOCATABLE") && size > number("ALLOCATABLE")) return *status = CL_MEM_OBJECT_ALLOCATION_FAILURE, NULL;
    host = memset(malloc(size), 0xFF, size);
    const cl_mem buffer = REAL(clCreateBuffer)(context, flags | CL_MEM_COPY_HOST_PTR, size, host, status);
    free(host);
    buffers[buffer_count++] = buffer;
    return buffer;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts, const size_t *lengths, cl_int *status) {
    MAY_CRASH(clCreateProgramWithSource);
    char *text = strndup(texts[0], lengths[0]), *word = lasting("build:") ? strstr(text, lasting("build:")) : NULL;
    if (word) *word = '@';
    const cl_program program = REAL(clCreateProgramWithSource)(context, 1, (const char **)&text, NULL, status);
    free(text);
    if (program == from_binary) from_binary = NULL;
    return program;
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices, const size_t *lengths,
                                     const unsigned char **binaries, cl_int *statuses, cl_int *status) {
    MAY_CRASH(clCreateProgramWithBinary);
    return from_binary = REAL(clCreateProgramWithBinary)(context, count, devices, lengths, binaries, statuses, status);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                      void (*notify)(cl_program, void *), void *data) {
    MAY_CRASH(clBuildProgram);
    return REAL(clBuildProgram)(program, count, devices, options, notify, data);
}

static cl_ulong spills_of(cl_kernel kernel) {
    size_t size;
    REAL(clGetProgramInfo)(known(kernel)->program, CL_PROGRAM_SOURCE, 0, NULL, &size);
    char *source = malloc(size), path[] = "/tmp/kernel-XXXXXX", command[4096];
    REAL(clGetProgramInfo)(known(kernel)->program, CL_PROGRAM_SOURCE, size, source, NULL);
    FILE *file = fdopen(mkstemp(path), "w");
    fputs(source, file);
    fclose(file);
    snprintf(command, sizeof command, "%s %s %s", getenv("SPILLS"), name_of(kernel), path);
    cl_ulong bytes;
    if (fscanf(file = popen(command, "r"), "%lu", &bytes) != 1) abort();
    pclose(file);
    unlink(path);
    free(source);
    return bytes;
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *status) {
    MAY_FAIL_TO_CREATE(clCreateKernel);
    const cl_kernel kernel = REAL(clCreateKernel)(program, name, status);
    known(kernel)->program = program == from_binary ? NULL : program;
    return kernel;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what, size_t size, void *value, size_t *needed) {
    MAY_CRASH(clGetKernelWorkGroupInfo);
    if (what == CL_KERNEL_SPILL_MEM_SIZE_INTEL && getenv("SPILLS")) {
        if (needed) *needed = sizeof(cl_ulong);
        if (value) *(cl_ulong *)value = spills_of(kernel);
        return CL_SUCCESS;
    }
    const cl_int status = REAL(clGetKernelWorkGroupInfo)(kernel, device, what, size, value, needed);
    if (value && what == CL_KERNEL_WORK_GROUP_SIZE && number("KERNEL_GROUP")) *(size_t *)value = number("KERNEL_GROUP");
    return status;
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    MAY_FAIL(clSetKernelArg);
    known(kernel)->buffers[index] = size == sizeof(cl_mem) && is_buffer(*(cl_mem *)value) ? *(cl_mem *)value : NULL;
    if (index == 1 && size == sizeof(cl_mem)) tally = *(cl_mem *)value;
    // Every batch then takes the first batch's drift rates.
    if (index == 4 && is_kernel(kernel, "spectra") && lasting("first-slot"))
        return REAL(clSetKernelArg)(kernel, index, size, &(cl_uint){0});
    if (index == 3 && is_kernel(kernel, "tone_cells") && lasting("gain:")) {
        float groups[16];
        *(float *)memcpy(groups, value, size) *= atof(lasting("gain:"));
        return REAL(clSetKernelArg)(kernel, index, size, groups);
    }
    if (index == 3 && (is_kernel(kernel, "spectra") || is_kernel(kernel, "columns"))) chirps = *(cl_mem *)value;
    return REAL(clSetKernelArg)(kernel, index, size, value);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                              const size_t *items, const size_t *group, cl_uint waits, const cl_event *list, cl_event *event) {
    MAY_FAIL(clEnqueueNDRangeKernel);
    launches++;
    cl_ulong local = 0;
    REAL(clGetKernelWorkGroupInfo)(kernel, NULL, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local, &local, NULL);
    if (number("LOCAL_MEMORY") && local > number("LOCAL_MEMORY")) return CL_OUT_OF_RESOURCES;
    if (number("LARGEST_GROUP") && *group > number("LARGEST_GROUP")) return CL_INVALID_WORK_GROUP_SIZE;
    if (number("KERNEL_GROUP") && *group > number("KERNEL_GROUP")) return CL_INVALID_WORK_GROUP_SIZE;
    if (lasting("vanish")) return CL_DEVICE_NOT_AVAILABLE;
    cl_mem own[24];
    size_t mark = 0, size;
    for (const char *letter = name_of(kernel); *letter; letter++) mark = 31 * mark + *letter;
    const int count = buffers_of(kernel, own);
    const char *how = damage("launch:", launches, mark, mark, count, name_of(kernel));
    if (!strcmp(how, "skip") || (lasting("skip:") && is_kernel(kernel, lasting("skip:"))) || (lasting("stale") && !known(kernel)->program))
        return REAL(clEnqueueMarkerWithWaitList)(queue, 0, NULL, event);
    const cl_int status = REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, items, group, waits, list, event);
    if (*how) {
        const cl_mem victim = own[number("FAULT_BUFFER") % count];
        cl_uint *words = map(queue, victim, &size);
        for (size_t i = 0, noise = launches; i < size / 4; i++)
            words[i] = strcmp(how, "zero") ? (noise = noise * 6364136223846793005 + 1) >> 32 : 0;
        REAL(clEnqueueUnmapMemObject)(queue, victim, words, 0, NULL, NULL);
    }
    return status;
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                            const void *data, cl_uint waits, const cl_event *list, cl_event *event) {
    MAY_FAIL(clEnqueueWriteBuffer);
    static long calls;
    const char *how = damage("upload:", ++calls, (size_t)buffer, size, 1, "");
    if (!strcmp(how, "skip")) return REAL(clEnqueueMarkerWithWaitList)(queue, 0, NULL, event);
    cl_long *copy = memcpy(malloc(size), data, size);
    spoil(how, copy, size);
    for (size_t i = 0; buffer == chirps && i < size / sizeof *copy; i++) {
        if (lasting("drift")) copy[i] += copy[i] / 64;
        if (lasting("later-drifts") && i > 0) copy[i] = 0;
    }
    const cl_int status = REAL(clEnqueueWriteBuffer)(queue, buffer, CL_TRUE, offset, size, copy, waits, list, event);
    free(copy);
    return status;
}

// As `hash_of_candidate` in kernels/lib/common.cl.
static cl_uint seal_of(const Candidate *candidate) {
    cl_uint words[7];
    memcpy(words, candidate, sizeof words);
    for (int i = 1; i < 7; i++) {
        const cl_uint mixed = ((words[0] + 1) * 0x9E3779B9u ^ words[i]) * 0x85EBCA6Bu;
        words[0] = mixed ^ mixed >> 15;
    }
    return words[0];
}

// Changes the list where the kernels left it, seals and all, as kernels that compute wrongly would.
static void tamper_with_candidates(cl_command_queue queue) {
    size_t size;
    Tally *mapped = map(queue, tally, &size);
    cl_uint kept = mapped->seals = 0;
    for (cl_uint i = 0; i < mapped->count && i < mapped->capacity; i++) {
        if (lasting("scale:")) mapped->list[i].estimate *= atof(lasting("scale:"));
        if (!lasting("blind:") || mapped->list[i].kind != (cl_uint)atoi(lasting("blind:"))) mapped->list[kept++] = mapped->list[i];
    }
    for (; lasting("flood") && kept > 0 && kept < mapped->capacity; kept++) mapped->list[kept] = mapped->list[0];
    for (cl_uint i = 0; i < kept; i++) mapped->seals += seal_of(&mapped->list[i]);
    mapped->has_overflowed = lasting("flood") && kept > 0;
    mapped->count = kept + mapped->has_overflowed;
    REAL(clEnqueueUnmapMemObject)(queue, tally, mapped, 0, NULL, NULL);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                           void *data, cl_uint waits, const cl_event *list, cl_event *event) {
    MAY_FAIL(clEnqueueReadBuffer);
    static long calls;
    const char *how = damage("read:", ++calls, (size_t)buffer + offset, size, 1, "");
    if (!strcmp(how, "skip")) return REAL(clEnqueueMarkerWithWaitList)(queue, 0, NULL, event);
    if (buffer == tally && offset == 0 && (lasting("scale:") || lasting("blind:") || lasting("flood"))) tamper_with_candidates(queue);
    const cl_int status = REAL(clEnqueueReadBuffer)(queue, buffer, blocking, offset, size, data, waits, list, event);
    spoil(how, data, size);
    return status;
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint waits, const cl_event *list, cl_event *event) {
    MAY_FAIL(clEnqueueMarkerWithWaitList);
    const cl_int status = REAL(clEnqueueMarkerWithWaitList)(queue, waits, list, event);
    if (STRIKES("hang")) REAL(clRetainEvent)(endless = *event);
    return status;
}

cl_int clFlush(cl_command_queue queue) {
    MAY_FAIL(clFlush);
    if (STRIKES("stuck"))
        for (fputs("The driver is stuck\n", stderr);;) pause();
    return REAL(clFlush)(queue);
}

cl_int clGetEventInfo(cl_event event, cl_event_info what, size_t size, void *value, size_t *needed) {
    MAY_FAIL(clGetEventInfo);
    const cl_int status = REAL(clGetEventInfo)(event, what, size, value, needed);
    if (event == endless) *(cl_int *)value = CL_RUNNING;
    if (STRIKES("error:command")) *(cl_int *)value = CL_OUT_OF_RESOURCES;
    return status;
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info what, size_t size, void *value, size_t *needed) {
    MAY_FAIL(clGetEventProfilingInfo);
    const cl_int status = REAL(clGetEventProfilingInfo)(event, what, size, value, needed);
    if (lasting("clock:")) *(cl_ulong *)value = *(cl_ulong *)value * atof(lasting("clock:")) + (what == CL_PROFILING_COMMAND_END);
    return status;
}

cl_int clReleaseEvent(cl_event event) {
    MAY_FAIL(clReleaseEvent);
    return REAL(clReleaseEvent)(event);
}
