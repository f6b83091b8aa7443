//! The `embassy-net` driver for the LAN9118 Ethernet controller, as QEMU emulates it. A real one
//! would also need a reset, and its PHY watched.

use core::task::Context;

use embassy_net::driver::{Capabilities, Driver, HardwareAddress, LinkState, RxToken, TxToken};
use embassy_sync::waitqueue::AtomicWaker;

use super::register::Register;

const fn register(offset: usize) -> Register {
    // SAFETY: these are the controller's registers. Frames pass through them, and not by DMA.
    unsafe { Register::at(0x4020_0000 + offset) }
}

// The names are those of the data sheet.
const RX_DATA_FIFO: Register = register(0x00);
const TX_DATA_FIFO: Register = register(0x20);
const RX_STATUS_FIFO: Register = register(0x40);
const IRQ_CFG: Register = register(0x54);
const INT_STS: Register = register(0x58);
const INT_EN: Register = register(0x5c);
const TX_CFG: Register = register(0x70);
const RX_FIFO_INF: Register = register(0x7c);
const TX_FIFO_INF: Register = register(0x80);
const MAC_CSR_CMD: Register = register(0xa4);
const MAC_CSR_DATA: Register = register(0xa8);

// The MAC's registers, which are reached through `MAC_CSR_CMD`.
const MAC_CR: u32 = 1;
const ADDRH: u32 = 2;
const ADDRL: u32 = 3;

const IRQ_ON_ACTIVE_HIGH: u32 = 0x111;
const INT_RECEIVED: u32 = 1 << 3;
const TX_ON_IGNORING_STATUS: u32 = 0b110;
const TX_WHOLE_FRAME: u32 = 0b11 << 12;
const RX_ERROR: u32 = 1 << 15;
const MAC_BUSY: u32 = 1 << 31;
const MAC_RX_AND_TX_ON: u32 = 0b1100;

const FRAME_BYTES: usize = 1514;
const CHECKSUM_BYTES: usize = 4;
const TX_COMMAND_BYTES: usize = 8;

static RECEIVER: AtomicWaker = AtomicWaker::new();

pub struct Ethernet {
    address: [u8; 6],
    received: [u8; FRAME_BYTES],
    to_send: [u8; FRAME_BYTES],
}

impl Ethernet {
    pub(super) fn new(address: [u8; 6]) -> Self {
        write_mac(ADDRL, word(&address[..4]));
        write_mac(ADDRH, word(&address[4..]));
        write_mac(MAC_CR, MAC_RX_AND_TX_ON);
        TX_CFG.write(TX_ON_IGNORING_STATUS);
        IRQ_CFG.write(IRQ_ON_ACTIVE_HIGH);
        Self { address, received: [0; FRAME_BYTES], to_send: [0; FRAME_BYTES] }
    }

    /// Moves the next sound frame to `received`, and gives its length.
    fn read_frame(&mut self) -> Option<usize> {
        while (RX_FIFO_INF.read() >> 16) & 0xff != 0 {
            let status = RX_STATUS_FIFO.read();
            let len = (status >> 16) as usize & 0x3fff;
            let mut bytes = self.received.iter_mut();
            for _ in 0..len.div_ceil(4) {
                for (byte, place) in RX_DATA_FIFO.read().to_le_bytes().into_iter().zip(&mut bytes) {
                    *place = byte;
                }
            }
            let len = len.saturating_sub(CHECKSUM_BYTES);
            if status & RX_ERROR == 0 && len <= FRAME_BYTES {
                return Some(len);
            }
        }
        None
    }
}

fn word(bytes: &[u8]) -> u32 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte))
}

fn write_mac(register: u32, value: u32) {
    MAC_CSR_DATA.write(value);
    MAC_CSR_CMD.write(MAC_BUSY | register);
    while MAC_CSR_CMD.read() & MAC_BUSY != 0 {}
}

/// The queue empties within a frame's time on the wire, which is not worth an interrupt.
fn can_send(cx: &mut Context<'_>) -> bool {
    let free = TX_FIFO_INF.read() as usize & 0xffff;
    let has_room = free >= TX_COMMAND_BYTES + FRAME_BYTES.next_multiple_of(4);
    if !has_room {
        cx.waker().wake_by_ref();
    }
    has_room
}

pub extern "C" fn on_interrupt() {
    INT_EN.write(0);
    RECEIVER.wake();
}

impl Driver for Ethernet {
    type RxToken<'a> = Received<'a>;
    type TxToken<'a> = ToSend<'a>;

    fn receive(&mut self, cx: &mut Context<'_>) -> Option<(Received<'_>, ToSend<'_>)> {
        // In this order, a frame that comes after the queue was found empty still interrupts.
        RECEIVER.register(cx.waker());
        INT_STS.write(INT_RECEIVED);
        INT_EN.write(INT_RECEIVED);
        let len = can_send(cx).then(|| self.read_frame())??;
        Some((Received(&mut self.received[..len]), ToSend(&mut self.to_send)))
    }

    fn transmit(&mut self, cx: &mut Context<'_>) -> Option<ToSend<'_>> {
        can_send(cx).then_some(ToSend(&mut self.to_send))
    }

    fn link_state(&mut self, _: &mut Context<'_>) -> LinkState {
        LinkState::Up
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.max_transmission_unit = FRAME_BYTES;
        capabilities
    }

    fn hardware_address(&self) -> HardwareAddress {
        HardwareAddress::Ethernet(self.address)
    }
}

pub struct Received<'a>(&'a mut [u8]);

impl RxToken for Received<'_> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, read: F) -> R {
        read(self.0)
    }
}

pub struct ToSend<'a>(&'a mut [u8]);

impl TxToken for ToSend<'_> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, len: usize, fill: F) -> R {
        let frame = &mut self.0[..len];
        let result = fill(frame);
        TX_DATA_FIFO.write(TX_WHOLE_FRAME | len as u32);
        TX_DATA_FIFO.write(len as u32);
        frame.chunks(4).for_each(|bytes| TX_DATA_FIFO.write(word(bytes)));
        result
    }
}
