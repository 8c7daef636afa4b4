//! Wraps the OpenCL calls that the screen makes in safe types. All of the screen's `unsafe` for OpenCL is here.
//!
//! The wrappers use the plain functions of the opencl3 crate. Its object types panic when a release fails, which is
//! just what happens while the program recovers from a fault.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_void};
use std::marker::PhantomData;
use std::ptr::{NonNull, null, null_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytemuck::Pod;
use opencl3::error_codes::{CL_MAP_FAILURE, CL_SUCCESS, ClError};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_int};
use opencl3::{command_queue, context::context, device::Device, event, kernel, memory, program};

use crate::screen::Fault;

/// A long transfer goes through page-locked memory, in parts of this size, which stay in the host's cache meanwhile.
const STAGING_BYTES: usize = 4 << 20;

/// A shorter transfer than this does not repay that.
const LEAST_STAGED_BYTES: usize = 1 << 18;

/// The driver's pointer to an object of any type.
type RawObject = *mut c_void;

/// The driver's function that releases objects of one type.
type ReleaseFunction = unsafe fn(RawObject) -> Result<(), cl_int>;

/// Logs a call at the highest verbosity, and turns its error code into a fault that names the call.
pub fn check<T>(call: &'static str, outcome: Result<T, impl Into<ClError>>) -> Result<T, Fault> {
    let outcome = outcome.map_err(|error| {
        let ClError(code) = error.into();
        code
    });
    let code = outcome.as_ref().err().copied().unwrap_or(CL_SUCCESS);
    log::trace!("{call}: {}", cl3::error_codes::error_text(code));
    outcome.map_err(|code| Fault::Call { call, code })
}

/// An object that is released when dropped, unless its context has been abandoned.
struct OwnedObject {
    raw: RawObject,
    /// The name of `release`, for the log.
    release_call: &'static str,
    release: ReleaseFunction,
    /// All the objects of one context share this flag.
    abandoned: Arc<AtomicBool>,
}

// SAFETY: OpenCL objects may be used from any thread. The one call that is not thread-safe,
// clSetKernelArg, is made only through `&mut Kernel`.
unsafe impl Send for OwnedObject {}
// SAFETY: for the same reason, no call that is made through a shared reference can race with another.
unsafe impl Sync for OwnedObject {}

impl Drop for OwnedObject {
    fn drop(&mut self) {
        if !self.abandoned.load(Relaxed) {
            // SAFETY: the handle owns one reference, and `release` is the function for its type.
            let _ = check(self.release_call, unsafe { (self.release)(self.raw) });
        }
    }
}

/// Device memory for `len` values.
pub struct Buffer<T> {
    handle: OwnedObject,
    len: usize,
    element: PhantomData<T>,
}

/// A buffer as a kernel's argument: a `global T *`.
pub struct Global<'a, T> {
    handle: &'a OwnedObject,
    element: PhantomData<T>,
}

impl<T> Clone for Global<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Global<'_, T> {}

pub struct Program {
    handle: OwnedObject,
}

/// Stands for a queued command, and tells when it has run.
pub struct Event {
    handle: OwnedObject,
}

pub struct Kernel {
    handle: OwnedObject,
    /// The bytes of each argument as it was last set, so that an unchanged one costs no call.
    arguments: Vec<Vec<u8>>,
}

/// What the driver says about a compiled kernel.
pub struct KernelLimits {
    /// The largest work-group that it can run in.
    pub largest_group: usize,
    /// The local memory that it takes.
    pub local_bytes: u64,
}

impl<T> Buffer<T> {
    pub fn global(&self) -> Global<'_, T> {
        Global { handle: &self.handle, element: PhantomData }
    }

    /// Passes the buffer as one of another type. This is for working space that holds one thing after another, and for
    /// checksums.
    pub fn global_as<Other>(&self) -> Global<'_, Other> {
        Global { handle: &self.handle, element: PhantomData }
    }
}

/// A context on one device, which any number of queues can share.
#[derive(Clone)]
pub struct SharedContext {
    handle: Arc<OwnedObject>,
    device: Device,
}

