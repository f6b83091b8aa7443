//! Throw-away certificates for a cluster.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::process;

/// Writes `ca`, `server` and `client`, each as `.crt` and `.key`, and as both in a `.pem`.
pub(super) fn make_certificates(dir: &Path) -> Result<()> {
    for name in ["ca", "server", "client"] {
        let mut openssl = Command::new("openssl");
        openssl.current_dir(dir).args(["req", "-x509", "-nodes", "-days", "30", "-newkey", "ec"]);
        openssl.args(["-pkeyopt", "ec_paramgen_curve:P-256", "-subj", &format!("/CN={name}")]);
        let (key, certificate) = (format!("{name}.key"), format!("{name}.crt"));
        openssl.args(["-keyout", &key, "-out", &certificate]);
        if name != "ca" {
            openssl.args(["-CA", "ca.crt", "-CAkey", "ca.key"]);
            openssl.args(["-addext", "basicConstraints=critical,CA:FALSE"]);
            openssl.args(["-addext", "subjectAltName=IP:127.0.0.1"]);
        }
        process::output(&mut openssl)?;
        let both = [fs::read(dir.join(key))?, fs::read(dir.join(certificate))?].concat();
        fs::write(dir.join(format!("{name}.pem")), both)?;
    }
    Ok(())
}
