//! The memory available to this process.

use cob_datalog::Limits;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// Datalog evaluation counts the bytes in use. A vector can reserve twice as much, a hash table is
/// held twice while it grows, and sorting the answers copies them.
const DATALOG_OVERHEAD_FACTOR: u64 = 4;

/// Returns the maximum bytes that this process can hold: its resident size plus what the machine,
/// the cgroup and the limit on address space leave. Returns `None` if the system does not report it.
pub fn get_available_memory() -> Option<u64> {
    let mut system = System::new().ok()?;
    let pid = sysinfo::get_current_pid().ok()?;
    system.refresh_memory();
    let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
    let process = system.process(pid)?;
    // The cgroup's own figure for free memory excludes the page cache, which can be evicted.
    let container =
        process.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    #[cfg(unix)]
    let address_space = rustix::process::getrlimit(rustix::process::Resource::As).current;
    #[cfg(not(unix))]
    let address_space = None::<u64>;
    let address_space = address_space.map(|limit| limit.saturating_sub(process.virtual_memory()));
    let free =
        [container, address_space].into_iter().flatten().fold(system.available_memory(), u64::min);
    Some(process.memory() + free)
}

/// Returns the default [`Limits`], with the memory limit lowered to a quarter of what the machine,
/// the cgroup and the limit on address space leave this process, if that is less.
///
/// ```
/// assert!(cob_engine::get_datalog_limits().memory <= cob_datalog::Limits::default().memory);
/// ```
pub fn get_datalog_limits() -> Limits {
    let defaults = Limits::default();
    let max_bytes = get_available_memory().map(|bytes| bytes / DATALOG_OVERHEAD_FACTOR);
    Limits { memory: max_bytes.into_iter().chain(defaults.memory).min(), ..defaults }
}

/// Formats a size with a decimal unit, as in `1.5 GB`.
pub fn format_bytes(bytes: u64) -> impl std::fmt::Display {
    bytesize::ByteSize(bytes).display().si()
}