impl SharedContext {
    pub fn open(device: Device) -> Result<Self, Fault> {
        let raw = check("clCreateContext", context::create_context(&[device.id()], null(), None, null_mut()))?;
        let release = context::release_context;
        let handle =
            Arc::new(OwnedObject { raw, release_call: "clReleaseContext", release, abandoned: Arc::default() });
        Ok(Self { handle, device })
    }
}

/// Host memory that the device reaches directly. It stays mapped for as long as it lives.
struct Staging {
    bytes: NonNull<[u8]>,
    buffer: OwnedObject,
}

/// One in-order queue, and the context that it belongs to.
pub struct Context {
    staging: Cell<Option<Staging>>,
    /// The bytes of the writes that may not have run yet. They have once a later read is done.
    queued_writes: RefCell<Vec<Vec<u8>>>,
    queue: OwnedObject,
    context: Arc<OwnedObject>,
    device: Device,
}

impl Drop for Context {
    fn drop(&mut self) {
        self.release(self.staging.take());
        // The driver may still read these.
        std::mem::forget(self.queued_writes.take());
    }
}

impl Context {
    pub fn with_new_queue(shared: &SharedContext) -> Result<Self, Fault> {
        let SharedContext { handle: context, device } = shared.clone();
        let profiled = command_queue::CL_QUEUE_PROFILING_ENABLE;
        // SAFETY: the device is the context's.
        let queue = unsafe { command_queue::create_command_queue(context.raw, device.id(), profiled) };
        let queue = OwnedObject {
            raw: check("clCreateCommandQueue", queue)?,
            release_call: "clReleaseCommandQueue",
            release: command_queue::release_command_queue,
            abandoned: Arc::clone(&context.abandoned),
        };
        Ok(Self { staging: Cell::new(None), queued_writes: RefCell::default(), queue, context, device })
    }

    /// Takes ownership of an object that was made in this context.
    fn adopt(&self, raw: RawObject, release_call: &'static str, release: ReleaseFunction) -> OwnedObject {
        OwnedObject { raw, release_call, release, abandoned: Arc::clone(&self.context.abandoned) }
    }

    fn adopt_event(&self, raw: RawObject) -> Event {
        Event { handle: self.adopt(raw, "clReleaseEvent", event::release_event) }
    }

    /// Leaks every object from now on. This is for a device that hangs, where a release may wait for ever.
    pub fn abandon(&self) {
        self.context.abandoned.store(true, Relaxed);
    }

    /// Allocates room for `len` values, which may be none. OpenCL has no empty buffers, so it takes at least 16 bytes.
    pub fn buffer<T>(&self, len: usize) -> Result<Buffer<T>, Fault> {
        let bytes = len * size_of::<T>();
        // SAFETY: no host memory is passed.
        let raw =
            unsafe { memory::create_buffer(self.context.raw, memory::CL_MEM_READ_WRITE, bytes.max(16), null_mut()) };
        Ok(Buffer {
            handle: self.adopt(check("clCreateBuffer", raw)?, "clReleaseMemObject", memory::release_mem_object),
            len,
            element: PhantomData,
        })
    }

    /// Replaces a buffer that is shorter than `len`, without keeping its contents.
    pub fn grow<T>(&self, buffer: &mut Buffer<T>, len: usize) -> Result<(), Fault> {
        if buffer.len < len {
            *buffer = self.buffer(len)?;
        }
        Ok(())
    }

    /// Whether a write of so many bytes blocks. A shorter one is only queued, since a driver may make it wait for the kernels
    /// of other queues, and keep a core spinning meanwhile.
    pub fn write_blocks(len: usize) -> bool {
        len >= LEAST_STAGED_BYTES
    }

