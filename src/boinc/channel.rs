//! One-way mailboxes in the memory that the client shares: a flag byte, then text up to a NUL.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::system::SharedBytes;

const CHANNEL_BYTES: usize = 1024;
pub const SHARED_BYTES: usize = 8 * CHANNEL_BYTES;

pub const REQUESTS: usize = 0;
pub const HEARTBEATS: usize = 4;
pub const STATUS: usize = 5;

#[derive(Clone, Copy)]
pub struct Channel(SharedBytes);

impl Channel {
    pub fn new(memory: SharedBytes, index: usize) -> Self {
        Self(&memory[index * CHANNEL_BYTES..][..CHANNEL_BYTES])
    }

    pub fn receive(self) -> Option<String> {
        (self.0[0].load(Acquire) != 0).then(|| {
            let text = self.0[1..]
                .iter()
                .map(|byte| byte.load(Relaxed))
                .take_while(|&byte| byte != 0)
                .map(char::from)
                .collect();
            self.0[0].store(0, Release);
            text
        })
    }

    /// False if the last message is still unread.
    pub fn send(self, text: &str) -> bool {
        let is_free = self.0[0].load(Acquire) == 0;
        if is_free {
            let bytes = text.bytes().take(CHANNEL_BYTES - 2).chain([0]);
            self.0[1..].iter().zip(bytes).for_each(|(slot, byte)| slot.store(byte, Relaxed));
            self.0[0].store(1, Release);
        }
        is_free
    }
}
