//! Writes the inputs that each fuzz target starts from, into a folder per target.

mod admin;
mod frames;
mod logins;
mod messages;
mod offsets_records;
mod properties;
mod records;
mod stories;

use std::path::PathBuf;
use std::{env, fs};

fn main() {
    let dir = env::args_os().nth(1).expect("name the folder for the corpora");
    let seeds = &mut Seeds { dir: dir.into(), written: 0 };

    // kafka-wire
    frames::write(seeds);
    logins::write(seeds);
    messages::write(seeds);
    records::write(seeds);

    // kafka-group
    seeds.add_random("group_assignors");
    seeds.add_random("group_member");
    seeds.add_random("group_coordinator");

    // kafka-offsets
    seeds.add_random("offsets_tracker");
    for text in ["KDDw4J", "KDDCCBBEBCD", "~acks:1KDDw4J.405c74fab80be9ae;ours", "~acks:;~acks:;"] {
        seeds.add("offsets_acks", text.as_bytes());
    }
    seeds.add_random("offsets_store");
    seeds.add_random("offsets_migration");
    offsets_records::write(seeds);

    seeds.add_random("cluster");
    admin::write(seeds);
    properties::write(seeds);
    seeds.add_random("consumer");
    seeds.add_random("embedded");
    seeds.add_random("share");
    stories::write(seeds);
    for part in [b"M", b"D", b"S", b"T", b"P"] {
        seeds.add_random_after("producer", part);
    }
}

struct Seeds {
    dir: PathBuf,
    written: usize,
}

impl Seeds {
    /// Adds one input for `target`.
    fn add(&mut self, target: &str, input: &[u8]) {
        let dir = self.dir.join(target);
        fs::create_dir_all(&dir).expect("the corpus folder can be made");
        fs::write(dir.join(format!("seed-{}", self.written)), input)
            .expect("a seed can be written");
        self.written += 1;
    }

    /// Adds repeatable random inputs of many lengths, for a target that reads any bytes as a story.
    fn add_random(&mut self, target: &str) {
        self.add_random_after(target, &[]);
    }

    /// As `add_random`, for a target whose first bytes pick what it does with the rest.
    fn add_random_after(&mut self, target: &str, prefix: &[u8]) {
        let mut rng = fastrand::Rng::with_seed(0);
        for step in 1..=64 {
            let mut input = vec![0; step * step];
            rng.fill(&mut input);
            self.add(target, &[prefix, &input].concat());
        }
    }
}