    /// Writes from some byte of a buffer on. If that blocks it has no deadline, so make the call only while the queue is idle.
    pub fn write_at<T>(&self, buffer: &Buffer<T>, offset: usize, bytes: &[u8]) -> Result<(), Fault> {
        if bytes.is_empty() {
            return Ok(());
        }
        let (mut blocking, mut from) = (CL_BLOCKING, bytes.as_ptr());
        if !Self::write_blocks(bytes.len()) {
            let copy = bytes.to_vec();
            (blocking, from) = (CL_NON_BLOCKING, copy.as_ptr());
            self.queued_writes.borrow_mut().push(copy);
        }
        // SAFETY: the call blocks, or else its copy of the bytes is kept until a later call has. OpenCL checks the bounds.
        let done = unsafe {
            command_queue::enqueue_write_buffer(
                self.queue.raw,
                buffer.handle.raw,
                blocking,
                offset,
                bytes.len(),
                from.cast(),
                0,
                null(),
            )
        };
        drop(self.adopt_event(check("clEnqueueWriteBuffer", done)?));
        Ok(())
    }

    /// Reads from some byte of a buffer on. The call blocks with no deadline, so make it only while the queue is idle.
    pub fn read_at<T>(&self, buffer: &Buffer<T>, offset: usize, bytes: &mut [u8]) -> Result<(), Fault> {
        if !bytes.is_empty() {
            let (queue, to) = (self.queue.raw, bytes.as_mut_ptr().cast());
            // SAFETY: the call blocks, and writes only to `bytes`.
            let done = unsafe {
                command_queue::enqueue_read_buffer(
                    queue,
                    buffer.handle.raw,
                    CL_BLOCKING,
                    offset,
                    bytes.len(),
                    to,
                    0,
                    null(),
                )
            };
            drop(self.adopt_event(check("clEnqueueReadBuffer", done)?));
            self.queued_writes.borrow_mut().clear();
        }
        Ok(())
    }

    /// Writes to the start of a buffer.
    pub fn write<T: Pod>(&self, buffer: &Buffer<T>, data: &[T]) -> Result<(), Fault> {
        self.write_at(buffer, 0, bytemuck::cast_slice(data))
    }

    /// Reads `count` values from index `first` on.
    pub fn read<T: Pod>(&self, buffer: &Buffer<T>, first: usize, count: usize) -> Result<Vec<T>, Fault> {
        let mut data = vec![T::zeroed(); count];
        self.read_at(buffer, first * size_of::<T>(), bytemuck::cast_slice_mut(&mut data))?;
        Ok(data)
    }

    /// Lends the memory through which a transfer of `len` bytes is quickest. It may be shorter than that, but not empty.
    pub fn with_staging<T>(
        &self,
        len: usize,
        transfer: impl FnOnce(&mut [u8]) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        if len < LEAST_STAGED_BYTES {
            return transfer(&mut vec![0; len.clamp(1, STAGING_BYTES)]);
        }
        let len = 1 << len.min(STAGING_BYTES).ilog2();
        let mut staging = match self.staging.take() {
            Some(staging) if staging.bytes.len() >= len => staging,
            too_short => {
                self.release(too_short);
                self.map_staging(len)?
            }
        };
        // SAFETY: the memory is mapped for reading and writing, and has been taken out of the cell, so this is its only user.
        let outcome = transfer(unsafe { staging.bytes.as_mut() });
        self.staging.set(Some(staging));
        outcome
    }

    fn map_staging(&self, len: usize) -> Result<Staging, Fault> {
        let flags = memory::CL_MEM_READ_WRITE | memory::CL_MEM_ALLOC_HOST_PTR;
        // SAFETY: no host memory is passed.
        let raw = check("clCreateBuffer", unsafe { memory::create_buffer(self.context.raw, flags, len, null_mut()) })?;
        let buffer = self.adopt(raw, "clReleaseMemObject", memory::release_mem_object);
        let (access, mut start) = (memory::CL_MAP_READ | memory::CL_MAP_WRITE, null_mut());
        // SAFETY: the call blocks, and maps all of a buffer that no kernel ever sees.
        let done = unsafe {
            command_queue::enqueue_map_buffer(self.queue.raw, raw, CL_BLOCKING, access, 0, len, &mut start, 0, null())
        };
        drop(self.adopt_event(check("clEnqueueMapBuffer", done)?));
        let start = check("clEnqueueMapBuffer", NonNull::new(start.cast()).ok_or(CL_MAP_FAILURE))?;
        Ok(Staging { bytes: NonNull::slice_from_raw_parts(start, len), buffer })
    }

