//! With `commit.acks`, what is finished behind a slow record is stored, and the next owner skips it.

use std::{ops::Range, time::Duration};

use kafka_offsets::{
    Fixed, Storage,
    tracker::{Answer, CommitPolicy, Config, Position, Receipt, RequestKind, Target},
};

use crate::rig::{COORDINATOR, LEADER, Rig, Sent, explicit};

/// Room for 64 bytes of metadata.
type Roomy = Fixed<4, 8, 64, 16, 4, 64>;

stories!(
    on Roomy:
    the_next_owner_repeats_only_the_slow_record,
    a_commit_is_sent_when_only_the_ranges_change,
    inherited_ranges_are_carried_on_until_they_are_passed,
    each_range_holds_for_its_own_epoch,
    offsets_that_were_only_fetched_or_have_no_epoch_are_repeated,
    a_record_that_was_given_back_is_repeated,
    a_seek_clears_the_ranges_even_at_the_same_offset,
    a_manual_commit_covers_what_was_acked_when_it_was_asked_for,
    a_refused_size_is_committed_without_ranges,
    a_text_that_is_too_large_by_itself_fails,
    partitions_that_are_refused_in_turn_do_not_keep_a_commit_from_ending,
    late_work_keeps_its_acks,
    a_new_topic_inherits_nothing,
);

pub const TOPIC_ID: [u8; 16] = [1; 16];
pub const EPOCH: i32 = 3;
const TOO_LARGE: i16 = 12;

/// What the coordinator holds.
pub type Commit = (Position, String);

pub fn storing() -> Config {
    explicit().with_commit_acks(true)
}

pub fn commit_at(offset: i64, metadata: &str) -> Commit {
    (Position::new(offset, EPOCH), metadata.into())
}

impl<S: Storage> Rig<S> {
    pub fn taking_over(config: Config, commit: &Commit) -> Self {
        let mut rig = Self::new(config);
        rig.take_over(0, TOPIC_ID, commit);
        rig
    }

    pub fn take_over(&mut self, partition: i32, id: [u8; 16], (position, metadata): &Commit) {
        self.assign("t", partition).unwrap();
        self.handle_topic("t", id);
        self.handle_leader("t", partition, 1, position.leader_epoch());
        self.events();
        let (now, sent) = (self.now, self.expect(COORDINATOR, RequestKind::FetchCommitted));
        let answer = Answer::new("t", partition).with_position(*position).with_metadata(metadata);
        self.handle_reply(now, sent.ticket, [answer]);
    }

    /// Reads a batch as a host does, acks all but the `slow` records, and gives what was delivered.
    pub fn read(&mut self, batch: Range<i64>, epoch: i32, slow: &[i64]) -> Vec<Receipt> {
        let (token, mut next, mut delivered) = (self.token(0), batch.start, Vec::new());
        while next < batch.end {
            let record = Position::new(next, epoch);
            if let Some(acked) = self.acked_earlier(token, record).filter(|it| it.start == next) {
                next = acked.end.min(batch.end);
                self.skip_to(token, Position::new(next, epoch));
                continue;
            }
            let receipt = self.deliver(token, record).unwrap();
            if !slow.contains(&next) {
                self.ack(receipt);
            }
            delivered.push(receipt);
            next += 1;
        }
        delivered
    }

    /// The stretches that it would skip in batches of this epoch, as pairs of start and end.
    pub fn skipped(&self, partition: i32, epoch: i32) -> Vec<(i64, i64)> {
        let from = |at| self.acked_earlier(self.token(partition), Position::new(at, epoch));
        std::iter::successors(from(0), |it| from(it.end)).map(|it| (it.start, it.end)).collect()
    }

    /// Answers the commit that is due.
    fn answer_with(&mut self, error: i16) -> Commit {
        let now = self.now;
        let request = self.poll_request(now, COORDINATOR).expect("a commit is due");
        let entry = request.entries().next().unwrap();
        let commit = (entry.position(), entry.metadata().to_owned());
        let sent = Sent { ticket: request.ticket(), entries: vec![(0, 0)] };
        self.reply(&sent, error, Position::at(-1));
        commit
    }

