//! Any request of `kafka-wire`, routed and retried.

use std::{format, ops::RangeInclusive};

use kafka_wire::{
    ApiKey, ErrorCode, Request,
    inspect::{Inspect, Value},
};

use super::{
    Admin, Call, Destination, Reply,
    failure::{Cause, Effect},
};

impl Admin {
    /// Sends any request, at the highest of `versions` that the broker has.
    ///
    /// It is sent again if the whole reply says that it reached the wrong leader, coordinator or
    /// controller. Any other error code is yours to read. After a lost reply it is sent again only
    /// if its API changes nothing, and otherwise the error is [`ErrorKind::OutcomeUnknown`].
    ///
    /// The reply must come within `request.timeout.ms`, so this is not for a Produce with `acks=0`.
    /// As with any producer, a Produce that is sent again to a new leader may be written twice.
    ///
    /// [`ErrorKind::OutcomeUnknown`]: super::ErrorKind::OutcomeUnknown
    pub fn send<'a, R: Request<'a> + 'a>(
        &self,
        destination: Destination<'a>,
        request: &R,
        versions: RangeInclusive<i16>,
    ) -> Call<'a, Reply> {
        let request = *request;
        let effect = if only_reads(R::KEY) { Effect::Read } else { Effect::Once };
        let read = move |reply: &Reply| {
            let response: R::Response<'_> = reply.read()?;
            Ok(match delivery(&response, destination) {
                Delivery::Misrouted(code) => Err(Cause::Code(code, None)),
                Delivery::Reached | Delivery::Unknown => Ok(reply.clone()),
            })
        };
        self.call(move |cx| async move {
            let action = format!("have {} answered", R::KEY);
            cx.run_one(
                (&action, effect),
                destination,
                &|out| out.send(&request, versions.clone()),
                &read,
            )
            .await
        })
    }
}

fn only_reads(api: ApiKey) -> bool {
    const READS: [ApiKey; 6] = [
        ApiKey::API_VERSIONS,
        ApiKey::FETCH,
        ApiKey::FIND_COORDINATOR,
        ApiKey::METADATA,
        ApiKey::OFFSET_FETCH,
        ApiKey::OFFSET_FOR_LEADER_EPOCH,
    ];
    READS.contains(&api)
        || api.name().is_some_and(|it| it.starts_with("List") || it.contains("Describe"))
}

/// What the error codes in a part of a response say of where the request went.
#[derive(Clone, Copy)]
enum Delivery {
    /// It has none.
    Unknown,
    Misrouted(ErrorCode),
    Reached,
}

impl Delivery {
    /// If one part was served, sending the request again would repeat it.
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Reached, _) | (_, Self::Unknown) => self,
            _ => other,
        }
    }
}

/// A struct's own error code counts if it is set, or if nothing inside the struct has one.
fn delivery(part: &dyn Inspect, destination: Destination<'_>) -> Delivery {
    let (mut own, mut inner) = (None, Delivery::Unknown);
    part.for_each_field(&mut |field, value| match value {
        Value::Int(code) if field.name() == "error_code" => own = Some(ErrorCode::new(code as i16)),
        Value::List(list) => list.for_each_value(&mut |element| {
            if let Value::Struct(element) = element {
                inner = inner.and(delivery(element, destination));
            }
        }),
        _ => {}
    });
    match (own, inner) {
        (Some(code), _) if destination.is_misrouted(code) => Delivery::Misrouted(code),
        (None, _) | (Some(ErrorCode::NONE), Delivery::Misrouted(_)) => inner,
        (Some(_), _) => Delivery::Reached,
    }
}
