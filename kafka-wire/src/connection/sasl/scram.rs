//! `SCRAM-SHA-256` and `SCRAM-SHA-512` (RFC 5802, RFC 7677), without channel binding.

use base64ct::{Base64, Encoding};
use hmac::digest::Output;
use hmac::{EagerHash, Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256, Sha512};
use subtle::ConstantTimeEq;

use super::message::{Sink, Step, write_all};
use super::{Mechanism, Sasl, SaslError};

const MIN_ITERATIONS: u32 = 4096;
const CLIENT_NONCE_LEN: usize = 32;
/// Ours and the server's together. Kafka adds about 25 bytes, and other brokers up to 130.
const MAX_NONCE_LEN: usize = 224;
const MAX_SALT_LEN: usize = 192;
const MAX_HASH_LEN: usize = 64;
const MAX_ENCODED_HASH_LEN: usize = MAX_HASH_LEN.div_ceil(3) * 4;

#[derive(Clone)]
pub(in crate::connection) struct Exchange {
    /// Ours at first; with the server's appended once it has answered.
    nonce: heapless::Vec<u8, MAX_NONCE_LEN>,
    /// Known once the server has answered.
    proofs: Option<Proofs>,
}

#[derive(Clone)]
struct Proofs {
    client: heapless::Vec<u8, MAX_HASH_LEN>,
    server: heapless::Vec<u8, MAX_HASH_LEN>,
}

impl Exchange {
    pub(super) fn start(entropy: &[u8; 16], serial: i32) -> Self {
        let hash =
            Sha256::new().chain_update(entropy).chain_update(serial.to_be_bytes()).finalize();
        let digits = hash.iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
        let nonce = digits.take(CLIENT_NONCE_LEN).map(|digit| b'a' + digit).collect();
        Self { nonce, proofs: None }
    }

    pub(super) fn write(&self, sasl: &Sasl<'_>, out: Sink<'_>) {
        match &self.proofs {
            None => {
                out(b"n,,");
                write_first_bare(sasl, &self.nonce, out);
            }
            Some(proofs) => {
                write_final_without_proof(&self.nonce, out);
                let mut text = [0; MAX_ENCODED_HASH_LEN];
                let proof = Base64::encode(&proofs.client, &mut text).unwrap_or_default();
                write_all(out, &[b",p=", proof.as_bytes()]);
            }
        }
    }

    pub(super) fn read(&mut self, sasl: &Sasl<'_>, answer: &[u8]) -> Result<Step, SaslError> {
        if answer.starts_with(b"e=") {
            return Err(SaslError::Refused);
        }
        match &self.proofs {
            None => self.read_challenge(sasl, answer).map(|()| Step::Continue),
            Some(proofs) => verify_server(answer, &proofs.server).map(|()| Step::Done),
        }
    }

    fn read_challenge(&mut self, sasl: &Sasl<'_>, message: &[u8]) -> Result<(), SaslError> {
        let mut salt = [0; MAX_SALT_LEN];
        let challenge = Challenge::parse(message, &mut salt)?;
        if challenge.nonce.strip_prefix(self.nonce.as_slice()).is_none_or(<[u8]>::is_empty) {
            return Err(malformed("a SCRAM nonce that does not extend ours"));
        }
        let nonce = heapless::Vec::from_slice(challenge.nonce)
            .map_err(|_| malformed("a SCRAM nonce of more than 224 bytes"))?;
        let (min, max) = (MIN_ITERATIONS, sasl.max_iterations());
        if !(min..=max).contains(&challenge.iterations) {
            return Err(SaslError::Iterations { asked: challenge.iterations, min, max });
        }

        let transcript = |out: Sink<'_>| {
            write_first_bare(sasl, &self.nonce, out);
            write_all(out, &[b",", message, b","]);
            write_final_without_proof(challenge.nonce, out);
        };
        let password = sasl.secret().as_bytes();
        let proofs = match sasl.mechanism() {
            Mechanism::ScramSha512 => prove::<Sha512>(password, &challenge, &transcript),
            _ => prove::<Sha256>(password, &challenge, &transcript),
        };
        *self = Self { nonce, proofs: Some(proofs) };
        Ok(())
    }
}

/// The server's first message.
struct Challenge<'a> {
    nonce: &'a [u8],
    salt: &'a [u8],
    iterations: u32,
}

