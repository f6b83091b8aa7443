//! When tokens are asked for, which of them log in, and what is said when that fails.

use std::time::Duration;

use kafka_cluster::{Login, Mechanism, Route, Token, TokenRefresh};

use crate::rig::{CONFIG, Rig, secs};

const EXACT: TokenRefresh = TokenRefresh::new().with_jitter_percent(0);
const MOMENT: Duration = Duration::from_millis(10);

fn waiting_for_token(refresh: TokenRefresh) -> Rig {
    let login = Login::from_host().with_refresh(refresh).with_extensions("pool=p");
    let mut rig: Rig = Rig::new(CONFIG.with_login(login));
    assert!(!rig.send_within(MOMENT, Route::ANY_BROKER, 1));
    assert_eq!((rig.token_requests.len(), rig.logins.len()), (1, 0));
    rig
}

fn give(rig: &mut Rig, token: &str, lifetime: Duration) {
    rig.cluster.handle_token(rig.now, Ok(Token::new(token, lifetime)));
    rig.exchange();
}

/// Answers each request for a token with an error, while the owner keeps sending.
fn fail_for(rig: &mut Rig, time: Duration) {
    let end = rig.now + time;
    while rig.now < end {
        rig.cluster.handle_token(rig.now, Err(&"it is\ndown"));
        rig.cluster.poll_ready(rig.now, Route::ANY_BROKER);
        rig.run(MOMENT);
    }
}

#[test]
fn the_first_login_waits_for_a_token() {
    let mut rig = waiting_for_token(EXACT);
    rig.run(secs(5));
    give(&mut rig, "first", secs(100));
    rig.send(Route::ANY_BROKER, 1);
    assert_eq!(rig.logins[0].1, "n,,\x01auth=Bearer first\x01pool=p\x01\x01");
    assert_eq!((rig.token_requests.len(), rig.connects, rig.problems.len()), (1, 1, 0));
}

#[test]
fn the_next_token_is_asked_for_when_java_would() {
    for (refresh, lifetime, wait) in [
        (EXACT, 100, 80),
        (EXACT, 1000, 700),
        (EXACT, 2000, 1600),
        (EXACT.with_window_percent(50), 100, 50),
        (EXACT.with_buffer(secs(5)).with_min_period(secs(85)), 100, 85),
        // Java would wait until it has expired.
        (EXACT.with_window_percent(100), 100, 95),
    ] {
        let mut rig = waiting_for_token(refresh);
        let start = rig.now;
        give(&mut rig, "t", secs(lifetime));
        assert!(rig.cluster.poll_timeout() <= Some(start + secs(wait)));
        rig.run(secs(wait + 1));
        assert_eq!(rig.token_requests[1..], [start + secs(wait)], "{refresh:?}, {lifetime} s");
    }
}

#[test]
fn an_outage_is_reported_and_retried_and_no_expired_token_is_sent() {
    let mut rig = waiting_for_token(EXACT);
    rig.login_answer = rig.login_answer.with_session_lifetime_ms(2000);
    give(&mut rig, "old", secs(100));
    let expiry = rig.now + secs(100);
    fail_for(&mut rig, secs(90));
    rig.send(Route::ANY_BROKER, 1);
    let told = "TokenRefresh: the token provider failed; the last token is used until it expires \
                (it is\\ndown)";
    assert_eq!(rig.problems, [told; 3]);
    // 100 ms, doubling, fit six or seven times into the 10 s since the refresh was due.
    assert!((8..=9).contains(&rig.token_requests.len()), "{:?}", rig.token_requests);

    fail_for(&mut rig, secs(60));
    assert!(rig.logins.len() > 40 && rig.logins.iter().all(|(at, _)| *at < expiry));
    let lasting = "Refused: broker b0:9092: the token provider failed (it is\\ndown)";
    assert!(rig.problems.iter().any(|it| it.replace("b1", "b0").replace("b2", "b0") == lasting));

    give(&mut rig, "new", secs(100));
    assert!(rig.send_within(secs(2), Route::ANY_BROKER, 2));
    assert!(rig.logins.last().unwrap().1.contains("Bearer new"));
}

#[test]
fn a_silent_provider_is_asked_again_and_its_late_token_is_used() {
    let mut rig = waiting_for_token(EXACT);
    assert!(!rig.send_within(secs(31), Route::ANY_BROKER, 1));
    assert_eq!(rig.token_requests.len(), 2);
    assert!(rig.problems[0].ends_with("did not answer within request.timeout.ms"));
    give(&mut rig, "late", secs(100));
    rig.send(Route::ANY_BROKER, 1);
}

#[test]
fn a_token_that_cannot_work_is_never_sent() {
    for (token, lifetime, said) in [
        ("t", Duration::ZERO, "has expired"),
        ("", secs(100), "the token is empty"),
        ("hunter2\x01a=b", secs(100), "not printable ASCII"),
        (&"t".repeat(200), secs(100), "longer than the 128 bytes"),
    ] {
        let mut rig = waiting_for_token(EXACT);
        give(&mut rig, token, lifetime);
        assert!(rig.logins.is_empty());
        assert!(rig.problems[0].contains(said) && !rig.problems[0].contains("hunter2"), "{said}");
    }
    let mut rig = waiting_for_token(EXACT);
    give(&mut rig, "forever", Duration::MAX);
    rig.send(Route::ANY_BROKER, 1);
}

#[test]
fn a_refused_token_is_replaced_early() {
    let mut rig = waiting_for_token(EXACT);
    rig.login_answer = rig.login_answer.with_error_code(58);
    give(&mut rig, "revoked", secs(3600));
    assert!(!rig.send_within(secs(12), Route::ANY_BROKER, 1));
    assert_eq!(rig.token_requests.len(), 2);
}

#[test]
fn a_fixed_login_ends_the_asking() {
    let mut rig = waiting_for_token(EXACT);
    rig.cluster.set_login(Login::new(Mechanism::OAuthBearer, "", "fixed")).unwrap();
    give(&mut rig, "late", secs(10));
    rig.run(secs(60));
    assert!(rig.token_requests.len() == 1 && rig.logins[0].1.contains("Bearer fixed"));
}

#[test]
fn a_refusal_keeps_the_brokers_words_unless_they_quote_the_secret() {
    let secret = "0123456789abcdefghijklmnopqrstuvwxyz";
    let (long, cut) = ("é".repeat(400).leak(), format!("token ({}...)", "é".repeat(126)));
    for (message, end) in [
        ("\"pool\" is\x1b[2J locked\n", "token (\"pool\" is\\u{1b}[2J locked\\n)"),
        (long, &cut),
        ("bad token 56789abcdefghijklm...", "or the token"),
    ] {
        let login = Login::new(Mechanism::OAuthBearer, "", secret);
        let mut rig: Rig = Rig::new(CONFIG.with_login(login));
        rig.login_answer = rig.login_answer.with_error_code(58).with_error_message(Some(message));
        assert!(!rig.send_within(MOMENT, Route::ANY_BROKER, 1));
        assert!(rig.problems[0].ends_with(end), "{:?}", rig.problems);
    }
}
