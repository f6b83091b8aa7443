//! Which logins a file may ask for.

use kafka_cluster::{Heap, Route, Token, TokenProvider, properties::Properties};

use crate::rig::{Rig, secs};

pub fn oauth(lines: &str) -> Properties {
    let start =
        "bootstrap.servers=b0\nsecurity.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER";
    Properties::parse(&format!("{start}\n{lines}")).unwrap()
}

/// A cluster that has just asked for its first token.
pub fn asking(properties: &Properties) -> Rig<Heap> {
    let mut rig = Rig::new(properties.config().unwrap());
    assert!(!rig.send_within(secs(0), Route::ANY_BROKER, 1));
    rig
}

#[test]
fn a_login_that_is_not_made_here_is_refused_by_name() {
    const PROVIDER: &str = "set_token_provider";
    for (line, said) in [
        ("sasl.mechanism=AWS_MSK_IAM", "a token provider that calls AWS's signer"),
        ("sasl.mechanism=GSSAPI", "Kerberos (GSSAPI) is not supported"),
        ("sasl.login.callback.handler.class=software.amazon.msk.auth.iam.A", "AWS's signer"),
        ("sasl.login.callback.handler.class=com.example.hunter2", PROVIDER),
        ("sasl.login.class=com.example.hunter2", PROVIDER),
        ("sasl.oauthbearer.grant.type=urn:ietf:params:oauth:grant-type:jwt-bearer", "jwt-bearer"),
        ("sasl.oauthbearer.jwt.retriever.class=a.JwtBearerJwtRetriever", "jwt-bearer"),
        ("sasl.oauthbearer.assertion.private.key.pem=hunter2", "assertions"),
        ("sasl.oauthbearer.metadata.authentication.type=azure_imds", "azure_imds"),
        ("sasl.oauthbearer.config=principal=hunter2", "no unsigned token"),
        ("enable.sasl.oauthbearer.unsecure.jwt=true", "no unsigned token"),
        ("sasl.oauthbearer.token=", PROVIDER),
    ] {
        let error = oauth(line).config().expect_err(line);
        let shown = error.to_string();
        assert_eq!(error.key(), line.split_once('=').unwrap().0);
        assert!(shown.contains(said) && !shown.contains("hunter2"), "{shown}");
    }
    for line in ["sasl.kerberos.service.name=kafka", "sasl.jaas.config=a.Krb5LoginModule required;"]
    {
        let error = oauth(&format!("sasl.mechanism=\n{line}")).config().unwrap_err();
        assert!(error.to_string().contains("Kerberos (GSSAPI) is not supported"), "{error}");
    }
    for line in ["sasl.oauthbearer.method=OIDC", "sasl.oauthbearer.client.secret=hunter2"] {
        let error = oauth(&format!("sasl.oauthbearer.token=t\n{line}")).config().unwrap_err();
        assert_eq!(error.key(), "sasl.oauthbearer.token.endpoint.url");
    }
    // Java prints this among its defaults.
    assert_eq!(oauth("security.protocol=PLAINTEXT\nsasl.mechanism=GSSAPI").config().err(), None);
}

#[test]
fn a_provider_takes_the_place_of_javas_class_and_keeps_the_files_settings() {
    let mut properties = oauth(
        "sasl.login.callback.handler.class=software.amazon.msk.auth.iam.A
         sasl.jaas.config=Module required extension_pool=p;
         sasl.login.refresh.window.factor=0.5
         sasl.login.refresh.window.jitter=0
         sasl.login.refresh.buffer.seconds=",
    );
    let provider = TokenProvider::new(|| Ok(Token::new("t".into(), secs(10))));
    properties.set_token_provider(provider.clone());
    let mut rig = asking(&properties);
    assert_eq!(rig.provider.as_ref(), Some(&provider));
    let start = rig.now;
    rig.cluster.handle_token(start, Token::answer(&provider.fetch()));
    rig.run(secs(6));
    assert_eq!(rig.logins[0].1, "n,,\x01auth=Bearer t\x01pool=p\x01\x01");
    assert_eq!(rig.token_requests[1..], [start + secs(5)]);

    // Another client of the same cluster asks for tokens of its own.
    let owned = kafka_cluster::OwnedConfig::from(rig.cluster.config());
    let mut other: Rig = Rig::new(owned.config());
    assert!(!other.send_within(secs(1), Route::ANY_BROKER, 1));
    assert_eq!(other.provider, Some(provider));

    properties.set("sasl.mechanism", "PLAIN").unwrap();
    assert_eq!(properties.config().unwrap_err().key(), "sasl.mechanism");
}

#[test]
fn a_providers_panic_is_an_error_that_does_not_quote_it() {
    assert_eq!(TokenProvider::new(|| panic!("hunter2")).fetch().unwrap_err(), "it panicked");
}
