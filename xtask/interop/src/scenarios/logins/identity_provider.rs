//! An identity provider on loopback, which speaks HTTPS and signs its tokens.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use base64ct::{Base64, Base64UrlUnpadded, Encoding};
use interop::now_ms;
use kafka_consumer::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use kafka_consumer::rustls::{ServerConfig, ServerConnection, StreamOwned};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use serde_json::json;
use xtask::kafka::Cluster;

pub const CLIENT_ID: &str = "billing";
pub const SECRET: &str = "hunter2-of-billing";
pub const ISSUER: &str = "interop";
pub const AUDIENCE: &str = "kafka";
pub const LIFETIME: Duration = Duration::from_secs(8);

static KEY: LazyLock<EcdsaKeyPair> = LazyLock::new(|| {
    let random = SystemRandom::new();
    let key = EcdsaKeyPair::generate_pkcs8(&ES256, &random).expect("there is randomness");
    EcdsaKeyPair::from_pkcs8(&ES256, key.as_ref(), &random).expect("the key was just made")
});

/// The file from which the broker takes the public key.
pub fn key_set() -> Result<PathBuf> {
    static FILE: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let (x, y) = KEY.public_key().as_ref()[1..].split_at(32);
        let [x, y] = [x, y].map(Base64UrlUnpadded::encode_string);
        let key = json!({"kty": "EC", "crv": "P-256", "kid": "only", "x": x, "y": y});
        let path = xtask::target_dir().join("interop/security-logins-keys.json");
        fs::write(&path, json!({"keys": [key]}).to_string()).ok().map(|()| path)
    });
    FILE.clone().context("the key set could not be written")
}

/// A JWT, and the time that it has left, which is up to a second less than `lifetime`.
pub fn sign(audience: &str, lifetime: Duration) -> (String, Duration) {
    let now = Duration::from_millis(now_ms() as u64);
    let (issued, expiry) = (now.as_secs(), (now + lifetime).as_secs());
    let claims =
        json!({"iss": ISSUER, "aud": audience, "sub": CLIENT_ID, "iat": issued, "exp": expiry});
    let parts = [json!({"alg": "ES256", "kid": "only"}), claims];
    let text =
        parts.map(|it| Base64UrlUnpadded::encode_string(it.to_string().as_bytes())).join(".");
    let signature = KEY.sign(&SystemRandom::new(), text.as_bytes()).expect("there is randomness");
    let signature = Base64UrlUnpadded::encode_string(signature.as_ref());
    (format!("{text}.{signature}"), Duration::from_secs(expiry) - now)
}

/// It stops when it is dropped.
pub struct IdentityProvider {
    address: SocketAddr,
    is_down: Arc<AtomicBool>,
}

impl IdentityProvider {
    /// It shows the broker's certificate. It also keeps a fresh token in `file`, if there is one.
    pub fn start(kafka: &Cluster, file: Option<&PathBuf>) -> Result<Self> {
        let crypto = kafka_consumer::Tls::new(Some(&fs::read(super::authority(kafka))?))?
            .client_config()
            .crypto_provider()
            .clone();
        let pem = kafka.dir().join("server.pem");
        let (chain, key) =
            (CertificateDer::from_pem_file(&pem)?, PrivateKeyDer::from_pem_file(&pem)?);
        let tls = ServerConfig::builder_with_provider(crypto)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![chain], key)?;
        let (tls, listener) = (Arc::new(tls), TcpListener::bind("127.0.0.1:0")?);
        listener.set_nonblocking(true)?;
        let own = Self { address: listener.local_addr()?, is_down: Arc::default() };
        let (is_down, file) = (Arc::downgrade(&own.is_down), file.cloned());
        file.iter().try_for_each(|file| write_token(file, false))?;
        thread::spawn(move || -> Result<()> {
            while let Some(is_down) = is_down.upgrade().map(|it| it.load(Ordering::Relaxed)) {
                match listener.accept() {
                    Ok((socket, _)) => {
                        let session = ServerConnection::new(tls.clone())?;
                        thread::spawn(move || answer(StreamOwned::new(session, socket), is_down));
                    }
                    Err(error) => {
                        ensure!(error.kind() == ErrorKind::WouldBlock, error);
                        file.iter().try_for_each(|file| write_token(file, is_down))?;
                        thread::sleep(Duration::from_millis(50));
                    }
                }
            }
            Ok(())
        });
        Ok(own)
    }

    pub fn url(&self) -> String {
        format!("https://{}/token", self.address)
    }

    pub fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, Ordering::Relaxed);
    }
}

fn write_token(file: &Path, is_down: bool) -> Result<()> {
    let next = file.with_extension("next");
    fs::write(&next, if is_down { String::new() } else { sign(AUDIENCE, LIFETIME).0 })?;
    Ok(fs::rename(next, file)?)
}

fn answer(mut stream: StreamOwned<ServerConnection, TcpStream>, is_down: bool) -> Result<()> {
    let (authorization, form) = read_request(&mut stream)?;
    let known = Base64::encode_string(format!("{CLIENT_ID}:{SECRET}").as_bytes());
    let (status, body) = if is_down {
        (503, json!({"error": "temporarily_unavailable"}))
    } else if authorization != format!("Basic {known}") {
        (401, json!({"error": "invalid_client"}))
    } else if form != "grant_type=client_credentials&scope=kafka" {
        (400, json!({"error": "invalid_request", "error_description": form}))
    } else {
        let token = sign(AUDIENCE, LIFETIME).0;
        (200, json!({"access_token": token, "expires_in": LIFETIME.as_secs()}))
    };
    let (len, more) =
        (body.to_string().len(), "Content-Type: application/json\r\nConnection: close");
    let reply = format!("HTTP/1.1 {status} -\r\nContent-Length: {len}\r\n{more}\r\n\r\n{body}");
    stream.write_all(reply.as_bytes())?;
    stream.conn.send_close_notify();
    Ok(stream.flush()?)
}

/// Its `Authorization` header and its body.
fn read_request(stream: &mut impl Read) -> Result<(String, String)> {
    let (mut bytes, mut len) = ([0; 4096], 0);
    loop {
        let more = stream.read(&mut bytes[len..])?;
        ensure!(more > 0, "the request is cut short");
        len += more;
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut request = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(start) = request.parse(&bytes[..len])? else { continue };
        let header = |name| {
            let found = request.headers.iter().find(|it| it.name.eq_ignore_ascii_case(name));
            String::from_utf8_lossy(found.map_or(b"", |it| it.value)).into_owned()
        };
        if len - start >= header("content-length").parse()? {
            return Ok((header("authorization"), str::from_utf8(&bytes[start..len])?.into()));
        }
    }
}
