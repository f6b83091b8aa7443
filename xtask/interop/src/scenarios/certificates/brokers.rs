//! Home-made certificates of brokers, and the check of their names.

use anyhow::{Result, ensure};
use interop::Client::{Java, Librdkafka, Ours};
use interop::Context;

use super::setup::{Setup, ssl};

const ALGORITHM: &str = "ssl.endpoint.identification.algorithm";
const WARNING: &str = "turns the check of host names off";

fn trusting(name: &str) -> String {
    format!("ssl.truststore.type=PEM ssl.truststore.location={name}.crt")
}

pub fn home_made(cx: &Context<'_>) -> Result<()> {
    let setup = Setup::new(cx)?;
    let (ca, self_signed) = (trusting("ca"), ssl("SELF_SIGNED"));
    for client in [Java, Ours] {
        setup.reads(client, self_signed, &trusting("self-signed"))?;
    }
    setup.fails(Ours, self_signed, &ca, "self-signed, and is not among those trusted")?;
    // The broker gives its address as 127.0.0.1, for which Java takes no common name. So there the
    // control checks no name. Ours fails before it learns that address.
    let unnamed = format!("{ca} {ALGORITHM}=");
    for (name, control, cause) in [
        ("COMMON_NAME", &unnamed, "has no subject alternative name"),
        ("VERSION_1", &unnamed, "is of X.509 version 1"),
        ("P521", &ca, "has a P-521 key"),
        ("RSA_1024", &ca, "fewer than 2048 bits"),
        ("MARKED_CA", &ca, "is marked as an authority"),
    ] {
        setup.reads(Java, ssl(name), control)?;
        setup.fails(Ours, ssl(name), &ca, cause)?;
    }
    // TLS 1.2 must agree on the curve before a certificate is shown.
    setup.fails(Ours, ssl("P521"), &format!("{ca} ssl.protocol=TLSv1.2"), "P-521 key")?;
    // The remedies that need no new certificate.
    setup.reads(Ours, ssl("COMMON_NAME"), &unnamed)?;
    setup.reads(Ours, ssl("MARKED_CA"), &trusting("marked-ca")).map(drop)
}

pub fn host_names(cx: &Context<'_>) -> Result<()> {
    let (setup, listener) = (Setup::new(cx)?, ssl("OTHER_NAME"));
    setup.fails(Java, listener, &trusting("ca"), "No subject alternative names matching")?;
    setup.fails(Ours, listener, &trusting("ca"), "not valid for name")?;
    for (control, lines) in [
        (Java, format!("{} {ALGORITHM}=", trusting("ca"))),
        (Librdkafka, format!("ssl.ca.location=ca.crt {ALGORITHM}=none")),
    ] {
        setup.reads(control, listener, &lines)?;
        // A consumer makes several connections.
        let warnings = setup.reads(Ours, listener, &lines)?.matches(WARNING).count();
        ensure!(warnings == 1, "it warned {warnings} times");
        let untrusted = lines.replace("ca.crt", "other-ca.crt");
        setup.fails(Ours, listener, &untrusted, "no trusted authority signed")?;
    }
    Ok(())
}
