//! Tokens from an identity provider, which is played on loopback, and from a file.

use std::cell::Cell;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Mutex;
use std::time::SystemTime;
use std::{fs, thread};

use base64ct::{Base64UrlUnpadded, Encoding};
use kafka_cluster::Token;

use crate::login_properties::{asking, oauth};
use crate::rig::secs;

const URL: &str = "sasl.oauthbearer.token.endpoint.url";
const LIBRDKAFKA: &str = "sasl.oauthbearer.method=oidc
    sasl.oauthbearer.client.id=app
    sasl.oauthbearer.client.secret=hunter2/+
    sasl.oauthbearer.scope=read write";

fn jwt(lifetime: i64) -> String {
    let expiry = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 + lifetime;
    let claims = format!(r#"{{"sub":"app","exp":{expiry}}}"#);
    format!("e30.{}.c2ln", Base64UrlUnpadded::encode_string(claims.as_bytes()))
}

/// The request that the properties cause, and what comes of this reply. With no status there is none.
fn ask(lines: &str, status: &str, body: &str) -> (String, Result<Token<String>, String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/token?key=hunter2", listener.local_addr().unwrap());
    let provider = asking(&oauth(&format!("{URL}={url}\n{lines}"))).provider.unwrap();
    let call = thread::spawn(move || provider.fetch());
    let (mut stream, mut request) = (BufReader::new(listener.accept().unwrap().0), String::new());
    while stream.read_line(&mut request).unwrap() > 2 {}
    let len = request.lines().find_map(|it| it.strip_prefix("content-length: ")).unwrap();
    (&mut stream).take(len.parse().unwrap()).read_to_string(&mut request).unwrap();
    if !status.is_empty() {
        let len = body.len();
        let head = format!("HTTP/1.1 {status}\r\nLocation: {url}\r\nContent-Length: {len}\r\n\r\n");
        // The client hangs up on a reply that is too long.
        _ = stream.get_mut().write_all((head + body).as_bytes());
    }
    (request, call.join().unwrap())
}

#[test]
fn each_form_of_the_properties_makes_the_same_request() {
    let handler = "sasl.login.callback.handler.class=\
                   org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler";
    let jaas = format!(
        "{handler}\nsasl.jaas.config=M required clientId=app clientSecret='hunter2/+' scope='read write';"
    );
    let java_4 = LIBRDKAFKA.replace(".client.", ".client.credentials.client.");
    let encoded = format!("{java_4}\nsasl.oauthbearer.header.urlencode=true");
    let (plain, escaped) = ("YXBwOmh1bnRlcjIvKw==", "YXBwOmh1bnRlcjIlMkYlMkI=");
    for (lines, basic) in
        [(LIBRDKAFKA, plain), (&jaas, plain), (&java_4, plain), (&encoded, escaped)]
    {
        let (request, token) = ask(lines, "200 OK", r#"{"access_token":"t","expires_in":60}"#);
        assert!(request.starts_with("POST /token?key=hunter2 HTTP/1.1\r\n"), "{request}");
        assert!(request.contains(&format!("authorization: Basic {basic}\r\n")), "{request}");
        assert!(request.ends_with("\ngrant_type=client_credentials&scope=read+write"), "{request}");
        assert_eq!(token.unwrap().value(), "t");
    }
}

#[test]
fn a_token_lasts_until_the_earlier_of_its_two_expiries() {
    for (token, more, lifetime) in [
        ("opaque".into(), r#","expires_in":"1000""#, 1000),
        (jwt(1000), "", 1000),
        (jwt(1000), r#","expires_in":5000"#, 1000),
        (jwt(5000), r#","expires_in":1000.0"#, 1000),
        (jwt(-5), r#","expires_in":1000"#, 0),
    ] {
        let body = format!(r#"{{"access_token":"{token}"{more}}}"#);
        let left = ask(LIBRDKAFKA, "200 OK", &body).1.unwrap().lifetime();
        assert!(secs(lifetime) / 2 <= left && left <= secs(lifetime), "{body}: {left:?}");
    }
}

#[test]
fn a_bad_reply_is_an_error_that_holds_no_secret() {
    let lines = format!("{LIBRDKAFKA}\nsasl.login.connect.timeout.ms=500");
    for (status, body, end) in [
        ("401 No", r#"{"error":"invalid_client","error_description":"who?"}"#, "client: who?"),
        ("400 No", r#"{"error":"bad","error_description":"hunter2/+ is wrong"}"#, "Request: bad"),
        ("503 No", "<html>hunter2", "it answered 503 Service Unavailable"),
        ("307 Moved", "", "redirects are not followed"),
        ("200 OK", r#"{"token":"hunter2"}"#, "not JSON with an access_token"),
        ("200 OK", &"[".repeat(200_000), "not JSON with an access_token"),
        ("200 OK", r#"{"access_token":"hunter2","expires_in":1e300}"#, "its token no exp"),
        ("200 OK", &" ".repeat(2 << 20), "larger than 1 MiB"),
        ("", "", "the request timed out"),
    ] {
        let timeout = if status.is_empty() { "sasl.login.read.timeout.ms=1" } else { "" };
        let error = ask(&format!("{lines}\n{timeout}"), status, body).1.unwrap_err();
        assert!(error.ends_with(end) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_file_is_read_again_each_time() {
    let path = format!("{}/a token-{}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    let url = format!("{URL}=file://{}", path.replace(' ', "%20"));
    let provider = asking(&oauth(&url)).provider.unwrap();
    assert!(provider.fetch().unwrap_err().starts_with(&path));
    for token in [jwt(100), jwt(200)] {
        fs::write(&path, format!("\u{feff}{token}\r\n")).unwrap();
        assert_eq!(provider.fetch().unwrap().value(), token);
    }
    fs::write(&path, "hunter2").unwrap();
    assert_eq!(provider.fetch().unwrap_err(), format!("{path}: it holds no JWT with exp"));
    fs::remove_file(path).unwrap();
}

#[test]
fn a_folder_or_a_token_in_place_of_the_file_is_refused_and_the_token_not_shown() {
    let error = |path: &str| {
        asking(&oauth(&format!("{URL}=file:{path}"))).provider.unwrap().fetch().unwrap_err()
    };
    assert!(error(env!("CARGO_TARGET_TMPDIR")).ends_with("it is not an ordinary file"));
    assert!(error(&format!("eyJ{}", jwt(100))).starts_with("the token's file: "));
}

#[test]
fn settings_that_cannot_work_are_refused_and_not_shown() {
    for (line, key) in [
        (&*format!("{URL}=https://app:hunter2@127.0.0.1/"), URL),
        (&format!("{URL}=ftp://127.0.0.1/hunter2"), URL),
        (&format!("{URL}=file://127.0.0.1/hunter2"), URL),
        ("sasl.oauthbearer.token=hunter2", URL),
        ("sasl.oauthbearer.client.secret=", "sasl.oauthbearer.client.credentials.client.secret"),
        ("https.ca.pem=hunter2", "https.ca.pem"),
        ("sasl.jaas.config=M required ssl.keystore.key=hunter2;", "sasl.jaas.config"),
    ] {
        let properties = oauth(&format!("{LIBRDKAFKA}\n{URL}=https://127.0.0.1/\n{line}"));
        let error = properties.config().expect_err(line);
        assert!(error.key() == key && !error.to_string().contains("hunter2"), "{error}");
    }
}

#[test]
fn a_changed_property_makes_another_provider() {
    let mut properties = oauth(&format!("{URL}=file:first"));
    let first = asking(&properties).provider;
    properties.set(URL, "file:second").unwrap();
    let second = asking(&properties).provider;
    assert!(first != second && second.unwrap().fetch().unwrap_err().starts_with("second: "));
}

/// Keeps every line. It takes the HTTP library's dump of bytes only on the thread that asks for it.
struct Logger(Mutex<String>);

thread_local!(static TAKES_BYTES: Cell<bool> = const { Cell::new(false) });

impl log::Log for Logger {
    fn enabled(&self, line: &log::Metadata<'_>) -> bool {
        let is_dump = line.level() == log::Level::Trace && line.target().starts_with("ureq_proto");
        !is_dump || TAKES_BYTES.get()
    }

    fn log(&self, line: &log::Record<'_>) {
        if self.enabled(line.metadata()) {
            self.0.lock().unwrap().push_str(&line.args().to_string());
        }
    }

    fn flush(&self) {}
}

#[test]
fn no_level_of_logging_shows_the_secret_or_the_token() {
    static LOGGER: Logger = Logger(Mutex::new(String::new()));
    log::set_logger(&LOGGER).unwrap();
    log::set_max_level(log::LevelFilter::Trace);
    ask(LIBRDKAFKA, "200 OK", r#"{"access_token":"opaque","expires_in":60}"#).1.unwrap();
    let logged = LOGGER.0.lock().unwrap().clone();
    assert!(logged.contains("POST"), "{logged}");
    assert!(["hunter2/", "YXBwOmh1", "opaque"].iter().all(|it| !logged.contains(it)), "{logged}");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let lines = format!("{URL}=http://{}\n{LIBRDKAFKA}", listener.local_addr().unwrap());
    TAKES_BYTES.set(true);
    let error = asking(&oauth(&lines)).provider.unwrap().fetch().unwrap_err();
    assert!(error.contains("set ureq_proto=debug"), "{error}");
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}
