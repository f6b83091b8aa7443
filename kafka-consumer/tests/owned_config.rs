//! An `OwnedConfig` keeps every setting, and shows no secret.

use std::time::Duration;

use kafka_consumer::assignor::{Assignor, CooperativeSticky, RoundRobin};
use kafka_consumer::{Config, Isolation, Login, Mechanism, OwnedConfig, member, tracker};

#[test]
fn every_setting_outlasts_the_texts_that_it_was_made_from() {
    let (owned, shown) = {
        let texts = "host:1 client cluster rack group instance near kind uniform";
        let texts = Vec::from_iter(texts.split(' ').map(String::from));
        let assignors: Vec<&dyn Assignor> = vec![&RoundRobin, &CooperativeSticky];
        let group = member::Config::new(&texts[4])
            .with_instance_id(&texts[5])
            .with_rack(&texts[6])
            .with_protocol_type(&texts[7])
            .with_server_assignor(&texts[8])
            .with_assignors(&assignors)
            .with_session_timeout(Duration::from_secs(7));
        let config = Config::new(&texts[0])
            .with_client_id(&texts[1])
            .with_cluster_id(&texts[2])
            .with_rack(&texts[3])
            .with_group(group)
            .with_offsets(tracker::Config::new().with_reset_policy(tracker::ResetPolicy::Latest))
            .with_isolation(Isolation::ReadUncommitted)
            .with_request_timeout(Duration::from_secs(8));
        let config = config.with_cluster(config.cluster().with_api_timeout(Duration::from_secs(9)));
        (OwnedConfig::from(config), format!("{config:?}"))
    };
    let copy = owned.clone();
    let thread = std::thread::spawn(move || format!("{:?}", copy.config()));
    assert_eq!(thread.join().unwrap(), shown);
    assert_eq!(format!("{owned:?}"), shown);
}

#[test]
fn debug_shows_the_mechanism_and_no_secret() {
    let login =
        Login::new(Mechanism::OAuthBearer, "alice", "hunter2").with_extensions("key=sesame");
    let shown = format!("{:#?}", OwnedConfig::from(Config::new("host").with_login(login)));
    assert!(shown.contains("OAuthBearer"), "{shown}");
    assert!(!["alice", "hunter2", "sesame"].iter().any(|secret| shown.contains(secret)), "{shown}");
}

#[cfg(feature = "rustls")]
#[test]
fn tls_is_kept() {
    let tls = kafka_consumer::Tls::new(Some(include_bytes!("authority.pem"))).unwrap();
    let owned = OwnedConfig::from(Config::new("host").with_tls(&tls));
    drop(tls);
    assert!(owned.config().tls().is_some());
}
