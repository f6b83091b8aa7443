//! `config.providers`. Cargo sets `CARGO_PKG_NAME` for each test that it runs.

use std::{fs, path::PathBuf};

use crate::assert_has;

const CLASSES: &str = "config.providers=secrets, vars\n\
    config.providers.secrets.class=org.apache.kafka.common.config.provider.FileConfigProvider\n\
    config.providers.vars.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider";

/// A folder with `allowed/a` and `outside`, which is removed at the end.
struct Folder(PathBuf);

impl Folder {
    fn new(client: &str, test: &str) -> Self {
        let name = format!("providers-{client}-{test}-{}", std::process::id());
        let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(path.join("allowed")).unwrap();
        let text = "name=from-file\ntime=7000\nsecret=/Qsecret\nnested=${vars:HOME}\nempty=\n";
        fs::write(path.join("allowed/a"), text).unwrap();
        fs::write(path.join("outside"), text).unwrap();
        Self(path)
    }

    /// With slashes, which need no escape in a file.
    fn path(&self) -> String {
        self.0.display().to_string().replace('\\', "/")
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

on_every_client! {
    fn a_provider_that_gives_nothing_weakens_no_security() {
        let folder = Folder::new(CLIENT, "empty");
        let empty = format!("${{secrets:{}/outside:empty}}", folder.path());
        for (key, value) in [("security.protocol", "SSL"), ("ssl.ca.location", "ca.pem")] {
            assert_has(refusal(&format!("{CLASSES}\n{key}={value}\n{key}={empty}")), "would turn off");
            assert_has(refusal(&format!("{CLASSES}\n{key}={empty}\n{key}=")), "would turn off");
        }
        assert_has(refusal(&format!("{CLASSES}\nssl.endpoint.identification.algorithm={empty}")), "write none");
    }

    fn files_and_variables_are_filled_in_wherever_the_providers_are_listed() {
        let folder = Folder::new(CLIENT, "filled");
        let file = format!("{}/allowed/a", folder.path());
        let mut properties = parse(&format!(
            "client.id=${{secrets:{file}:name}}+${{vars:CARGO_PKG_NAME}}+${{PLAIN}}\n\
             request.timeout.ms=${{secrets:{file}:time}}\n\
             cluster.id=${{secrets:{file}:nested}}\n{CLASSES}"
        ));
        let shown = settings(&properties);
        assert_has(&shown, "client_id: \"from-file+kafka-producer-tests+${PLAIN}\"");
        assert_has(&shown, "request_timeout: 7s");
        assert_has(&shown, "cluster_id: Some(\"${vars:HOME}\")");
        assert_eq!(properties.ignored().count(), 0);
        assert_has(properties.get("client.id").unwrap(), "${vars:CARGO_PKG_NAME}");

        properties.set("client.id", "${vars:CARGO_PKG_NAME}").unwrap();
        assert_has(settings(&properties), "client_id: \"kafka-producer-tests\"");
    }

    fn an_allow_list_is_kept_to() {
        let folder = Folder::new(CLIENT, "allowed");
        let root = folder.path();
        let lines = |value: &str| format!(
            "client.id={value}\n{CLASSES}\n\
             config.providers.secrets.param.allowed.paths={root}/allowed\n\
             config.providers.vars.param.allowlist.pattern=CARGO_PKG|CARGO_.*_NAME"
        );
        let allowed = format!("${{secrets:{root}/allowed/a:name}}${{vars:CARGO_PKG_NAME}}");
        assert_has(settings(&parse(&lines(&allowed))), "from-filekafka-producer-tests");

        let mut paths = vec!["outside", "allowed/../outside"];
        #[cfg(unix)]
        {
            std::os::unix::fs::symlink("../outside", folder.0.join("allowed/link")).unwrap();
            paths.push("allowed/link");
        }
        for path in paths {
            let error = refusal(&lines(&format!("${{secrets:{root}/{path}:name}}")));
            assert_has(error, "allowed.paths does not allow that file");
        }
        assert_has(refusal(&lines("${vars:CARGO_PKG_VERSION}")), "does not allow that variable");
        let misspelt = format!("{CLASSES}\nconfig.providers.secrets.param.allowed.path=/");
        assert_eq!(refusal(&misspelt).key(), "config.providers.secrets.param.allowed.path");
    }

    fn a_placeholder_is_never_taken_as_a_value() {
        let folder = Folder::new(CLIENT, "literal");
        let root = folder.path();
        fs::write(folder.0.join("large"), "#".repeat((1 << 20) + 1)).unwrap();
        for (value, words) in [
            ("${vault:a:b}".into(), "the provider \"vault\" is not listed"),
            ("${vars:KAFKA_TESTS_UNSET}".into(), "the variable is not set"),
            (format!("${{secrets:{root}/outside:other}}"), "the file has no such key"),
            (format!("${{secrets:{root}/absent:name}}"), "/absent:name} in: "),
            (format!("${{secrets:{root}:name}}"), "not a regular file"),
            (format!("${{secrets:{root}/large:name}}"), "at most 1048576 bytes"),
            ("${secrets:name}".into(), "write it as ${file:PATH:KEY}"),
        ] {
            let error = refusal(&format!("client.id={value}\n{CLASSES}"));
            assert_eq!((error.key(), error.line()), ("client.id", Some(1)));
            assert_has(error, words);
        }
        assert_has(refusal("client.id=${env:HOME}"), "the provider \"env\" is not listed");
    }

    fn any_other_provider_is_refused_by_name() {
        assert_has(refusal("config.providers=env,vault"), "the provider \"vault\" cannot run here");
        let lines = "config.providers=file\nconfig.providers.file.class=com.example.Vault";
        assert_has(refusal(lines), "the provider \"file\" cannot run here");
    }

    fn no_error_quotes_what_a_provider_gave() {
        let folder = Folder::new(CLIENT, "secret");
        let own = match CLIENT {
            "consumer" => "auto.offset.reset",
            "producer" => "acks",
            _ => "metadata.max.age.ms",
        };
        for key in [own, "request.timeout.ms", "sasl.mechanism", "sasl.jaas.config", "ssl.ca.location"] {
            let value = format!("${{secrets:{}/outside:secret}}", folder.path());
            let error = refusal(&format!("{key}={value}\nsecurity.protocol=SSL\n{CLASSES}"));
            assert!(!format!("{error} {error:?}").contains("Qsecret"), "{error}");
        }
    }
}
