//! A global allocator that turns an allocation failure into exit status 1 instead of an abort.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, Write};

/// The system allocator, except that it exits the process where it would return null.
struct ExitOnFailure;

#[global_allocator]
static ALLOCATOR: ExitOnFailure = ExitOnFailure;

// SAFETY: each method forwards its arguments to `System` and returns that result or never returns.
unsafe impl GlobalAlloc for ExitOnFailure {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller meets the same requirements for `layout`.
        check_allocation(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller meets the same requirements for `layout`.
        check_allocation(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: `System` allocated `pointer` with `layout`, and the caller validates `new_size`.
        check_allocation(unsafe { System.realloc(pointer, layout, new_size) }, new_size)
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `System` allocated `pointer` with `layout`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[inline]
fn check_allocation(pointer: *mut u8, byte_count: usize) -> *mut u8 {
    if pointer.is_null() {
        exit_out_of_memory(byte_count);
    }
    pointer
}

/// Reports the failure without allocating. Exit handlers are skipped, since they may allocate. A
/// model directory stays valid, because a save becomes visible through one rename.
#[cold]
fn exit_out_of_memory(byte_count: usize) -> ! {
    // Holding the lock until the exit keeps other threads from repeating the message.
    let mut stderr = io::stderr().lock();
    _ = writeln!(stderr, "error: out of memory: an allocation of {byte_count} bytes failed");
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(1) }
}
