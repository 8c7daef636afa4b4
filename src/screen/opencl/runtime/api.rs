//! The OpenCL calls that we make, with all their `unsafe`.
//!
//! These use opencl3's plain functions. Its object types panic when a release fails, which is
//! just when recovery runs.

use std::ffi::{CStr, CString, c_void};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytemuck::Pod;
use opencl3::error_codes::ClError;
use opencl3::types::{CL_BLOCKING, cl_int};
use opencl3::{command_queue, context::context, device::Device, event, kernel, memory, program};

use crate::screen::Fault;

pub const BUILD_OPTIONS: &CStr = c"-cl-mad-enable -w";

type Raw = *mut c_void;
type Release = unsafe fn(Raw) -> Result<(), cl_int>;

/// Logs a call at the highest verbosity, and names it if it failed.
pub fn check<T>(call: &'static str, outcome: Result<T, impl Into<ClError>>) -> Result<T, Fault> {
    let outcome = outcome.map_err(|error| error.into().0);
    log::trace!("{call}: {}", cl3::error_codes::error_text(outcome.as_ref().err().copied().unwrap_or(0)));
    outcome.map_err(|code| Fault::Call { call, code })
}

/// An object that is released when dropped, unless its context has been abandoned.
struct Handle {
    raw: Raw,
    release: (&'static str, Release),
    abandoned: Arc<AtomicBool>,
}

// SAFETY: OpenCL objects may be used from any thread. The one call that is not thread-safe,
// clSetKernelArg, is made only through `&mut Kernel`.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Drop for Handle {
    fn drop(&mut self) {
        if !self.abandoned.load(Relaxed) {
            // SAFETY: the handle owns one reference, and `release` is the function for its type.
            let _ = check(self.release.0, unsafe { self.release.1(self.raw) });
        }
    }
}

/// Device memory for `len` values.
pub struct Buffer<T> {
    handle: Handle,
    len: usize,
    element: PhantomData<T>,
}

/// A buffer as a kernel's argument: a `global T *`.
pub struct Global<'a, T>(&'a Handle, PhantomData<T>);

impl<T> Clone for Global<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Global<'_, T> {}

pub struct Program(Handle);

pub struct Event(Handle);

pub struct Kernel {
    handle: Handle,
    /// The arguments as last set, so that unchanged ones cost no call.
    arguments: Vec<Vec<u8>>,
}

impl<T> Buffer<T> {
    pub fn global(&self) -> Global<'_, T> {
        Global(&self.handle, PhantomData)
    }

    /// For working space that holds one thing after another, and for checksums.
    pub fn global_as<Other>(&self) -> Global<'_, Other> {
        Global(&self.handle, PhantomData)
    }
}

/// A context on one device, with its one in-order queue.
pub struct Context {
    queue: Handle,
    context: Handle,
    device: Device,
}

impl Context {
    pub fn open(device: Device) -> Result<Self, Fault> {
        let raw = check("clCreateContext", context::create_context(&[device.id()], null(), None, null_mut()))?;
        let context =
            Handle { raw, release: ("clReleaseContext", context::release_context), abandoned: Arc::default() };
        // SAFETY: the device is the context's.
        let queue =
            unsafe { command_queue::create_command_queue(raw, device.id(), command_queue::CL_QUEUE_PROFILING_ENABLE) };
        let queue = Handle {
            raw: check("clCreateCommandQueue", queue)?,
            release: ("clReleaseCommandQueue", command_queue::release_command_queue),
            abandoned: Arc::clone(&context.abandoned),
        };
        Ok(Self { queue, context, device })
    }

    fn own(&self, raw: Raw, name: &'static str, release: Release) -> Handle {
        Handle { raw, release: (name, release), abandoned: Arc::clone(&self.context.abandoned) }
    }

    fn event(&self, raw: Raw) -> Event {
        Event(self.own(raw, "clReleaseEvent", event::release_event))
    }

    /// Leaks every object from now on: releasing one may wait for work that never ends.
    pub fn abandon(&self) {
        self.context.abandoned.store(true, Relaxed);
    }

