//! Process-wide settings for libtorch, which a library must leave to the program.

use cob::{DeviceChoice, EngineKind};

/// Makes glibc keep freed memory if `engine` is the language model and trains on the CPU. Each
/// update frees its large buffers, and the next one would otherwise fault their pages in again.
#[cfg(all(feature = "lm", target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
pub fn configure_allocator(engine: EngineKind, device: DeviceChoice) {
    if engine == EngineKind::Lm && device.to_lm_device().is_cpu() {
        for (parameter, value) in [(libc::M_MMAP_MAX, 0), (libc::M_TRIM_THRESHOLD, i32::MAX)] {
            // SAFETY: `mallopt` takes the allocator's lock, and both values are in range.
            unsafe { libc::mallopt(parameter, value) };
        }
    }
}

#[cfg(not(all(feature = "lm", target_os = "linux", target_env = "gnu")))]
pub fn configure_allocator(_: EngineKind, _: DeviceChoice) {}

/// Limits how long libtorch's OpenMP threads spin before they sleep.
///
/// By default libgomp spins 300,000 times at each barrier. If another process preempts one thread,
/// the others spend their time slices waiting for it. libgomp has no function for this setting and
/// reads the environment in its constructor, before `main`. A variable that is set before that is
/// lost when glibc initialises `environ`, so the program executes itself again with the variable.
#[cfg(all(feature = "lm", target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
mod openmp {
    use std::ffi::{CStr, c_char, c_int};
    use std::ptr;

    const DEFAULT_SETTING: &CStr = c"GOMP_SPINCOUNT=1000";
    /// If one of these variables is set, the environment is left unchanged.
    const SETTING_PREFIXES: [&[u8]; 2] = [b"GOMP_SPINCOUNT=", b"OMP_WAIT_POLICY="];

    type StringArray = *const *const c_char;

    /// The dynamic loader calls this before any library's constructor, so libtorch is initialised
    /// only once.
    #[used]
    #[unsafe(link_section = ".preinit_array")]
    static PREINIT: unsafe extern "C" fn(c_int, StringArray, StringArray) = set_spin_count;

    /// # Safety
    ///
    /// `argv` and `envp` must be null-terminated arrays of C strings.
    unsafe extern "C" fn set_spin_count(_argc: c_int, argv: StringArray, envp: StringArray) {
        let mut environment = Vec::new();
        loop {
            // SAFETY: reading stops at the null pointer that terminates `envp`.
            let entry = unsafe { envp.add(environment.len()).read() };
            if entry.is_null() {
                break;
            }
            // SAFETY: each entry of `envp` is a C string.
            let bytes = unsafe { CStr::from_ptr(entry) }.to_bytes();
            if SETTING_PREFIXES.iter().any(|prefix| bytes.starts_with(prefix)) {
                return;
            }
            environment.push(entry);
        }
        environment.extend([DEFAULT_SETTING.as_ptr(), ptr::null()]);
        // SAFETY: `AT_EXECFN` is the C string by which this program was executed, and both arrays
        // are null-terminated. If `execve` fails, the program continues with libgomp's default.
        unsafe {
            // Unlike `/proc/self/exe`, this path keeps the process name.
            let path = libc::getauxval(libc::AT_EXECFN) as *const c_char;
            libc::execve(path, argv, environment.as_ptr());
        }
    }
}

/// Makes a failed C++ `new` exit with status 1, like a failed Rust allocation. libtorch's
/// constructors do not catch `std::bad_alloc`, so the process would abort. Tensors are not
/// allocated with `new`, and their failed allocations remain recoverable errors.
#[cfg(all(feature = "lm", target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
mod new_handler {
    type NewHandler = extern "C" fn();

    #[link(name = "stdc++")]
    unsafe extern "C" {
        /// `std::set_new_handler`.
        #[link_name = "_ZSt15set_new_handlerPFvvE"]
        safe fn set_new_handler(handler: NewHandler) -> Option<NewHandler>;
    }

    #[used]
    #[unsafe(link_section = ".preinit_array")]
    static PREINIT: extern "C" fn() = install_handler;

    extern "C" fn install_handler() {
        set_new_handler(exit_out_of_memory);
    }

    extern "C" fn exit_out_of_memory() {
        const MESSAGE: &str = "error: out of memory in libtorch\n";
        // SAFETY: `MESSAGE` is valid for its length, and neither call allocates.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(1);
        }
    }
}