    fn release(&self, staging: Option<Staging>) {
        if let Some(Staging { bytes, buffer }) = staging.filter(|_| !self.context.abandoned.load(Relaxed)) {
            // SAFETY: the pointer came from mapping this buffer, and is not used again.
            let done = unsafe {
                command_queue::enqueue_unmap_mem_object(self.queue.raw, buffer.raw, bytes.as_ptr().cast(), 0, null())
            };
            drop(check("clEnqueueUnmapMemObject", done).map(|event| self.adopt_event(event)));
        }
    }

    pub fn program_from_source(&self, source: &str) -> Result<Program, Fault> {
        let raw = check("clCreateProgramWithSource", program::create_program_with_source(self.context.raw, &[source]))?;
        Ok(Program { handle: self.adopt(raw, "clReleaseProgram", program::release_program) })
    }

    pub fn program_from_binary(&self, binary: &[u8]) -> Result<Program, Fault> {
        // SAFETY: the device is the context's.
        let raw = unsafe { program::create_program_with_binary(self.context.raw, &[self.device.id()], &[binary]) };
        let raw = check("clCreateProgramWithBinary", raw)?;
        Ok(Program { handle: self.adopt(raw, "clReleaseProgram", program::release_program) })
    }

    pub fn build(&self, program: &Program, options: &CStr) -> Result<(), Fault> {
        check(
            "clBuildProgram",
            program::build_program(program.handle.raw, &[self.device.id()], options, None, null_mut()),
        )
    }

    pub fn build_log(&self, program: &Program) -> Result<String, Fault> {
        let log = program::get_program_build_info(program.handle.raw, self.device.id(), program::CL_PROGRAM_BUILD_LOG);
        check("clGetProgramBuildInfo", log).map(String::from)
    }

    pub fn kernel(&self, program: &Program, name: &str) -> Result<Kernel, Fault> {
        let raw = check(
            "clCreateKernel",
            kernel::create_kernel(program.handle.raw, &CString::new(name).unwrap_or_default()),
        )?;
        Ok(Kernel { handle: self.adopt(raw, "clReleaseKernel", kernel::release_kernel), arguments: Vec::new() })
    }

    pub fn kernel_limits(&self, kernel: &Kernel) -> Result<KernelLimits, Fault> {
        let ask = |query| {
            check(
                "clGetKernelWorkGroupInfo",
                kernel::get_kernel_work_group_info(kernel.handle.raw, self.device.id(), query),
            )
        };
        Ok(KernelLimits {
            largest_group: ask(kernel::CL_KERNEL_WORK_GROUP_SIZE)?.to_size(),
            local_bytes: ask(kernel::CL_KERNEL_LOCAL_MEM_SIZE)?.to_ulong(),
        })
    }

    /// The bytes that did not fit a compiled kernel's registers. Only Intel's drivers say, and for others it is 0.
    pub fn spilled_bytes(&self, kernel: &Kernel) -> u64 {
        let query = cl3::ext::CL_KERNEL_SPILL_MEM_SIZE_INTEL;
        let bytes = kernel::get_kernel_work_group_data(kernel.handle.raw, self.device.id(), query).unwrap_or_default();
        bytes.try_into().map_or(0, u64::from_ne_bytes)
    }

