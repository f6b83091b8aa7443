use kafka_wire::messages::describe_configs_request::DescribeConfigsResource;
use kafka_wire::messages::describe_configs_response::{
    DescribeConfigsResourceResult, DescribeConfigsResult, DescribeConfigsSynonym,
};
use kafka_wire::messages::{DescribeConfigsRequest, DescribeConfigsResponse};
use kafka_wire::{List, Sink};

use super::log_dirs::LOG_DIR;
use super::{Answer, Call, Failure, check_reply_len, resource};
use crate::settings::{Kind, Setting, Source};
use crate::{Cluster, Error};

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: DescribeConfigsRequest<'_> = call.request.decode()?;
    let (cluster, node) = (&*cluster, &cluster.nodes[call.node as usize]);
    let (id, listeners) = (node.id.to_string(), format!("PLAINTEXT://{}:{}", node.host, node.port));
    let facts = [
        Setting::fact("advertised.listeners", Kind::List, Some(&listeners)),
        Setting::fact("broker.id", Kind::int_from(0), Some(&id)),
        Setting::fact("broker.rack", Kind::Text, node.rack.as_deref()),
        Setting::fact("listeners", Kind::List, Some(&listeners)),
        Setting::fact("log.dirs", Kind::List, Some(LOG_DIR)),
        Setting::fact("node.id", Kind::int_from(0), Some(&id)),
    ];
    let view = cluster.settings.on_node(node.id);
    let settings = |wanted: DescribeConfigsResource<'_>| {
        let resource =
            resource::find(cluster, node.id, wanted.resource_type(), wanted.resource_name())?;
        let own = cluster.settings.of(resource);
        let mut settings: Vec<_> = match resource.source {
            Source::Topic => view.topic(own).collect(),
            Source::Group => view.group(own).collect(),
            Source::AllNodes => view.all_nodes().collect(),
            _ => facts.into_iter().chain(view.broker()).collect(),
        };
        if let Some(keys) = wanted.configuration_keys().filter(|keys| !keys.is_empty()) {
            let keys = Vec::from_iter(keys);
            settings.retain(|setting| keys.contains(&setting.name));
        }
        Ok::<_, Error>(settings)
    };

    // Kafka answers every repeat, so a small request can ask for gigabytes. Do not count them all.
    let mut least_len = 0;
    for settings in request.resources().iter().filter_map(|wanted| settings(wanted).ok()) {
        least_len +=
            settings.iter().map(|it| text_len(*it, request.include_synonyms())).sum::<usize>();
        check_reply_len(least_len, call.max_reply_len)?;
    }

    let results = |out: &mut Sink<DescribeConfigsResult<'_>>| {
        for wanted in request.resources() {
            let settings = settings(wanted);
            let configs = |out: &mut Sink<DescribeConfigsResourceResult<'_>>| {
                for &setting in settings.as_deref().unwrap_or_default() {
                    describe(setting, request.include_synonyms(), out);
                }
            };
            let (code, message) = Error::parts(&settings);
            out.push(
                DescribeConfigsResult::new()
                    .with_resource_type(wanted.resource_type())
                    .with_resource_name(wanted.resource_name())
                    .with_error_code(code)
                    // In this API, Kafka's message for no error is empty.
                    .with_error_message(message.or(Some("")))
                    .with_configs(List::from_fn(&configs)),
            );
        }
    };
    call.reply(&DescribeConfigsResponse::new().with_results(List::from_fn(&results)))
}

fn text_len(setting: Setting<'_>, has_synonyms: bool) -> usize {
    let synonyms = setting.synonyms().filter(|_| has_synonyms);
    let synonyms: usize = synonyms.map(|(name, value, _)| name.len() + value.len()).sum();
    setting.name.len() + setting.value().map_or(0, str::len) + synonyms
}

fn describe(
    setting: Setting<'_>,
    has_synonyms: bool,
    out: &mut Sink<DescribeConfigsResourceResult<'_>>,
) {
    let synonyms = setting.synonyms().filter(|_| has_synonyms).map(|(name, value, source)| {
        DescribeConfigsSynonym::new()
            .with_name(name)
            .with_value(Some(value))
            .with_source(source as i8)
    });
    out.push(
        DescribeConfigsResourceResult::new()
            .with_name(setting.name)
            .with_value(setting.value())
            .with_read_only(setting.is_read_only)
            .with_config_source(setting.source() as i8)
            .with_synonyms(List::from_iterator(&synonyms))
            .with_config_type(setting.kind.code())
            .with_documentation(None),
    );
}
