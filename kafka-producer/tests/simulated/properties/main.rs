//! Properties as people write and save them, read by each of the three clients.

/// Makes each test once for each client. In it, `Properties` is that client's.
macro_rules! on_every_client {
    ($($test:item)*) => {
        on_client!(admin, kafka_producer::kafka_cluster::properties::Properties, $($test)*);
        on_client!(consumer, kafka_consumer::properties::Properties, $($test)*);
        on_client!(producer, kafka_producer::properties::Properties, $($test)*);
    };
}

macro_rules! on_client {
    ($client:ident, $properties:ty, $($test:item)*) => {
        #[allow(dead_code, reason = "no file needs every helper")]
        mod $client {
            use super::*;

            type Properties = $properties;
            const CLIENT: &str = stringify!($client);

            /// With an address after them, so that the lines keep their numbers.
            #[track_caller]
            fn parse(lines: &str) -> Properties {
                Properties::parse(&format!("{lines}\n\nbootstrap.servers=a:1")).unwrap()
            }

            /// The `Debug` output of the configuration.
            #[track_caller]
            fn settings(properties: &Properties) -> String {
                format!("{:?}", properties.config().unwrap())
            }

            #[track_caller]
            fn refusal(lines: &str) -> crate::PropertyError {
                let properties = Properties::parse(&format!("{lines}\n\nbootstrap.servers=a:1"));
                properties.and_then(|it| it.config().map(drop)).expect_err(lines)
            }

            $(#[test] $test)*
        }
    };
}

mod backslashes;
mod keys;
mod providers;
mod saving;
mod secrets;
mod sources;

use kafka_producer::properties::PropertyError;

#[track_caller]
fn assert_has(text: impl ToString, words: &str) {
    let text = text.to_string();
    assert!(text.contains(words), "no {words:?} in {text}");
}