    /// Queues `groups` work-groups of `group_size` work-items. Events cost time, so one is made only if `is_timed`.
    pub fn launch(
        &self,
        kernel: &Kernel,
        groups: usize,
        group_size: usize,
        is_timed: bool,
    ) -> Result<Option<Event>, Fault> {
        let work_items = groups * group_size;
        let mut raw_event = null_mut();
        // opencl3's own function always asks for an event, so the library is called directly.
        let event = if is_timed { &raw mut raw_event } else { null_mut() };
        let status = cl3::load_library().as_ref().ok().and_then(|library| {
            library.clEnqueueNDRangeKernel(
                self.queue.raw,
                kernel.handle.raw,
                1,
                null(),
                &work_items,
                &group_size,
                0,
                null(),
                event,
            )
        });
        let status = status.unwrap_or(cl3::error_codes::DLOPEN_FUNCTION_NOT_AVAILABLE);
        check("clEnqueueNDRangeKernel", if status == CL_SUCCESS { Ok(()) } else { Err(status) })?;
        Ok(is_timed.then(|| self.adopt_event(raw_event)))
    }

    /// Queues an event that completes after everything queued so far.
    pub fn marker(&self) -> Result<Event, Fault> {
        // SAFETY: the wait list is empty.
        let raw = unsafe { command_queue::enqueue_marker_with_wait_list(self.queue.raw, 0, null()) };
        Ok(self.adopt_event(check("clEnqueueMarkerWithWaitList", raw)?))
    }

    /// Has the driver start on everything that is queued, without waiting for it.
    pub fn flush(&self) -> Result<(), Fault> {
        check("clFlush", command_queue::flush(self.queue.raw))
    }
}

impl Program {
    /// The compiled program, in the driver's own format. It is empty if the driver gives none.
    pub fn binary(&self) -> Result<Vec<u8>, Fault> {
        let binaries =
            check("clGetProgramInfo", program::get_program_info(self.handle.raw, program::CL_PROGRAM_BINARIES))?;
        Ok(binaries.to_vec_vec_uchar().pop().unwrap_or_default())
    }
}

impl Kernel {
    pub fn set_value(&mut self, index: usize, value: &impl Pod) -> Result<(), Fault> {
        self.set(index, bytemuck::bytes_of(value))
    }

    pub fn set_buffer<T>(&mut self, index: usize, buffer: Global<T>) -> Result<(), Fault> {
        self.set(index, &(buffer.handle.raw as usize).to_ne_bytes())
    }

    fn set(&mut self, index: usize, bytes: &[u8]) -> Result<(), Fault> {
        self.arguments.resize(self.arguments.len().max(index + 1), Vec::new());
        if self.arguments[index] != *bytes {
            // SAFETY: the bytes are plain data or a live buffer's handle; OpenCL checks their size.
            let set =
                unsafe { kernel::set_kernel_arg(self.handle.raw, index as u32, bytes.len(), bytes.as_ptr().cast()) };
            check("clSetKernelArg", set)?;
            bytes.clone_into(&mut self.arguments[index]);
        }
        Ok(())
    }

    /// Has every argument set anew at the next launch. A new buffer can get the same pointer as one that was released,
    /// and would otherwise be taken for an unchanged argument.
    pub fn forget_arguments(&mut self) {
        self.arguments.clear();
    }
}

impl Event {
    /// Whether the command has run. One that failed has a negative status, which is returned as a fault.
    pub fn is_complete(&self) -> Result<bool, Fault> {
        let status = event::get_event_info(self.handle.raw, event::CL_EVENT_COMMAND_EXECUTION_STATUS);
        match check("clGetEventInfo", status)?.to_int() {
            code @ ..0 => Err(Fault::Call { call: "a queued command", code }),
            status => Ok(status == event::CL_COMPLETE),
        }
    }

    /// How long a completed command ran, by the device's own clock, or 0 if the device has no clock.
    pub fn seconds(&self) -> Result<f64, Fault> {
        let clock = |moment| match event::get_event_profiling_info(self.handle.raw, moment).map(u64::from) {
            Err(cl3::error_codes::CL_PROFILING_INFO_NOT_AVAILABLE) => Ok(0),
            reading => check("clGetEventProfilingInfo", reading),
        };
        let end_nanoseconds = clock(event::CL_PROFILING_COMMAND_END)?;
        let start_nanoseconds = clock(event::CL_PROFILING_COMMAND_START)?;
        Ok(end_nanoseconds.saturating_sub(start_nanoseconds) as f64 * 1e-9)
    }
}