    pub fn buffer<T>(&self, len: usize) -> Result<Buffer<T>, Fault> {
        let bytes = len * size_of::<T>();
        // SAFETY: no host memory is passed.
        let raw =
            unsafe { memory::create_buffer(self.context.raw, memory::CL_MEM_READ_WRITE, bytes.max(16), null_mut()) };
        Ok(Buffer {
            handle: self.own(check("clCreateBuffer", raw)?, "clReleaseMemObject", memory::release_mem_object),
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

    /// Blocks, so call it only while the queue is idle.
    pub fn write<T: Pod>(&self, buffer: &Buffer<T>, data: &[T]) -> Result<(), Fault> {
        if !data.is_empty() {
            let (bytes, from) = (size_of_val(data), data.as_ptr().cast());
            // SAFETY: the call blocks, so `data` outlives its use; OpenCL checks the buffer's bounds.
            let done = unsafe {
                command_queue::enqueue_write_buffer(
                    self.queue.raw,
                    buffer.handle.raw,
                    CL_BLOCKING,
                    0,
                    bytes,
                    from,
                    0,
                    null(),
                )
            };
            self.event(check("clEnqueueWriteBuffer", done)?);
        }
        Ok(())
    }

    /// Blocks, so call it only while the queue is idle.
    pub fn read<T: Pod>(&self, buffer: &Buffer<T>, first: usize, count: usize) -> Result<Vec<T>, Fault> {
        let mut data = vec![T::zeroed(); count];
        if count > 0 {
            let (bytes, to) = (size_of_val(&data[..]), data.as_mut_ptr().cast());
            // SAFETY: the call blocks, `data` has room for `bytes`, and any bits are a valid `T`.
            let done = unsafe {
                command_queue::enqueue_read_buffer(
                    self.queue.raw,
                    buffer.handle.raw,
                    CL_BLOCKING,
                    first * size_of::<T>(),
                    bytes,
                    to,
                    0,
                    null(),
                )
            };
            self.event(check("clEnqueueReadBuffer", done)?);
        }
        Ok(data)
    }

    pub fn program_from_source(&self, source: &str) -> Result<Program, Fault> {
        let raw = check("clCreateProgramWithSource", program::create_program_with_source(self.context.raw, &[source]))?;
        Ok(Program(self.own(raw, "clReleaseProgram", program::release_program)))
    }

    pub fn program_from_binary(&self, binary: &[u8]) -> Result<Program, Fault> {
        // SAFETY: the device is the context's.
        let raw = unsafe { program::create_program_with_binary(self.context.raw, &[self.device.id()], &[binary]) };
        Ok(Program(self.own(check("clCreateProgramWithBinary", raw)?, "clReleaseProgram", program::release_program)))
    }

    pub fn build(&self, program: &Program) -> Result<(), Fault> {
        check(
            "clBuildProgram",
            program::build_program(program.0.raw, &[self.device.id()], BUILD_OPTIONS, None, null_mut()),
        )
    }

    pub fn build_log(&self, program: &Program) -> Result<String, Fault> {
        let log = program::get_program_build_info(program.0.raw, self.device.id(), program::CL_PROGRAM_BUILD_LOG);
        check("clGetProgramBuildInfo", log).map(String::from)
    }

    pub fn kernel(&self, program: &Program, name: &str) -> Result<Kernel, Fault> {
        let raw =
            check("clCreateKernel", kernel::create_kernel(program.0.raw, &CString::new(name).unwrap_or_default()))?;
        Ok(Kernel { handle: self.own(raw, "clReleaseKernel", kernel::release_kernel), arguments: Vec::new() })
    }

    /// The largest work-group that a compiled kernel can run in, and the local memory that it takes.
    pub fn kernel_limits(&self, kernel: &Kernel) -> Result<(usize, u64), Fault> {
        let ask = |what| {
            check(
                "clGetKernelWorkGroupInfo",
                kernel::get_kernel_work_group_info(kernel.handle.raw, self.device.id(), what),
            )
        };
        Ok((ask(kernel::CL_KERNEL_WORK_GROUP_SIZE)?.to_size(), ask(kernel::CL_KERNEL_LOCAL_MEM_SIZE)?.to_ulong()))
    }

    /// What did not fit a compiled kernel's registers, where the driver tells.
    pub fn spilled_bytes(&self, kernel: &Kernel) -> u64 {
        let what = cl3::ext::CL_KERNEL_SPILL_MEM_SIZE_INTEL;
        let bytes = kernel::get_kernel_work_group_data(kernel.handle.raw, self.device.id(), what).unwrap_or_default();
        bytes.try_into().map_or(0, u64::from_ne_bytes)
    }

    /// Queues `groups` work-groups of `group` items. Events cost time, so one is made only if `timed`.
    pub fn launch(&self, kernel: &Kernel, groups: usize, group: usize, timed: bool) -> Result<Option<Event>, Fault> {
        let (items, mut raw) = (groups * group, null_mut());
        let event = if timed { &raw mut raw } else { null_mut() };
        let status = cl3::load_library().as_ref().ok().and_then(|library| {
            library.clEnqueueNDRangeKernel(
                self.queue.raw,
                kernel.handle.raw,
                1,
                null(),
                &items,
                &group,
                0,
                null(),
                event,
            )
        });
        let status = status.unwrap_or(cl3::error_codes::DLOPEN_FUNCTION_NOT_AVAILABLE);
        check("clEnqueueNDRangeKernel", if status == 0 { Ok(()) } else { Err(status) })?;
        Ok(timed.then(|| self.event(raw)))
    }

    /// An event that completes after everything queued so far.
    pub fn marker(&self) -> Result<Event, Fault> {
        // SAFETY: the wait list is empty.
        let raw = unsafe { command_queue::enqueue_marker_with_wait_list(self.queue.raw, 0, null()) };
        Ok(self.event(check("clEnqueueMarkerWithWaitList", raw)?))
    }

    pub fn flush(&self) -> Result<(), Fault> {
        check("clFlush", command_queue::flush(self.queue.raw))
    }
}

impl Program {
    pub fn binary(&self) -> Result<Vec<u8>, Fault> {
        let binaries = check("clGetProgramInfo", program::get_program_info(self.0.raw, program::CL_PROGRAM_BINARIES))?;
        Ok(binaries.to_vec_vec_uchar().pop().unwrap_or_default())
    }
}

impl Kernel {
    pub fn set_value(&mut self, index: usize, value: &impl Pod) -> Result<(), Fault> {
        self.set(index, bytemuck::bytes_of(value))
    }

    pub fn set_buffer<T>(&mut self, index: usize, buffer: Global<T>) -> Result<(), Fault> {
        self.set(index, &(buffer.0.raw as usize).to_ne_bytes())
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

    /// A new buffer can get the handle of a released one, and must still be set.
    pub fn forget_arguments(&mut self) {
        self.arguments.clear();
    }
}

impl Event {
    /// A command that failed has a negative status, and never completes.
    pub fn is_complete(&self) -> Result<bool, Fault> {
        let status = event::get_event_info(self.0.raw, event::CL_EVENT_COMMAND_EXECUTION_STATUS);
        match check("clGetEventInfo", status)?.to_int() {
            code @ ..0 => Err(Fault::Call { call: "a queued command", code }),
            status => Ok(status == event::CL_COMPLETE),
        }
    }

    /// How long a completed command ran, by the device's own clock, or 0 if it has none.
    pub fn seconds(&self) -> Result<f64, Fault> {
        let clock = |moment| match event::get_event_profiling_info(self.0.raw, moment).map(u64::from) {
            Err(cl3::error_codes::CL_PROFILING_INFO_NOT_AVAILABLE) => Ok(0),
            reading => check("clGetEventProfilingInfo", reading),
        };
        Ok(clock(event::CL_PROFILING_COMMAND_END)?.saturating_sub(clock(event::CL_PROFILING_COMMAND_START)?) as f64
            * 1e-9)
    }
}
