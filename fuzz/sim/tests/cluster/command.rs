//! The `kafka-sim` command.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use kafka_cluster::{Admin, Config};

fn command(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kafka-sim"));
    command.args(args.split(' '));
    command
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

#[test]
fn it_prints_its_address_and_serves_what_it_was_given() {
    let args = "--port 0 --nodes 2 --topic t:2 --records 30 --set message.max.bytes=5000";
    let mut broker =
        Running(command(args).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let address = BufReader::new(broker.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let admin = Admin::new(&Config::new(&address)).unwrap();
    assert_eq!(admin.describe_cluster().wait().unwrap().brokers.len(), 2);
    assert!(admin.end_offsets(["t"]).wait().unwrap().into_values().eq([30, 30]));
    let settings = admin.topic_settings(["t"]).wait().unwrap();
    assert_eq!(settings["t"]["max.message.bytes"].value.as_deref(), Some("5000"));
}

#[test]
fn it_says_what_is_wrong_with_its_arguments() {
    let help = command("--help").output().unwrap();
    assert!(
        help.status.success()
            && String::from_utf8(help.stdout).unwrap().contains("--set NAME=VALUE")
    );
    for (args, reason) in [
        ("--port 70000", "--port takes a number from 0 to 65535"),
        ("--port 0 --topic t", "--topic takes NAME:PARTITIONS"),
        ("--port 0 --topic t:2000000000", "sim.max.partitions"),
        ("--port 0 --set num.partitions", "--set takes NAME=VALUE"),
        ("--port 0 --set num.partitions=0", "`num.partitions` must be a whole number from 1"),
        (
            "--port 0 --set num.partition\x1b=2",
            "there is no broker setting \"num.partition\\u{1b}\"",
        ),
        ("--port 0 --set sim.max.log.bytes=9 --topic t:1 --records 1", "the logs are full"),
        ("--port 0 --verbose", "unexpected argument \"--verbose\""),
    ] {
        let output = command(args).output().unwrap();
        let told = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && told.contains(reason), "{args}: {told}");
    }
}
