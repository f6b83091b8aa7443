//! AlterConfigs, which replaces all of a resource's settings, and IncrementalAlterConfigs.

use std::collections::{BTreeMap, BTreeSet};

use kafka_wire::messages::{
    AlterConfigsRequest, AlterConfigsResponse, IncrementalAlterConfigsRequest,
    IncrementalAlterConfigsResponse, alter_configs_response, incremental_alter_configs_response,
};
use kafka_wire::{ErrorCode, List};

use super::{Answer, Call, Failure, resource};
use crate::error::quoted;
use crate::settings::{Change, Values};
use crate::{Cluster, Error};

const SET: i8 = 0;
const DELETE: i8 = 1;
const APPEND: i8 = 2;
const SUBTRACT: i8 = 3;

/// The two replies have the same fields in different types.
macro_rules! reply {
    ($call:expr, $request:expr, $results:expr, $response:ident, $module:ident) => {{
        let responses = $request.resources().iter().zip(&$results).map(|(resource, result)| {
            let (code, message) = Error::parts(result);
            $module::AlterConfigsResourceResponse::new()
                .with_resource_type(resource.resource_type())
                .with_resource_name(resource.resource_name())
                .with_error_code(code)
                .with_error_message(message)
        });
        $call.reply(&$response::new().with_responses(List::from_iterator(&responses)))
    }};
}

pub(super) fn replace(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: AlterConfigsRequest<'_> = call.request.decode()?;
    let resources = request.resources().iter().map(|resource| {
        let changes = resource.configs().iter().map(|it| (it.name(), SET, it.value()));
        ((resource.resource_type(), resource.resource_name()), changes)
    });
    let results = alter(cluster, call.node, request.validate_only(), |_| Values::new(), resources);
    reply!(call, request, results, AlterConfigsResponse, alter_configs_response)
}

pub(super) fn change(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: IncrementalAlterConfigsRequest<'_> = call.request.decode()?;
    let resources = request.resources().iter().map(|resource| {
        let changes = resource.configs().iter();
        let changes = changes.map(|it| (it.name(), it.config_operation(), it.value()));
        ((resource.resource_type(), resource.resource_name()), changes)
    });
    let results = alter(cluster, call.node, request.validate_only(), Values::clone, resources);
    reply!(
        call,
        request,
        results,
        IncrementalAlterConfigsResponse,
        incremental_alter_configs_response
    )
}

/// Makes all of a resource's changes or none, to what `keep` leaves of its present values.
fn alter<'a, C: Iterator<Item = (&'a str, i8, Option<&'a str>)>>(
    cluster: &mut Cluster,
    node: i32,
    validate_only: bool,
    keep: fn(&Values) -> Values,
    resources: impl Iterator<Item = ((i8, &'a str), C)> + Clone,
) -> Vec<Result<(), Error>> {
    let mut mentions = BTreeMap::<_, usize>::new();
    resources.clone().for_each(|(key, _)| *mentions.entry(key).or_default() += 1);
    let alter_one = |(key @ (resource_type, name), changes)| {
        if mentions[&key] > 1 {
            return Err(invalid("the request names the resource twice"));
        }
        let changes = read_changes(changes)?;
        let resource = resource::find(cluster, node, resource_type, name)?;
        let values =
            cluster.settings.check(resource, keep(cluster.settings.of(resource)), changes)?;
        if !validate_only {
            cluster.settings.replace(resource, values);
        }
        Ok(())
    };
    resources.map(alter_one).collect()
}

fn read_changes<'a>(
    changes: impl Iterator<Item = (&'a str, i8, Option<&'a str>)>,
) -> Result<Vec<(&'a str, Change<'a>)>, Error> {
    let mut seen = BTreeSet::new();
    let read = |(name, operation, value)| match (operation, value) {
        _ if !seen.insert(name) => {
            Err(invalid(format!("the request names {} twice", quoted(name))))
        }
        (DELETE, _) => Ok((name, Change::Delete)),
        (_, None) => Err(invalid(format!("the value of {} is null", quoted(name)))),
        (SET, Some(value)) => Ok((name, Change::Set(value))),
        (APPEND, Some(value)) => Ok((name, Change::Append(value))),
        (SUBTRACT, Some(value)) => Ok((name, Change::Subtract(value))),
        _ => Err(invalid(format!("there is no operation {operation}"))),
    };
    changes.map(read).collect()
}

fn invalid(reason: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::INVALID_REQUEST, reason)
}
