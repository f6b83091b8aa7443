//! Board support for QEMU's mps2-an386. On a real chip, its Embassy HAL provides all this.

mod ethernet;
mod log;
mod random;
mod register;
mod time;

use cortex_m::interrupt::InterruptNumber;
use cortex_m::peripheral::NVIC;

pub use self::{ethernet::Ethernet, random::random_bytes};

#[derive(Clone, Copy)]
enum Interrupt {
    Timer = 8,
    Ethernet = 13,
}

// SAFETY: each variant is the number of one of the board's interrupts.
unsafe impl InterruptNumber for Interrupt {
    fn number(self) -> u16 {
        self as u16
    }
}

#[unsafe(link_section = ".vector_table.interrupts")]
#[unsafe(no_mangle)]
static __INTERRUPTS: [extern "C" fn(); 32] = {
    let mut table = [unexpected as extern "C" fn(); 32];
    table[Interrupt::Timer as usize] = time::on_interrupt;
    table[Interrupt::Ethernet as usize] = ethernet::on_interrupt;
    table
};

extern "C" fn unexpected() {
    defmt::panic!("an interrupt that is not enabled");
}

/// Starts the log, the clock, the Ethernet controller and the interrupts.
pub fn start(ethernet_address: [u8; 6]) -> Ethernet {
    log::start();
    time::start();
    // Until it is set up, the controller holds its interrupt line high.
    let ethernet = Ethernet::new(ethernet_address);
    for interrupt in [Interrupt::Timer, Interrupt::Ethernet] {
        // SAFETY: critical sections here turn all interrupts off, and do not rely on this mask.
        unsafe { NVIC::unmask(interrupt) };
    }
    ethernet
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    log::abandon_message();
    defmt::error!("panicked");
    mps2::exit(false)
}

#[cortex_m_rt::exception]
unsafe fn HardFault(frame: &cortex_m_rt::ExceptionFrame) -> ! {
    log::abandon_message();
    defmt::error!("a hard fault at {=u32:#x}", frame.pc());
    mps2::exit(false)
}
