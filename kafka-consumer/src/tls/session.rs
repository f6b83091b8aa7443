//! One TLS connection over a socket that never blocks.
//!
//! What TLS refuses is [`ErrorKind::InvalidData`]. Every call may end in `WouldBlock`, and is then
//! made again when the socket is ready.

use std::{
    format,
    io::{self, ErrorKind, Read, Write},
    string::String,
    sync::Arc,
    vec::Vec,
};

use rustls::{CertificateError, ClientConnection, pki_types::ServerName};

use super::Tls;
use crate::driver::channel::Socket;

pub(crate) struct Session(ClientConnection);

impl Tls {
    pub(crate) fn connect(&self, host: &str) -> io::Result<Session> {
        let name = ServerName::try_from(String::from(host));
        let name = name.map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
        let mut connection = ClientConnection::new(Arc::clone(&self.0), name).map_err(refusal)?;
        // At most one request waits at a time.
        connection.set_buffer_limit(None);
        Ok(Session(connection))
    }
}

impl Session {
    pub fn shake_hands(&mut self, socket: &mut dyn Socket) -> io::Result<()> {
        while self.0.is_handshaking() {
            self.flush(socket).and_then(|()| self.fill(socket)).map_err(|error| {
                match error.kind() {
                    // Not a refusal: a broker that is shutting down does the same.
                    ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => io::Error::other(
                        "it closed during the TLS handshake, as a listener without TLS does",
                    ),
                    _ => error,
                }
            })?;
        }
        Ok(())
    }

    /// Takes all of `unsent`, and sends what the socket takes.
    pub fn write(&mut self, socket: &mut dyn Socket, unsent: &mut Vec<u8>) -> io::Result<()> {
        self.0.writer().write_all(unsent)?;
        unsent.clear();
        self.flush(socket)
    }

    pub fn read(&mut self, socket: &mut dyn Socket, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.reader().read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.fill(socket)?,
                other => return other,
            }
        }
    }

    fn fill(&mut self, socket: &mut dyn Socket) -> io::Result<()> {
        if self.0.read_tls(socket)? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        self.0.process_new_packets().map(drop).map_err(refusal).inspect_err(|_| {
            // The alert tells the broker's log why. It is no loss if it cannot be sent.
            _ = self.flush(socket);
        })
    }

    fn flush(&mut self, socket: &mut dyn Socket) -> io::Result<()> {
        while self.0.wants_write() {
            if self.0.write_tls(socket)? == 0 {
                return Err(ErrorKind::WriteZero.into());
            }
        }
        Ok(())
    }
}

fn refusal(error: rustls::Error) -> io::Error {
    use {CertificateError::*, rustls::Error::*};
    let advice = match &error {
        // The broker is shutting down, which is no fault of anyone's settings.
        AlertReceived(rustls::AlertDescription::CloseNotify) => {
            return ErrorKind::UnexpectedEof.into();
        }
        InvalidCertificate(UnknownIssuer | BadSignature) => {
            "; no trusted authority signed the broker's certificate, so check ssl.ca.location"
        }
        InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
            "; connect by a host name that the broker's certificate lists"
        }
        AlertReceived(_) => "; the broker may want a client certificate that it trusts",
        _ => "",
    };
    io::Error::new(ErrorKind::InvalidData, format!("{error}{advice}"))
}
