//! A mock of BOINC's Windows client, written from its protocol.

use std::fs;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::System::Memory::{CreateFileMappingW, FILE_MAP_ALL_ACCESS, MapViewOfFile, PAGE_READWRITE};

const DETACHED_PROCESS: u32 = 8;
const MAILBOX: usize = 1024;
const REQUESTS: usize = 0;
const STATUS: usize = 5;

pub fn program() -> Command {
    Command::new(std::env::var_os("MULTIBEAM").unwrap())
}

pub fn workunit(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../workunits").join(name)).unwrap()
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub struct Status {
    pub cpu: f64,
    pub checkpoint_cpu: f64,
    pub fraction: f64,
}

/// A client's data folder, with one task in a slot.
pub struct Client {
    data: tempfile::TempDir,
    memory: &'static [AtomicU8],
    /// Stands for the client's own process, so that it can die.
    pub process: Child,
}

impl Client {
    /// `names` is where the shared memory's name lies, and `more` goes into `init_data.xml`.
    pub fn new(unit: &[u8], names: &str, more: &str) -> Self {
        static NUMBER: AtomicU32 = AtomicU32::new(0);
        let name = format!("boinc_{}{}", std::process::id(), NUMBER.fetch_add(1, SeqCst));
        let wide: Vec<u16> = format!("{names}shm_{name}\0").encode_utf16().collect();
        // SAFETY: the name ends with a NUL, and the view is never unmapped.
        let memory = unsafe {
            let bytes = 8 * MAILBOX;
            let mapping = CreateFileMappingW(
                INVALID_HANDLE_VALUE,
                std::ptr::null(),
                PAGE_READWRITE,
                0,
                bytes as u32,
                wide.as_ptr(),
            );
            std::slice::from_raw_parts(MapViewOfFile(mapping, FILE_MAP_ALL_ACCESS, 0, 0, 0).Value.cast(), bytes)
        };
        let process = Command::new("cmd").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let own =
            Self { data: tempfile::Builder::new().prefix("Données de 星 ").tempdir().unwrap(), memory, process };
        for folder in [own.slot(""), own.project("")] {
            fs::create_dir_all(folder).unwrap();
        }
        fs::write(own.project("unit"), unit).unwrap();
        for (link, target) in [("work_unit.sah", "unit"), ("result.sah", "result")] {
            fs::write(own.slot(link), format!("<soft_link>../../projects/seti/{target}</soft_link>\r\n")).unwrap();
        }
        let init = format!(
            "<app_init_data>\r\n<comm_obj_name>{name}</comm_obj_name>\r\n<client_pid>{}</client_pid>\r\n\
             <checkpoint_period>1</checkpoint_period>\r\n<wu_cpu_time>100</wu_cpu_time>\r\n{more}</app_init_data>\r\n",
            own.process.id()
        );
        fs::write(own.slot("init_data.xml"), init).unwrap();
        own
    }

    pub fn slot(&self, name: &str) -> PathBuf {
        self.data.path().join("slots/0").join(name)
    }

    pub fn project(&self, name: &str) -> PathBuf {
        self.data.path().join("projects/seti").join(name)
    }

    /// The task gets no console, and nowhere to print.
    pub fn task(&self) -> Command {
        self.memory.iter().for_each(|byte| byte.store(0, SeqCst));
        let mut command = program();
        command.current_dir(self.slot("")).creation_flags(DETACHED_PROCESS);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    pub fn trace(&self) -> String {
        fs::read_to_string(self.slot("stderr.txt")).unwrap_or_default()
    }

    /// Returns once the task has taken the request.
    pub fn request(&self, text: &str) {
        let mailbox = &self.memory[REQUESTS * MAILBOX..];
        mailbox[1..].iter().zip(text.bytes().chain([0])).for_each(|(slot, byte)| slot.store(byte, SeqCst));
        mailbox[0].store(1, SeqCst);
        eventually("the request to be read", || mailbox[0].load(SeqCst) == 0);
    }

    /// Passes over a message that is waiting, and returns the next.
    pub fn status(&self) -> Status {
        let mailbox = &self.memory[STATUS * MAILBOX..][..MAILBOX];
        mailbox[0].store(0, SeqCst);
        eventually("a status", || mailbox[0].load(SeqCst) != 0);
        let text: String = mailbox[1..].iter().map(|byte| char::from(byte.load(SeqCst))).collect();
        let number =
            |tag: &str| text.split(&format!("<{tag}>")).nth(1).unwrap().split('<').next().unwrap().parse().unwrap();
        Status {
            cpu: number("current_cpu_time"),
            checkpoint_cpu: number("checkpoint_cpu_time"),
            fraction: number("fraction_done"),
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
