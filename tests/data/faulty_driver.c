// An OpenCL library that passes every call on to the real one, and misbehaves on request.
//
//   FAULT         error:CALL, zeros, skip:KERNEL, blind:KIND, scale:FACTOR, gain:FACTOR, drift, hang, stuck, build:WORD
//   FAULT_AT      errors, zeros, hang and stuck strike once, at this call of their function (from 1);
//                 the others last from this kernel launch on
//   FAULT_AFTER   lasting faults wait until this file exists
//   LOCAL_MEMORY, LARGEST_GROUP, LARGEST_BUFFER   the device's limits, which are reported and enforced
//   KERNEL_GROUP  likewise, the largest work-group of every compiled kernel
//   ALLOCATABLE   larger buffers fail, whatever was reported
//
// Every new buffer is filled with NaN, so that no kernel can rely on what it never wrote.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #name))
#define STRIKES(fault) ({ static long calls; argument_of(fault) && ++calls == number("FAULT_AT"); })
#define MAY_FAIL(name) if (STRIKES("error:" #name)) return CL_OUT_OF_RESOURCES
#define MAY_FAIL_TO_CREATE(name) if (STRIKES("error:" #name)) return *status = CL_OUT_OF_RESOURCES, NULL

// As `RawCandidate` and `Tally` in src/screen.
typedef struct { cl_uint kind, slot, bin, index, period, may_report; float estimate; } Candidate;
typedef struct { cl_uint count, capacity, visits[16]; Candidate list[]; } Tally;

static long launches;
static cl_mem tally, chirps;
static cl_event endless;

static size_t number(const char *name) { return getenv(name) ? atol(getenv(name)) : 0; }

static const char *argument_of(const char *fault) {
    const char *asked = getenv("FAULT");
    return asked && !strncmp(asked, fault, strlen(fault)) ? asked + strlen(fault) : NULL;
}

static const char *lasting(const char *fault) {
    const int is_early = launches < (long)number("FAULT_AT") || (getenv("FAULT_AFTER") && access(getenv("FAULT_AFTER"), F_OK));
    return is_early ? NULL : argument_of(fault);
}

static int is_kernel(cl_kernel kernel, const char *wanted) {
    char name[64] = "";
    REAL(clGetKernelInfo)(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    return !strcmp(name, wanted);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void *value, size_t *needed) {
    const cl_int status = REAL(clGetDeviceInfo)(device, what, size, value, needed);
    const size_t limit = what == CL_DEVICE_LOCAL_MEM_SIZE ? number("LOCAL_MEMORY")
                       : what == CL_DEVICE_MAX_WORK_GROUP_SIZE ? number("LARGEST_GROUP")
                       : what == CL_DEVICE_MAX_MEM_ALLOC_SIZE ? number("LARGEST_BUFFER") : 0;
    if (value && limit) *(cl_ulong *)value = limit;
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
    return buffer;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts, const size_t *lengths, cl_int *status) {
    char *text = strndup(texts[0], lengths[0]), *word = lasting("build:") ? strstr(text, lasting("build:")) : NULL;
    if (word) *word = '@';
    const cl_program program = REAL(clCreateProgramWithSource)(context, 1, (const char **)&text, NULL, status);
    free(text);
    return program;
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *status) {
    MAY_FAIL_TO_CREATE(clCreateKernel);
    return REAL(clCreateKernel)(program, name, status);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what, size_t size, void *value, size_t *needed) {
    const cl_int status = REAL(clGetKernelWorkGroupInfo)(kernel, device, what, size, value, needed);
    if (value && what == CL_KERNEL_WORK_GROUP_SIZE && number("KERNEL_GROUP")) *(size_t *)value = number("KERNEL_GROUP");
    return status;
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    MAY_FAIL(clSetKernelArg);
    if (index == 1) tally = *(cl_mem *)value;
    if (index == 4 && is_kernel(kernel, "tone_rows") && lasting("gain:"))
        return REAL(clSetKernelArg)(kernel, index, size, &(float){*(float *)value * atof(lasting("gain:"))});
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
    if (lasting("skip:") && is_kernel(kernel, lasting("skip:"))) return REAL(clEnqueueMarkerWithWaitList)(queue, 0, NULL, event);
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, items, group, waits, list, event);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                            const void *data, cl_uint waits, const cl_event *list, cl_event *event) {
    MAY_FAIL(clEnqueueWriteBuffer);
    cl_long *copy = memcpy(malloc(size), data, size);
    if (buffer == chirps && lasting("drift"))
        for (size_t i = 0; i < size / sizeof *copy; i++) copy[i] += copy[i] / 64;
    const cl_int status = REAL(clEnqueueWriteBuffer)(queue, buffer, CL_TRUE, offset, size, copy, waits, list, event);
    free(copy);
    return status;
}

// Changes the list where the kernels left it, so that its count and its entries agree.
static void tamper_with_candidates(cl_command_queue queue) {
    size_t size;
    REAL(clGetMemObjectInfo)(tally, CL_MEM_SIZE, sizeof size, &size, NULL);
    Tally *mapped = REAL(clEnqueueMapBuffer)(queue, tally, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, NULL, NULL, NULL);
    cl_uint kept = 0;
    for (cl_uint i = 0; i < mapped->count && i < mapped->capacity; i++) {
        if (lasting("scale:")) mapped->list[i].estimate *= atof(lasting("scale:"));
        if (!lasting("blind:") || mapped->list[i].kind != (cl_uint)atoi(lasting("blind:"))) mapped->list[kept++] = mapped->list[i];
    }
    mapped->count = kept;
    REAL(clEnqueueUnmapMemObject)(queue, tally, mapped, 0, NULL, NULL);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                           void *data, cl_uint waits, const cl_event *list, cl_event *event) {
    MAY_FAIL(clEnqueueReadBuffer);
    if (buffer == tally && offset == 0 && (lasting("scale:") || lasting("blind:"))) tamper_with_candidates(queue);
    const cl_int status = REAL(clEnqueueReadBuffer)(queue, buffer, blocking, offset, size, data, waits, list, event);
    if (STRIKES("zeros")) memset(data, 0, size);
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
    return REAL(clGetEventProfilingInfo)(event, what, size, value, needed);
}

cl_int clReleaseEvent(cl_event event) {
    MAY_FAIL(clReleaseEvent);
    return REAL(clReleaseEvent)(event);
}
