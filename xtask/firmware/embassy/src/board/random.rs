//! The board has no random number generator, so the emulator reads the host's.

use cortex_m_semihosting::{nr, syscall};

pub fn random_bytes<const N: usize>() -> [u8; N] {
    const PATH: &core::ffi::CStr = c"/dev/urandom";
    let mut bytes = [0; N];
    // SAFETY: the debugger reads the path, and writes at most `N` bytes to `bytes`.
    let unread = unsafe {
        let file = syscall!(OPEN, PATH.as_ptr(), nr::open::R_BINARY, PATH.count_bytes());
        let unread = syscall!(READ, file, bytes.as_mut_ptr(), N);
        syscall!(CLOSE, file);
        unread
    };
    defmt::assert!(unread == 0, "the host gave no random bytes");
    bytes
}