    pub fn store(&mut self) -> Commit {
        self.commit();
        self.answer_with(0)
    }
}

/// What the owner after this commit skips.
pub fn skipped_after<S: Storage>(commit: &Commit, epoch: i32) -> Vec<(i64, i64)> {
    Rig::<S>::taking_over(storing(), commit).skipped(0, epoch)
}

/// It has read offsets 10 to 19, and finished all but 10 and 15.
fn with_two_slow_records<S: Storage>(config: Config) -> (Rig<S>, Vec<Receipt>) {
    let mut rig = Rig::taking_over(config, &commit_at(10, ""));
    let receipts = rig.read(10..20, EPOCH, &[10, 15]);
    (rig, receipts)
}

fn offsets(receipts: &[Receipt]) -> Vec<i64> {
    receipts.iter().map(|it| it.offset()).collect()
}

fn the_next_owner_repeats_only_the_slow_record<S: Storage>() {
    let mut rig = Rig::<S>::taking_over(storing(), &commit_at(10, ""));
    rig.read(10..10_011, EPOCH, &[10]);
    let commit = rig.store();

    let mut next = Rig::<S>::taking_over(storing(), &commit);
    assert_eq!(offsets(&next.read(10..10_013, EPOCH, &[])), [10, 10_011, 10_012]);
    assert_eq!(next.store(), commit_at(10_013, ""));

    assert_eq!(Rig::<S>::taking_over(explicit(), &commit).skipped(0, EPOCH), []);
}

fn a_commit_is_sent_when_only_the_ranges_change<S: Storage>() {
    let (mut rig, receipts) =
        with_two_slow_records::<S>(storing().with_commit_policy(CommitPolicy::Automatic));
    rig.wait(5);
    assert_eq!(skipped_after::<S>(&rig.answer_with(0), EPOCH), [(11, 15), (16, 20)]);
    rig.wait(5);
    assert!(rig.send(COORDINATOR).is_none());

    rig.ack(receipts[5]);
    rig.close();
    assert_eq!(skipped_after::<S>(&rig.answer_with(0), EPOCH), [(11, 20)]);
}

fn inherited_ranges_are_carried_on_until_they_are_passed<S: Storage>() {
    let commit = with_two_slow_records::<S>(storing()).0.store();
    let mut rig = Rig::<S>::taking_over(storing(), &commit);
    assert_eq!(rig.store(), commit);

    rig.read(10..13, EPOCH, &[]);
    let commit = rig.store();
    assert_eq!(commit.0.offset(), 13);
    assert_eq!(skipped_after::<S>(&commit, EPOCH), [(13, 15), (16, 20)]);

    rig.read(13..25, EPOCH, &[15]);
    assert_eq!(skipped_after::<S>(&rig.store(), EPOCH), [(16, 25)]);
}

fn each_range_holds_for_its_own_epoch<S: Storage>() {
    let (mut rig, _) = with_two_slow_records::<S>(storing());
    rig.read(20..30, 4, &[]);
    rig.read(30..40, 6, &[]);
    let commit = rig.store();
    let by_epoch = |commit| [3, 4, 5, 6].map(|epoch| skipped_after::<S>(commit, epoch));
    assert_eq!(
        by_epoch(&commit),
        [vec![(11, 15), (16, 20)], vec![(20, 30)], vec![], vec![(30, 40)]]
    );

    // The log has been truncated to 18, so the offsets from there on are those of other records.
    let mut next = Rig::<S>::taking_over(storing(), &commit);
    assert_eq!(offsets(&next.read(10..18, 3, &[10])), [10, 15]);
    assert_eq!(offsets(&next.read(18..22, 7, &[19])), [18, 19, 20, 21]);
    let commit = next.store();
    assert_eq!(skipped_after::<S>(&commit, 3), [(11, 18)]);
    assert_eq!(skipped_after::<S>(&commit, 7), [(18, 19), (20, 22)]);
}