impl<'a> Challenge<'a> {
    fn parse(message: &'a [u8], salt_buf: &'a mut [u8]) -> Result<Self, SaslError> {
        let mut attributes = message.split(|&b| b == b',');
        let mut next = |key: &[u8]| {
            let value = attributes.next().and_then(|attribute| attribute.strip_prefix(key));
            value.ok_or(malformed("a SCRAM challenge that is not nonce, salt and iterations"))
        };
        let nonce = next(b"r=")?;
        let salt = Base64::decode(next(b"s=")?, salt_buf)
            .map_err(|_| malformed("a SCRAM salt that is not base64 of at most 192 bytes"))?;
        let iterations = str::from_utf8(next(b"i=")?).ok().and_then(|text| text.parse().ok());
        let iterations = iterations.ok_or(malformed("an unreadable SCRAM iteration count"))?;
        Ok(Self { nonce, salt, iterations })
    }
}

fn write_first_bare(sasl: &Sasl<'_>, nonce: &[u8], out: Sink<'_>) {
    out(b"n=");
    for byte in sasl.user().bytes() {
        match byte {
            b'=' => out(b"=3D"),
            b',' => out(b"=2C"),
            _ => out(&[byte]),
        }
    }
    write_all(out, &[b",r=", nonce]);
    sasl.write_extensions(b",", out);
}

fn write_final_without_proof(nonce: &[u8], out: Sink<'_>) {
    // "biws" is the base64 of "n,,": no channel binding.
    write_all(out, &[b"c=biws,r=", nonce]);
}

fn prove<H: EagerHash>(
    password: &[u8],
    challenge: &Challenge<'_>,
    transcript: &dyn Fn(Sink<'_>),
) -> Proofs {
    let mut salted = Output::<H>::default();
    pbkdf2::pbkdf2_hmac::<H>(password, challenge.salt, challenge.iterations, &mut salted);
    let client_key = hmac::<H>(&salted, &|out| out(b"Client Key"));
    let server_key = hmac::<H>(&salted, &|out| out(b"Server Key"));
    let signature = hmac::<H>(&H::digest(&client_key), transcript);
    Proofs {
        client: client_key.iter().zip(&signature).map(|(key, mask)| key ^ mask).collect(),
        server: hmac::<H>(&server_key, transcript),
    }
}

fn hmac<H: EagerHash>(key: &[u8], message: &dyn Fn(Sink<'_>)) -> heapless::Vec<u8, MAX_HASH_LEN> {
    // HMAC takes a key of any length. Were it to refuse one, an empty tag would verify nothing.
    let Ok(mut mac) = Hmac::<H>::new_from_slice(key) else { return heapless::Vec::new() };
    message(&mut |piece| mac.update(piece));
    mac.finalize().into_bytes().into_iter().take(MAX_HASH_LEN).collect()
}

fn verify_server(message: &[u8], expected: &[u8]) -> Result<(), SaslError> {
    let mut buf = [0; MAX_HASH_LEN];
    let signature = message
        .split(|&b| b == b',')
        .next()
        .and_then(|attribute| attribute.strip_prefix(b"v="))
        .and_then(|text| Base64::decode(text, &mut buf).ok());
    match signature {
        Some(signature) if !signature.is_empty() && signature.ct_eq(expected).into() => Ok(()),
        _ => Err(SaslError::ServerNotAuthentic),
    }
}

const fn malformed(what: &'static str) -> SaslError {
    SaslError::Malformed { what }
}

#[cfg(test)]
mod tests {
    use std::string::String;
    use std::vec::Vec;

    use super::*;

    const NONCE: &str = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";

    fn message(exchange: &Exchange, sasl: &Sasl<'_>) -> String {
        let mut bytes = Vec::new();
        exchange.write(sasl, &mut |piece| bytes.extend_from_slice(piece));
        String::from_utf8(bytes).unwrap()
    }

    /// The example of RFC 7677, section 3.
    #[test]
    fn matches_the_published_example() {
        let sasl = Sasl::scram_sha_256("user", "pencil");
        let mut exchange = Exchange { nonce: NONCE.bytes().take(20).collect(), proofs: None };
        assert_eq!(message(&exchange, &sasl), "n,,n=user,r=rOprNGfwEbeRWgbNEkqO");

        let challenge = std::format!("r={NONCE},s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096");
        assert_eq!(exchange.read(&sasl, challenge.as_bytes()), Ok(Step::Continue));
        assert_eq!(
            message(&exchange, &sasl),
            std::format!("c=biws,r={NONCE},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=")
        );

        let genuine = b"v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=";
        assert_eq!(exchange.read(&sasl, genuine), Ok(Step::Done));
        for forged in
            [&b"v=7rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="[..], b"v=6rri", b"v=", b""]
        {
            assert_eq!(exchange.read(&sasl, forged), Err(SaslError::ServerNotAuthentic));
        }
    }
}
