//! A broker's side of TLS, in memory.

use std::sync::Arc;

use kafka_cluster::Tls;
use kafka_cluster::rustls::{
    self, ClientConnection, Connection, DigitallySignedStruct, DistinguishedName, Error,
    RootCertStore, ServerConfig, ServerConnection, SignatureScheme,
    client::danger::HandshakeSignatureValid,
    pki_types::{CertificateDer, PrivateKeyDer, UnixTime, pem::PemObject},
    server::danger::{ClientCertVerified, ClientCertVerifier},
    sign::{CertifiedKey, SingleCertAndKey},
};

use crate::file;

pub type Chain = Vec<CertificateDer<'static>>;

pub fn chain(name: &str) -> Chain {
    let certificates = CertificateDer::pem_file_iter(file(&format!("{name}.crt")));
    certificates.unwrap().map(Result::unwrap).collect()
}

pub struct Broker(Arc<ServerConfig>);

impl Broker {
    pub fn new(name: &str) -> Self {
        Self::with_key(name, name, &rustls::version::TLS13)
    }

    pub fn with_key(
        name: &str,
        key: &str,
        version: &'static rustls::SupportedProtocolVersion,
    ) -> Self {
        #[allow(deprecated)]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let key = PrivateKeyDer::from_pem_file(file(&format!("{key}.key"))).unwrap();
        let key = provider.key_provider.load_private_key(key).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(chain("ca"));
        let schemes = provider.signature_verification_algorithms.supported_schemes();
        let config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[version])
            .unwrap()
            .with_client_cert_verifier(Arc::new(AnyClient(roots.subjects(), schemes)))
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(CertifiedKey::new(
                chain(name),
                key,
            ))));
        Self(Arc::new(config))
    }

    /// The chain that the client has shown, or why the client has refused.
    pub fn accept(&self, tls: &Tls) -> Result<Chain, String> {
        self.accept_as("localhost", tls)
    }

    pub fn accept_as(&self, host: &'static str, tls: &Tls) -> Result<Chain, String> {
        let client = ClientConnection::new(tls.client_config().clone(), host.try_into().unwrap());
        let mut client = Connection::from(client.unwrap());
        let mut server = Connection::from(ServerConnection::new(self.0.clone()).unwrap());
        // The last round brings the client its tickets, with which it could resume.
        for _ in 0..3 {
            transfer(&mut client, &mut server).unwrap();
            transfer(&mut server, &mut client).map_err(|error| error.to_string())?;
        }
        assert!(!client.is_handshaking() && !server.is_handshaking());
        Ok(server.peer_certificates().unwrap_or_default().to_vec())
    }
}

fn transfer(from: &mut Connection, to: &mut Connection) -> Result<(), Error> {
    let mut bytes = Vec::new();
    while from.wants_write() {
        from.write_tls(&mut bytes).unwrap();
    }
    let mut rest = &bytes[..];
    while !rest.is_empty() {
        to.read_tls(&mut rest).unwrap();
        to.process_new_packets()?;
    }
    Ok(())
}

/// Asks for a certificate from `ca`, and takes any or none. Real Kafka judges them in interop.
#[derive(Debug)]
struct AnyClient(Vec<DistinguishedName>, Vec<SignatureScheme>);

impl ClientCertVerifier for AnyClient {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.0
    }

    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.1.clone()
    }
}
