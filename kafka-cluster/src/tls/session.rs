//! One TLS connection over a socket that never blocks.
//!
//! What TLS refuses is [`ErrorKind::InvalidData`]. Every call may end in `WouldBlock`, and is then
//! made again when the socket is ready.

use std::{
    format,
    io::{self, ErrorKind, IoSlice, Read, Write},
    ops::Range,
    string::String,
    sync::Arc,
    vec,
    vec::Vec,
};

use rustls::{CertificateError, ClientConnection, pki_types::ServerName};

use super::{Tls, TlsError};
use crate::network::stream::Stream;

/// The most that is read from the socket at once.
const LONGEST_READ: usize = 64 << 10;

pub(crate) struct Session {
    tls: ClientConnection,
    /// What has come from the socket. rustls itself would read it a few KiB at a time.
    received: Vec<u8>,
    /// The part of it that rustls has not had yet.
    unread: Range<usize>,
}

impl Tls {
    pub(crate) fn connect(&self, host: &str) -> io::Result<Session> {
        let name = ServerName::try_from(String::from(host));
        let name = name.map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
        let tls = ClientConnection::new(Arc::clone(&self.config), name).map_err(refusal)?;
        Ok(Session { tls, received: vec![0; 4096], unread: 0..0 })
    }
}

impl Session {
    pub fn handshake(&mut self, socket: &mut dyn Stream) -> io::Result<()> {
        while self.tls.is_handshaking() {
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

    /// Encrypts as much as its buffer holds, which is something after a [`flush`](Self::flush).
    pub fn write(&mut self, chunks: &[IoSlice<'_>]) -> io::Result<usize> {
        self.tls.writer().write_vectored(chunks)
    }

    pub fn read(&mut self, socket: &mut dyn Stream, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.tls.reader().read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.fill(socket)?,
                other => return other,
            }
        }
    }

    fn fill(&mut self, socket: &mut dyn Stream) -> io::Result<()> {
        if self.unread.is_empty() {
            // Only a connection that fills its buffer gets a longer one.
            if self.unread.end == self.received.len() {
                self.received.resize((self.unread.end * 4).min(LONGEST_READ), 0);
            }
            self.unread = 0..socket.read(&mut self.received)?;
        }
        match self.tls.read_tls(&mut &self.received[self.unread.clone()])? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            count => self.unread.start += count,
        }
        self.tls.process_new_packets().map(drop).map_err(refusal).inspect_err(|_| {
            // The alert tells the broker's log why. It is no loss if it cannot be sent.
            _ = self.flush(socket);
        })
    }

    pub fn flush(&mut self, socket: &mut dyn Stream) -> io::Result<()> {
        while self.tls.wants_write() {
            if self.tls.write_tls(socket)? == 0 {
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
        InvalidCertificate(CertificateError::Other(other)) if other.0.is::<TlsError>() => {
            return io::Error::new(ErrorKind::InvalidData, format!("{}", other.0));
        }
        InvalidCertificate(UnknownIssuer | BadSignature) => {
            "; no trusted authority signed the broker's certificate, so check ssl.ca.location"
        }
        InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
            "; connect by a host name that the broker's certificate lists"
        }
        AlertReceived(rustls::AlertDescription::ProtocolVersion)
        | PeerIncompatible(
            rustls::PeerIncompatible::ServerDoesNotSupportTls12Or13
            | rustls::PeerIncompatible::ServerTlsVersionIsDisabledByOurConfig,
        ) => {
            "; the broker speaks no TLS version that is allowed here, so check \
             ssl.enabled.protocols and ssl.protocol"
        }
        AlertReceived(rustls::AlertDescription::HandshakeFailure) => {
            "; the broker may have no cipher suite that ssl.cipher.suites allows, want a client \
             certificate that it trusts, or have a DSA or P-521 key in place of RSA, P-256 or P-384"
        }
        AlertReceived(_) => "; the broker may want a client certificate that it trusts",
        _ => "",
    };
    io::Error::new(ErrorKind::InvalidData, format!("{error}{advice}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes whatever is written, and answers with its bytes.
    struct Peer<'a>(&'a [u8]);

    impl Read for Peer<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read(buffer)
        }
    }

    impl Write for Peer<'_> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn a_broker_that_shuts_down_during_the_handshake_has_refused_nothing() {
        let tls = Tls::new(Some(include_bytes!("../../tests/authority.pem"))).unwrap();
        let failure = |answer: &[u8]| {
            tls.connect("localhost").unwrap().handshake(&mut Peer(answer)).unwrap_err().kind()
        };
        let alert = |level, description| [21, 3, 3, 0, 2, level, description];
        let (warning, fatal, close_notify, bad_certificate) = (1, 2, 0, 42);
        assert_eq!(failure(&[]), ErrorKind::Other);
        assert_eq!(failure(&alert(warning, close_notify)), ErrorKind::Other);
        assert_eq!(failure(&alert(fatal, close_notify)), ErrorKind::Other);
        assert_eq!(failure(&alert(fatal, bad_certificate)), ErrorKind::InvalidData);
    }
}