fn offsets_that_were_only_fetched_or_have_no_epoch_are_repeated<S: Storage>() {
    let (mut rig, _) = with_two_slow_records::<S>(storing());
    let token = rig.token(0);
    // An aborted transaction has been passed, and an open one follows it.
    rig.skip_to(token, Position::new(25, EPOCH));
    rig.handle_fetched(token, Position::new(50, EPOCH));
    assert_eq!(skipped_after::<S>(&rig.store(), EPOCH), [(11, 15), (16, 25)]);

    let mut rig = Rig::<S>::taking_over(storing(), &commit_at(10, ""));
    rig.read(10..20, -1, &[11]);
    assert_eq!(rig.store(), (Position::at(11), String::new()));

    let mut without_id = Rig::<S>::reading_from(storing(), 10);
    without_id.read(10..20, 0, &[11]);
    assert_eq!(without_id.store(), (Position::new(11, 0), String::new()));
}

fn a_record_that_was_given_back_is_repeated<S: Storage>() {
    let (mut rig, receipts) = with_two_slow_records::<S>(storing());
    rig.give_back(receipts[5], Duration::from_secs(60)).unwrap();
    assert_eq!(skipped_after::<S>(&rig.store(), EPOCH), [(11, 15), (16, 20)]);
}

fn a_seek_clears_the_ranges_even_at_the_same_offset<S: Storage>() {
    let (mut writer, _) = with_two_slow_records::<S>(storing());
    let commit = writer.store();
    let heirs = [storing(), explicit()].map(|config| Rig::taking_over(config, &commit));
    for mut rig in heirs.into_iter().chain([writer]) {
        rig.seek("t", 0, Target::Position(commit.0)).unwrap();
        assert_eq!(rig.skipped(0, EPOCH), []);
        assert_eq!(rig.store(), commit_at(10, ""));
    }
}

fn a_manual_commit_covers_what_was_acked_when_it_was_asked_for<S: Storage>() {
    let (mut rig, receipts) =
        with_two_slow_records::<S>(storing().with_commit_policy(CommitPolicy::Manual));
    rig.commit();
    rig.ack(receipts[5]);
    let first = rig.answer_with(7);
    rig.wait(1);
    assert_eq!(rig.answer_with(0), first);
    assert_eq!(skipped_after::<S>(&first, EPOCH), [(11, 15), (16, 20)]);

    // Nor does the ack count as late work.
    rig.lose(0);
    rig.take_over(0, TOPIC_ID, &first);
    assert_eq!(rig.skipped(0, EPOCH), [(11, 15), (16, 20)]);
}

fn a_refused_size_is_committed_without_ranges<S: Storage>() {
    let (mut rig, receipts) = with_two_slow_records::<S>(storing());
    rig.set_commit_metadata("t", 0, "ours").unwrap();
    rig.ack(receipts[0]);
    rig.commit();
    assert_eq!(skipped_after::<S>(&rig.answer_with(TOO_LARGE), EPOCH), [(16, 20)]);
    rig.wait(1);
    assert_eq!(rig.answer_with(0), commit_at(15, "ours"));
    assert_eq!(rig.events(), ["committed 0@15 Ok(())"]);

    // Half the size holds no range, so there is nothing new to commit.
    rig.commit();
    assert!(rig.send(COORDINATOR).is_none());
}

fn a_text_that_is_too_large_by_itself_fails<S: Storage>() {
    let (mut rig, _) = with_two_slow_records::<S>(storing());
    rig.set_commit_metadata("t", 0, "ours").unwrap();
    rig.commit();
    rig.answer_with(TOO_LARGE);
    rig.wait(1);
    rig.answer_with(TOO_LARGE);
    assert_eq!(rig.events(), ["committed 0@10 Err(Refused { code: 12 })"]);
}

