//! A device's register.

#[derive(Clone, Copy)]
pub struct Register(usize);

impl Register {
    /// # Safety
    ///
    /// `address` must be that of a 32-bit register of a device that cannot write to memory.
    pub const unsafe fn at(address: usize) -> Self {
        Self(address)
    }

    pub fn read(self) -> u32 {
        // SAFETY: see `at`.
        unsafe { (self.0 as *const u32).read_volatile() }
    }

    pub fn write(self, value: u32) {
        // SAFETY: see `at`.
        unsafe { (self.0 as *mut u32).write_volatile(value) }
    }
}
