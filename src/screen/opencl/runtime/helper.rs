//! Compiles programs in another process, the *helper*. NVIDIA's driver compiles only one at a time in each process, however
//! many threads ask it to.
//!
//! The helper reads each order from its standard input, and writes the binary to its standard output. Each message is its
//! length in four bytes, and then its bytes. The helper also puts the binary into the cache, because a short search may
//! have ended by then.

use std::ffi::{CStr, CString, OsString};
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use byteorder::{LittleEndian, ReadBytesExt, WriteBytesExt};

use super::api::{Context, SharedContext};
use super::cache::KernelCache;
use super::devices::{DeviceInfo, list_devices};

/// No message is longer. A length beyond it is something that a driver has printed.
const LONGEST_MESSAGE: u32 = 64 << 20;

fn send(out: &mut impl Write, message: &[u8]) -> io::Result<()> {
    out.write_u32::<LittleEndian>(message.len() as u32)?;
    out.write_all(message).and_then(|()| out.flush())
}

fn receive(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let len = Some(input.read_u32::<LittleEndian>()?).filter(|&len| len <= LONGEST_MESSAGE);
    let mut message = vec![0; len.ok_or(io::ErrorKind::InvalidData)? as usize];
    input.read_exact(&mut message).map(|()| message)
}

/// How a process is started that calls [`serve_compile_orders`].
#[derive(Clone, Debug)]
pub struct HelperCommand {
    words: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
}

impl HelperCommand {
    /// Call this before OpenCL is loaded. Khronos's loader cuts the list of drivers in the environment down to its first.
    pub fn new(words: Vec<OsString>) -> Self {
        Self { words, environment: std::env::vars_os().collect() }
    }
}

/// Dropping this ends the process.
pub struct CompileHelper(Child);

impl CompileHelper {
    pub fn start(
        HelperCommand { words, environment }: &HelperCommand,
        device: &DeviceInfo,
        cache: Option<&Path>,
    ) -> io::Result<Self> {
        let (program, arguments) = words.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(program);
        let messages = if log::log_enabled!(log::Level::Debug) { Stdio::inherit() } else { Stdio::null() };
        command
            .args(arguments)
            .envs(environment.iter().cloned())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(messages);
        let mut helper = Self(command.spawn()?);
        let cache = cache.and_then(Path::to_str).unwrap_or_default();
        helper.send(&[format!("{} {device}", device.number).as_bytes(), cache.as_bytes()])?;
        Ok(helper)
    }

    fn send(&mut self, messages: &[&[u8]]) -> io::Result<()> {
        let input = self.0.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        messages.iter().try_for_each(|message| send(input, message))
    }

    /// Returns the driver's binary.
    pub fn compile(&mut self, name: &str, options: &CStr, source: &str) -> io::Result<Vec<u8>> {
        self.send(&[name.as_bytes(), options.to_bytes(), source.as_bytes()])?;
        receive(self.0.stdout.as_mut().ok_or(io::ErrorKind::BrokenPipe)?)
    }
}

impl Drop for CompileHelper {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Does a helper's work, until the orders end or one fails. Whoever gave a failed order compiles it again, to see why.
pub fn serve_compile_orders(
    orders: &mut impl Read,
    binaries: &mut impl Write,
) -> Result<(), Box<dyn std::error::Error>> {
    let wanted = receive(orders)?;
    let cache_folder = Some(String::from_utf8(receive(orders)?)?).filter(|folder| !folder.is_empty());
    let devices = list_devices()?;
    let is_wanted = |device: &&DeviceInfo| format!("{} {device}", device.number).as_bytes() == wanted;
    let device = devices.iter().find(is_wanted).ok_or("there is no such device")?;
    let context = Context::with_new_queue(&SharedContext::open(device.device)?)?;
    let cache = cache_folder.map(|folder| KernelCache::new(folder.as_ref(), &device.to_string()));
    while let Ok(name) = receive(orders) {
        let options = CString::new(receive(orders)?)?;
        let source = String::from_utf8(receive(orders)?)?;
        let program = context.program_from_source(&source)?;
        context.build(&program, &options)?;
        let binary = program.binary()?;
        if let Some(cache) = &cache {
            // The process that gave the order stores it too, and reports a failure.
            let _ = cache.entry(&String::from_utf8(name)?, &options, &source).store(&binary);
        }
        send(binaries, &binary)?;
    }
    Ok(())
}
