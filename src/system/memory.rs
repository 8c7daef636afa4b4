//! How much memory a search may take if its user does not say.

/// A search takes this much if it is free, and more if that is less than half of what is free.
const USUAL_BYTES: u64 = 2 << 30;

pub fn default_memory() -> usize {
    usize::try_from(share_of(super::native::free_memory())).unwrap_or(usize::MAX / 2)
}

/// With this much memory for each core, what the allocator keeps does not matter.
const AMPLE_BYTES_PER_CORE: usize = 1 << 30;

/// The memory that the program's search may take, given what its user has asked for. If the user has set no limit and
/// memory is ample, the process keeps what it frees from now on.
pub fn settle_memory(asked: Option<usize>) -> usize {
    let bytes = asked.unwrap_or_else(default_memory);
    if asked.is_none()
        && std::thread::available_parallelism().is_ok_and(|cores| bytes / cores.get() >= AMPLE_BYTES_PER_CORE)
    {
        super::keep_free_memory();
    }
    bytes
}

fn share_of(free_bytes: Option<u64>) -> u64 {
    free_bytes.map_or(USUAL_BYTES, |free| (free / 2).max(USUAL_BYTES.min(free / 10 * 9)))
}

#[cfg(test)]
mod tests {
    use super::share_of;

    #[test]
    fn a_large_machine_gives_half_and_a_small_one_nearly_all() {
        const MIB: u64 = 1 << 20;
        let shares =
            [Some(131_072), Some(3000), Some(1000), None].map(|free| share_of(free.map(|mib| mib * MIB)) / MIB);
        assert_eq!(shares, [65_536, 2048, 900, 2048]);
    }
}
