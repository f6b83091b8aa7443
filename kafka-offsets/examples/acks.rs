//! The tracker alone: workers finish records in any order, and a commit never passes one that is
//! unfinished. The coordinator is played by two lines, so this needs no broker.

use std::{error::Error, sync::mpsc, thread, time::Duration};

use kafka_offsets::{
    Fixed,
    tracker::{AckMode, Answer, Config, Destination, Position, Tracker},
};

fn main() -> Result<(), Box<dyn Error>> {
    let now = Duration::ZERO;
    let config = Config::new().with_ack_mode(AckMode::Explicit);
    let mut tracker = Tracker::<Fixed>::new(config, getrandom::u64()?)?;
    tracker.assign("orders", 0)?;
    while let Some(event) = tracker.poll_event() {
        println!("{event:?}");
    }
    let lookup = tracker.poll_request(now, Destination::Coordinator).ok_or("no lookup")?.ticket();
    tracker.handle_reply(now, lookup, [Answer::new("orders", 0).with_position(Position::at(40))]);

    let token = tracker.partition("orders", 0).ok_or("not assigned")?.reading();
    let (done, finished) = mpsc::channel();
    for (offset, millis) in (40..).zip([30, 10, 50, 20, 40]) {
        let receipt = tracker.deliver(token, Position::at(offset)).ok_or("held back")?;
        let done = done.clone();
        thread::spawn(move || {
            thread::sleep(Duration::from_millis(millis));
            done.send(receipt)
        });
    }
    drop(done);

    for receipt in finished {
        tracker.ack(receipt);
        tracker.commit(now);
        print!("finished {}: ", receipt.offset());
        match tracker.poll_request(now, Destination::Coordinator) {
            Some(request) => {
                println!("{request:?}");
                let ticket = request.ticket();
                tracker.handle_reply(now, ticket, [Answer::new("orders", 0)]);
            }
            None => println!("an earlier record is unfinished, so nothing is committed"),
        }
    }
    Ok(())
}
