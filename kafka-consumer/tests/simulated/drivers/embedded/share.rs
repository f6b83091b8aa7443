//! A share group on any runtime, with and without a heap.

use super::*;

fn finishes_all<S: Storage>(sim: &Simulation, client: &Client<'_, Simulation, S>) {
    sim.with(|cluster, _| cluster.set_group_setting("g", "share.auto.offset.reset", "earliest"))
        .unwrap();
    run(sim, client, async {
        let (mut reader, mut seen) = (client.reader([]).unwrap(), Vec::new());
        while seen.len() < 303 {
            let record = reader.recv().await.unwrap();
            let (offset, count, receipt) =
                (record.offset(), record.delivery_count(), record.receipt());
            assert_eq!(record.value(), Some(format!("{offset:0100}").as_bytes()));
            seen.push((record.partition(), offset, count));
            if (offset, count) == (50, 1) {
                client.with(|consumer, now| consumer.release(now, receipt)).unwrap();
            }
        }
        reader.commit().await.unwrap();
        reader.close().await.unwrap();
        seen.retain(|it| it.2 > 1);
        seen.sort_unstable();
        assert_eq!(seen, [(0, 50, 2), (1, 50, 2), (2, 50, 2)]);
    });
    let start =
        |partition| sim.with(|it, _| it.share_partition("g", "t", partition).unwrap().start());
    assert_eq!([0, 1, 2].map(start), [100; 3]);
}

#[test]
fn every_record_is_finished_on_either_storage() {
    let config = CONFIG.with_group(GROUP.with_protocol(Protocol::Share));
    let sim = simulation(3, 100);
    finishes_all(&sim, &on_heap(&sim, config));

    let sim = simulation(3, 100);
    let (mut consumer, mut buffers) =
        (Consumer::<Fixed>::vacant(), Buffers::<5, 1, 4096, 1024>::new());
    let client = Client::with_buffers(&config, sim.clone(), &mut consumer, &mut buffers).unwrap();
    finishes_all(&sim, &client);
}