fn partitions_that_are_refused_in_turn_do_not_keep_a_commit_from_ending<S: Storage>() {
    let mut rig = Rig::<S>::taking_over(storing(), &commit_at(10, ""));
    rig.take_over(1, TOPIC_ID, &commit_at(10, ""));
    rig.read(10..12, EPOCH, &[]);
    let id = rig.commit();
    assert_eq!(rig.answer_commit(TOO_LARGE), [(0, 12)]);
    rig.set_commit_metadata("t", 1, "ours").unwrap();
    for _ in 0..2 {
        rig.wait(2);
        assert_eq!(rig.answer_commit(TOO_LARGE), [(0, 12), (1, 10)]);
    }
    assert!(rig.is_complete(id));
}

fn late_work_keeps_its_acks<S: Storage>() {
    let mut other = Rig::<S>::taking_over(storing(), &commit_at(10, ""));
    other.read(10..25, EPOCH, &[10, 11, 12]);
    let cases = [
        (None, commit_at(10, ""), vec![(11, 15), (16, 20)]),
        (None, other.store(), vec![(11, 25)]),
        (Some(0), commit_at(10, ""), vec![(16, 20)]),
        // Someone has moved the group, perhaps to have the records read again.
        (None, commit_at(5, ""), vec![]),
    ];
    for (late_ack, commit, expected) in cases {
        let (mut rig, receipts) = with_two_slow_records::<S>(storing());
        rig.lose(0);
        late_ack.map(|index: usize| rig.ack(receipts[index]));
        rig.take_over(0, TOPIC_ID, &commit);
        assert_eq!(rig.skipped(0, EPOCH), expected);
    }
}

fn a_new_topic_inherits_nothing<S: Storage>() {
    let commit = with_two_slow_records::<S>(storing()).0.store();
    let mut rig = Rig::<S>::taking_over(storing(), &commit);
    rig.handle_topic("t", [2; 16]);
    rig.handle_leader("t", 0, 1, EPOCH);
    rig.answer(LEADER, RequestKind::ListOffsets, Position::at(0));
    assert_eq!(rig.read(0..20, EPOCH, &[]).len(), 20);
}

#[test]
fn fixed_storage_keeps_the_ranges_that_fit() {
    let mut rig = Rig::<Roomy>::taking_over(storing(), &commit_at(10, ""));
    rig.read(10..110, EPOCH, &Vec::from_iter((10..110).step_by(2)));
    let expected = Vec::from_iter((11..47).step_by(2).map(|at| (at, at + 1)));
    assert_eq!(skipped_after::<Roomy>(&rig.store(), EPOCH), expected);

    let mut small = Rig::<Fixed>::taking_over(storing(), &commit_at(10, ""));
    small.read(10..20, EPOCH, &[11]);
    assert_eq!(small.store(), commit_at(11, ""));
}

#[cfg(feature = "alloc")]
#[test]
fn ranges_are_dropped_to_stay_within_the_limit_of_the_broker() {
    use kafka_offsets::Heap;

    let mut rig = Rig::<Heap>::taking_over(storing(), &commit_at(10, ""));
    rig.set_commit_metadata("t", 0, &"x".repeat(1001)).unwrap();
    rig.read(10..6010, EPOCH, &Vec::from_iter((10..6010).step_by(2)));
    let first = |count| Vec::from_iter((11..).step_by(2).take(count).map(|at| (at, at + 1)));
    rig.commit();
    let commit = rig.answer_with(TOO_LARGE);
    assert_eq!((commit.1.len(), skipped_after::<Heap>(&commit, EPOCH)), (4096, first(1534)));

    rig.wait(1);
    assert_eq!(rig.answer_with(0).1.len(), 1001);
    let commit = rig.store();
    assert_eq!((commit.1.len(), skipped_after::<Heap>(&commit, EPOCH)), (2048, first(510)));
}

#[test]
fn an_offset_that_the_application_gives_is_committed_without_ranges() {
    let (mut rig, _) = with_two_slow_records::<Roomy>(storing());
    let (position, _) = rig.store();
    rig.commit_offsets(Duration::ZERO, &[("t", 0, position)]).unwrap();
    assert_eq!(rig.answer_with(0), commit_at(10, ""));
}
